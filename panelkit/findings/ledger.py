"""A branch's ledger of findings, as a pure function of the old ledger and what happened.

A finding leaves the state "open" in three ways only: its seats resolve it (Answered), its seats have left the board
(BoardPassed), or a person settles it (Settled). Nothing ever removes one.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from typing import assert_never

from msgspec.structs import replace

from panelkit.findings import events
from panelkit.findings.answers import record_answer
from panelkit.findings.inheritance import inherit
from panelkit.model.ledger import SEVERITIES, Ledger, Resolution, Seen, TrackedFinding

VERSIONS_KEPT = 1000


def apply(ledger: Ledger, happened: Iterable[events.Event]) -> Ledger:
    """The ledger after these events. New findings have no id until `numbered` gives them one."""
    for event in happened:
        ledger = _after(ledger, event)
    return ledger


def _after(ledger: Ledger, event: events.Event) -> Ledger:
    match event:
        case events.Inherited():
            return inherit(ledger, event)
        case events.Moved():
            return _update(ledger, event.moves, lambda tracked: _moved(tracked, event))
        case events.Reviewed():
            return _reviewed(ledger, event)
        case events.Answered():
            return record_answer(ledger, event)
        case events.Settled():
            return _update(ledger, event.keys, lambda tracked: _settled(tracked, event))
        case events.Remarked():
            return _update(ledger, event.keys, lambda tracked: _remarked(tracked, event))
        case events.ScriptRan():
            return _update(ledger, [event.key], lambda tracked: _with_repro(tracked, event))
        case events.BoardPassed():
            open_keys = [tracked.key for tracked in ledger.open]
            return _update(ledger, open_keys, lambda tracked: _without_absent_seats(tracked, event.seats, ledger.step))
        case events.Refused():
            return _refused(ledger, event)
        case events.RoundsReset():
            return replace(ledger, refusals=0, round=ledger.round if ledger.blocking else 0)
        case _:
            assert_never(event)


def _update(ledger: Ledger, keys: Collection[str], change: Callable[[TrackedFinding], TrackedFinding]) -> Ledger:
    wanted = set(keys)
    findings = [tracked if wanted.isdisjoint(tracked.keys) else change(tracked) for tracked in ledger.findings]
    return replace(ledger, findings=findings)


def _moved(tracked: TrackedFinding, event: events.Moved) -> TrackedFinding:
    move = event.moves.get(tracked.key)
    if move is None or move.origin != tracked.origin:  # it was raised again meanwhile
        return tracked
    now = move.finding
    finding = replace(
        tracked.finding, path=now.path, line=now.line, end_line=now.end_line, located=now.located, excerpt=now.excerpt
    )
    return replace(tracked, finding=finding, tree=event.tree, edited=move.edited)


def _reviewed(ledger: Ledger, event: events.Reviewed) -> Ledger:
    if ledger.versions.get(event.change) == ledger.versions.get(event.head) == ledger.step:
        return ledger
    step = ledger.step + 1
    versions = {**ledger.versions, event.change: step, event.head: step}
    newest = sorted(versions.items(), key=lambda version: version[1])[-VERSIONS_KEPT:]
    return replace(ledger, step=step, versions=dict(newest))


def _settled(tracked: TrackedFinding, event: events.Settled) -> TrackedFinding:
    settlement = event.settlement
    if not settlement.change:
        settlement = replace(settlement, change=tracked.change)
    if settlement.state != "open" and not tracked.has_place:  # there are no lines by which to know it again
        settlement = replace(settlement, this_change_only=True)
    settlements = sorted({*tracked.settlements, settlement}, key=lambda each: each.time)
    change = settlement.change if settlement.this_change_only else tracked.change
    return replace(tracked, settlements=tuple(settlements), change=change)


def _remarked(tracked: TrackedFinding, event: events.Remarked) -> TrackedFinding:
    return replace(tracked, finding=replace(tracked.finding, remarks=[*tracked.finding.remarks, event.remark]))


def _with_repro(tracked: TrackedFinding, event: events.ScriptRan) -> TrackedFinding:
    return replace(tracked, finding=replace(tracked.finding, repro=event.repro))


def _without_absent_seats(tracked: TrackedFinding, board: Collection[str], step: int) -> TrackedFinding:
    """A seat that has left the board can never resolve its findings."""
    absent = {seat: Resolution("withdrawn", step) for seat in tracked.holders if seat not in board}
    return replace(tracked, resolved_by=tracked.resolved_by | absent)


def _refused(ledger: Ledger, event: events.Refused) -> Ledger:
    return replace(
        ledger,
        round=round_number(ledger, event.change),
        refusals=refusals_in_a_row(ledger, event.paths) + event.counts,
        refused_change=event.change,
        refused_paths=list(event.paths),
    )


def numbered(ledger: Ledger) -> Ledger:
    """Give ids to the new findings: the worst first, then by place, so that it does not matter which seat was first."""

    def order(tracked: TrackedFinding) -> tuple[int, bool, str, int, str]:
        finding = tracked.finding
        return (
            SEVERITIES.index(tracked.severity),
            not finding.path,
            finding.path or "",
            finding.line or 0,
            finding.title,
        )

    new = sorted((tracked for tracked in ledger.findings if not tracked.finding.id), key=order)
    ids = {tracked.key: f"F{number}" for number, tracked in enumerate(new, ledger.next_number)}
    ledger = _update(
        ledger, ids, lambda tracked: replace(tracked, finding=replace(tracked.finding, id=ids[tracked.key]))
    )
    return replace(ledger, next_number=ledger.next_number + len(new))


def round_number(ledger: Ledger, change: str) -> int:
    """Which attempt this change is."""
    return max(1, ledger.round + (ledger.refused_change != change))


def refusals_in_a_row(ledger: Ledger, paths: Sequence[str]) -> int:
    """Refusals of other files do not count, as the branch's name may have been used before."""
    if not ledger.blocking or set(ledger.refused_paths).isdisjoint(paths):
        return 0
    return ledger.refusals


def last_read(ledger: Ledger, seat: str, seat_key: str) -> Seen | None:
    """What a seat last read, if it may be sent only the edit since.

    That edit says nothing of the code that it leaves alone. So each blocking finding that the seat had there must
    still be open, to be sent along, or be settled by a person for good.
    """
    seen = ledger.seen.get(seat_key)
    if seen is None:
        return None
    known = ledger.by_key()
    for key in seen.findings:
        if key not in known or not (known[key].is_blocking_for(seat) or known[key].is_settled_for_good):
            return None
    return seen
