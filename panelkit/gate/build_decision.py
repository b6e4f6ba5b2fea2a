"""Turning a review's results into its decision. Nothing is saved here."""

import time
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from panelkit.findings.ledger import round_number
from panelkit.findings.overrides import lifted_by_dismissals, lifted_refusals
from panelkit.gate.cache import pass_key
from panelkit.gate.decide import Evidence, Ruling, decide, unanswered
from panelkit.gate.next_steps import Situation
from panelkit.gate.reasons import REASONS, is_unread
from panelkit.gate.review import Results, Review
from panelkit.git.history import starting_commits
from panelkit.model.agent import current_agent
from panelkit.model.change import FileChange, printable, raw_paths
from panelkit.model.decision import ChangeSummary, Decision, Leg, Reason, in_one_line
from panelkit.model.ledger import Ledger, worst_first
from panelkit.model.pause import Pause
from panelkit.model.review import Finding
from panelkit.model.words import count, listed
from panelkit.notes.saved_plan import drift_notices

SLOW_PUSH_SECONDS = 240  # servers drop an idle connection after about six minutes
OBSTACLES_NAMED = 3
PASSES: dict[Reason, str] = {
    "approved": "approved",
    "covered": "every part of it has passed before",
    "overridden": "accepted by an override",
    "nothing_to_review": "nothing to review",
}


def evidence_of(review: Review, results: Results) -> Evidence:
    context = review.context
    lifted = lifted_refusals(results.ledger, results.answers, review.change.id) if results.ledger else {}
    return Evidence(
        seats=[seat.name for seat in context.seats],
        min_vendors=context.choice.min_vendors,
        legs=[answer.leg for answer in results.board],
        refusals=[answer.leg for answer in results.refusals],
        obstacles=list(results.obstacles),
        accepted={**results.accepted, **lifted},
        excused=results.excuse if review.redacted.shown else "nothing_to_review",
    )


def decision_of(review: Review, results: Results) -> Decision:
    context, change, options = review.context, review.change, review.context.options
    evidence = evidence_of(review, results)
    ruling = decide(evidence)
    ledger = results.ledger or Ledger(key="")
    findings, settled = _findings(review, results, ledger, ruling)
    lifted = lifted_by_dismissals(ledger, results.answers, change.id) if results.ledger else []
    decision = Decision(
        run=review.run.id,
        outcome=ruling.outcome,
        reason=ruling.reason,
        next="",
        change=ChangeSummary(
            id=change.id,
            base=change.base,
            head=change.head,
            files=review.redacted.files(results.diffs),
            kind=change.kind,
            label=printable(change.label),
            branch=change.branch and printable(change.branch),
            commit=change.commits[-1].oid if change.commits else None,
            builds_on=starting_commits(change),
        ),
        criteria=list(context.scanner.mask_notes(review.notes).criteria),
        legs=_legs(review, results),
        findings=findings,
        settled=settled,
        lifted=lifted,
        ledger=ledger.key,
        artifacts=printable(str(review.run.folder)),
        summary=_summary(ruling, evidence, findings),
        time=review.run.time,
        seconds=round(time.monotonic() - review.started, 2),
        board=context.choice.board.name,
        routed=context.choice.follows_rules,
        paused=[pause for _, pause in context.choice.paused] if change.entries else [],
        rules=pass_key(context, change.kind) if change.entries else "",
        mode=context.settings.mode,
        round=round_number(review.ledger.at_start, change.id) if results.answers else 1,
        fresh=options.fresh,
        background=options.background,
        manual=options.manual,
        agent=current_agent(),
        unasked=unanswered(evidence) if review.redacted.shown else [],
        obstacles=ruling.obstacles,
        secrets=list(results.secrets),
        checks=list(results.checks),
    )
    if ruling.reason == "overridden" and lifted:
        decision.summary = _summary_after_dismissals(decision)
    decision.change.files = _with_unread_marked(decision)
    decision.notices = list(_notices(review, results, decision))
    if standing := [obstacle for obstacle in ruling.obstacles if not obstacle.override]:
        own = {context.seat_key(seat) for seat in context.seats_with_paused}
        elsewhere = any(answer.stored.seat not in own for answer in results.refusals)
        situation = Situation(decision, context.repo, change, elsewhere, _seats_to_spare(review, ledger))
        decision.steps = REASONS[standing[0].reason].steps(situation)
        decision.next = in_one_line(decision.steps)
    return decision


def _legs(review: Review, results: Results) -> list[Leg]:
    """A seat's calls count once, even where it has an earlier refusal beside its answer."""
    legs: list[Leg] = []
    for answer in results.answers:
        is_counted = any(leg.seat == answer.leg.seat for leg in legs)
        legs.append(replace(answer.leg, calls=0) if is_counted else review.usage.counted_in(answer.leg))
    return legs


def _seats_to_spare(review: Review, ledger: Ledger) -> list[str]:
    """Those that a pause would help with: another seat is left, and it has no finding that would block anyway."""
    router, paths = review.router, raw_paths(review.change.entries)
    if review.context.repo.root is None or not review.context.choice.takes_pauses:
        return []
    objectors = ledger.objectors
    spare = []
    for seat in review.context.seats:
        pause = Pause(seat=seat.name, reason="", who="", time="", until="")
        others = router.context_for(paths, pauses=[*router.pauses, pause]).seats
        if others and seat.name not in objectors:
            spare.append(seat.name)
    return spare


