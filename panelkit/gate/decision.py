"""The decision as people and programs get it: the ruling, with its findings, words and next steps."""

import time
from collections import Counter
from collections.abc import Iterator

from msgspec.structs import replace

from panelkit.findings.standing import Standing, blocking, objectors_of
from panelkit.gate.decide import Evidence, Ruling, unanswered
from panelkit.gate.plan import Plan, earlier_rounds
from panelkit.gate.reasons import REASONS, Situation, after_unread_hotfix, is_unread, is_unread_hotfix
from panelkit.gate.reuse import pass_key
from panelkit.gate.review import Review
from panelkit.model.agent import current_agent
from panelkit.model.change import Change, FileChange, Hidden, printable, raw_paths
from panelkit.model.decision import ChangeSummary, Decision, Reason, Step, in_one_line
from panelkit.model.review import Finding, worst_first
from panelkit.model.versioned import Pause
from panelkit.model.words import count, first_few, listed
from panelkit.notes.sources import drift_notices

SLOW_PUSH_SECONDS = 240  # servers drop an idle connection after about six minutes
OBSTACLES_NAMED = 3
PASSES: dict[Reason, str] = {
    "approved": "approved",
    "covered": "every part of it has passed before",
    "overridden": "accepted by an override",
    "nothing_to_review": "nothing to review",
}


def summary_of(change: Change, files: list[FileChange]) -> ChangeSummary:
    return ChangeSummary(
        id=change.id,
        base=change.base,
        head=change.head,
        files=files,
        kind=change.kind,
        label=printable(change.label),
        branch=change.branch and printable(change.branch),
        commit=change.commits[-1].oid if change.commits else None,
        builds_on=list(change.builds_on),
    )


def decision_of(review: Review, planned: Plan) -> Decision:
    context, change, options = review.context, review.change, review.context.options
    evidence, ruling = planned.evidence, planned.ruling
    findings, settled = _findings(review, evidence)
    refused = {row.version.change for row in earlier_rounds(review, evidence.findings)}
    decision = Decision(
        run=review.run.id,
        outcome=ruling.outcome,
        reason=ruling.reason,
        next="",
        change=summary_of(change, review.redacted.files(review.diffs)),
        criteria=list(context.scanner.mask_notes(review.notes).criteria),
        legs=list(evidence.legs),
        findings=findings,
        settled=settled,
        lifted=list(ruling.lifted),
        ledger=change.thread,
        artifacts=printable(str(review.run.folder)),
        summary=_summary(ruling, evidence, findings),
        time=review.run.time,
        seconds=round(time.monotonic() - review.started, 2),
        board=context.choice.board.name,
        routed=context.choice.follows_rules,
        paused=[pause for _, pause in context.choice.paused] if change.entries else [],
        rules=pass_key(context, change.kind) if change.entries else "",
        mode=context.settings.mode,
        round=len(refused | {change.id}),
        fresh=options.fresh,
        background=options.background,
        manual=options.manual,
        agent=current_agent(),
        unasked=unanswered(evidence) if review.redacted.shown else [],
        obstacles=ruling.obstacles,
        secrets=list(review.secrets),
        checks=list(review.checks),
    )
    if ruling.reason == "overridden" and ruling.lifted:
        decision.summary = _summary_after_dismissals(decision)
    decision.change.files = _with_unread_marked(decision)
    decision.notices = list(_notices(review, decision))
    if ruling.outcome != "pass":
        decision.steps = _next_steps(review, evidence, decision)
        decision.next = in_one_line(decision.steps)
    return decision


def _next_steps(review: Review, evidence: Evidence, decision: Decision) -> list[Step]:
    situation = Situation(decision, review.context.repo, review.change, _is_refused_elsewhere(review, evidence))
    if is_unread_hotfix(decision):
        return after_unread_hotfix(situation)
    if decision.reason in ("leg", "vendors"):
        situation = replace(situation, spare_seats=_seats_to_spare(review, objectors_of(blocking(evidence.findings))))
    return REASONS[decision.unaccepted[0].reason].steps(situation)


def _is_refused_elsewhere(review: Review, evidence: Evidence) -> bool:
    """Whether a seat that this board lacks, or has with other settings, has refused this very tree."""
    own = {"", *(review.context.seat_key(seat) for seat in review.context.seats_with_paused)}
    for standing in blocking(evidence.findings):
        for raised in standing.objections:
            if raised.version.head == evidence.head and raised.seat_key not in own:
                return True
    return False


def _seats_to_spare(review: Review, objectors: set[str]) -> list[str]:
    """Those that a pause would help with: another seat is left, and it has no finding that would block anyway."""
    router, paths = review.router, raw_paths(review.change.entries)
    if review.context.repo.root is None or not review.context.choice.takes_pauses:
        return []
    spare = []
    for seat in review.context.seats:
        pause = Pause(seat=seat.name, reason="", who="", time="", until="")
        others = router.context_for(paths, pauses=[*router.pauses, pause]).seats
        if others and seat.name not in objectors:
            spare.append(seat.name)
    return spare


