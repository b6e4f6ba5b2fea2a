"""What became of each seat's findings, over all branches."""

from collections import Counter, defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from panelkit.model.ledger import Ledger, TrackedFinding
from panelkit.model.review import State


def states_by_seat(ledgers: Iterable[Ledger], first_run: str = "") -> dict[str, Counter[State]]:
    """Each finding counts once for each seat that raised it. Those last raised before `first_run` are left out."""
    states: dict[str, Counter[State]] = defaultdict(Counter)
    for copies in _copies_of_each_finding(ledgers):
        tracked = _combined(copies)
        if tracked.run < first_run:  # the ids of runs begin with their time
            continue
        for seat in tracked.raised_by:
            states[seat][tracked.resolved_by[seat].state if seat in tracked.resolved_by else tracked.state] += 1
    return states


def _copies_of_each_finding(ledgers: Iterable[Ledger]) -> list[list[TrackedFinding]]:
    """A branch that takes over a finding keeps its key."""
    copies: dict[str, list[TrackedFinding]] = defaultdict(list)
    first_keys: dict[str, str] = {}
    for ledger in ledgers:
        for tracked in ledger.findings:
            first_key = next((first_keys[key] for key in tracked.keys if key in first_keys), tracked.key)
            first_keys |= dict.fromkeys(tracked.keys, first_key)
            copies[first_key].append(tracked)
    return list(copies.values())


def _combined(copies: list[TrackedFinding]) -> TrackedFinding:
    """The copy that was raised last, with all that seats and people have said about the others."""
    latest = max(copies, key=lambda copy: copy.run)
    for copy in copies:
        latest = replace(
            latest,
            raised_by=copy.raised_by | latest.raised_by,
            resolved_by=copy.resolved_by | latest.resolved_by,
            settlements=tuple(sorted({*copy.settlements, *latest.settlements}, key=lambda each: each.time)),
        )
    return latest
