"""The policy commit. Its files hold the rules, so that a change cannot loosen its own gate.

Where its `.panel.toml` is broken, the last version that worked stands in, so that the repair can be reviewed.
"""

import os
from collections.abc import Callable, Collection, Iterator, Sequence, Sized
from contextlib import closing
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from panelkit.config.layers import Layer, merge, parse_layer, readable_keys, without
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
LEAST_BUDGET = 1000  # tokens; the instructions alone take about this many
MAX_VERSIONS = 50  # searched for one that works
# A stand-in takes these only from the last working file: they may be what is broken, or would wait for trust.
FROM_THE_WORKING_FILE = ("board", "boards", "rules", "min_vendors", "budget_tokens", "checks", "repro", "notify")
# And these only from the broken file: a looser gate of the past does not come back.
FROM_THE_BROKEN_FILE = ("mode", "exclude", "extend_exclude")


def blob_text(repo: Repo, oid: str, source: str) -> str:
    check_size(repo.objects.require(oid).size, source)
    return as_text(repo.objects.read(oid), source)


def edits(change: Change, *names: str) -> bool:
    return any(entry.path.lower() in names for entry in change.entries)


class Policy:
    def __init__(self, repo: Repo, tip: Tip | None) -> None:
        self.repo = repo
        self.tip = tip
        self.commit = tip.oid if tip else None

    @classmethod
    def of_tree(cls, repo: Repo, tree: str) -> "Policy":
        """The policy that a tree or commit would have, were it in force."""
        return cls(repo, Tip("", tree))

    def blobs(self, pattern: str) -> dict[str, str]:
        return self.repo.objects.find(self.commit, pattern) if self.commit else {}

    def text(self, path: str) -> str:
        """A file of the policy commit; empty where there is none. An odd byte in it does not spoil the rest."""
        return "\n".join(map(self._lenient_text, self.blobs(path).values()))

    def _lenient_text(self, blob: str) -> str:
        return self.repo.objects.read(blob).decode("utf-8-sig", "replace").replace("\r\n", "\n")

    def follow_links(self, path: str) -> str | None:
        """The id of the file at this path; None where there is nothing, and other text where a link leads nowhere."""
        if self.commit is None:
            return None
        request = os.fsencode(f"{self.commit}:{path}\n")
        answer = self.repo.text("cat-file", "--batch-check=%(objectname)", "--follow-symlinks", input=request)
        return None if answer.endswith(" missing") else answer

    def source(self, path: str = FILE) -> str:
        return f"{path} on {self.tip.name}" if self.tip and self.tip.name else path

    @cached_property
    def blob(self) -> str:
        """The id of its `.panel.toml`; empty where it has none."""
        return self._blob_in(self.commit)

    @cached_property
    def layer(self) -> Layer:
        """The keys of its `.panel.toml`. Raises ConfigError where that cannot be read."""
        if not self.blob:
            return {}
        try:
            return parse_layer(blob_text(self.repo, self.blob, self.source()), self.source())
        except UsageError as error:
            raise ConfigError(error.message, REPAIR) from None

    def first_bytes(self) -> bytes:
        """Its `.panel.toml` as it is, up to the size that such a file may have."""
        if not self.blob:
            return b""
        with closing(self.repo.objects.chunks(self.blob)) as chunks:
            return next(chunks, b"")[:MAX_BYTES]

    def _blob_in(self, commit: str | None) -> str:
        if not commit:
            return ""
        found = self.repo.objects.find(commit, FILE)
        return found.get(FILE) or next(iter(found.values()), "")

    def _holds(self, commit: str | None, text: str) -> bool:
        blob = self._blob_in(commit)
        return bool(blob) and self._lenient_text(blob).split() == text.split()

    def _fork(self, commit: str | None) -> str | None:
        """Where that commit left the policy's branch."""
        return self.commit and commit and self.repo.merge_base(self.commit, commit)

    def was_edited_since(self, commit: str) -> bool:
        """Whether its `.panel.toml` has been touched since then. An empty `commit` stands for the start of history."""
        if self.commit is None or self.commit == commit:
            return False
        since = [f"^{commit}"] if commit else []
        return bool(self.repo.maybe("rev-list", "-1", "--first-parent", self.commit, *since, "--", PATHSPEC))

    def another_branch_holds(self, text: str) -> bool:
        others = without(self.repo.branches(), [self.repo.branch])
        return any(self._holds(commit, text) for commit in others.values())

    def own_edit(self) -> str | None:
        """The work tree's `.panel.toml`, unless it is the policy's, an older branch point's or somebody else's."""
        repo = self.repo
        if repo.root is None or not (repo.root / FILE).is_file():
            return None
        text = read_text(repo.root / FILE)
        if self._holds(self.commit, text) or self._holds(self._fork(repo.head), text):
            return None
        is_theirs = self._holds(repo.head, text) and not last_edit_is_own(repo, FILE)
        return None if is_theirs else text

    def is_replaced_by(self, change: Change) -> bool:
        """The edit may have gone out with an earlier push of the branch. An old branch's older file is no edit."""
        proposed = self._blob_in(change.head)
        if proposed == self.blob:
            return False
        if edits(change, FILE):
            return True
        fork = self._fork(change.tip)
        return fork is not None and self._blob_in(fork) != proposed

    def older_versions(self) -> Iterator["Policy"]:
        """Those on its own branch, newest first. Side branches were never in force."""
        if self.commit:
            history = ("rev-list", "--first-parent", f"--max-count={MAX_VERSIONS}", self.commit)
            for commit in self.repo.text(*history, "--", PATHSPEC).split():
                yield Policy.of_tree(self.repo, commit)


