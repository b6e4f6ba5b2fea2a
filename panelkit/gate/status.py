"""Where a change stands, from what is stored. Nobody is asked, and no run is saved."""

from dataclasses import replace
from typing import Literal

from panelkit.gate.absent_seats import findings_of_paused_seats, with_objecting_seats
from panelkit.gate.branch_ledger import TrialLedger
from panelkit.gate.build_decision import decision_of
from panelkit.gate.cache import is_covered
from panelkit.gate.context import ReviewContext
from panelkit.gate.dry_run import preview
from panelkit.gate.recording import with_answers
from panelkit.gate.review import Results, start_review
from panelkit.git.scratch import scratch
from panelkit.model.change import Change, printable
from panelkit.model.decision import ChangeSummary, Decision
from panelkit.model.ledger import Ledger
from panelkit.model.record import Record
from panelkit.store.ledgers import ledger_key_of_run, load_ledger
from panelkit.store.overrides import accepted_for
from panelkit.store.running import running_reviews
from panelkit.store.runs import all_runs

NO_ANSWER_YET = 4  # the exit code
REVIEWS_OF_CODE = ("push", "merge", "commit", "range")


class Pending(Record, kw_only=True):
    """A change that has no answer yet."""

    outcome: Literal["running", "none"]
    change: ChangeSummary
    pids: list[int]  # of the reviews under way
    next: str = ""


def pending(change: Change, pids: list[int]) -> Pending:
    summary = ChangeSummary(
        id=change.id,
        base=change.base,
        head=change.head,
        files=[],
        kind=change.kind,
        label=printable(change.label),
        branch=change.branch and printable(change.branch),
    )
    return Pending(outcome="running" if pids else "none", change=summary, pids=pids)


def status_of(context: ReviewContext, change: Change) -> Decision | Pending:
    """The latest run on a change. Where a person has since lifted its block, the pass that a review would now give."""
    if pids := running_reviews(context.store, change.id):
        return pending(change, pids)
    if not change.entries:
        decision = preview(context, change)
        assert isinstance(decision, Decision)  # there is nothing to put in a prompt
        return decision
    latest = _latest_run(context, change)
    if latest is None:
        return pending(change, [])
    if latest.reason in ("disagree", "leg", "vendors"):  # so its secrets and checks were in order
        now = _decide_again(context, change, latest)
        if now.reason == "overridden":
            return now
    return latest


def _decide_again(context: ReviewContext, change: Change, run: Decision) -> Decision:
    """From the stored answers, and what people have settled by now."""
    ledger = load_ledger(context.store, ledger_key_of_run(run))
    options = replace(context.options, trial=TrialLedger(ledger), criteria=tuple(run.criteria))
    with scratch(context.repo) as git:
        review = with_objecting_seats(start_review(replace(context, options=options), change, git))
        results = with_answers(review, Results(accepted=accepted_for(context.store, change.id)))
        decision = decision_of(review, findings_of_paused_seats(review, results))
    decision.run, decision.artifacts = run.run, run.artifacts
    return decision


def has_passed(context: ReviewContext, change: Change) -> bool:
    """Whether it has passed, whole or in parts. Findings about later work on the branch do not count."""
    options = replace(context.options, trial=TrialLedger(Ledger(key="")))
    with scratch(context.repo) as git:
        return is_covered(start_review(replace(context, options=options), change, git))


def _latest_run(context: ReviewContext, change: Change) -> Decision | None:
    for run in all_runs(context.store):
        if run.change.id == change.id and run.change.kind in REVIEWS_OF_CODE:
            return run
    return None
