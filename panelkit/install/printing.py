"""The lines that `install` and `doctor` print. Without rich, which would take longer to load than `install` to run."""

import os
from collections.abc import Sequence

import click

from panelkit.install.doctor import Diagnosis
from panelkit.install.readiness import BoardStatus, Problem, SeatStatus
from panelkit.install.status import HookStatus
from panelkit.model.words import count, listed
from panelkit.report.escape import plain, plain_lines
from panelkit.report.terminal import describe_guideline
from panelkit.spawn.seats import HARNESSES

MARKS = {"ok": "green", "note": "yellow", "FAIL": "red"}
LOGINS = {"yes": "logged in", "no": "logged out", "unknown": "login not checked"}
INDENT = " " * 8


def styled(text: str, colour: str | None = None, *, bold: bool = False) -> str:
    return plain(text) if os.environ.get("NO_COLOR") else click.style(plain(text), fg=colour, bold=bold or None)


def heading(text: str) -> None:
    click.echo(styled(text, bold=True))


def print_hooks(statuses: Sequence[HookStatus]) -> None:
    heading("Hooks")
    for status in statuses:
        if status.fires:
            _item("ok", f"{status.name:16}  {status.detail}")
        else:
            _item("FAIL", f"{status.name:16}  will not fire: {status.detail}", status.remedy)
    _remarks([], list(dict.fromkeys(status.warning for status in statuses if status.warning)))


def print_board(board: BoardStatus, *, full: bool = False) -> None:
    heading(f"Board: {board.name}")
    width = max((len(seat.name) for seat in board.seats), default=0)
    for seat in board.seats:
        text = f"{seat.name:{width}}  {_state(seat)}" + (_facts(seat) if full else "")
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
        _remarks([], [f"{agent.host}: {note}" for note in agent.notes])
    heading("Configuration")
    if found.config.policy:
        _item("ok", f"the policy branch is {found.config.policy}")
    for source in found.config.sources or ([] if found.config.problems else ["only the defaults"]):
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
    click.echo(f"  {styled(f'{mark:4}', MARKS[mark])}  " + f"\n{INDENT}".join(plain_lines(text)))
    if remedy:
        words, *to_copy = plain_lines(remedy)
        click.echo("\n".join([f"{INDENT}fix: {words}", *(f"{INDENT}  {styled(line, 'cyan')}" for line in to_copy)]))