class OwnLayers(NamedTuple):
    """The machine's own configuration, below and above the policy."""

    below: Sequence[Layer] = ()
    above: Sequence[Layer] = ()
    board_given: bool = False  # by --board or --seat, so that the configured board plays no part
    untrusted_in: Callable[[Layer], Sized] | None = None  # where given, a policy that lacks trust counts as broken

    @property
    def layers(self) -> list[Layer]:
        return [*self.below, *self.above]

    def around(self, layer: Layer) -> Settings:
        return merge([*self.below, layer, *self.above])


# What is wrong with a policy that can be read, but under which no change could ever pass


def problems_on_any_machine(layer: Layer, own: OwnLayers) -> list[str]:
    """The file may name a board that this machine defines. No other key of this machine hides a fault from others."""
    own_boards = [{"boards": each.get("boards", {})} for each in own.layers]
    settings = merge([*own_boards, layer])
    boards = dict.fromkeys([settings.board, *layer.get("boards", {})])
    problems = [problem for name in boards if (problem := board_problem(settings, name))]
    keys = set(layer)
    if "board" not in keys:  # each machine may then choose its own
        keys.discard("min_vendors")
    return problems or [*_limit_problems(settings, keys), *rule_problems(settings)]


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


def _limit_problems(settings: Settings, keys: Collection[str]) -> Iterator[str]:
    """Those of these keys that no review could satisfy. The board must be valid."""
    if "min_vendors" in keys and (problem := _vendors_problem(settings, settings.board, settings.min_vendors)):
        yield problem
    if "budget_tokens" in keys and settings.budget_tokens and settings.budget_tokens < LEAST_BUDGET:
        yield f"`budget_tokens` is {settings.budget_tokens}, and no review takes less than {LEAST_BUDGET:,}"


def rule_problems(settings: Settings) -> Iterator[str]:
    """The rules under which no change to their files could pass. The top-level board must be valid."""
    for rule in settings.rules:
        name = rule.board or settings.board
        if problem := board_problem(settings, name) or _vendors_problem(settings, name, rule.min_vendors):
            yield f"the rule for {rule.paths[0]}: {problem}"


def _vendors_problem(settings: Settings, board: str, least: int | None) -> str | None:
    if least and least > (most := most_vendors(settings, board)):
        return f"`min_vendors` is {least}, but the board {board!r} has only {count(most, 'vendor')}"
    return None


def written_board(settings: Settings, name: str) -> Board:
    return Board(name, [written_seat(table) for table in settings.boards[name].seats])


def most_vendors(settings: Settings, name: str) -> int:
    """How many vendors a valid board can have on any machine."""
    if name in settings.boards:
        return len(set(map(vendor_of, written_board(settings, name).seats)))
    return 1 if name == "solo" else len(missing_vendors([]))


# What stands in for a broken policy


class BrokenPolicy(Struct, frozen=True):
    policy: Policy
    own: OwnLayers
    problem: str

    def require_repair(self, change: Change | None) -> None:
        """Raise ConfigError unless this change brings a policy that works. Nothing else may pass under a stand-in."""
        if change is None or not self.policy.is_replaced_by(change):
            raise ConfigError(self.problem, REPAIR)
        if problem := _policy_problem(Policy.of_tree(self.policy.repo, change.head), self.own):
            raise ConfigError(f"{self.problem}\nThis change does not repair that: {problem}", REPAIR)


def policy_layer(policy: Policy, own: OwnLayers) -> tuple[Layer, BrokenPolicy | None]:
    """The keys of `.panel.toml`; or, where it is broken, those of its stand-in, and what is broken."""
    problem = _policy_problem(policy, own)
    if problem is None:
        return policy.layer, None
    layer: Layer = {}
    for older in policy.older_versions():
        if not _policy_problem(older, own):
            layer = without(older.layer, FROM_THE_BROKEN_FILE)
            break
    layer |= without(readable_keys(policy.first_bytes()), FROM_THE_WORKING_FILE)
    return layer, BrokenPolicy(policy, own, problem)


def _policy_problem(policy: Policy, own: OwnLayers) -> str | None:
    """Why no change can pass on this machine, where `.panel.toml` is to blame."""
    try:
        layer = policy.layer
    except ConfigError as error:
        return error.message
    if own.untrusted_in and own.untrusted_in(layer):
        return f"{policy.source()}: it names programs or addresses that have not been trusted here"
    if not layer or own.board_given:
        return None
    settings = own.around(layer)
    if problem := board_problem(settings, settings.board):
        return f"{policy.source()}: {problem}" if _chooses_or_defines(layer, own, settings.board) else None
    keys = set(layer).difference(*own.above)
    problem = next(_limit_problems(settings, keys), None)
    if problem is None and "rules" in keys:
        problem = next(rule_problems(settings), None)
    return problem and f"{policy.source()}: {problem}"


def _chooses_or_defines(layer: Layer, own: OwnLayers, board: str) -> bool:
    """Whether a fault of this board is the policy's, and not that of the machine's own files."""
    if board in merge(own.above).boards:
        return False
    if board in layer.get("boards", {}):
        return True
    return "board" in set(layer).difference(*own.above) and board not in merge(own.below).boards
