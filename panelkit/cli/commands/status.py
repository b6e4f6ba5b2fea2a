"""git panel status"""

import shlex
import sys
import time
from collections.abc import Sequence
from pathlib import Path

import click
from msgspec.structs import replace

from panelkit.cli import options
from panelkit.cli.output import emit, print_json
from panelkit.cli.reviewing import change_arguments, chosen_change, take_in_receipts, unread_edits
from panelkit.config.boards import choose_board
from panelkit.config.load import load_config
from panelkit.gate.command_name import program
from panelkit.gate.context import Options, ReviewContext
from panelkit.gate.overview import overview
from panelkit.gate.status import NO_ANSWER_YET, Pending, status_here, status_of
from panelkit.git.repo import Repo
from panelkit.model.change import Change, printable
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.report.escape import plain
from panelkit.report.log import print_overview
from panelkit.report.progress import Progress
from panelkit.store.running import running_reviews

POLL_SECONDS = 0.2
SUGGESTED_WAIT = "100"  # seconds; less than an agent's shell allows a command
START_SECONDS = 15  # how long --wait allows a review to start, such as the one that follows a commit


@click.command("status")
@click.argument("span", metavar="[A..B]", required=False)
@options.staged
@options.worktree
@click.option("--all", "everything", is_flag=True, help="A row for each branch, as `git panel` alone shows.")
@click.option("--wait", type=click.FloatRange(min=0), default=0, metavar="SECONDS", help="Wait this long for it.")
@options.config
@options.formats("json")
def command(
    span: str | None, staged: bool, worktree: bool, everything: bool, wait: float, config_file: Path | None, format: str
) -> int:
    """Tell where the change that `review` would take stands.

    It asks nobody. It exits as that review would, or 4 while there is no answer yet.

    \b
    Examples:
      git panel status
      git panel status --worktree --wait 100 --format json
      git panel status --all --format json
    """
    if everything and (span is not None or staged or worktree or wait):
        raise UsageError("--all goes with no range, --staged, --worktree or --wait", "Leave one of them out.")
    if everything:
        return show_overview(Repo.discover(), config_file, format)
    context = _context(Repo.discover(), config_file)
    if span is None and not staged:
        work = status_here(context, worktree=worktree)
        change, span = work.change, work.span
    else:
        change = chosen_change(context.config, span, staged, worktree)
    take_in_receipts(context, [change], may_fetch=False)
    status = _wait_for_answer(context, change, wait)
    if isinstance(status, Pending):
        print_pending(status, change_arguments(span, staged, change.from_worktree), format)
        return NO_ANSWER_YET
    if span is None:
        status.notices = list(dict.fromkeys([*status.notices, *unread_edits(context.repo, change)]))
    emit(status, format, sys.stdout)
    return status.exit_code


def show_overview(repo: Repo, config_file: Path | None = None, format: str = "text") -> int:
    rows = overview(_context(repo, config_file))
    if format == "json":
        print_json(rows)
    elif rows:
        print_overview(rows, sys.stdout)
    else:
        click.echo("panel: no branch has work of its own. `git panel -h` lists the commands.")
    return 0


def _context(repo: Repo, config_file: Path | None) -> ReviewContext:
    config = load_config(repo, file=config_file)
    return ReviewContext(config, choose_board(config), Progress(quiet=True), Options(manual=True))


def _wait_for_answer(context: ReviewContext, change: Change, seconds: float) -> Decision | Pending:
    began, status = time.monotonic(), status_of(context, change)
    while isinstance(status, Pending):
        deadline = began + (seconds if status.outcome == "running" else min(seconds, START_SECONDS))
        if not time.monotonic() < deadline:
            break
        while running_reviews(context.store, change) == status.pids and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
        status = status_of(context, change)
    return status


def print_pending(status: Pending, arguments: Sequence[str], format: str) -> None:
    """`arguments` are those with which `review` and `status` mean this change."""
    if status.outcome == "running":
        summary = f"the review of {status.change.label} is running, as process {status.pids[0]}"
        step = f"to wait for it: {program()} {shlex.join(['status', *arguments, '--wait', SUGGESTED_WAIT])}"
    else:
        summary = f"there is no review yet of {status.change.label}"
        step = f"to start one: {program()} {shlex.join(['review', *arguments])}"
    if format == "json":
        print_json(replace(status, next=printable(step)))
    else:
        print(f"panel: {plain(summary)}.\n  {plain(step)}")
