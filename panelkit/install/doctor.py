"""Everything that must hold for the gate to work, and the remedy for each thing that does not."""

import sys
from collections.abc import Iterator, Sequence

import click
from msgspec import Struct

from panelkit.config.boards import choose_board, pinned, routed_boards
from panelkit.config.guidelines import Guideline
from panelkit.config.load import Config, load_config
from panelkit.config.policy import FILE
from panelkit.git.repo import Repo
from panelkit.install.agent_hosts import AgentStatus, agent_statuses
from panelkit.install.hooks import Hooks, HookStatus
from panelkit.install.readiness import BoardStatus, Problem, SeatStatus, ask_each, board_status, probe_seats
from panelkit.install.routes import git_version
from panelkit.install.signing import receipt_problems
from panelkit.model.errors import ConfigError, UsageError
from panelkit.model.versioned import Versioned
from panelkit.model.words import count, listed
from panelkit.report.escape import plain_lines
from panelkit.report.screen import Part, Screen
from panelkit.report.terminal import describe_guideline
from panelkit.repro.access import borrowed_folders, tool_folders
from panelkit.repro.sandbox import NoSandbox, find_sandbox
from panelkit.spawn.seats import HARNESSES, installed_harnesses


class ReproStatus(Struct, kw_only=True):
    """`sandbox` names the one that was tried and held. To have none is a problem only where scripts are `enabled`."""

    enabled: bool
    sandbox: str | None = None
    problems: list[Problem] = []
    notes: list[str] = []


class GitStatus(Struct):
    version: str
    problems: list[Problem] = []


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
    version = git_version(repo)
    found = Diagnosis(git=GitStatus(".".join(map(str, version))), hooks=Hooks(repo).statuses(), config=ConfigStatus())
    if version < (2, 39):
        found.git.problems.append(Problem("this git is too old", "install git 2.39 or later"))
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
    notes = []
    if choice.board.name == "auto" and (pin := pinned(config.store)):
        for harnesses in installed_harnesses():
            if set(pin).isdisjoint(harnesses):
                notes.append(f"{harnesses[0]} is not seated; `git panel install` seats it if it works.")
    return board_status(choice, seats, notes)


def _rule_boards(config: Config, top: str) -> list[BoardStatus]:
    statuses: dict[str, BoardStatus] = {}
    for choice in routed_boards(config).values():
        if choice.board.name not in (top, *statuses):
            statuses[choice.board.name] = board_status(choice, probe_seats(choice.board.seats))
    return list(statuses.values())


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


# The lines that `install` and `doctor` print.


MARKS = {"ok": "good", "note": "warn", "FAIL": "bad"}
LOGINS = {"yes": "logged in", "no": "logged out", "unknown": "login not checked"}
INDENT = " " * 8


def show(*parts: Part) -> None:
    Screen(sys.stdout).line(*parts)


def heading(text: str) -> None:
    show((text, "strong"))


def print_hooks(statuses: Sequence[HookStatus]) -> None:
    heading("Hooks")
    for status in statuses:
        if status.fires:
            _item("ok", f"{status.name:16}  {status.detail}")
        else:
            _item("FAIL", f"{status.name:16}  will not fire: {status.detail}", status.remedy)
    for warning in dict.fromkeys(status.warning for status in statuses if status.warning):
        _item("note", warning)


def print_board(board: BoardStatus, *, full: bool = False) -> None:
    heading(f"Board: {board.name}")
    width = max((len(seat.name) for seat in board.seats), default=0)
    for seat in board.seats:
        text = f"{seat.name:{width}}  {_state(seat)}"
        if full:
            text += _facts(seat)
        if seat.problem:
            _item("FAIL" if board.is_needed(seat) else "note", text, seat.remedy)
        else:
            _item("ok", text)
    _remarks(board.problems, board.notes)
    if full and (loose := [seat.name for seat in board.seats if not seat.confined]):
        _item("note", f"{listed(loose)} cannot be held to reading, so each gets a snapshot of its own.")


def print_diagnosis(found: Diagnosis) -> None:
    heading(f"Git {found.git.version}")
    _remarks(found.git.problems, [])
    print_hooks(found.hooks)
    if found.agents:
        heading("Coding agents")
    for agent in found.agents:
        if not agent.notes:
            _item("ok", f"{agent.host}: our hooks are in {agent.file}")
        for note in agent.notes:
            _item("note", f"{agent.host}: {note}")
    heading("Configuration")
    if found.config.policy:
        _item("ok", f"the policy branch is {found.config.policy}")
    if not found.config.sources and not found.config.problems:
        _item("ok", "in force: only the defaults")
    for source in found.config.sources:
        _item("ok", f"in force: {source}")
    for guideline in found.config.guidelines:
        _item("ok", f"house rules: {describe_guideline(guideline)}")
    _remarks(found.config.problems, found.config.notes)
    for board in filter(None, [found.board, *found.rule_boards]):
        print_board(board, full=True)
    if found.repro:
        heading("Reproductions")
        if found.repro.sandbox:
            _item("ok", f"{found.repro.sandbox} was tried, and holds scripts to their checkout")
        _remarks(found.repro.problems, found.repro.notes)
    click.echo("\nAll is well." if found.ok else f"\n{count(len(found.problems), 'problem')}.")


def _state(seat: SeatStatus) -> str:
    if seat.problem or seat.login != "unknown":
        return seat.problem or LOGINS[seat.login]
    if HARNESSES[seat.harness].program:  # a vendor's CLI can be there and still not work
        return "installed; `git panel doctor --live` shows whether it answers"
    return "ready"


def _facts(seat: SeatStatus) -> str:
    facts, traits = [], [f"{seat.vendor} {seat.model}" if seat.model else seat.vendor]
    if seat.path:
        facts.append(f"{seat.path} ({seat.version})" if seat.version else seat.path)
    if seat.endpoint not in (None, seat.path):
        facts.append(f"endpoint: {seat.endpoint}")
    if seat.login == "unknown":
        traits.append(LOGINS[seat.login])
    traits += [f"billing: {seat.billing}", "read-only" if seat.confined else "not confined"]
    if seat.optional:
        traits.append("optional")
    facts.append(", ".join(traits))
    if seat.live and not seat.problem:  # a problem is told by its cause
        facts.append(f"live review: {seat.live}")
    return "\n  ".join(["", *facts])


def _remarks(problems: Sequence[Problem], notes: Sequence[str]) -> None:
    for problem in problems:
        _item("FAIL", problem.text, problem.remedy)
    for note in notes:
        _item("note", note)


def _item(mark: str, text: str, remedy: str | None = None) -> None:
    """A marked entry. The remedy's later lines are for copying, so they are never wrapped."""
    first, *rest = plain_lines(text)
    show("  ", (f"{mark:4}", MARKS[mark]), "  ", first)
    for line in rest:
        show(INDENT, line)
    if remedy:
        words, *to_copy = plain_lines(remedy)
        show(INDENT, f"fix: {words}")
        for line in to_copy:
            show(INDENT, "  ", (line, "code"))
