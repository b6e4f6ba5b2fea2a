"""A person's decision about single findings: to dismiss them, to defer them, or to take that back."""

from collections.abc import Callable, Sequence
from typing import Literal

from panelkit.findings import events
from panelkit.gate.selection import Selection
from panelkit.model.agent import current_agent
from panelkit.model.change import printable
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.model.ledger import Ledger, Settlement, TrackedFinding
from panelkit.model.texts import check_size
from panelkit.secrets.scanner import Scanner
from panelkit.store.runs import now

Choice = Literal["dismissed", "deferred", "open"]


def checked_reason(scanner: Scanner, reason: str) -> str:
    """A reason as it goes on record."""
    if not reason.strip(". \t\r\n"):
        raise UsageError(
            "that needs a reason", "Say why this is acceptable; reviewers and your team can read it later."
        )
    check_size(len(reason), "the reason")
    return scanner.mask_text(printable(reason.strip()))


def settle(
    selection: Selection,
    ids: Sequence[str],
    state: Choice,
    reason: str,
    before_saving: Callable[[list[TrackedFinding]], object] | None = None,
) -> Ledger:
    """Settle all of these findings or, where one of them cannot be, none."""
    repo, store = selection.config.repo, selection.config.store
    reason = "" if state == "open" else checked_reason(Scanner(repo, store), reason)
    change = selection.run.change.id if selection.run else ""

    def events_for(ledger: Ledger) -> list[events.Event]:
        chosen = selection.find(ledger, ids)
        for tracked in chosen:
            _require_state(tracked, state, selection.run)
        if before_saving:
            before_saving(chosen)
        settlement = Settlement(
            state=state, reason=reason, who=printable(repo.user), time=now(), agent=current_agent(), change=change
        )
        return [events.Settled([tracked.key for tracked in chosen], settlement)]

    return selection.update(events_for)


def _require_state(tracked: TrackedFinding, wanted: Choice, run: Decision | None) -> None:
    """A finding that a seat has resolved can still be dismissed for the run that it blocked."""
    name, earlier = tracked.finding.id, tracked.settlement_for(run.change.id if run else tracked.change)
    blocked_the_run = run is not None and any(finding.key in tracked.keys for finding in run.blocking_findings)
    if wanted == "open":
        if earlier is None:
            raise UsageError(
                f"{name} is {tracked.state}, so there is nothing to undo", "`git panel findings` lists them."
            )
    elif earlier and not earlier.by_override:
        hint = f"To decide otherwise, first run `git panel dismiss --undo {name}`."
        raise UsageError(f'{name} is already {earlier.state}, by {earlier.who}: "{earlier.reason}"', hint)
    elif not tracked.holders and not blocked_the_run:
        raise UsageError(f"{name} is already {tracked.state}", "`git panel findings` lists the open ones.")
