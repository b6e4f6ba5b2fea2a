"""Whether a receipt was earned under rules at least as strict as the policy's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

from panelkit.config.policy import written_board
from panelkit.config.rules import PathRules, Route
from panelkit.config.schema import GUIDELINES, SIGNED_GUIDELINES, Settings
from panelkit.gate.reasons import UNREAD
from panelkit.git.generated import GeneratedFiles, attribute_file_names, marked_by
from panelkit.git.scratch import Scratch
from panelkit.model.change import Entry, decode
from panelkit.model.errors import ConfigError
from panelkit.model.words import count, listed
from panelkit.spawn.seats import BUILTIN_BOARDS, EFFORTS, BoardError, Seat, validate_board
from panelkit.store.files import digest
from panelkit.teams.receipt import Receipt, Seated, seated

# A built-in board seats whatever a machine has, so all that it can ask for is so many vendors at some effort.
BUILTIN_DEMANDS = {"auto": (2, "high"), "code-review": (3, "max")}


@dataclass
class Requirements:
    settings: Settings
    git: Scratch
    policy_commit: str | None = None

    @cached_property
    def rules(self) -> PathRules:
        return PathRules(self.settings, self.git)

    @cached_property
    def generated(self) -> GeneratedFiles:
        return GeneratedFiles(self.git, self.policy_commit)

    def _seats(self, name: str) -> Sequence[Seat]:
        """Those that the policy names; none for a built-in board."""
        if name not in self.settings.boards:
            if name not in BUILTIN_BOARDS:
                raise ConfigError(f"the policy names the board {name!r} and does not define it", "Add its seats there.")
            return ()
        board = written_board(self.settings, name)
        try:
            validate_board(board)
        except BoardError as error:
            raise ConfigError(f"the policy's board cannot work: {error}", "Fix it on the default branch.") from None
        return board.seats

    def shortfall(self, receipt: Receipt, entries: Sequence[Entry]) -> str | None:
        """The first way in which it is weaker, in words that follow "the receipt"."""
        return next(self._shortfalls(receipt, entries), None)

    def _shortfalls(self, receipt: Receipt, entries: Sequence[Entry]) -> Iterator[str]:
        settings, paths = self.settings, [entry.raw_path for entry in entries]
        for check in self.rules.checks(paths):
            if receipt.checks.get(check.name) != digest(check.run) and not _accepts(receipt, "check", check.name):
                yield f"was earned without the policy's check {check.name}"
        if hidden := self._withheld(receipt, paths):
            yield f"was earned with {decode(min(hidden))} kept from the reviewers, which the policy shows them"
        if not receipt.readable or any(found.obstacle in UNREAD for found in receipt.overrides):
            return
        if settings.require_notes and not (receipt.criteria or settings.partial or _accepts(receipt, "no_notes")):
            yield "was earned without acceptance criteria, which the policy requires"
        if missing := self._missing_guidelines(receipt):
            yield f"was earned without the guidelines in {listed(missing)}"
        for route in self.rules.routes(paths):
            for problem in (*self._seat_problems(receipt, route), *self._verdict_problems(receipt, route)):
                yield f"was earned with a weaker board than the policy's: {problem}"

    def _missing_guidelines(self, receipt: Receipt) -> list[str]:
        """The first release, whose receipts list no files, had only REVIEW.md as its default."""
        wanted = self.settings.guidelines
        if wanted == GUIDELINES:
            wanted = SIGNED_GUIDELINES if receipt.files else ("REVIEW.md",)
        return sorted(set(wanted) - set(receipt.guidelines))

    def _withheld(self, receipt: Receipt, paths: Sequence[bytes]) -> set[bytes]:
        """The files that its reviewers were not shown, and that the policy shows."""
        theirs, ours = (receipt.exclude, receipt.private), (list(self.settings.exclude), list(self.settings.private))
        hidden = self._generated_for(receipt, paths)
        if theirs != ours:
            hidden |= hidden_by(self.git, *theirs, paths)
        if hidden:
            hidden -= self.generated.among(paths)
        return hidden - hidden_by(self.git, *ours, paths) if hidden else set()

    def _generated_for(self, receipt: Receipt, paths: Sequence[bytes]) -> set[bytes]:
        """Where this clone lacks one of the receipt's attributes files, any file may have been marked."""
        if not receipt.attributes:
            return set()
        names = [name for name in attribute_file_names(paths) if quote(name) in receipt.attributes]
        files = {name: receipt.attributes[quote(name)] for name in names}
        if files == self.generated.attribute_files(paths):
            return set()
        for blob in files.values():
            found = self.git.repo.objects.info(blob) if blob.isalnum() else None
            if found is None or (found.oid, found.kind) != (blob, "blob"):
                return set(paths)
        return marked_by(self.git, files, paths)

    def _seat_problems(self, receipt: Receipt, route: Route) -> Iterator[str]:
        """Each seat of the policy needs one of its own in the receipt. The most demanding choose first."""
        free = list(receipt.seats)
        for seat in sorted(
            self._seats(route.board), key=lambda seat: (seat.optional, not seat.model, -_rank(seat.effort))
        ):
            free.sort(key=lambda held: held.name != seat.name)
            if match := next((held for held in free if not _gaps(receipt, seat, held)), None):
                free.remove(match)
            elif free and free[0].name == seat.name:
                yield f"{seat.name} {_gaps(receipt, seat, free[0])[0]}"
            else:
                yield f"it lacks the seat {seat.name}"

    def _verdict_problems(self, receipt: Receipt, route: Route) -> Iterator[str]:
        """A seat that disagrees does not refuse where its objection stands on the protected branch too."""
        was_too_mild = self.settings.strict and not receipt.strict
        for held in receipt.seats:
            blocks = held.refuses or (was_too_mild and held.verdict not in (None, "AGREE"))
            if blocks and not _accepts(receipt, "disagree", held.name):
                yield f"{held.name} said {held.verdict}, which blocks under the policy"
        is_named = route.board in self.settings.boards
        usual, effort = (1, "low") if is_named else BUILTIN_DEMANDS.get(route.board, (1, "high"))
        least = max(1, (route.min_vendors or usual) - len(_paused_vendors(receipt)))
        answered = [held for held in receipt.seats if held.verdict]
        vendors = {held.vendor for held in answered if _rank(held.effort) >= _rank(effort)}
        if len(vendors) < least and not _accepts(receipt, "vendors"):
            how = "" if is_named else f" at effort {effort} or more"
            yield f"{count(len(vendors), 'vendor')} answered{how}, of {least} needed"


