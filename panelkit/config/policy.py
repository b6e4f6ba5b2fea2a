"""The policy commit. Its files hold the rules, so that a change cannot loosen its own gate."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing
from functools import cached_property
from typing import NamedTuple

from panelkit.config.layers import Layer, merge, parse_layer, readable_keys
from panelkit.config.schema import Settings, written_seat
from panelkit.git.branches import Tip
from panelkit.git.history import last_edit_is_own
from panelkit.git.repo import Repo
from panelkit.model.change import Change
from panelkit.model.errors import ConfigError, UsageError
from panelkit.model.texts import MAX_BYTES, as_text, check_size, read_text
from panelkit.model.words import count
from panelkit.spawn.seats import BUILTIN_BOARDS, Board, BoardError, missing_vendors, validate_board, vendor_of

FILE = ".panel.toml"
PATHSPEC = f":(top,icase){FILE}"
SIGNERS = {"SSH": ".panel-signers", "PGP": ".panel-signers.asc"}  # who may sign a receipt, by the signature's scheme
REPAIR = f"Fix {FILE} in a commit and push that. It is reviewed under the last policy that worked."


def blob_text(repo: Repo, oid: str, source: str) -> str:
    check_size(repo.objects.require(oid).size, source)
    return as_text(repo.objects.read(oid), source)


def _lenient_text(data: bytes) -> str:
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


class Policy:
    def __init__(self, repo: Repo, tip: Tip | None) -> None:
        self.repo = repo
        self.tip = tip
        self._layer: Layer | None = None

    @classmethod
    def of_tree(cls, repo: Repo, tree: str) -> "Policy":
        """The policy that a tree or commit would have, were it in force."""
        return cls(repo, Tip("", tree))

    def blobs(self, pattern: str) -> dict[str, str]:
        return self.repo.objects.find(self.tip.oid, pattern) if self.tip else {}

    def files(self, patterns: Iterable[str]) -> dict[str, str]:
        """Path to text, for the files of the policy commit that match. An odd byte in one does not spoil the rest."""
        found = {path: oid for pattern in patterns for path, oid in self.blobs(pattern).items()}
        return {path: _lenient_text(self.repo.objects.read(oid)) for path, oid in found.items()}

    def source(self, path: str = FILE) -> str:
        return f"{path} on {self.tip.name}" if self.tip and self.tip.name else path

    @cached_property
    def blob(self) -> str:
        """The id of its `.panel.toml`; empty where it has none."""
        return self._blob_in(self.tip and self.tip.oid)

    def layer(self) -> Layer:
        """The keys of its `.panel.toml`. Raises ConfigError where that cannot be read."""
        if self._layer is None:
            try:
                text = blob_text(self.repo, self.blob, self.source()) if self.blob else ""
                self._layer = parse_layer(text, self.source())
            except UsageError as error:
                raise ConfigError(error.message, REPAIR) from None
        return self._layer

    def first_bytes(self) -> bytes:
        """Its `.panel.toml` as it is, up to the size that such a file may have."""
        if not self.blob:
            return b""
        with closing(self.repo.objects.chunks(self.blob)) as chunks:
            return next(chunks, b"")[:MAX_BYTES]

    def _blob_in(self, commit: str | None) -> str:
        found = self.repo.objects.find(commit, FILE) if commit else {}
        return found.get(FILE) or next(iter(found.values()), "")

    def _holds(self, blob: str, text: str) -> bool:
        return bool(blob) and self.repo.objects.read(blob).decode("utf-8-sig", "replace").split() == text.split()

    def was_edited_since(self, commit: str) -> bool:
        """Whether its `.panel.toml` has been touched since then. An empty `commit` stands for the start of history."""
        if self.tip is None or self.tip.oid == commit:
            return False
        since = [f"^{commit}"] if commit else []
        return bool(self.repo.maybe("rev-list", "-1", "--first-parent", self.tip.oid, *since, "--", PATHSPEC))

    def another_branch_holds(self, text: str) -> bool:
        for name, commit in self.repo.branches().items():
            if name != self.repo.branch and self._holds(self._blob_in(commit), text):
                return True
        return False

    def own_edit(self) -> str | None:
        """The work tree's `.panel.toml`, unless it is the policy's, an older branch point's or somebody else's."""
        repo = self.repo
        if repo.root is None or not (repo.root / FILE).is_file():
            return None
        text = read_text(repo.root / FILE)
        if self._holds(self.blob, text):
            return None
        fork = repo.merge_base(self.tip.oid, repo.head) if self.tip and repo.head else None
        is_theirs = self._holds(self._blob_in(repo.head), text) and not last_edit_is_own(repo, FILE)
        return None if is_theirs or self._holds(self._blob_in(fork), text) else text


# What is wrong with a policy that can be read, but under which no change could ever pass.


LEAST_BUDGET = 1000  # tokens; the instructions alone take about this many


def board_problem(settings: Settings, name: str) -> str | None:
    """Why a board cannot work on any machine."""
    if name in settings.boards:
        try:
            validate_board(written_board(settings, name))
        except BoardError as error:
            return str(error)
    elif name not in BUILTIN_BOARDS:
        known = ", ".join(dict.fromkeys([*settings.boards, *BUILTIN_BOARDS]))
        return f"there is no board called {name!r}; choose from {known}"
    return None


def limit_problems(settings: Settings, keys: Collection[str]) -> Iterator[str]:
    """Those of these keys that no review could satisfy. The board must be valid."""
    if "min_vendors" in keys and settings.min_vendors:
        vendors = most_vendors(settings, settings.board)
        if settings.min_vendors > vendors:
            has = f"the board {settings.board!r} has only {count(vendors, 'vendor')}"
            yield f"`min_vendors` is {settings.min_vendors}, but {has}"
    if "budget_tokens" in keys and settings.budget_tokens and settings.budget_tokens < LEAST_BUDGET:
        yield f"`budget_tokens` is {settings.budget_tokens}, and no review takes less than {LEAST_BUDGET:,}"


def rule_problems(settings: Settings) -> Iterator[str]:
    """The rules under which no change to their files could pass. The top-level board must be valid."""
    for rule in settings.rules:
        name, label = rule.board or settings.board, f"the rule for {rule.paths[0]}"
        if problem := board_problem(settings, name):
            yield f"{label}: {problem}"
        elif rule.min_vendors and rule.min_vendors > (vendors := most_vendors(settings, name)):
            has = f"the board {name!r} has only {count(vendors, 'vendor')}"
            yield f"{label}: `min_vendors` is {rule.min_vendors}, but {has}"


def written_board(settings: Settings, name: str) -> Board:
    return Board(name, [written_seat(table) for table in settings.boards[name].seats])


def most_vendors(settings: Settings, name: str) -> int:
    """How many vendors a valid board can have on any machine."""
    if name in settings.boards:
        return len({vendor_of(seat) for seat in written_board(settings, name).seats})
    return 1 if name == "solo" else len(missing_vendors([]))


# The fallback for a broken policy, so that the repair can be reviewed. Nothing else passes under it.


MAX_VERSIONS = 50
# These come only from the last working file: they may be what is broken, or would wait for trust.
FROM_THE_WORKING_FILE = ("board", "boards", "rules", "min_vendors", "budget_tokens", "checks", "repro")
# These come only from the broken file: a looser gate of the past does not come back.
FROM_THE_BROKEN_FILE = ("mode", "exclude", "extend_exclude")


class OwnLayers(NamedTuple):
    """The machine's own configuration, below and above the policy."""

    below: Sequence[Layer] = ()
    above: Sequence[Layer] = ()
    board_given: bool = False  # by --board or --seat, so that the configured board plays no part
    lacks_trust: Callable[[Layer], bool] | None = None  # where given, a policy that lacks trust counts as broken


