"""What a person can say to a block: dismiss or defer a finding, reply to it, or override the run."""

from collections.abc import Callable, Sequence
from typing import Literal

from msgspec.structs import replace

from panelkit.config.boards import routed_boards, seats_of
from panelkit.findings.afterwards import with_later_decisions
from panelkit.findings.standing import Standing
from panelkit.gate.context import ReviewContext
from panelkit.gate.reasons import is_unread
from panelkit.gate.review import criterion_key
from panelkit.gate.selection import WHERE_TO_LOOK, Selection
from panelkit.git.repo import Repo
from panelkit.model.agent import current_agent
from panelkit.model.change import printable
from panelkit.model.decision import Decision, Obstacle, Override
from panelkit.model.errors import UsageError
from panelkit.model.review import Finding, Remark
from panelkit.model.rows import AnyRow, Overridden, Remarked, Reviewed, Settled
from panelkit.model.texts import check_size
from panelkit.model.words import listed
from panelkit.secrets.scanner import Scanner
from panelkit.store.activity import active_pauses, failed_last, find_run, recent
from panelkit.store.files import Store
from panelkit.store.record import Record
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


# Single findings


def settle(
    selection: Selection,
    ids: Sequence[str],
    state: Choice,
    reason: str,
    before_saving: Callable[[list[Standing]], object] | None = None,
) -> list[Standing]:
    """Settle all of these findings or, where one of them cannot be, none."""
    repo, store = selection.config.repo, selection.config.store
    reason = "" if state == "open" else checked_reason(Scanner(repo, store), reason)
    blocked = [selection.run] if selection.run else failed_last(store, repo)
    with selection.record.locked():
        chosen = selection.find(ids)
        for standing in chosen:
            _require_state(standing, state, blocked)
        if before_saving:
            before_saving(chosen)
        by = Settled(
            finding="", state=state, reason=reason, who=printable(repo.user), time=now(), agent=current_agent()
        )
        selection.record.add(replace(by, finding=each.key, change=each.latest.version.change) for each in chosen)
    return chosen


def _require_state(standing: Standing, wanted: Choice, blocked: Sequence[Decision]) -> None:
    """A finding that is resolved here can still be dismissed for the run that it has just blocked."""
    case, name = standing.case, standing.case.id
    if wanted == "open":
        if not case.settled or case.settled[-1].state == "open":
            raise UsageError(f"{name} is {standing.state}, so there is nothing to undo", WHERE_TO_LOOK)
    elif earlier := case.settlement():
        hint = f"To decide otherwise, first run `git panel dismiss --undo {name}`."
        raise UsageError(f'{name} is already {earlier.state}, by {earlier.who}: "{earlier.reason}"', hint)
    elif not standing.raised and case.key not in {found.key for run in blocked for found in run.blocking_findings}:
        raise UsageError(f"{name} is already {standing.state}", WHERE_TO_LOOK)


def record_reply(context: ReviewContext, findings: Sequence[Standing], text: str) -> None:
    """The next review of that work passes it on. To say the same again asks nobody again."""
    text = printable(text.strip())
    if not text.strip("."):
        raise UsageError("the reply is empty", "Say why the finding is wrong, or what the reviewer has missed.")
    check_size(len(text.encode()), "the reply")
    if hits := context.scanner.text(text).hits:
        raise UsageError(
            f"the reply holds a secret ({hits[0].rule}), so it was not sent", "Take it out and reply again."
        )
    rows = []
    for standing in findings:
        _require_a_listener(context, standing)
        replies = [earlier.text for earlier in standing.case.remarks if not earlier.from_seat]
        if replies[-1:] != [text]:
            rows.append(Remarked(finding=standing.key, remark=Remark(printable(context.repo.user), text), time=now()))
    context.record.add(rows)


def _require_a_listener(context: ReviewContext, standing: Standing) -> None:
    boards = routed_boards(context.config).values() if context.choice.follows_rules else [context.choice]
    raised = f"{standing.case.id} was raised by {listed(standing.holders)}"
    if {seat.name for seat in seats_of(boards)}.isdisjoint(standing.holders):
        hint = "Name its board with --board, or settle it with `git panel dismiss`."
        raise UsageError(f"{raised}, which this board lacks", hint)
    if {pause.seat for pause in active_pauses(context.store)}.issuperset(standing.holders):
        hint = "Run `git panel pause --end` first, or settle it with `git panel dismiss`."
        raise UsageError(f"{raised}, which is paused", hint)


# Whole runs


def failed_runs(store: Store, repo: Repo, run: str | None) -> list[Decision]:
    """That run, or the failed runs of the last command on this branch in this worktree."""
    if run is not None:
        decision = find_run(store, repo, run)
        if decision.outcome == "pass":
            hint = "`git panel log` lists the runs."
            raise UsageError(f"run {decision.run} passed, so there is nothing to accept", hint)
        return [decision]
    if failed := failed_last(store, repo):
        return failed
    last = recent(store, repo)
    hint = "To accept an earlier run, name it; `git panel log` lists them."
    if last and not last.latest:
        raise UsageError("the last push, merge or review on this branch ended without a result to accept", hint)
    raise UsageError("no push, merge or review has failed in this worktree on this branch just now", hint)


def acceptable(decision: Decision) -> list[Obstacle]:
    """What an override of this run would accept."""
    if decision.unaccepted:
        return decision.unaccepted
    raise UsageError(f"run {decision.run} has nothing that an override could accept", decision.next)


def open_findings_of(record: Record, decision: Decision) -> list[Finding]:
    """The run's blocking findings, less those that a person has settled since."""
    return with_later_decisions(decision, record).blocking_findings


def accept_run(record: Record, decision: Decision, reason: str, who: str, agent: str | None) -> Override:
    """Accept what stood in this run's way. Whatever the run did not get to is still to be done."""
    if agent and any(obstacle.reason == "needs_person" for obstacle in acceptable(decision)):
        raise UsageError(f"a coding agent ({agent}) may not override `needs_person`", "Stop, and tell your user.")
    change, is_accepted_unread = decision.change, is_unread(decision)
    override = Override(
        change=change.id,
        run=decision.run,
        time=now(),
        who=who,
        agent=agent,
        reason=reason,
        accepted=acceptable(decision),
        settles=is_accepted_unread or (bool(decision.legs) and not decision.unasked),
        rules=None if is_accepted_unread else decision.rules,
        criteria=[criterion_key(criterion) for criterion in decision.criteria],
    )
    ended = record.find(Reviewed, [decision.run])[:1]
    ids: tuple[str, ...] = (change.head,)
    if ended and ended[0].ids:
        ids = ended[0].ids
    elif change.files:
        ids += (change.id,)
    rows: list[AnyRow] = [Overridden(override=override), *(replace(row, round="resets") for row in ended)]
    by = Settled(finding="", state="dismissed", reason=reason, who=who, time=override.time, agent=agent)
    for finding in open_findings_of(record, decision):
        rows.append(replace(by, finding=finding.key, change=change.id, only_for=ids, seats=tuple(finding.seats)))
    record.add(rows)
    return override
