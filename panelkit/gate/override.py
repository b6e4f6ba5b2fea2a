"""Accepting a failed run, on record."""

from panelkit.findings import events
from panelkit.findings.ledger import apply
from panelkit.findings.migration import migrate
from panelkit.findings.overrides import dismissal_by
from panelkit.gate.reasons import REASONS, is_unread
from panelkit.gate.review import criterion_key
from panelkit.git.repo import Repo
from panelkit.model.agent import current_agent
from panelkit.model.change import printable
from panelkit.model.decision import Decision, Obstacle, Override
from panelkit.model.errors import UsageError
from panelkit.model.ledger import Ledger
from panelkit.model.review import Finding
from panelkit.store.files import Store
from panelkit.store.ledgers import ledger_key_of_run, load_ledger, update_ledger
from panelkit.store.overrides import save_override
from panelkit.store.recent import find_run, recent
from panelkit.store.runs import load_run, now


def failed_runs(store: Store, repo: Repo, run: str | None) -> list[Decision]:
    """That run, or the failed runs of the last command on this branch in this worktree."""
    if run is not None:
        decision = find_run(store, repo, run)
        if decision.outcome == "pass":
            hint = "`git panel log` lists the runs."
            raise UsageError(f"run {decision.run} passed, so there is nothing to accept", hint)
        return [decision]
    last = recent(store, repo)
    if failed := [found for name in (last.failed if last else ()) if (found := load_run(store, name))]:
        return failed
    hint = "To accept an earlier run, name it; `git panel log` lists them."
    if last and not last.latest:
        raise UsageError("the last push, merge or review on this branch ended without a result to accept", hint)
    raise UsageError("no push, merge or review has failed in this worktree on this branch just now", hint)


def acceptable(decision: Decision) -> list[Obstacle]:
    """What an override of this run would accept."""
    standing = [obstacle for obstacle in decision.obstacles if not obstacle.override]
    if accepted := [obstacle for obstacle in standing if REASONS[obstacle.reason].can_be_overridden]:
        return accepted
    raise UsageError(f"run {decision.run} has nothing that an override could accept", decision.next)


def open_findings_of(store: Store, decision: Decision) -> list[Finding]:
    """The run's blocking findings, less those that a person has settled since."""
    known = load_ledger(store, ledger_key_of_run(decision)).by_key()
    settled = {key for key, tracked in known.items() if tracked.settlement_for(decision.change.id)}
    return [finding for finding in decision.blocking_findings if finding.key not in settled]


def accept_run(store: Store, repo: Repo, decision: Decision, reason: str) -> Override:
    """Accept what stood in this run's way. Whatever the run did not get to is still to be done."""
    unread = is_unread(decision)
    override = Override(
        change=decision.change.id,
        run=decision.run,
        time=now(),
        who=printable(repo.user),
        agent=current_agent(),
        reason=reason,
        accepted=acceptable(decision),
        settles=unread or (bool(decision.legs) and not decision.unasked),
        rules=None if unread else decision.rules,
        criteria=[criterion_key(criterion) for criterion in decision.criteria],
        findings=[finding.key for finding in open_findings_of(store, decision)] if decision.ledger else None,
    )
    migrate(store, repo)
    save_override(store, override)

    def with_dismissal(ledger: Ledger) -> Ledger:
        dismissal = dismissal_by(override)
        if not decision.ledger:
            dismissal = dismissal._replace(keys=_keys_in_older_run(ledger, decision))
        return apply(ledger, [dismissal, events.RoundsReset()])

    update_ledger(store, ledger_key_of_run(decision), with_dismissal)
    return override


def _keys_in_older_run(ledger: Ledger, decision: Decision) -> list[str]:
    """A run of an older release has findings without keys, and refusals without findings."""
    printed = {(finding.id, finding.title) for finding in decision.findings}
    refusing = {leg.seat for leg in decision.legs if leg.refuses}
    keys = []
    for tracked in ledger.blocking:
        is_of_its_refusals = tracked.change == decision.change.id and refusing.issuperset(tracked.holders)
        if is_of_its_refusals or (tracked.finding.id, tracked.finding.title) in printed:
            keys.append(tracked.key)
    return keys