def hidden_by(git: Scratch, exclude: Sequence[str], private: Sequence[str], paths: Sequence[bytes]) -> set[bytes]:
    return git.matching(exclude, paths) | git.matching(private, paths)


def _gaps(receipt: Receipt, seat: Seat, held: Seated) -> list[str]:
    """How a seat of the receipt falls short of one of the policy."""
    wanted = seated(seat)
    differing = sorted({key for key, _ in wanted.setup.items() ^ held.setup.items()})
    excused = (seat.optional and held.outage) or _accepts(receipt, "leg", held.name) or _is_paused(receipt, held)
    fallback_spec = seat.fallback and seat.fallback.spec
    gaps = {
        f"used the harness {held.harness}": held.harness != seat.harness,
        f"used the model {held.model or 'of its CLI'}": seat.model and held.model != seat.model,
        f"had the vendor {held.vendor}": held.vendor != wanted.vendor and not held.fallback,
        f"ran at effort {held.effort}": _rank(held.effort) < _rank(seat.effort),
        "gave no proof of reading": wanted.proof and not held.proof,
        f"had another {' and '.join(differing)}": differing,
        f"was replaced by {held.fallback}": held.fallback and held.fallback != fallback_spec,
        "gave no answer": not held.verdict and not excused,
    }
    return [gap for gap, found in gaps.items() if found]


def _is_paused(receipt: Receipt, held: Seated) -> bool:
    return _accepts(receipt, "pause", held.name)


def _paused_vendors(receipt: Receipt) -> set[str]:
    """Those of which every seat was paused."""
    present = {held.vendor for held in receipt.seats if not _is_paused(receipt, held)}
    return {held.vendor for held in receipt.seats} - present


def _rank(effort: str) -> int:
    return EFFORTS.index(effort) if effort in EFFORTS else -1


def _accepts(receipt: Receipt, obstacle: str, about: str | None = None) -> bool:
    return any((found.obstacle, found.about) == (obstacle, about) for found in receipt.overrides)
