"""The lines that `install` and `doctor` print. Without rich, which would take longer to load than `install` to run."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from panelkit.git.repo import Repo
from panelkit.install.doctor import Diagnosis
from panelkit.install.hooks import scripts_set_aside
from panelkit.install.readiness import BoardStatus, Problem, SeatStatus
from panelkit.install.status import HookStatus
from panelkit.model.words import count, listed
from panelkit.report.escape import plain, plain_lines
from panelkit.report.notes import describe_guideline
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
        detail = status.detail if status.fires else f"will not fire: {status.detail}"
        _item("ok" if status.fires else "FAIL", f"{status.name:16}  {detail}", status.remedy)
    _remarks([], list(dict.fromkeys(status.warning for status in statuses if status.warning)))


def print_set_aside(repo: Repo, known: Sequence[Path]) -> None:
    for script in scripts_set_aside(repo):
        if script not in known:
            click.echo(plain(f"A script of yours was replaced, and no longer runs. It is kept at {script}"))


def print_board(board: BoardStatus, *, full: bool = False) -> None:
    heading(f"Board: {board.name}")
    width = max((len(seat.name) for seat in board.seats), default=0)
    for seat in board.seats:
        mark = "ok" if not seat.problem else "FAIL" if board.is_needed(seat) else "note"
        state = seat.problem or (_unchecked(seat) if seat.login == "unknown" else LOGINS[seat.login])
        lines = [f"{seat.name:{width}}  {state}", *(_facts(seat) if full else ())]
        _item(mark, "\n".join(lines), seat.remedy if seat.problem else None)
    loose = [seat.name for seat in board.seats if full and not seat.confined]
    confinement = [f"{listed(loose)} cannot be held to reading, so each gets a snapshot of its own."] if loose else []
    _remarks(board.problems, [*board.notes, *confinement])


def print_diagnosis(found: Diagnosis) -> None:
    heading(f"Git {found.git.version}")
    _remarks(found.git.problems, [])
    print_hooks(found.hooks)
    heading("Configuration")
    if found.config.policy:
        _item("ok", f"the policy branch is {found.config.policy}")
    for source in found.config.sources or ([] if found.config.problems else ["only the defaults"]):
        _item("ok", f"in force: {source}")
    for guideline in found.config.guidelines:
        _item("ok", f"house rules: {describe_guideline(guideline)}")
    _remarks(found.config.problems, found.config.notes)
    if found.board:
        print_board(found.board, full=True)
    for board in found.rule_boards:
        print_board(board, full=True)
    if found.repro:
        heading("Reproductions")
        if found.repro.sandbox:
            _item("ok", f"{found.repro.sandbox} was tried, and holds scripts to their checkout")
        _remarks(found.repro.problems, found.repro.notes)
    click.echo("\nAll is well." if found.ok else f"\n{count(len(found.problems), 'problem')}.")


def _unchecked(seat: SeatStatus) -> str:
    """A vendor's CLI can be there and still not work."""
    if HARNESSES[seat.harness].program:
        return "installed; `git panel doctor --live` shows whether it answers"
    return "ready"


def _facts(seat: SeatStatus) -> list[str]:
    program = " ".join(filter(None, [seat.path, seat.version and f"({seat.version})"]))
    traits = [
        " ".join(filter(None, [seat.vendor, seat.model])),
        LOGINS[seat.login] if seat.login == "unknown" else "",
        f"billing: {seat.billing}",
        "read-only" if seat.confined else "not confined",
        "optional" if seat.optional else "",
    ]
    endpoint = f"endpoint: {seat.endpoint}" if seat.endpoint not in (None, seat.path) else ""
    live = f"live review: {seat.live}" if seat.live and not seat.problem else ""  # a problem is told by its cause
    facts = [program, endpoint, ", ".join(filter(None, traits)), live]
    return [f"  {fact}" for fact in facts if fact]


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