def _findings(review: Review, results: Results, ledger: Ledger, ruling: Ruling) -> tuple[list[Finding], list[Finding]]:
    """Those that the run reports, and the earlier ones about this work that are settled.

    An open blocking finding is left out where it is not what stands in this change's way: an override of the run
    dismisses all that the run reports.
    """
    raised = {finding.key for answer in results.answers for finding in answer.findings}
    resolved = {key for answer in results.answers for key in answer.resolved}
    approving = {answer.leg.seat for answer in results.board if answer.leg.status == "OK" and not answer.leg.refuses}
    owing = {seat.name for seat in review.context.seats_with_paused} - approving if ruling.outcome != "pass" else set()
    paths = {entry.path for entry in review.change.entries}
    reported, settled = [], []
    for tracked in ledger.findings:
        is_raised = tracked.holders and not raised.isdisjoint(tracked.keys)
        is_carried = tracked.state == "open" and (not tracked.blocks or not owing.isdisjoint(tracked.holders))
        is_accepted_here = tracked.holders and tracked.settlement and tracked.change == review.change.id
        if is_raised or is_carried or is_accepted_here:
            reported.append(tracked.as_finding())
        elif not tracked.holders:
            settled += [] if resolved.isdisjoint(tracked.keys) else [tracked.as_finding()]
        elif tracked.is_settled_for_good and tracked.finding.path in paths:
            settled.append(tracked.as_finding())
    return worst_first(reported), worst_first(settled)


def _with_unread_marked(decision: Decision) -> list[FileChange]:
    files = decision.change.files
    if any(obstacle.reason == "too_large" and not obstacle.override for obstacle in decision.obstacles):
        return [replace(file, reviewed=False, why=file.why or "too large") for file in files]
    if decision.outcome == "pass" and not decision.legs and is_unread(decision):
        return [replace(file, reviewed=False, why=file.why or "overridden") for file in files]
    return files


def _summary(ruling: Ruling, evidence: Evidence, findings: list[Finding]) -> str:
    if ruling.outcome == "pass":
        return PASSES[ruling.reason]
    standing = [found for found in ruling.obstacles if found.reason == ruling.reason and not found.override]
    seats = list(dict.fromkeys(found.seat for found in standing if found.seat))
    disagreeing = {leg.seat for leg in (*evidence.legs, *evidence.refusals) if leg.verdict == "DISAGREE"}
    if ruling.reason == "disagree" and len(seats) > 1 and disagreeing.issuperset(seats):
        return f"{listed(seats)} disagree"
    reproduced = [finding.id for finding in findings if finding.state == "open" and finding.is_reproduced]
    if ruling.reason == "disagree" and seats and reproduced and not disagreeing:
        return f"a script reproduces {listed(reproduced)}"
    texts = list(dict.fromkeys(found.text for found in standing))
    if len(texts) > OBSTACLES_NAMED:
        texts[OBSTACLES_NAMED:] = [f"{len(texts) - OBSTACLES_NAMED} more"]
    return listed(texts)


def _summary_after_dismissals(decision: Decision) -> str:
    """Such as "2 findings dismissed and 1 deferred", unless it took an override too."""
    states = Counter(finding.state for finding in decision.findings if finding.severity == "blocking")
    dismissed, deferred = states["dismissed"], states["deferred"]
    if any(obstacle.key not in decision.lifted for obstacle in decision.obstacles) or not (dismissed or deferred):
        return PASSES["overridden"]
    if dismissed and deferred:
        return f"{count(dismissed, 'finding')} dismissed and {deferred:,} deferred"
    return f"{count(dismissed or deferred, 'finding')} {'dismissed' if dismissed else 'deferred'}"


def _notices(review: Review, results: Results, decision: Decision) -> Iterator[str]:
    context, change = review.context, review.change
    if change.entries:
        yield from context.config.notices
        yield from context.choice.notices
        yield from (pause.line for pause in decision.paused)
        yield from context.config.house_rules.skipped(review.redacted.shown_paths)
        yield from context.config.house_rules.unreadable_in(change)
        yield from drift_notices(context.repo, change.branch)
        yield from review.notes.notices
    yield from context.options.notices
    yield from results.notices
    if carried := [leg.seat for leg in decision.legs if leg.carried_from]:
        yield f"Every hunk is as {listed(carried)} read it on an earlier base, so those answers still count."
    if decision.outcome == "pass":
        yield from _unclear_criteria(decision)
    if decision.outcome == "pass" and change.kind == "push" and decision.seconds > SLOW_PUSH_SECONDS:
        yield "If the remote has hung up meanwhile, push again: the answer is kept, so that is instant."


def _unclear_criteria(decision: Decision) -> Iterator[str]:
    """A criterion that a seat could not judge, or that none judged, passes only with a line that names it."""
    legs = [leg for leg in decision.legs if leg.status == "OK"]
    for criterion in decision.criteria if legs else ():
        if unsure := [leg.seat for leg in legs if leg.criteria.get(criterion.id) == "unclear"]:
            yield f"{criterion.id} is unclear to {listed(unsure)}: {criterion.text}"
        elif not any(criterion.id in leg.criteria for leg in legs):
            yield f"{criterion.id} was judged by no seat: {criterion.text}"
