"""The way of a change: secrets, checks, the calls that `plan` says are owed, the decision."""

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack

from panelkit.config.load import problems_in
from panelkit.gate.budget import Budget
from panelkit.gate.context import ReviewContext
from panelkit.gate.decision import decision_of
from panelkit.gate.layers import start_layer
from panelkit.gate.plan import Plan, accepted_obstacles, is_stopped_early, plan
from panelkit.gate.reasons import PUSHED_NOW
from panelkit.gate.review import Review, criterion_key, path_digest
from panelkit.git.coverage import span
from panelkit.git.scratch import scratch
from panelkit.model.agent import current_agent
from panelkit.model.change import Change, change_id, raw_paths
from panelkit.model.decision import CheckResult, Decision, Obstacle
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.rows import Reviewed, Round
from panelkit.model.words import first_few, listed
from panelkit.notes.sources import is_partial
from panelkit.report import render
from panelkit.secrets.detect import scan_change
from panelkit.store.activity import marked_as_running, remember
from panelkit.store.caches import save_parsed
from panelkit.store.files import digest
from panelkit.store.pruning import prune_if_due

LOCK_POLL = 0.05
FILES_NAMED = 3
MOST_WAVES = 5  # of calls. A second is needed only where a finding of the first stands against another layer
INTERRUPTED = Obstacle(reason="interrupted", key="interrupted", text="the run was interrupted")


def review(context: ReviewContext, change: Change, budget: Budget | None = None) -> Decision:
    """Decide on a change, and save the run. Several runs may share one budget."""
    return review_layers(context, [change], budget)[0]


def review_layers(context: ReviewContext, changes: Sequence[Change], budget: Budget | None = None) -> list[Decision]:
    """The same for the layers of a push, lower ones first. They are all read at the same time."""
    with ExitStack() as held:
        reviews: list[Review] = []
        for change in changes:
            git = held.enter_context(scratch(context.repo))
            if change.entries:
                context.config.require_trust(change)
                held.enter_context(marked_as_running(context.store, change.id))
            below = [lower for lower in reviews if lower.change.tip in change.lower_tips]
            reviews.append(start_layer(context, change, git, budget, below))
            inspect(reviews[-1], change)

        # A second run on the same change waits here, and then finds the answers.
        for name in sorted({each.change.id for each in reviews if _takes_its_turn(each)}):
            held.enter_context(context.store.lock(f"running/{name}.lock", _waiter(context)))
        try:
            for each in reviews:
                run_before_the_board(each)
            plans = _consult_the_board(context, reviews)
        except UsageError:
            raise
        except KeyboardInterrupt:
            _save_interrupted(context, reviews)
            raise
        except (PanelError, OSError) as error:
            return _finish_early(reviews, Obstacle(reason="fault", key=f"fault:{digest(str(error))}", text=str(error)))
        return [_finish(each, planned) for each, planned in zip(reviews, plans, strict=True)]


def _takes_its_turn(review: Review) -> bool:
    """`push --now` and the hook of its push wait for nothing."""
    if not review.change.entries:
        return False
    is_urgent = review.change.goes_unread or PUSHED_NOW.key in accepted_obstacles(review)
    return review.context.options.fresh or not is_urgent


def _waiter(context: ReviewContext) -> Callable[[], None]:
    told = False

    def wait() -> None:
        nonlocal told
        if not told:
            context.progress.say("waiting for the review of this change that is already under way")
            told = True
        context.stop_if_asked()
        time.sleep(LOCK_POLL)

    return wait


# Before the board


def inspect(review: Review, brought: Change) -> None:
    """`brought` is all that the layer brings. The review's own change may leave out the commits that have passed."""
    scan_for_secrets(review)
    _require_person(review, brought)


def scan_for_secrets(review: Review) -> None:
    context = review.context
    review.secrets, notices = scan_change(context.config, context.scanner, review.change, review.written_notes)
    review.notices += notices
    for secret in review.secrets:
        text = f"a new secret in {secret.where} ({secret.rule})"
        review.obstacles.append(Obstacle(reason="secret", key=secret.key, text=text))


def _require_person(review: Review, brought: Change) -> None:
    if not review.context.options.holds_git or brought.kind == "commit" or not current_agent():
        return
    if kept := review.router.rules.kept_for_people(brought.entries):
        files = listed(first_few([entry.path for entry in kept], FILES_NAMED))
        text = f"only a person may {brought.kind} a change to {files}"
        review.obstacles.append(Obstacle(reason="needs_person", key=f"needs_person:{change_id(kept)}", text=text))


def run_before_the_board(review: Review, *, runs_checks: bool = True) -> None:
    """The first obstacle ends it. Without `runs_checks`, only the checks that have passed before are listed."""
    if not review.change.entries:
        return
    accepted = accepted_obstacles(review)
    if not is_stopped_early(review, accepted):
        for problem in problems_in(review.context.config, review.change):
            review.obstacles.append(Obstacle(reason="policy", key=f"policy:{digest(problem)}", text=problem))
    if review.change.goes_unread and not is_stopped_early(review, accepted):
        review.obstacles.append(PUSHED_NOW)
    if review.change.goes_unread or PUSHED_NOW.key in accepted:
        return
    if not is_stopped_early(review, accepted) and _lacks_notes(review):
        text = "the change has no acceptance criteria, and `require_notes` is set"
        review.obstacles.append(Obstacle(reason="no_notes", key="no_notes", text=text))
    if not is_stopped_early(review, accepted):
        _check(review, accepted, runs_checks)


