"""Whether a receipt was earned under rules at least as strict as the policy's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from panelkit.config.schema import GUIDELINES, Settings, written_seat
from panelkit.gate.decide import APPROVALS
from panelkit.gate.reasons import UNREAD
from panelkit.git.scratch import Scratch
from panelkit.model.change import Entry, decode
from panelkit.model.errors import ConfigError
from panelkit.model.words import count, listed
from panelkit.spawn.boards import BUILTIN_BOARDS
from panelkit.spawn.seats import EFFORTS, Board, BoardError, Seat, validate_board
from panelkit.store.files import digest
from panelkit.teams.receipt import Receipt, Seated, seated

# A built-in board seats whatever a machine has, so all that it can ask for is so many vendors at some effort.
BUILTIN_DEMANDS = {"auto": (2, "high"), "code-review": (3, "max")}


@dataclass
class Requirements:
    settings: Settings
    git: Scratch

    @cached_property
    def seats(self) -> Sequence[Seat]:
        """Those that the policy names; none for a built-in board."""
        name = self.settings.board
        if name not in self.settings.boards:
            if name not in BUILTIN_BOARDS:
                raise ConfigError(f"the policy names the board {name!r} and does not define it", "Add its seats there.")
            return ()
        board = Board(name, [written_seat(table) for table in self.settings.boards[name].seats])
        try:
            validate_board(board)
        except BoardError as error:
            raise ConfigError(f"the policy's board cannot work: {error}", "Mend it on the default branch.") from None
        return board.seats

    def shortfall(self, receipt: Receipt, entries: Sequence[Entry]) -> str | None:
        """The first way in which it is weaker, in words that follow "the receipt"."""
        return next(self._shortfalls(receipt, entries), None)

    def _shortfalls(self, receipt: Receipt, entries: Sequence[Entry]) -> Iterator[str]:
        settings = self.settings
        for check in settings.checks:
            if receipt.checks.get(check.name) != digest(check.run) and not _accepts(receipt, "check", check.name):
                yield f"was earned without the policy's check {check.name}"
        if hidden := self._withheld(receipt, entries):
            yield f"was earned with {decode(min(hidden))} kept from the reviewers, which the policy shows them"
        if not receipt.readable or any(found.obstacle in UNREAD for found in receipt.overrides):
            return
        if settings.require_notes and not (receipt.criteria or settings.partial or _accepts(receipt, "no_notes")):
            yield "was earned without acceptance criteria, which the policy requires"
        if missing := self._missing_guidelines(receipt):
            yield f"was earned without the guidelines in {listed(missing)}"
        for problem in (*self._seat_problems(receipt), *self._verdict_problems(receipt)):
            yield f"was earned with a weaker board than the policy's: {problem}"

    def _missing_guidelines(self, receipt: Receipt) -> list[str]:
        """The first release, whose receipts list no files, had only REVIEW.md as its default."""
        wanted = self.settings.guidelines
        if wanted == GUIDELINES and not receipt.files:
            wanted = ("REVIEW.md",)
        return sorted(set(wanted) - set(receipt.guidelines))

    def _withheld(self, receipt: Receipt, entries: Sequence[Entry]) -> set[bytes]:
        theirs, ours = (receipt.exclude, receipt.private), (list(self.settings.exclude), list(self.settings.private))
        if theirs == ours:
            return set()
        paths = [entry.raw_path for entry in entries]
        return hidden_by(self.git, *theirs, paths) - hidden_by(self.git, *ours, paths)

    def _seat_problems(self, receipt: Receipt) -> Iterator[str]:
        """Each seat of the policy needs one of its own in the receipt. The most demanding choose first."""
        free = list(receipt.seats)
        for seat in sorted(self.seats, key=lambda seat: (seat.optional, not seat.model, -_rank(seat.effort))):
            free.sort(key=lambda held: held.name != seat.name)
            if match := next((held for held in free if not _gaps(receipt, seat, held)), None):
                free.remove(match)
            elif free and free[0].name == seat.name:
                yield f"{seat.name} {_gaps(receipt, seat, free[0])[0]}"
            else:
                yield f"it lacks the seat {seat.name}"

    def _verdict_problems(self, receipt: Receipt) -> Iterator[str]:
        enough = (None, "AGREE") if self.settings.strict else (None, *APPROVALS)
        for held in receipt.seats:
            if (held.refuses or held.verdict not in enough) and not _accepts(receipt, "disagree", held.name):
                yield f"{held.name} said {held.verdict}, which blocks under the policy"
        least, effort = (1, "low") if self.seats else BUILTIN_DEMANDS.get(self.settings.board, (1, "high"))
        least = self.settings.min_vendors or least
        answered = [held for held in receipt.seats if held.verdict]
        vendors = {held.vendor for held in answered if _rank(held.effort) >= _rank(effort)}
        if len(vendors) < least and not _accepts(receipt, "vendors"):
            how = "" if self.seats else f" at effort {effort} or more"
            yield f"{count(len(vendors), 'vendor')} answered{how}, of {least} needed"


def hidden_by(git: Scratch, exclude: Sequence[str], private: Sequence[str], paths: Sequence[bytes]) -> set[bytes]:
    return git.matching(exclude, paths) | git.matching(private, paths)


def _gaps(receipt: Receipt, seat: Seat, held: Seated) -> list[str]:
    """How a seat of the receipt falls short of one of the policy."""
    wanted = seated(seat)
    differing = sorted({key for key, _ in wanted.setup.items() ^ held.setup.items()})
    excused = (seat.optional and held.outage) or _accepts(receipt, "leg", held.name)
    stand_in = seat.fallback and seat.fallback.spec
    gaps = {
        f"used the harness {held.harness}": held.harness != seat.harness,
        f"used the model {held.model or 'of its CLI'}": seat.model and held.model != seat.model,
        f"had the vendor {held.vendor}": held.vendor != wanted.vendor and not held.fallback,
        f"ran at effort {held.effort}": _rank(held.effort) < _rank(seat.effort),
        "gave no proof of reading": wanted.proof and not held.proof,
        f"had another {' and '.join(differing)}": differing,
        f"was replaced by {held.fallback}": held.fallback and held.fallback != stand_in,
        "gave no answer": not held.verdict and not excused,
    }
    return [gap for gap, found in gaps.items() if found]


def _rank(effort: str) -> int:
    return EFFORTS.index(effort) if effort in EFFORTS else -1


def _accepts(receipt: Receipt, obstacle: str, about: str | None = None) -> bool:
    return any((found.obstacle, found.about) == (obstacle, about) for found in receipt.overrides)
