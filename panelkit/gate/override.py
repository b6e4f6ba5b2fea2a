"""Accepting a failed run, on record."""

from panelkit.gate.decide import WAIVING
from panelkit.gate.rounds import note_override
from panelkit.git.repo import Repo
from panelkit.model.change import printable
from panelkit.model.decision import Decision, Override
from panelkit.model.errors import UsageError
from panelkit.store.files import Store, digest
from panelkit.store.overrides import save_override
from panelkit.store.runs import find_run, load_run, now, recent


def failed_runs(store: Store, repo: Repo, run: str | None) -> list[Decision]:
    """That run, or the failed runs of this worktree's last command that had any."""
    if run is not None:
        decision = find_run(store, repo, run)
        if decision.outcome == "pass":
            raise UsageError(
                f"run {decision.run} passed, so there is nothing to accept", "`git panel log` lists the runs."
            )
        return [decision]
    last = recent(store, repo)
    if failed := [found for name in (last.failed if last else ()) if (found := load_run(store, name))]:
        return failed
    raise UsageError("no push, merge or review has failed in this worktree", "Name a run; `git panel log` lists them.")


def accept_run(store: Store, repo: Repo, decision: Decision, reason: str) -> Override:
    """Accept what stood in this run's way. Whatever the run did not get to is still to be done."""
    accepted = [obstacle for obstacle in decision.obstacles if not obstacle.override]
    if not accepted:
        raise UsageError(f"run {decision.run} has nothing that an override could accept", decision.next)
    unread = any(obstacle.reason in WAIVING for obstacle in decision.obstacles)
    override = Override(
        change=decision.change.id,
        run=decision.run,
        time=now(),
        who=printable(repo.user),
        reason=reason,
        accepted=accepted,
        settles=unread or (bool(decision.legs) and not decision.unasked),
        rules=None if unread else decision.rules,
        criteria=[digest(criterion.text) for criterion in decision.criteria],
    )
    save_override(store, override)
    if decision.change.kind != "document":
        note_override(store, decision)
    return override
