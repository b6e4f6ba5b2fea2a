"""git panel reply"""

import re
import sys
from collections.abc import Sequence
from itertools import takewhile
from pathlib import Path

import click

from panelkit.cli import options
from panelkit.cli.codex_sandbox import require_outside_sandbox
from panelkit.cli.detach import outlive_agent
from panelkit.cli.reviewing import review_and_report
from panelkit.config.boards import SEATS_BOARD, choose_board
from panelkit.config.load import load_config
from panelkit.findings.standing import Standing
from panelkit.gate.context import Options, ReviewContext
from panelkit.gate.selection import RunIsGone, Selection, change_of_run, select
from panelkit.gate.settle import record_reply
from panelkit.git.repo import Repo
from panelkit.model.change import Change
from panelkit.model.decision import Decision
from panelkit.model.errors import PanelError, UsageError
from panelkit.report.progress import Progress
from panelkit.store.runs import load_run

ID = re.compile(r"F\d+,?", re.IGNORECASE)


@click.command("reply")
@click.argument("words", metavar="ID... TEXT", nargs=-1, required=True)
@options.run
@options.board
@options.seats
@options.config
@options.formats()
def command(
    words: tuple[str, ...],
    run: str | None,
    board: str | None,
    seats: tuple[str, ...],
    config_file: Path | None,
    format: str,
) -> int:
    """Tell a finding's reviewer why it is wrong.

    Only the seats that raised it are asked. They withdraw it, or say why not. A reply counts as a round, and exits
    as a review does.

    \b
    Examples:
      git panel reply F2 "The caller holds the lock: see shop/api.py:40"
    """
    repo = Repo.discover()
    require_outside_sandbox(repo.common_dir)
    outlive_agent()
    ids = [words[0], *takewhile(ID.fullmatch, words[1:])]
    with select(load_config(repo, file=config_file, board_given=bool(board or seats)), run) as selection:
        context, change = prepare_reply(selection, ids, " ".join(words[len(ids) :]), board, seats)
    return review_and_report(context, change, sys.stdout, format).exit_code


def prepare_reply(
    selection: Selection, ids: Sequence[str], text: str, board: str | None = None, seats: Sequence[str] = ()
) -> tuple[ReviewContext, Change]:
    """Put the reply on record. Returns the review that passes it on: that of the run which last raised the findings."""
    findings = selection.find_open(ids)
    try:
        context, change = repeat_review(selection, run_to_repeat(selection, findings), board, seats)
    except RunIsGone as gone:
        choice = choose_board(selection.config, board, seats)
        record_reply(ReviewContext(selection.config, choice, Progress(), Options(manual=True)), findings, text)
        message = f"the reply is on record, but nobody was asked yet: {gone.message}"
        raise PanelError(message, "Push or review that work again, and its reviewer gets the reply.") from None
    record_reply(context, findings, text)
    return context, change


def run_to_repeat(selection: Selection, findings: Sequence[Standing]) -> Decision:
    latest = max(findings, key=lambda standing: standing.latest.version.run)
    if run := selection.run or load_run(selection.config.store, latest.latest.version.run):
        return run
    raise RunIsGone(f"the run that raised {latest.case.id} was cut short, or is no longer kept")


def repeat_review(
    selection: Selection, run: Decision, board: str | None, seats: Sequence[str]
) -> tuple[ReviewContext, Change]:
    """The change of an earlier run, with that run's criteria and, unless another is named, its board."""
    config = selection.config
    if not board and not seats and not run.routed:
        board, seats = (None, [leg.seat for leg in run.legs]) if run.board == SEATS_BOARD else (run.board, ())
    chosen = Options(manual=True, criteria=tuple(run.criteria))
    context = ReviewContext(config, choose_board(config, board, seats), Progress(), chosen)
    if run.change.kind == "document":
        context, change = _document_of(context, run)
    else:
        change = change_of_run(config.repo, run)
    config.require_trust(change)
    return context, change


def _document_of(context: ReviewContext, run: Decision) -> tuple[ReviewContext, Change]:
    from panelkit.assist.documents import as_document

    context, change = as_document(context, context.repo.cwd / run.change.label)
    if change.id != run.change.id:
        raise UsageError(f"{run.change.label} has changed since that run", "Review it again, then reply.")
    return context, change