class BrokenPolicy(NamedTuple):
    policy: Policy
    own: OwnLayers
    problem: str

    @property
    def error(self) -> ConfigError:
        return ConfigError(self.problem, REPAIR)

    def require_repair(self, change: Change) -> None:
        """Raise ConfigError unless this change brings a policy that works."""
        proposed = Policy.of_tree(self.policy.repo, change.head)
        if proposed.blob == self.policy.blob or not self._edits_policy(change, proposed):
            raise self.error
        if problem := policy_problem(proposed, self.own):
            raise ConfigError(f"{self.problem}\nThis change does not repair that: {problem}", REPAIR)

    def is_repaired_by(self, change: Change) -> bool:
        try:
            self.require_repair(change)
        except ConfigError:
            return False
        return True

    def _edits_policy(self, change: Change, proposed: Policy) -> bool:
        """The repair may have gone out with an earlier push of the branch. An old branch's older file is no repair."""
        if any(entry.path.lower() == FILE for entry in change.entries):
            return True
        repo, tip = self.policy.repo, self.policy.tip
        fork = repo.merge_base(tip.oid, change.tip) if tip and change.tip else None
        return fork is not None and Policy.of_tree(repo, fork).blob != proposed.blob


def policy_layer(policy: Policy, own: OwnLayers) -> tuple[Layer, BrokenPolicy | None]:
    """The keys of `.panel.toml`; or, where it is broken, those of the fallback, and what is broken."""
    problem = policy_problem(policy, own)
    if problem is None:
        return policy.layer(), None
    working: Layer = next((older.layer() for older in _older(policy) if not policy_problem(older, own)), {})
    layer = {key: value for key, value in working.items() if key not in FROM_THE_BROKEN_FILE}
    for key, value in readable_keys(policy.first_bytes()).items():
        if key not in FROM_THE_WORKING_FILE:
            layer[key] = value
    return layer, BrokenPolicy(policy, own, problem)


def policy_problem(policy: Policy, own: OwnLayers) -> str | None:
    """Why no change can pass on this machine, where `.panel.toml` is to blame."""
    try:
        layer = policy.layer()
    except ConfigError as error:
        return error.message
    if own.lacks_trust and own.lacks_trust(layer):
        return f"{policy.source()}: it names programs or addresses that have not been trusted here"
    if not layer or own.board_given:
        return None
    settings = merge([*own.below, layer, *own.above])
    keys = set(layer).difference(*own.above)
    problem = board_problem(settings, settings.board)
    if problem is None:
        problem = next(limit_problems(settings, keys), None)
        if problem is None and "rules" in keys:
            problem = next(rule_problems(settings), None)
    elif not _chooses_or_defines(layer, own, settings.board):
        return None
    return problem and f"{policy.source()}: {problem}"


def _chooses_or_defines(layer: Layer, own: OwnLayers, board: str) -> bool:
    """Whether a fault of this board is the policy's, and not that of the machine's own files."""
    if any(board in above.get("boards", {}) for above in own.above):
        return False
    if board in layer.get("boards", {}):
        return True
    is_defined_below = any(board in below.get("boards", {}) for below in own.below)
    return "board" in layer and not is_defined_below and not any("board" in above for above in own.above)


def _older(policy: Policy) -> Iterator[Policy]:
    """The earlier versions of the file on the policy's branch, newest first. Side branches were never in force."""
    if policy.tip:
        history = ("rev-list", "--first-parent", f"--max-count={MAX_VERSIONS}", policy.tip.oid)
        for commit in policy.repo.text(*history, "--", PATHSPEC).split():
            yield Policy.of_tree(policy.repo, commit)
