"""The way of a change: secrets, checks, earlier answers, the board, the decision."""

import time
from collections.abc import Callable
from contextlib import nullcontext
from importlib import import_module

from msgspec.structs import replace

from panelkit.config.policy_check import problems_in
from panelkit.findings.ledger import refusals_in_a_row
from panelkit.gate import cache
from panelkit.gate.absent_seats import findings_of_paused_seats, with_objecting_seats
from panelkit.gate.budget import Budget
from panelkit.gate.build_decision import evidence_of
from panelkit.gate.context import ReviewContext
from panelkit.gate.decide import decide, failure_key, is_stopped, unanswered
from panelkit.gate.finalize import finalize
from panelkit.gate.reasons import UNREAD
from panelkit.gate.recording import with_answers
from panelkit.gate.review import Results, Review, start_review
from panelkit.gate.unapproved_commits import with_unapproved_commits
from panelkit.git.scratch import scratch
from panelkit.model.change import Change, raw_paths
from panelkit.model.decision import CheckResult, Decision, Obstacle
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.words import count
from panelkit.notes.sources import is_partial
from panelkit.secrets.detect import scan_change
from panelkit.spawn.seats import Seat, vendor_of
from panelkit.store.files import digest
from panelkit.store.overrides import accepted_for, overrides_of, secret_override
from panelkit.store.recent import remember
from panelkit.store.running import marked_as_running

LOCK_POLL = 0.05
# Imported while the scanner loads.
NEEDED_TO_ASK = ("gate.calls", "git.hunks", "report.markdown", "spawn.harnesses.cli")
INTERRUPTED = Obstacle(reason="interrupted", key="interrupted", text="the run was interrupted")

Stage = Callable[[Review, Results], Results]


def review(context: ReviewContext, change: Change, budget: Budget | None = None) -> Decision:
    """Decide on a change, and save the run. Several runs may share one budget."""
    change = with_unapproved_commits(context, change)
    if change.entries:
        context.config.require_trust(change)
    with marked_as_running(context.store, change.id) if change.entries else nullcontext():
        return _review(context, change, budget)


def _review(context: ReviewContext, change: Change, budget: Budget | None) -> Decision:
    if context.scanner.load_ahead(entry.new.oid for entry in change.entries if entry.new.is_blob):
        for module in NEEDED_TO_ASK:  # what is new to the scanner is as a rule new to the board
            import_module(f"panelkit.{module}")
    with scratch(context.repo) as git:
        current = start_review(context, change, git, budget)
        results = scan_for_secrets(current, Results())
        if is_stopped(evidence_of(current, results)) or not change.entries:
            return finalize(current, results)
        with current.answers.lock(_waiter(context)):  # a second run on this change waits, then finds the answers
            return _run_stages(with_objecting_seats(current), results)


def _run_stages(review: Review, results: Results) -> Decision:
    try:
        for stage in BEFORE_THE_BOARD:
            results = stage(review, results)
            if is_stopped(evidence_of(review, results)):
                return finalize(review, results)
        for stage in WITH_THE_BOARD:
            results = stage(review, results)
    except UsageError:
        raise
    except KeyboardInterrupt:
        decision = finalize(review, _cut_short(review, results, INTERRUPTED))
        if not review.context.options.background:
            remember(review.context.store, review.context.repo, [decision])
        raise
    except (PanelError, OSError) as error:
        fault = Obstacle(reason="fault", key=f"fault:{digest(str(error))}", text=str(error))
        results = _cut_short(review, results, fault)
    return finalize(review, results)


def _cut_short(review: Review, results: Results, why: Obstacle) -> Results:
    """The results with the answers that were saved before the run had to stop."""
    return with_answers(review, replace(results, board=())).with_obstacles(why)


def scan_for_secrets(review: Review, results: Results) -> Results:
    context = review.context
    secrets, notices = scan_change(context.config, context.scanner, review.change, review.written_notes)
    obstacles, accepted = [], accepted_for(context.store, review.change.id)
    for secret in secrets:
        key = secret.key
        if override := secret_override(context.store, key):
            accepted[key] = override.reason
        obstacles.append(Obstacle(reason="secret", key=key, text=f"a new secret in {secret.where} ({secret.rule})"))
    return replace(results, secrets=tuple(secrets), notices=tuple(notices), accepted=accepted).with_obstacles(
        *obstacles
    )


def _read_overrides(review: Review, results: Results) -> Results:
    """Again, as one may have been made while this run waited for another."""
    return replace(results, accepted={**results.accepted, **accepted_for(review.context.store, review.change.id)})


def _check_policy(review: Review, results: Results) -> Results:
    problems = problems_in(review.context.config, review.change)
    obstacles = [Obstacle(reason="policy", key=f"policy:{digest(text)}", text=text) for text in problems]
    return results.with_obstacles(*obstacles)


def _require_notes(review: Review, results: Results) -> Results:
    context = review.context
    is_required = context.settings.require_notes and not is_partial(context.config, review.change)
    if not is_required or not review.redacted.shown or review.notes.criteria:
        return results
    text = "the change has no acceptance criteria, and `require_notes` is set"
    return results.with_obstacles(Obstacle(reason="no_notes", key="no_notes", text=text))


