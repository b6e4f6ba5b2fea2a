"""What a receipt says about findings: what became of each, and in full those that a person has settled."""

from collections.abc import Sequence
from typing import TypeVar

import msgspec
from msgspec.structs import replace

from panelkit.findings.following import follow
from panelkit.findings.ledger import apply
from panelkit.git.scratch import Scratch
from panelkit.model.decision import Decision
from panelkit.model.ledger import Ledger, Settlement
from panelkit.model.review import Finding
from panelkit.teams.receipt import Dismissal, Raised

T = TypeVar("T")

MAX_DISMISSAL_BYTES = 90_000  # with the files, these must stay within the size of a receipt
MAX_RAISED_BYTES = 20_000
MAX_SCENARIO = 4000  # characters


def dismissals_of(git: Scratch, decision: Decision, ledger: Ledger) -> list[Dismissal]:
    """The run's findings that a person has settled, before it or since, and whose lines are as that person saw them."""
    head = decision.change.head
    reported = {finding.key for finding in (*decision.findings, *decision.settled)}
    settled = []
    for tracked in ledger.findings:
        if tracked.key in reported and tracked.holders and tracked.settlement_for(decision.change.id):
            settled.append(replace(tracked, tree=""))  # so that it is followed from where it was raised
    ledger = Ledger(key="", findings=settled)
    dismissals = []
    for tracked in apply(ledger, [follow(git, ledger, head, lambda path: None)]).findings:
        settlement = tracked.settlement_for(decision.change.id)
        if settlement and tracked.edited != "lines":
            file = git.repo.objects.info(f"{head}:{tracked.finding.path}") if tracked.has_place else None
            dismissals.append(_dismissal(tracked.as_finding(), settlement, file.oid if file else ""))
    return _at_most(MAX_DISMISSAL_BYTES, dismissals)


def _dismissal(finding: Finding, settlement: Settlement, blob: str) -> Dismissal:
    return Dismissal(
        id=finding.id,
        key=finding.key,
        state="deferred" if settlement.state == "deferred" else "dismissed",
        reason=settlement.reason,
        who=settlement.who,
        agent=settlement.agent,
        by_override=settlement.by_override,
        severity=finding.severity,
        title=finding.title,
        scenario=finding.scenario[:MAX_SCENARIO],
        seats=finding.seats,
        path=finding.path,
        line=finding.line,
        end_line=finding.end_line,
        blob=blob,
    )


def findings_of(decision: Decision, ledger: Ledger) -> list[Raised]:
    """Those of the run, and of earlier rounds on the same base. The ledger also has those of other pushes."""
    reported = {finding.key for finding in (*decision.findings, *decision.settled)}
    raised = []
    for tracked in ledger.findings:
        if tracked.key in reported or tracked.base == decision.change.base:
            raised.append(Raised(key=tracked.key, state=tracked.state, seats=sorted(tracked.raised_by)))
    return _at_most(MAX_RAISED_BYTES, raised)


def _at_most(limit: int, records: Sequence[T]) -> list[T]:
    kept = []
    for record in records:
        limit -= len(msgspec.json.format(msgspec.json.encode([[record]])))  # as deeply indented as in the receipt
        if limit >= 0:
            kept.append(record)
    return kept
