"""git panel status"""

import sys
import time
from pathlib import Path

import click

from panelkit.cli import options
from panelkit.cli.output import emit
from panelkit.cli.pending import print_pending
from panelkit.cli.reviewing import change_arguments, chosen_change, unread_edits
from panelkit.config.boards import choose_board
from panelkit.config.load import load_config
from panelkit.gate.context import Options, ReviewContext
from panelkit.gate.status import NO_ANSWER_YET, Pending, pushed_unread, status_of
from panelkit.git.repo import Repo
from panelkit.model.change import Change
from panelkit.model.decision import Decision
from panelkit.report.progress import Progress
from panelkit.store.running import running_reviews

POLL_SECONDS = 0.2
START_SECONDS = 15  # how long --wait allows a review to start, such as the one that follows a commit


@click.command("status")
@click.argument("span", metavar="[A..B]", required=False)
@options.staged
@options.worktree
@click.option("--wait", type=click.FloatRange(min=0), default=0, metavar="SECONDS", help="Wait this long for it.")
@options.config
@options.formats("json")
def command(span: str | None, staged: bool, worktree: bool, wait: float, config_file: Path | None, format: str) -> int:
    """Tell where the change that `review` would take stands.

    It asks nobody. It exits as that review would, or 4 while there is no answer yet.

    \b
    Examples:
      git panel status
      git panel status --worktree --wait 100 --format json
    """
    config = load_config(Repo.discover(), file=config_file)
    context = ReviewContext(config, choose_board(config), Progress(quiet=True), Options(manual=True))
    change = chosen_change(config, span, staged, worktree)
    notices = [] if span else unread_edits(config.repo, change)
    if notices and not change.entries and not staged:  # then a review of those edits is what the caller means
        uncommitted = chosen_change(config, worktree=True)
        if status_of(context, uncommitted).outcome != "none":
            change, notices = uncommitted, []
    status = _wait_for_answer(context, change, wait)
    has_only_pushed_work = span is None and not staged and not change.entries
    if has_only_pushed_work and status.outcome == "pass" and (unread := pushed_unread(context)):
        span, change = unread
        status = _wait_for_answer(context, change, wait)
    if isinstance(status, Pending):
        print_pending(status, change_arguments(span, staged, change.from_worktree), format)
        return NO_ANSWER_YET
    status.notices = list(dict.fromkeys([*status.notices, *notices]))
    emit(status, format, sys.stdout)
    return status.exit_code


def _wait_for_answer(context: ReviewContext, change: Change, seconds: float) -> Decision | Pending:
    began = time.monotonic()
    while True:
        status = status_of(context, change)
        limit = seconds if status.outcome == "running" else min(seconds, START_SECONDS)
        if not isinstance(status, Pending) or not time.monotonic() - began < limit:
            return status
        while running_reviews(context.store, change.id) == status.pids and time.monotonic() - began < limit:
            time.sleep(POLL_SECONDS)
