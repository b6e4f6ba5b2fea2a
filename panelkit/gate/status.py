"""Where a change stands, and what its review would send and cost. Nobody is asked, nothing is run or saved."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, NamedTuple

from msgspec.structs import replace

from panelkit.bundle.instructions import instructions
from panelkit.findings.standing import Standing
from panelkit.gate.context import ReviewContext
from panelkit.gate.decide import Ruling
from panelkit.gate.decision import decision_of, summary_of
from panelkit.gate.layers import start_layer
from panelkit.gate.pipeline import inspect, run_before_the_board
from panelkit.gate.plan import Plan, is_stopped_early, plan
from panelkit.gate.prompts import errands_of, estimate_of, prompt_builder
from panelkit.gate.reasons import PUSHED_NOW, is_unread_hotfix
from panelkit.gate.review import Review
from panelkit.git.changes import change_between, with_commits
from panelkit.git.history import new_commits
from panelkit.git.scratch import scratch
from panelkit.git.worktree import my_work, read_status
from panelkit.model.change import Change, raw_paths
from panelkit.model.decision import ChangeSummary, Decision, Obstacle, Outcome
from panelkit.model.versioned import Estimate, Versioned
from panelkit.model.words import count
from panelkit.store.activity import running_reviews
from panelkit.store.runs import load_run

NO_ANSWER_YET = 4  # the exit code


class Pending(Versioned, kw_only=True):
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
        inspect(review, change)
        run_before_the_board(review, runs_checks=False)
        yield review, plan(review)


class WorkStatus(NamedTuple):
    """A status without the words of its report, which take most of the time."""

    change: Change
    outcome: Outcome | Literal["running", "none"]
    findings: Sequence[Standing]
    owed: Sequence[str]  # the seats that are still to answer
    reason: str = ""
    run: str = ""  # the last one about it
    span: str | None = None  # the range that it is about, where that is pushed work


def status_of(context: ReviewContext, change: Change) -> Decision | Pending:
    if pids := running_reviews(context.store, change):
        return pending(change, pids)
    with planned_review(context, change) as (review, planned):
        answer, run = _answer(review, planned)
        if not isinstance(answer, Ruling):
            return answer or pending(change, [])
        if run:
            review.run.stand_for(run)
        return decision_of(review, planned)


def status_of_change(context: ReviewContext, change: Change) -> WorkStatus:
    is_running = running_reviews(context.store, change)
    with planned_review(context, change) as (review, planned):
        work = WorkStatus(change, "none", planned.evidence.findings, [call.seat for call in planned.ruling.calls])
        answer, run = _answer(review, planned)
    if is_running:
        return work._replace(outcome="running")
    return work._replace(outcome=answer.outcome, reason=answer.reason, run=run) if answer else work


def status_of_work(context: ReviewContext, unpushed: Change) -> WorkStatus:
    """Where all of a branch is pushed, that does not say that anybody has read it."""
    work = status_of_change(context, unpushed)
    if unpushed.entries or work.outcome not in ("pass", "none"):
        return work
    pushed = _pushed_work(context, unpushed)
    return status_of_change(context, pushed[1])._replace(span=pushed[0]) if pushed else work


def status_here(context: ReviewContext, *, worktree: bool = False) -> WorkStatus:
    """That of the work that is checked out. Edits that are not staged count once a review of them has begun."""
    rules = context.config.branch_rules
    change = my_work(rules, worktree=worktree)
    if not change.entries and not worktree and read_status(context.repo).edits:
        uncommitted = status_of_change(context, my_work(rules, worktree=True))
        if uncommitted.change.entries and uncommitted.outcome != "none":
            return uncommitted
    return status_of_work(context, change)


def _answer(review: Review, planned: Plan) -> tuple[Ruling | Decision | None, str]:
    """What a review would decide, if it need ask nobody. Else the last run, if that could not get the answers.

    With it comes the id of the last run, if that is still kept.
    """
    context, change = review.context, review.change
    if planned.ruling.outcome == "pass" and (failure := _failed_in_the_background(context, change)):
        return failure, failure.run
    latest = _latest_run(context, change.id) if change.entries else None
    is_settled = not planned.ruling.calls and not _has_checks_to_run(review, planned)
    if is_settled or planned.ruling.outcome == "blocked":
        return planned.ruling, latest.run if latest else ""
    if latest and any(_has_kept_it_unread(obstacle, planned) for obstacle in latest.obstacles):
        return latest, latest.run
    return None, ""


def _has_checks_to_run(review: Review, planned: Plan) -> bool:
    if not review.change.entries or PUSHED_NOW.key in planned.evidence.accepted:
        return False
    return len(review.checks) < len(review.router.rules.checks(raw_paths(review.change.entries)))


def _failed_in_the_background(context: ReviewContext, change: Change) -> Decision | None:
    """The last run about this head, if git could not make its push, or if it was to follow --now and got no answer."""
    last = _latest_run(context, change.head)
    if last is None:
        return None
    is_still_unpushed = last.reason == "not_pushed" and bool(change.commits)
    return last if is_still_unpushed or is_unread_hotfix(last) else None


def _latest_run(context: ReviewContext, change_or_head: str) -> Decision | None:
    rows = context.record.latest_reviews(change_or_head, 1)
    return load_run(context.store, rows[0].version.run) if rows else None


def _has_kept_it_unread(obstacle: Obstacle, planned: Plan) -> bool:
    is_accepted = obstacle.override or obstacle.key in planned.evidence.accepted
    return not is_accepted and obstacle.reason not in ("disagree", "paused", "rounds")


def _pushed_work(context: ReviewContext, unpushed: Change) -> tuple[str, Change] | None:
    """The branch since the default one, as a range and as the layer that a push there would bring."""
    repo, default, tip = context.repo, context.config.policy.tip, unpushed.tip
    if default is None or tip is None:
        return None
    commits = new_commits(repo, tip, [default.oid])
    if not commits:
        return None
    span = f"{default.name}..{unpushed.branch or 'HEAD'}"
    empty = change_between(repo, tip, tip, kind="range", label="", tip=tip, branch=unpushed.branch)
    change = with_commits(repo, empty, commits, f"{count(len(commits), 'commit')} in {span}")
    return span, replace(change, is_layer=True, outgoing=tuple(commit.oid for commit in commits))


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
