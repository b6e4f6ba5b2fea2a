"""git panel reply"""

import sys
from collections.abc import Sequence
from itertools import takewhile

import click

from panelkit.cli import options
from panelkit.cli.codex_sandbox import require_outside_sandbox
from panelkit.cli.detach import outlive_agent
from panelkit.cli.output import emit
from panelkit.cli.reviewing import worst
from panelkit.config.boards import SEATS_BOARD
from panelkit.findings.standing import Standing
from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review
from panelkit.gate.selection import FINDING_ID, RunIsGone, Selection, change_of_run, select
from panelkit.gate.settle import record_reply
from panelkit.git.repo import Repo
from panelkit.model.change import Change
from panelkit.model.decision import Decision
from panelkit.model.errors import PanelError, UsageError
from panelkit.store.recent import remember
from panelkit.store.runs import load_run


@click.command("reply")
@click.argument("words", metavar="ID... TEXT", nargs=-1, required=True)
@options.run
@options.reviewers
@options.formats()
def command(words: tuple[str, ...], run: str | None, reviewers: options.Reviewers, format: str) -> int:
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
    ids = [words[0], *takewhile(FINDING_ID.fullmatch, words[1:])]
    with select(reviewers.load_config(repo), run) as selection:
        save_reply(selection, ids, " ".join(words[len(ids) :]), reviewers)
        decisions = send_replies(selection, ids, reviewers)
    code = worst(decision.exit_code for decision in decisions)
    if format != "text":  # which holds only one
        decisions = [next(decision for decision in decisions if decision.exit_code == code)]
    for decision in decisions:
        emit(decision, format, sys.stdout)
    return code


def save_reply(selection: Selection, ids: Sequence[str], text: str, reviewers: options.Reviewers) -> None:
    findings = selection.find_open(ids)
    try:
        context, _ = repeat_review(selection, run_to_repeat(selection, findings), reviewers)
    except RunIsGone:
        context = reviewers.context(selection.config, manual=True)
    record_reply(context, findings, text)


def send_replies(selection: Selection, ids: Sequence[str], reviewers: options.Reviewers) -> list[Decision]:
    """Repeat the run that last raised these findings. That is one round, unless some belong to other work."""
    decisions: dict[str, Decision] = {}  # by the run that was repeated
    waiting = selection.find(ids)
    while waiting:
        try:
            run = run_to_repeat(selection, waiting)
            context, change = repeat_review(selection, run, reviewers)
        except RunIsGone as gone:
            message = f"the reply is on record, but nobody was asked yet: {gone.message}"
            raise PanelError(message, "Push or review that work again, and its reviewer gets the reply.") from None
        if run.run in decisions:
            break
        with context.progress:
            decisions[run.run] = decision = review(context, change)
        reached = {finding.key for finding in (*decision.findings, *decision.settled)}
        others = [each.case.id for each in waiting if each.key not in reached and each.latest.version.run != run.run]
        waiting = [standing for standing in selection.find(others) if standing.unanswered_by]
    remember(selection.config.store, selection.config.repo, list(decisions.values()))
    return list(decisions.values())


def run_to_repeat(selection: Selection, findings: Sequence[Standing]) -> Decision:
    latest = max(findings, key=lambda standing: standing.latest.version.run)
    if run := selection.run or load_run(selection.config.store, latest.latest.version.run):
        return run
    raise RunIsGone(f"the run that raised {latest.case.id} was cut short, or is no longer kept")


def repeat_review(selection: Selection, run: Decision, reviewers: options.Reviewers) -> tuple[ReviewContext, Change]:
    """The change of an earlier run, with that run's criteria and, unless another is named, its board."""
    config = selection.config
    if not reviewers.are_named and run.board == SEATS_BOARD and not run.routed:
        reviewers = reviewers._replace(seats=tuple(leg.seat for leg in run.legs))
    elif not reviewers.are_named and not run.routed:
        reviewers = reviewers._replace(board=run.board)
    context = reviewers.context(config, manual=True, criteria=tuple(run.criteria))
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
