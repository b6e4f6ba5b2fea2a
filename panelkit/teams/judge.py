"""What one policy commit makes of receipts: whose keys count, what they must say, and which files need none."""

from collections.abc import Iterable, Sequence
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
from panelkit.model.change import ABSENT, SUBMODULE, Entry, Hidden, decode, raw_paths
from panelkit.model.errors import ConfigError
from panelkit.model.texts import is_source, looks_binary
from panelkit.model.words import count, listed
from panelkit.spawn.seats import BUILTIN_BOARDS, EFFORTS, BoardError, Seat, validate_board
from panelkit.store.files import digest
from panelkit.teams.receipt import Receipt, Seated, Signed, seated

# These say who may sign and for what. Nobody without a key may change them, whatever a pattern or their content says.
ALWAYS_SIGNED_FOR = {name.encode() for name in (FILE, *SIGNERS.values())}
# A built-in board seats whatever a machine has, so all that it can ask for is so many vendors at some effort.
BUILTIN_DEMANDS = {"auto": (2, "high"), "code-review": (3, "max")}


class Judge:
    """Each fault is in words that follow "the receipt"."""

    def __init__(self, policy: Policy, git: Scratch) -> None:
        layer, self.broken = policy_layer(policy, OwnLayers())
        self.policy = policy
        self.settings = merge([layer])
        self.forbids_agents = layer.get("agent_overrides") is False  # under the default, a member may allow theirs
        self.requirements = Requirements(self.settings, git, policy.commit)
        self.hidden = HiddenFiles(git, self.settings, self.requirements.generated)
        self.signers = {scheme: policy.text(path) for scheme, path in SIGNERS.items()}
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

    def agent_fault(self, receipt: Receipt) -> str | None:
        for each in receipt.waived:
            if each.agent and self.forbids_agents:
                return f"has something waived by the agent {each.agent}, which `agent_overrides` forbids"
        return None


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


