"""Recording a seat's answer in a ledger."""

from msgspec.structs import replace

from panelkit.findings.events import Answered
from panelkit.findings.matching import match_findings, overlaps, same_words
from panelkit.model.ledger import SEVERITIES, Ledger, Place, Resolution, TrackedFinding
from panelkit.model.review import Finding, Remark, Severity


def record_answer(ledger: Ledger, answer: Answered) -> Ledger:
    """The seat's findings, what it has resolved and what it has read enter the ledger together."""
    findings = {tracked.key: tracked for tracked in ledger.findings}
    matches = match_findings(ledger, answer)
    raised: dict[str, Severity] = {}
    for finding in answer.findings:
        key = matches.get(finding.key, finding.key)
        raised[key] = min(finding.severity, raised.get(key, "nit"), key=SEVERITIES.index)
        tracked = findings.get(key) or _new(finding, answer, ledger.step)
        findings[key] = _raised(tracked, replace(finding, severity=raised[key]), answer)

    resolved = set(answer.resolved)
    for key, tracked in findings.items():
        if key not in raised and not resolved.isdisjoint(tracked.keys) and answer.seat in tracked.holders:
            resolution = Resolution("withdrawn" if tracked.origin.tree == answer.head else "fixed", ledger.step)
            findings[key] = replace(tracked, resolved_by=tracked.resolved_by | {answer.seat: resolution})

    seen = {key: read for key, read in ledger.seen.items() if key != answer.seat_key}
    if answer.seen:
        blocking = tuple(key for key, severity in raised.items() if severity == "blocking")
        seen[answer.seat_key] = replace(answer.seen, findings=blocking)
    return replace(ledger, findings=list(findings.values()), seen=seen)


def _place(finding: Finding, tree: str) -> Place:
    if finding.path and finding.located:
        return Place(tree, finding.path, finding.line, finding.end_line)
    return Place(tree)


def _new(finding: Finding, answer: Answered, step: int) -> TrackedFinding:
    return TrackedFinding(
        finding=replace(finding, id="", key="", seats=[]),
        keys=(finding.key,),
        raised_by={},
        origin=_place(finding, answer.head),
        tree=answer.head,
        change=answer.change,
        base=answer.base,
        run=answer.run,
        step=step,
        criteria=tuple(answer.criteria[name] for name in finding.criteria if name in answer.criteria),
    )


def _raised(tracked: TrackedFinding, finding: Finding, answer: Answered) -> TrackedFinding:
    """The finding stands, for this seat and this change. It keeps its first words."""
    tracked = replace(
        tracked,
        keys=tuple(dict.fromkeys([*tracked.keys, finding.key])),
        raised_by=tracked.raised_by | {answer.seat: finding.severity},
        resolved_by={seat: how for seat, how in tracked.resolved_by.items() if seat != answer.seat},
    )
    if tracked.is_settled_for_good:
        return tracked  # it stays tied to the lines that the person saw
    old = tracked.finding
    kept = replace(
        old,
        scenario=old.scenario or finding.scenario,
        criteria=list(dict.fromkeys([*old.criteria, *finding.criteria])),
        script=finding.script or old.script,
    )
    lost_its_place = tracked.edited == "lines" or tracked.tree != answer.head or not tracked.has_place
    if lost_its_place and finding.path and finding.located:
        kept = replace(
            kept, path=finding.path, line=finding.line, end_line=finding.end_line, located=True, excerpt=finding.excerpt
        )
    if (remark := _other_words(kept, finding, answer.seat)) and remark not in kept.remarks:
        kept = replace(kept, remarks=[*kept.remarks, remark])
    return replace(
        tracked,
        finding=kept,
        origin=_place(kept, answer.head),
        tree=answer.head,
        edited="nothing",
        change=answer.change,
        base=answer.base,
        run=answer.run,
    )


def _other_words(first: Finding, repeated: Finding, seat: str) -> Remark | None:
    """What a seat says when it repeats a finding in other words or at another line. It may be a second defect."""
    elsewhere = repeated.line is not None and not overlaps(first, repeated)
    if same_words(first, repeated) and not elsewhere:
        return None
    title = f"{repeated.title} (line {repeated.line})" if elsewhere else repeated.title
    return Remark(seat, "\n".join(filter(None, [title, repeated.scenario])), from_seat=True)
