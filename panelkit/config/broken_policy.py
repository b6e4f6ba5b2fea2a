"""The fallback for a broken policy, so that the repair can be reviewed. Nothing else passes under it."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from panelkit.config.layers import Layer, merge, readable_keys
from panelkit.config.policy import FILE, PATHSPEC, REPAIR, Policy
from panelkit.config.validation import board_problem, limit_problems, rule_problems
from panelkit.model.change import Change
from panelkit.model.errors import ConfigError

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
