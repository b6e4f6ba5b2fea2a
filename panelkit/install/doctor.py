"""Everything that must hold for the gate to work, and the remedy for each thing that does not."""

from collections.abc import Iterator

from msgspec import Struct

from panelkit.config.boards import choose_board, pinned, routed_boards
from panelkit.config.guidelines import Guideline
from panelkit.config.load import Config, load_config
from panelkit.config.policy import FILE
from panelkit.git.hooks import git_version
from panelkit.git.repo import Repo
from panelkit.install.agent_hosts import AgentStatus, agent_statuses
from panelkit.install.readiness import BoardStatus, Problem, ask_each, board_status, probe_seats
from panelkit.install.signing import receipt_problems
from panelkit.install.status import HookStatus, hook_statuses
from panelkit.model.errors import ConfigError, UsageError
from panelkit.model.versioned import Versioned
from panelkit.repro.access import borrowed_folders, tool_folders
from panelkit.repro.sandbox import NoSandbox, find_sandbox
from panelkit.spawn.seats import installed_harnesses

OLDEST_GIT = (2, 39)


class ReproStatus(Struct, kw_only=True):
    """`sandbox` names the one that was tried and held. To have none is a problem only where scripts are `enabled`."""

    enabled: bool
    sandbox: str | None = None
    problems: list[Problem] = []
    notes: list[str] = []


class GitStatus(Struct, kw_only=True):
    version: str
    problems: list[Problem]


class ConfigStatus(Struct, kw_only=True):
    """`policy` is the branch whose `.panel.toml` counts; `sources` are the files in force, weakest first."""

    policy: str | None = None
    sources: list[str] = []
    guidelines: list[Guideline] = []
    problems: list[Problem] = []
    notes: list[str] = []


class Diagnosis(Versioned, kw_only=True):
    """What `doctor --format json` prints. `problems` gathers those of every section."""

    ok: bool = False
    problems: list[Problem] = []
    git: GitStatus
    hooks: list[HookStatus]
    config: ConfigStatus
    board: BoardStatus | None = None
    repro: ReproStatus | None = None
    rule_boards: list[BoardStatus] = []  # the other boards that `[[rules]]` name
    agents: list[AgentStatus] = []


def diagnose(repo: Repo, *, live: bool, board_name: str | None) -> Diagnosis:
    found = Diagnosis(git=_git(repo), hooks=hook_statuses(repo), config=ConfigStatus())
    if repo.root:
        found.agents = list(agent_statuses(repo.root))
    try:
        config = load_config(repo, board_given=board_name is not None)
        found.config = _config(config)
        config.require_trust()  # a probe runs programs and calls addresses
        found.repro = _repro(config)
        found.board = _board(config, board_name, live=live)
        if not board_name:
            found.rule_boards = _rule_boards(config, found.board.name)
    except UsageError as error:
        found.config.problems.append(Problem(error.message, error.hint))
    found.problems = list(dict.fromkeys(_problems(found)))
    found.ok = not found.problems
    return found


def _problems(found: Diagnosis) -> Iterator[Problem]:
    yield from found.git.problems
    for hook in found.hooks:
        if not hook.fires:
            yield Problem(f"{hook.name} will not fire: {hook.detail}", hook.remedy or "")
    yield from found.config.problems
    for board in filter(None, [found.board, *found.rule_boards]):
        for seat in board.seats:
            if seat.problem and board.is_needed(seat):
                yield Problem(f"{seat.name}: {seat.problem}", seat.remedy or "")
        yield from board.problems
    if found.repro:
        yield from found.repro.problems


def _git(repo: Repo) -> GitStatus:
    version = git_version(repo)
    too_old = Problem("this git is too old", f"install git {'.'.join(map(str, OLDEST_GIT))} or later")
    return GitStatus(version=".".join(map(str, version)), problems=[too_old] if version < OLDEST_GIT else [])


def _config(config: Config) -> ConfigStatus:
    rules = config.house_rules
    status = ConfigStatus(sources=config.sources, guidelines=rules.covering(), notes=config.notices + rules.skipped())
    if config.settings.mode == "warn":
        status.notes.append('mode is "warn", so nothing but a secret blocks.')
    if config.policy.tip:
        status.policy = config.policy.tip.name
    else:
        status.notes.append(f"There is no default branch yet to read {FILE} from.")
    status.problems += receipt_problems(config)
    return status


def _board(config: Config, name: str | None, *, live: bool) -> BoardStatus:
    choice = choose_board(config, name)
    seats = probe_seats(choice.board.seats)
    if live and seats:
        ask_each(choice.board.seats, seats)
    pin = pinned(config.store) if choice.board.name == "auto" else None
    notes = []
    for harnesses in installed_harnesses():
        if pin and set(pin).isdisjoint(harnesses):
            notes.append(f"{harnesses[0]} is not seated; `git panel install` seats it if it works.")
    return board_status(choice, seats, notes)


def _rule_boards(config: Config, top: str) -> list[BoardStatus]:
    by_name = {choice.board.name: choice for choice in routed_boards(config).values() if choice.board.name != top}
    return [board_status(choice, probe_seats(choice.board.seats)) for choice in by_name.values()]


def _repro(config: Config) -> ReproStatus:
    table = config.settings.repro
    status = ReproStatus(enabled=table.enabled)
    if not table.enabled:
        status.notes.append("They are off in reviews; `enabled = true` under [repro] turns them on.")
    try:
        status.sandbox = find_sandbox().name
    except NoSandbox as error:
        if table.enabled:
            status.problems.append(Problem(f"no script can be run: {error.problem}", error.remedy))
        else:
            status.notes.append(f"They would need a sandbox, but {error.problem}. {error.remedy}".strip())
    try:
        borrowed = [config.repo.cwd / name for name in borrowed_folders(config.repo, table)]
        tool_folders(config.repo, table)
    except ConfigError as error:
        status.problems.append(Problem(error.message, error.hint))
        return status
    for name in table.link:
        if config.repo.cwd / name not in borrowed:
            status.notes.append(f"{name} is not linked: the work tree lacks it, or git tracks it.")
    return status
