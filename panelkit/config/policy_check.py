"""Keeping a policy that would stop every later push from arriving."""

from panelkit.config.layers import Layer, merge
from panelkit.config.load import Config
from panelkit.config.policy import FILE, SIGNERS, Policy
from panelkit.config.validation import board_problem, limit_problems, rule_problems
from panelkit.model.change import Change
from panelkit.model.errors import ConfigError


def problems_in(config: Config, change: Change) -> list[str]:
    """Why later pushes could not pass, were this change's `.panel.toml` in force. Empty where it leaves that alone."""
    if not _edits(change, FILE, *SIGNERS.values()):
        return []
    arriving = Policy.of_tree(config.repo, change.head)
    try:
        layer = arriving.layer()
    except ConfigError as error:
        return [error.message]
    problems = _problems_of_layer(config, layer) if _edits(change, FILE) else []
    if layer.get("server") == "verify" and not any(arriving.blobs(name) for name in SIGNERS.values()):
        problems.append(f'`server` is "verify", but there is no {SIGNERS["SSH"]}, so no receipt could count')
    return [f"{FILE}: {problem}" for problem in problems]


def _problems_of_layer(config: Config, layer: Layer) -> list[str]:
    """The file may name a board that this machine defines. No other key of this machine hides a fault from others."""
    own_boards = [{"boards": own.get("boards", {})} for own in (*config.own.below, *config.own.above)]
    settings = merge([*own_boards, layer])
    names = dict.fromkeys([settings.board, *layer.get("boards", {})])
    problems = [problem for name in names if (problem := board_problem(settings, name))]
    if problems:
        return problems
    keys = set(layer) if "board" in layer else set(layer) - {"min_vendors"}  # each machine may choose its own board
    return [*limit_problems(settings, keys), *rule_problems(settings)]


def _edits(change: Change, *names: str) -> bool:
    return any(entry.path.lower() in names for entry in change.entries)