def _findings(review: Review, evidence: Evidence) -> tuple[list[Finding], list[Finding]]:
    """Those that the run reports, and the earlier ones about this change that a seat or a person has settled."""
    change = review.change
    paths = {entry.path for entry in change.entries}
    refusing = {leg.seat for leg in evidence.legs if leg.refuses}
    reported, settled = [], []
    for standing in evidence.findings:
        is_in_its_files = standing.latest.words.path in paths
        if not standing.raised:
            if any(resolved.version.change == change.id for resolved in standing.case.resolved):
                settled.append(standing.as_finding())
        elif _is_reported(standing, change, is_in_its_files, refusing):
            reported.append(review.in_head(standing))
        elif standing.settlement and is_in_its_files:
            settled.append(review.in_head(standing))
    return worst_first(reported), worst_first(settled)


def _is_reported(standing: Standing, change: Change, is_in_its_files: bool, refusing: set[str]) -> bool:
    """A nit is shown once, with the change that it was raised about."""
    if standing.blocks:
        return True
    for raised in standing.raised:
        if raised.version.change == change.id or raised.version.head == change.head:
            return True
    if standing.settlement:
        return bool(standing.settlement.only_for) or not refusing.isdisjoint(standing.objectors)
    return standing.severity != "nit" and (is_in_its_files or not standing.is_landed)


def _with_unread_marked(decision: Decision) -> list[FileChange]:
    files = decision.change.files
    if any(obstacle.reason == "too_large" for obstacle in decision.unaccepted):
        why: Hidden = "too large"
    elif decision.outcome == "pass" and not decision.legs and is_unread(decision):
        why = "overridden"
    else:
        return files
    return [replace(file, reviewed=False, why=file.why or why) for file in files]


def _summary(ruling: Ruling, evidence: Evidence, findings: list[Finding]) -> str:
    if ruling.outcome == "pass":
        return PASSES[ruling.reason]
    standing = [found for found in ruling.obstacles if found.reason == ruling.reason and not found.override]
    seats = list(dict.fromkeys(found.seat for found in standing if found.seat))
    disagreeing = {leg.seat for leg in evidence.legs if leg.verdict == "DISAGREE"}
    if ruling.reason == "disagree" and len(seats) > 1 and disagreeing.issuperset(seats):
        return f"{listed(seats)} disagree"
    reproduced = [finding.id for finding in findings if finding.state == "open" and finding.is_reproduced]
    is_only_by_scripts = reproduced and not disagreeing
    if ruling.reason == "disagree" and seats and is_only_by_scripts:
        return f"a script reproduces {listed(reproduced)}"
    return listed(first_few(list(dict.fromkeys(found.text for found in standing)), OBSTACLES_NAMED))


def _summary_after_dismissals(decision: Decision) -> str:
    """Such as "2 findings dismissed and 1 deferred", unless it took an override too."""
    states = Counter(finding.state for finding in decision.findings if finding.severity == "blocking")
    dismissed, deferred = states["dismissed"], states["deferred"]
    if any(obstacle.key not in decision.lifted for obstacle in decision.obstacles) or not (dismissed or deferred):
        return PASSES["overridden"]
    if dismissed and deferred:
        return f"{count(dismissed, 'finding')} dismissed and {deferred:,} deferred"
    if dismissed:
        return f"{count(dismissed, 'finding')} dismissed"
    return f"{count(deferred, 'finding')} deferred"


def _notices(review: Review, decision: Decision) -> Iterator[str]:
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
    yield from dict.fromkeys(review.notices)
    for finding in decision.findings:
        if finding.landed and finding.state == "open" and finding.severity == "blocking":
            yield f"{finding.id} stands on the protected branch too, so it does not block this: {finding.title}"
    if carried := [leg.seat for leg in decision.legs if leg.carried_from]:
        yield f"Every hunk is as {listed(carried)} read it on an earlier base, so those answers still count."
    if decision.outcome == "pass":
        yield from _unclear_criteria(decision)
    if decision.outcome == "pass" and change.kind == "push" and decision.seconds > SLOW_PUSH_SECONDS:
        yield "If the remote has hung up meanwhile, push again: the answer is kept, so that is instant."


def _unclear_criteria(decision: Decision) -> Iterator[str]:
    """A criterion that a seat could not judge, or that none judged, passes only with a line that names it."""
    legs = [leg for leg in decision.legs if leg.status == "OK"]
    if not legs:
        return
    for criterion in decision.criteria:
        if unsure := [leg.seat for leg in legs if leg.criteria.get(criterion.id) == "unclear"]:
            yield f"{criterion.id} is unclear to {listed(unsure)}: {criterion.text}"
        elif not any(criterion.id in leg.criteria for leg in legs):
            yield f"{criterion.id} was judged by no seat: {criterion.text}"