def _lacks_notes(review: Review) -> bool:
    context = review.context
    is_required = context.settings.require_notes and not is_partial(context.config, review.change)
    is_required &= not context.options.has_receipts
    return is_required and bool(review.redacted.shown) and not review.notes.criteria


def _check(review: Review, accepted: dict[str, str], runs_checks: bool) -> None:
    """A check whose failure has been accepted is not run again."""
    results, due = [], []
    for check in review.router.rules.checks(raw_paths(review.change.entries)):
        if f"check:{check.name}" in accepted:
            results.append(CheckResult(name=check.name, passed=False, detail="not run again", reused=True))
        else:
            due.append(check)
    if due:
        from panelkit.gate.checks import earlier_passes, run_checks  # most projects have none

        results_of = run_checks if runs_checks else earlier_passes
        results += results_of(review.context, review.change, due)
    review.checks = results
    for result in results:
        if not result.passed:
            text = f"the check {result.name} failed"
            review.obstacles.append(Obstacle(reason="check", key=f"check:{result.name}", text=text))


# The board


def _consult_the_board(context: ReviewContext, reviews: Sequence[Review]) -> list[Plan]:
    """Returns the plans that are left when no more is owed."""

    def planned_now() -> dict[Review, Plan]:
        return {each: plan(each) for each in reviews}

    plans = planned_now()
    runs_scripts = context.settings.repro.enabled or bool(context.options.reproduce)
    if not runs_scripts and not _owing(plans):
        return list(plans.values())

    # A push that has passed does not come here, and is spared these imports.
    from panelkit.gate.ask import ask_what_is_owed
    from panelkit.gate.reproductions import reproduce_findings, rerun_scripts

    if runs_scripts:
        for each, planned in plans.items():
            rerun_scripts(each, planned)
        plans = planned_now()
    for _ in range(MOST_WAVES):
        if owing := _owing(plans):
            ask_what_is_owed(context, owing)
            plans = planned_now()
    if runs_scripts:
        for each in reviews:
            reproduce_findings(each)
        plans = planned_now()
    return list(plans.values())


def _owing(plans: Mapping[Review, Plan]) -> list[tuple[Review, Plan]]:
    """Where two refs bring the same change, the second waits, and finds the first's answers."""
    by_change: dict[str, tuple[Review, Plan]] = {}
    for each, planned in plans.items():
        if planned.ruling.calls:
            by_change.setdefault(each.change.id, (each, planned))
    return list(by_change.values())


# The end


def _save_interrupted(context: ReviewContext, reviews: Sequence[Review]) -> None:
    context.repo.objects.close()  # Ctrl-C has ended these gits too; the next read starts another
    for each in reviews:
        each.redacted.git.objects.close()
    decisions = _finish_early(reviews, INTERRUPTED)
    if not context.options.background:
        remember(context.store, context.repo, decisions)


def _finish_early(reviews: Sequence[Review], why: Obstacle) -> list[Decision]:
    """The answers that were complete are in the record, and count."""
    for each in reviews:
        if each.change.entries or len(reviews) == 1:
            each.obstacles.append(why)
    return [_finish(each, plan(each)) for each in reviews]


def _finish(review: Review, planned: Plan) -> Decision:
    """Put the run on record, and save its reports."""
    context, change = review.context, review.change
    decision = decision_of(review, planned)
    if (change.entries or change.commits) and not context.options.has_receipts:  # a key may be removed later
        row = _row_of(review, decision)
        if planned.carried or _is_news(review, row):
            context.record.add([*planned.carried, row])
        if not context.scanner.saw_secrets:
            save_parsed(context.store, change.id, review.parsed_notes)
    for leg in decision.legs:
        if leg.reused:
            review.run.borrow(leg.run, leg.seat)
    review.run.finish(decision, render(decision, "markdown"))
    context.scanner.save()
    prune_if_due(context.store, context.repo)
    return decision


def _row_of(review: Review, decision: Decision) -> Reviewed:
    change, passed = review.change, decision.outcome == "pass"
    version = review.work.version if passed else review.work.version_objected_to
    return Reviewed(
        version=version(review.run.id),
        kind=change.kind,
        reason=decision.reason,
        passed=passed,
        rules=decision.rules,
        criteria={criterion_key(criterion): criterion.id for criterion in review.notes.criteria},
        span=span(change.entries),
        shown=tuple(path_digest(entry.raw_path) for entry in review.redacted.shown if decision.legs),
        ids=() if passed else review.work.ids,
        round=_round_of(review, decision),
    )


def _round_of(review: Review, decision: Decision) -> Round:
    options = review.context.options
    if options.is_trial or not any(review.results.values()):
        return ""
    if decision.reason == "disagree":
        can_stop_someone = decision.mode == "block" and (options.holds_git or not options.background)
        return "counts" if can_stop_someone else ""
    return "resets" if decision.outcome == "pass" or options.fresh else ""


def _is_news(review: Review, row: Reviewed) -> bool:
    """The push of a change that has just passed need not wait for the disk."""
    earlier = review.context.record.latest_reviews(row.version.change, 1)
    if not earlier or not row.passed or row.round:
        return True
    last = earlier[0]
    is_same = (last.rules, last.criteria, last.version.head) == (row.rules, row.criteria, row.version.head)
    return not (last.passed and is_same)
