"""Findings follow the work: into a renamed branch, a branch made from theirs, and a merge."""

from collections.abc import Iterator, Set

from msgspec.structs import replace

from panelkit.findings.events import Inherited
from panelkit.model.ledger import Ledger, TrackedFinding


def inherit(ledger: Ledger, event: Inherited) -> Ledger:
    """Take over the findings that stood at the versions which this branch holds, and people's decisions about them."""
    others = [other for other in event.others if other.key != ledger.key]
    offered = [tracked for other in others for tracked in _as_they_stood(other, event.versions)]
    known = set(ledger.by_key())
    resolved = {key for tracked in offered if not tracked.holders for key in tracked.keys}

    findings, ids = list(ledger.findings), set(ledger.by_id())
    for tracked in offered:
        if known.isdisjoint(tracked.keys) and resolved.isdisjoint(tracked.keys):
            own_id = "" if tracked.finding.id in ids else tracked.finding.id
            findings.append(_restarted(replace(tracked, finding=replace(tracked.finding, id=own_id)), ledger.step))
            known.update(tracked.keys)
            ids.add(own_id)

    if findings and not ledger.findings:
        ledger = _with_rounds_of(ledger, others, event.versions)
    next_number = max([ledger.next_number, *(int(name[1:]) + 1 for name in ids if name)])
    return replace(ledger, findings=_with_all_settlements(findings, others), next_number=next_number)


def _last_shared_step(other: Ledger, versions: Set[str]) -> int:
    return max((step for version, step in other.versions.items() if version in versions), default=-1)


def _as_they_stood(other: Ledger, versions: Set[str]) -> Iterator[TrackedFinding]:
    """A fix that was made after the branches parted is no fix here."""
    step = _last_shared_step(other, versions)
    for tracked in other.findings:
        if tracked.step <= step or tracked.change in versions:
            resolved_by = {seat: how for seat, how in tracked.resolved_by.items() if how.step <= step}
            yield replace(tracked, resolved_by=resolved_by)


def _restarted(tracked: TrackedFinding, step: int) -> TrackedFinding:
    """Steps are counted anew in each ledger. What is inherited belongs to the version that is about to be reviewed."""
    resolved_by = {seat: replace(how, step=step) for seat, how in tracked.resolved_by.items()}
    return replace(tracked, step=step + 1, resolved_by=resolved_by)


def _with_rounds_of(ledger: Ledger, others: list[Ledger], versions: Set[str]) -> Ledger:
    """A branch that goes on from the latest version of another goes on with its rounds too."""
    for other in others:
        if other.blocking and _last_shared_step(other, versions) == other.step:
            return replace(other, key=ledger.key, step=ledger.step, versions=ledger.versions)
    return ledger


def _with_all_settlements(findings: list[TrackedFinding], others: list[Ledger]) -> list[TrackedFinding]:
    """A person's decision about a finding holds on every branch that has it."""
    settled: dict[str, list[TrackedFinding]] = {}
    for other in others:
        for tracked in other.findings:
            for key in tracked.keys if tracked.settlements else ():
                settled.setdefault(key, []).append(tracked)

    merged = []
    for tracked in findings:
        settlements = set(tracked.settlements)
        for key in tracked.keys:
            for copy in settled.get(key, ()):
                settlements.update(copy.settlements)
        merged.append(replace(tracked, settlements=tuple(sorted(settlements, key=lambda each: each.time))))
    return merged