def _run_checks(review: Review, results: Results) -> Results:
    """A check whose failure has been accepted is not run again."""
    checks = review.router.rules.checks(raw_paths(review.change.entries))
    accepted = [check for check in checks if f"check:{check.name}" in results.accepted]
    ended = [CheckResult(name=check.name, passed=False, detail="not run again", reused=True) for check in accepted]
    if due := [check for check in checks if check not in accepted]:
        from panelkit.gate.checks import run_checks

        ended += run_checks(review.context, review.change, due)
    failed = [check.name for check in ended if not check.passed]
    obstacles = [Obstacle(reason="check", key=f"check:{name}", text=f"the check {name} failed") for name in failed]
    return replace(results, checks=tuple(ended)).with_obstacles(*obstacles)


def _pass_on_replies(review: Review, results: Results) -> Results:
    """Put the author's replies to the seats that have not yet answered them."""
    open_findings = results.ledger.open if results.ledger else []
    if review.context.options.fresh or not any(tracked.unanswered_by for tracked in open_findings):
        return results
    if obstacle := _too_many_rounds(review):
        return results.with_obstacles(obstacle)
    from panelkit.gate.follow_ups import pass_on_replies

    return pass_on_replies(review, results)


def _rerun_scripts(review: Review, results: Results) -> Results:
    has_blocking_findings = results.ledger is not None and bool(results.ledger.blocking)
    if not has_blocking_findings or not _runs_scripts(review) or review.context.options.fresh:
        return results
    if not review.redacted.shown or is_stopped(evidence_of(review, results)):
        return results
    from panelkit.gate.reproductions import rerun_scripts

    return rerun_scripts(review, results)


def _reproduce_findings(review: Review, results: Results) -> Results:
    if results.ledger is None or not results.ledger.open or not _runs_scripts(review):
        return results
    from panelkit.gate.reproductions import reproduce_findings

    return reproduce_findings(review, results)


def _runs_scripts(review: Review) -> bool:
    is_wanted = review.context.settings.repro.enabled or bool(review.context.options.reproduce)
    return is_wanted and review.change.kind != "document"


def _ask_the_board(review: Review, results: Results) -> Results:
    results, seats = seats_to_call(review, results)
    if not seats:
        return results
    from panelkit.gate.calls import call_seats

    return call_seats(review, results, seats)


def seats_to_call(review: Review, results: Results) -> tuple[Results, list[Seat]]:
    """The seats that have not answered, where to ask them is needed and allowed. The results say why it is not."""
    context = review.context
    if not review.redacted.shown or (is_stopped(evidence_of(review, results)) and not context.options.fresh):
        return results, []
    if obstacle := _no_board(context):
        return results.with_obstacles(obstacle), []
    if not (seats := _seats_to_ask(review, results)):
        return results, []
    if cache.is_covered(review):
        return replace(results, excuse="covered").with_obstacles(*_accepted_unread(review)), []
    if obstacle := _too_many_rounds(review):
        return results.with_obstacles(obstacle), []
    if approvals := cache.approvals_of_the_same_files(review):
        from panelkit.gate.rebased import carry_over

        results = carry_over(review, results, seats, approvals)
    return results, _seats_to_ask(review, results)


# An obstacle here ends the run.
BEFORE_THE_BOARD: tuple[Stage, ...] = (_read_overrides, _check_policy, _require_notes, _run_checks)
WITH_THE_BOARD: tuple[Stage, ...] = (
    with_answers,
    _pass_on_replies,
    findings_of_paused_seats,
    _rerun_scripts,
    _ask_the_board,
    _reproduce_findings,
)


def _seats_to_ask(review: Review, results: Results) -> list[Seat]:
    evidence = evidence_of(review, results)
    missing = unanswered(evidence)
    if decide(evidence).reason == "vendors":  # a fallback's answer left too few, so its seat gets another chance
        missing = [leg.seat for leg in evidence.legs if leg.fallback]
    seats = [seat for seat in review.context.seats if seat.name in missing]
    if review.context.options.fresh:
        return seats
    return [seat for seat in seats if failure_key(seat.name) not in results.accepted]


def _accepted_unread(review: Review) -> list[Obstacle]:
    """What kept the board from reading this change when a person accepted it."""
    obstacles: dict[str, Obstacle] = {}
    for override in overrides_of(review.context.store, review.change.id):
        obstacles |= {obstacle.key: obstacle for obstacle in override.accepted if obstacle.reason in UNREAD}
    return list(obstacles.values())


def _too_many_rounds(review: Review) -> Obstacle | None:
    refusals = refusals_in_a_row(review.ledger.at_start, review.path_digests)
    if review.context.options.fresh or refusals < review.context.settings.max_rounds:
        return None
    text = f"{count(refusals, 'round')} in a row were refused, so the board was not asked again"
    return Obstacle(reason="rounds", key="rounds", text=text)


def _no_board(context: ReviewContext) -> Obstacle | None:
    vendors, needed = len({vendor_of(seat) for seat in context.seats}), context.choice.min_vendors
    if vendors >= needed:
        return None
    if not vendors and context.choice.paused:
        return Obstacle(reason="no_board", key="no_board", text="every seat of the board is paused")
    text = f"the board has {count(vendors, 'vendor')}, and `min_vendors` is {needed}"
    return Obstacle(reason="no_board", key="no_board", text=text if vendors else "no reviewer is installed")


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