class Requirements:
    """Whether a receipt was earned under rules at least as strict as the policy's."""

    def __init__(self, settings: Settings, git: Scratch, policy_commit: str | None = None) -> None:
        self.settings = settings
        self.git = git
        self.rules = PathRules(settings, git)
        self.generated = GeneratedFiles(git, policy_commit)

    def shortfall(self, receipt: Receipt, entries: Sequence[Entry]) -> str | None:
        """The first way in which it is weaker, in words that follow "the receipt"."""
        settings, paths = self.settings, raw_paths(entries)
        for check in self.rules.checks(paths):
            if receipt.checks.get(check.name) != digest(check.run) and not receipt.accepts("check", check.name):
                return f"was earned without the policy's check {check.name}"
        if hidden := self._withheld(receipt, paths):
            return f"was earned with {decode(min(hidden))} kept from the reviewers, which the policy shows them"
        if not receipt.readable or any(found.obstacle in UNREAD for found in receipt.overrides):
            return None
        if settings.require_notes and not (receipt.criteria or settings.partial or receipt.accepts("no_notes")):
            return "was earned without acceptance criteria, which the policy requires"
        if missing := self._missing_guidelines(receipt):
            return f"was earned without the guidelines in {listed(missing)}"
        for route in self.rules.routes(paths):
            problem = self._weak_seat(receipt, route) or self._refusal(receipt) or self._few_vendors(receipt, route)
            if problem:
                return f"was earned with a weaker board than the policy's: {problem}"
        return None

    def _missing_guidelines(self, receipt: Receipt) -> list[str]:
        """The first release, whose receipts list no files, had only REVIEW.md as its default."""
        wanted = self.settings.guidelines
        if wanted == GUIDELINES:
            wanted = SIGNED_GUIDELINES if receipt.files else ("REVIEW.md",)
        return sorted(set(wanted) - set(receipt.guidelines))

    def _withheld(self, receipt: Receipt, paths: Sequence[bytes]) -> set[bytes]:
        """The files that its reviewers were not shown, and that the policy shows."""
        git, exclude, private = self.git, list(self.settings.exclude), list(self.settings.private)
        hidden = self._generated_for(receipt, paths)
        if (receipt.exclude, receipt.private) != (exclude, private):
            hidden |= git.matching(receipt.exclude, paths) | git.matching(receipt.private, paths)
        if hidden:
            hidden -= self.generated.among(paths) | git.matching(exclude, paths) | git.matching(private, paths)
        return hidden

    def _generated_for(self, receipt: Receipt, paths: Sequence[bytes]) -> set[bytes]:
        """Where this clone lacks one of the receipt's attributes files, any file may have been marked."""
        if not receipt.attributes:
            return set()
        files = {}
        for name in attribute_file_names(paths):
            if quote(name) in receipt.attributes:
                files[name] = receipt.attributes[quote(name)]
        if files == self.generated.attribute_files(paths):
            return set()
        for blob in files.values():
            found = blob.isalnum() and self.git.repo.objects.info(blob)
            if not found or (found.oid, found.kind) != (blob, "blob"):
                return set(paths)
        return marked_by(self.git, files, paths)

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

    def _weak_seat(self, receipt: Receipt, route: Route) -> str | None:
        """Each seat of the policy needs one of its own in the receipt. The most demanding choose first."""
        free = list(receipt.seats)
        seats = sorted(self._seats(route.board), key=lambda seat: (seat.optional, not seat.model, -_rank(seat.effort)))
        for seat in seats:
            free.sort(key=lambda held: held.name != seat.name)
            gaps = [_gap(receipt, seat, held) for held in free]
            if None in gaps:
                del free[gaps.index(None)]
            elif free and free[0].name == seat.name:
                return f"{seat.name} {gaps[0]}"
            else:
                return f"it lacks the seat {seat.name}"
        return None

    def _refusal(self, receipt: Receipt) -> str | None:
        """A seat that disagrees does not refuse where its objection stands on the protected branch too."""
        was_too_mild = self.settings.strict and not receipt.strict
        for held in receipt.seats:
            blocks = held.refuses or (was_too_mild and held.verdict not in (None, "AGREE"))
            if blocks and not receipt.accepts("disagree", held.name):
                return f"{held.name} said {held.verdict}, which blocks under the policy"
        return None

    def _few_vendors(self, receipt: Receipt, route: Route) -> str | None:
        """A vendor of which every seat was paused is not needed."""
        usual, effort, how = 1, "low", ""
        if route.board not in self.settings.boards:
            usual, effort = BUILTIN_DEMANDS.get(route.board, (1, "high"))
            how = f" at effort {effort} or more"
        answered, present, paused = set(), set(), set()
        for held in receipt.seats:
            if receipt.accepts("pause", held.name):
                paused.add(held.vendor)
            else:
                present.add(held.vendor)
            if held.verdict and _rank(held.effort) >= _rank(effort):
                answered.add(held.vendor)
        least = max(1, (route.min_vendors or usual) - len(paused - present))
        if len(answered) >= least or receipt.accepts("vendors"):
            return None
        return f"{count(len(answered), 'vendor')} answered{how}, of {least} needed"


def _gap(receipt: Receipt, seat: Seat, held: Seated) -> str | None:
    """How a seat of the receipt falls short of one of the policy."""
    wanted = seated(seat)
    if held.harness != seat.harness:
        return f"used the harness {held.harness}"
    if seat.model and held.model != seat.model:
        return f"used the model {held.model or 'of its CLI'}"
    if (vendor := held.seated_as or held.vendor) != wanted.vendor and not held.fallback:
        return f"had the vendor {vendor}"
    if _rank(held.effort) < _rank(seat.effort):
        return f"ran at effort {held.effort}"
    if wanted.proof and not held.proof:
        return "gave no proof of reading"
    if differing := dict(wanted.setup.items() ^ held.setup.items()):
        return f"had another {' and '.join(sorted(differing))}"
    if held.fallback and not (seat.fallback and seat.fallback.spec == held.fallback):
        return f"was replaced by {held.fallback}"
    is_excused = receipt.accepts("leg", held.name) or receipt.accepts("pause", held.name)
    if not (held.verdict or is_excused or (seat.optional and held.outage)):
        return "gave no answer"
    return None


def _rank(effort: str) -> int:
    return EFFORTS.index(effort) if effort in EFFORTS else -1
