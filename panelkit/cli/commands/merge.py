"""git panel merge"""

import re
import sys

import click

from panelkit.cli import options
from panelkit.cli.reviewing import review_and_report
from panelkit.config.boards import choose_board
from panelkit.config.load import load_config
from panelkit.gate.context import Options, ReviewContext
from panelkit.git.merges import change_for_planned_merge
from panelkit.git.repo import Repo
from panelkit.git.runner import run_attached
from panelkit.model.errors import PanelError, UsageError
from panelkit.report.progress import Progress
from panelkit.store.files import Store
from panelkit.store.recent import begin_command

TAKES_VALUE = re.compile(r"-[enqv]*[msFX]|--(message|file|strategy|strategy-option|into-name|cleanup)")


@click.command("merge")
@click.argument("branch")
@click.argument("args", nargs=-1, metavar="[-- ARGS]")
@options.board
@options.seats
def command(branch: str, args: tuple[str, ...], board: str | None, seats: tuple[str, ...]) -> int:
    """Review a branch, then merge it. This gates a fast-forward, which no hook can.

    ARGS go to `git merge`.

    \b
    Examples:
      git panel merge feature
      git panel merge feature -- --ff-only
    """
    _only_options(args)
    repo = Repo.discover()
    begin_command(Store.of(repo), repo)
    config = load_config(repo, board_given=bool(board or seats))
    theirs = repo.commit(branch)
    context = ReviewContext(config, choose_board(config, board, seats), Progress(), Options(holds_git=True))
    change = change_for_planned_merge(config.branch_rules, theirs, squash="--squash" in args)
    if code := review_and_report(context, change, sys.stdout).exit_code:
        return code
    now = Repo.discover()
    if (now.head, now.branch, now.resolve(branch)) != (repo.head, repo.branch, theirs):
        raise PanelError(f"HEAD or {branch} moved during the review, so nothing was merged", "Run this again.")
    sys.stdout.flush()
    return run_attached("merge", *args, branch)


def _only_options(args: tuple[str, ...]) -> None:
    """git would merge a second branch too, and might fast-forward to it unread."""
    words = iter(args)
    for word in words:
        if word == "-" or not word.startswith("-"):
            raise UsageError(f"{word} is not an option of `git merge`", "Merge one branch at a time.")
        if TAKES_VALUE.fullmatch(word):
            next(words, None)
