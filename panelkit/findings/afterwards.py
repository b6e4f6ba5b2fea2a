"""What has become of findings since the runs that reported them."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from panelkit.findings.standing import Case, as_last_seen, keys_of, latest_by_seat
from panelkit.findings.work import load_cases
from panelkit.model.decision import Decision, Step, in_one_line
from panelkit.model.review import Finding, State
from panelkit.store.record import Record

NOTICE = "Findings were dismissed, deferred or reopened after this run. Its outcome is shown as it was."


def with_later_decisions(decision: Decision, record: Record, *, with_overrides: bool = True) -> Decision:
    """The run with its findings in the states that people have given them since."""
    before = [*decision.findings, *decision.settled]
    if not before:
        return decision
    cases = {case.key: case for case in load_cases(record, keys_of(before))}

    def updated(findings: Iterable[Finding]) -> list[Finding]:
        return [_updated(finding, cases.get(finding.key), decision, with_overrides) for finding in findings]

    now = replace(decision, findings=updated(decision.findings), settled=updated(decision.settled))
    if any(old.state != new.state for old, new in zip(before, [*now.findings, *now.settled], strict=True)):
        now.notices = [*decision.notices, NOTICE]
    if is_lifted(decision, now):
        now.steps = [Step("no blocking finding is open now, so try again")]
        now.next = in_one_line(now.steps)
    return now


def is_lifted(then: Decision, now: Decision) -> bool:
    """Whether findings blocked a run, and all of them have been settled since."""
    return then.reason == "disagree" and bool(then.blocking_findings) and not now.blocking_findings


def _updated(finding: Finding, case: Case | None, decision: Decision, with_overrides: bool) -> Finding:
    if case is None:
        return finding
    if case.id != finding.id:
        finding = replace(finding, id=case.id, formerly=finding.id)
    if finding.state in ("fixed", "withdrawn") or not case.settled or case.settled[-1].time <= decision.time:
        return finding
    if settled := case.settlement([decision.change.id] if with_overrides else []):
        return replace(finding, state=settled.state, reason=settled.reason, who=settled.who, agent=settled.agent)
    if case.settled[-1].state == "open":
        return replace(finding, state="open", reason=None, who=None, agent=None)
    return finding


def states_by_seat(cases: Iterable[Case], first_run: str = "") -> dict[str, Counter[State]]:
    """Each finding counts once for each seat that raised it. Those last raised before `first_run` are left out."""
    states: dict[str, Counter[State]] = defaultdict(Counter)
    for case in cases:
        if case.raised[-1].version.run < first_run:  # the ids of runs begin with their time
            continue
        standing = as_last_seen(case)
        resolved = {each.seat: each.findings[case.key] for each in case.resolved if each.seat not in standing.holders}
        for seat in latest_by_seat(case.raised):
            states[seat][resolved.get(seat, standing.state)] += 1
    return states
