"""What one policy commit makes of receipts: whose keys count, what they must say, and which files need none."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote

from panelkit.config.layers import merge
from panelkit.config.lock_files import lines_with_new_hosts
from panelkit.config.policy import FILE, SIGNERS, OwnLayers, Policy, policy_layer, written_board
from panelkit.config.rules import PathRules, Route
from panelkit.config.schema import GUIDELINES, SIGNED_GUIDELINES, Settings
from panelkit.gate.reasons import UNREAD
from panelkit.git.generated import GeneratedFiles, attribute_file_names, marked_by
from panelkit.git.receipts import PROGRAMS, Keys
from panelkit.git.scratch import Scratch
from panelkit.model.change import ABSENT, SUBMODULE, Entry, Hidden, decode
from panelkit.model.errors import ConfigError
from panelkit.model.texts import is_source, looks_binary
from panelkit.model.words import count, listed
from panelkit.spawn.seats import BUILTIN_BOARDS, EFFORTS, BoardError, Seat, validate_board
from panelkit.store.files import digest
from panelkit.teams.receipt import Receipt, Seated, Signed, Waiver, seated

# These say who may sign and for what. Nobody without a key may change them, whatever a pattern or their content says.
ALWAYS_SIGNED_FOR = {name.encode() for name in (FILE, *SIGNERS.values())}


class Judge:
    """Each fault is in words that follow "the receipt"."""

    def __init__(self, policy: Policy, git: Scratch) -> None:
        layer, self.broken = policy_layer(policy, OwnLayers())
        self.policy = policy
        self.settings = merge([layer])
        self.forbids_agents = layer.get("agent_overrides") is False  # under the default, a member may allow theirs
        self.requirements = Requirements(self.settings, git, policy.tip.oid if policy.tip else None)
        self.hidden = HiddenFiles(git, self.settings, self.requirements.generated)
        self.signers = {scheme: "\n".join(policy.files([path]).values()) for scheme, path in SIGNERS.items()}
        self.keys = Keys(git, self.signers["SSH"], self.signers["PGP"])

    def signer(self, signed: Signed) -> str | None:
        """None unless a listed key has signed it."""
        signature = self.keys.signature(signed.envelope)
        return signature.signer if signature.state == "good" else None

    def signature_fault(self, signed: Signed) -> str | None:
        """A signature that has not been checked yet is presumed to be good."""
        scheme, signature = signed.envelope.scheme, self.keys.presume(signed.envelope)
        source = self.policy.source(SIGNERS[scheme])
        lacking = "does not list" if self.signers[scheme] else "would have to list, and there is no such file"
        return {
            "good": None,
            "bad": "has a signature that does not match it, so it was altered",
            "expired": f"is signed by the key {signature.key}, which has expired or was revoked",
            "unknown": f"is signed by the key {signature.key}, which {source} {lacking}",
            "unchecked": f"cannot be checked here, as {PROGRAMS[scheme]} is not on PATH",
        }[signature.state]

    def agent_fault(self, signed: Signed) -> str | None:
        for waiver in signed.receipt.waivers(""):
            if waiver.agent and self.forbids_agents:
                return f"has something {waiver.kind} by the agent {waiver.agent}, which `agent_overrides` forbids"
        return None

    def waivers(self, signed: Signed, of_its_change: Iterable[Signed]) -> list[Waiver]:
        """Another listed key's receipt for the same change confirms them."""
        if not signed.receipt.dismissals and not signed.receipt.overrides:
            return []
        signer = self.signer(signed) or ""
        others = {self.signer(other) or signer for other in of_its_change} - {signer}
        return signed.receipt.waivers(signer, signed.receipt.confirmed_by or min(others, default=""))


class HiddenFiles:
    """The files that a policy shows to no reviewer. A commit that changes only such files needs no receipt."""

    def __init__(self, git: Scratch, settings: Settings, generated: GeneratedFiles) -> None:
        self.generated = generated
        self.git = git
        self.settings = settings
        self.by_pattern: dict[bytes, Hidden] = {}  # of the paths that were matched so far
        self._matched: set[bytes] = set()

    def match(self, entries: Iterable[Entry]) -> None:
        """Match paths against the patterns. Each call with new paths runs git, so give many at once."""
        paths = {entry.raw_path for entry in entries if entry.raw_path.lower() not in ALWAYS_SIGNED_FOR}
        paths -= self._matched
        if paths:
            self.by_pattern |= dict.fromkeys(self.generated.among(paths), "generated")
            self.by_pattern |= dict.fromkeys(self.git.matching(self.settings.exclude, paths), "excluded")
            self.by_pattern |= dict.fromkeys(self.git.matching(self.settings.private, paths), "private")
            self._matched |= paths

    def among(self, entries: Sequence[Entry]) -> dict[Entry, Hidden]:
        """The hidden ones, each with the reason."""
        self.match(entries)
        left_out = [entry for entry in entries if self.by_pattern.get(entry.raw_path) in ("excluded", "generated")]
        partly_shown = lines_with_new_hosts(self.git, left_out, self.settings.exclude)
        hidden = {}
        for entry in entries:
            if entry.raw_path.lower() in ALWAYS_SIGNED_FOR or entry.raw_path in partly_shown:
                continue
            if why := self.by_pattern.get(entry.raw_path) or self._not_text(entry):
                hidden[entry] = why
        return hidden

    def _not_text(self, entry: Entry) -> Hidden | None:
        side = entry.old if entry.new.mode == ABSENT else entry.new
        if side.mode == SUBMODULE:
            return "submodule"
        if is_source(entry.path):
            return None
        start = next(self.git.repo.objects.chunks(side.oid), b"")
        return "binary" if looks_binary(start) else None


# Whether a receipt was earned under rules at least as strict as the policy's.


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
