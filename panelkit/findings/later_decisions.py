"""What people have decided about a run's findings since it ended."""

from collections.abc import Mapping

from msgspec.structs import replace

from panelkit.model.decision import Decision, Step, in_one_line
from panelkit.model.ledger import TrackedFinding
from panelkit.model.review import Finding

NOTICE = "Findings were dismissed, deferred or reopened after this run. Its outcome is shown as it was."


def with_later_decisions(decision: Decision, known: Mapping[str, TrackedFinding]) -> Decision:
    """The run with its findings in the states that people have given them since. `known` is its ledger, by key."""
    findings = [_updated(finding, known.get(finding.key), decision) for finding in decision.findings]
    settled = [_updated(finding, known.get(finding.key), decision) for finding in decision.settled]
    if (findings, settled) == (decision.findings, decision.settled):
        return decision
    updated = replace(decision, findings=findings, settled=settled, notices=[*decision.notices, NOTICE])
    if is_lifted(decision, updated):
        updated.steps = [Step("no blocking finding is open now, so try again")]
        updated.next = in_one_line(updated.steps)
    return updated


def is_lifted(then: Decision, now: Decision) -> bool:
    """Whether findings blocked a run, and all of them have been settled since."""
    return then.reason == "disagree" and bool(then.blocking_findings) and not now.blocking_findings


def _updated(finding: Finding, tracked: TrackedFinding | None, decision: Decision) -> Finding:
    if tracked is None or finding.state in ("fixed", "withdrawn"):
        return finding
    if not tracked.settlements or tracked.settlements[-1].time <= decision.time:
        return finding
    if settlement := tracked.settlement_for(decision.change.id):
        return replace(
            finding, state=settlement.state, reason=settlement.reason, who=settlement.who, agent=settlement.agent
        )
    if tracked.settlements[-1].state == "open":
        return replace(finding, state="open", reason=None, who=None, agent=None)
    return finding
