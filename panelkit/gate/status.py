"""Where a change stands, and what its review would send and cost. Nobody is asked, nothing is run or saved."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

from panelkit.bundle.instructions import instructions
from panelkit.gate.context import ReviewContext
from panelkit.gate.decision import decision_of, summary_of
from panelkit.gate.layers import start_layer
from panelkit.gate.pipeline import run_before_the_board, scan_for_secrets
from panelkit.gate.plan import Plan, is_stopped_early, plan
from panelkit.gate.prompts import errands_of, estimate_of, prompt_builder
from panelkit.gate.review import Review
from panelkit.git.changes import change_for_range
from panelkit.git.scratch import scratch
from panelkit.model.change import Change, raw_paths
from panelkit.model.decision import ChangeSummary, Decision, Obstacle
from panelkit.model.estimate import Estimate
from panelkit.model.record import Record
from panelkit.model.rows import Reviewed
from panelkit.store.running import running_reviews
from panelkit.store.runs import load_run

NO_ANSWER_YET = 4  # the exit code


class Pending(Record, kw_only=True):
    """A change that has no answer yet."""

    outcome: Literal["running", "none"]
    change: ChangeSummary
    pids: list[int]  # of the reviews under way
    next: str = ""


def pending(change: Change, pids: list[int]) -> Pending:
    return Pending(outcome="running" if pids else "none", change=summary_of(change, []), pids=pids)


@contextmanager
def planned_review(context: ReviewContext, change: Change) -> Iterator[tuple[Review, Plan]]:
    """A review as far as its first call, taking the checks that have not run for passed."""
    with scratch(context.repo) as git:
        review = start_layer(context, change, git)
        scan_for_secrets(review)
        run_before_the_board(review, runs_checks=False)
        yield review, plan(review)


def status_of(context: ReviewContext, change: Change) -> Decision | Pending:
    """What a review would decide, if it need ask nobody. Else the last run, if that could not get the answers."""
    if pids := running_reviews(context.store, change.id):
        return pending(change, pids)
    with planned_review(context, change) as (review, planned):
        rows = context.record.latest_reviews(review.change.id, 1) if review.change.entries else []
        latest = load_run(context.store, rows[0].version.run) if rows else None
        checks = review.router.rules.checks(raw_paths(review.change.entries)) if review.change.entries else []
        is_owed = bool(planned.ruling.calls) or len(review.checks) < len(checks)
        if planned.ruling.outcome == "blocked" or not is_owed:
            if latest:
                review.run.stand_for(latest.run)
            return decision_of(review, planned)
    if latest and any(_has_kept_it_unread(obstacle, planned) for obstacle in latest.obstacles):
        return latest
    return pending(change, [])


def _has_kept_it_unread(obstacle: Obstacle, planned: Plan) -> bool:
    is_accepted = obstacle.override or obstacle.key in planned.evidence.accepted
    return not is_accepted and obstacle.reason not in ("disagree", "paused", "rounds")


def pushed_unread(context: ReviewContext) -> tuple[str, Change] | None:
    """The branch since the default one, as a range and as a change, where no run has passed its tip."""
    repo, default = context.repo, context.config.policy.tip
    if default is None or repo.head is None:
        return None
    if any(row.passed for row in context.record.find(Reviewed, [repo.tree(repo.head)])):
        return None
    span = f"{default.name}..HEAD"
    change = change_for_range(repo, span) if repo.merge_base(default.oid, repo.head) else None
    return (span, change) if change and change.entries else None


def preview(context: ReviewContext, change: Change) -> str | Decision:
    """The prompts of the whole change; or the decision, where a seat would be sent none."""
    with planned_review(context, change) as (review, planned):
        if not review.redacted.shown or _holds_a_secret(review, planned):
            return decision_of(review, planned)
        builder = prompt_builder(review, review.findings())
        if isinstance(builder, Obstacle):
            review.obstacles.append(builder)
            return decision_of(review, plan(review))
        return "\n".join(f"{instructions(change.kind)}\n{part.text}" for part in builder.whole())


def estimate_review(context: ReviewContext, change: Change) -> Estimate | Decision:
    """What a review would send, should its checks pass; or the decision, where it would stop before that."""
    with planned_review(context, change) as (review, planned):
        if is_stopped_early(review, planned.evidence.accepted):
            return decision_of(review, planned)
        if not planned.ruling.calls:
            return Estimate()
        builder = prompt_builder(review, planned.evidence.findings)
        if isinstance(builder, Obstacle):
            review.obstacles.append(builder)
            return decision_of(review, plan(review))
        return estimate_of(review, errands_of(review, planned, builder))


def _holds_a_secret(review: Review, planned: Plan) -> bool:
    return any(secret.key not in planned.evidence.accepted for secret in review.secrets)
