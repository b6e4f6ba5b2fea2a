"""What to do next, for an author who cannot reach the run's store: it is on a server, or gone with a job."""

from collections.abc import Sequence

from msgspec.structs import replace

from panelkit.gate.command_name import program
from panelkit.git.history import built_on
from panelkit.git.repo import Repo
from panelkit.model.change import Change
from panelkit.model.decision import Decision, Step, in_one_line
from panelkit.teams.verification import Verification

AGAIN = Step("fix it and push again")
OWN_STEPS = {
    "policy": Step("fix .panel.toml and push again; on the default branch it would stop every push"),
    "check": AGAIN,
    "disagree": AGAIN,
    "no_notes": Step("add an `Acceptance:` line to a commit message, and push again"),
}


def range_of_change(repo: Repo, change: Change) -> str:
    """`A..B` for a change; empty where no range gives it, as for staged work or a forced push."""
    for oid in built_on(change.commits):
        if repo.resolve(oid, "tree") == change.base:
            return f"{oid[:12]}..{change.commits[-1].oid[:12]}"
    return ""


def steps_to_a_receipt(commits: str, *, fresh: bool) -> list[Step]:
    """Both commands name the range: without one they mean the next push, which may have nothing left to send."""
    review = "git panel review --fresh" if fresh else "git panel review"
    return [
        Step("to earn a receipt, the author runs", f"{review} {commits}".strip()),
        Step("and then", f"git panel attest --push {commits}".strip()),
    ]


def steps_to_verify(verification: Verification, commits: str) -> list[Step]:
    """A plain review would reuse the pass behind a receipt that is too weak, and lead to the same receipt."""
    faults = {missing.fault for missing in verification.uncovered}
    steps = steps_to_a_receipt(commits, fresh="weaker" in faults)
    if "signature" in faults:
        steps.append(Step("sign with a key that the policy already lists, or have a member who has one run both"))
    return steps


def for_the_pusher(decision: Decision, steps: Sequence[Step] = ()) -> Decision:
    """`steps` come before the override. By default they are those for the decision's reason."""
    doctor = Step("push again, or have an administrator look, on the server", f"{program()} doctor")
    accept = Step(
        "or an administrator accepts it, on the server", f'{program()} override {decision.run} --reason "..."'
    )
    steps = list(steps or [_own_step(decision, doctor)])
    if decision.reason in ("disagree", "rounds") and decision.blocking_findings:
        dismiss = f'{program()} dismiss --run {decision.run} {decision.blocking_findings[0].id} --reason "..."'
        steps.append(Step("or an administrator settles one finding", dismiss))
    return _advised(decision, [*steps, accept])


def for_the_job(decision: Decision) -> Decision:
    return _advised(decision, [_own_step(decision, Step("fix the cause and run the job again"))])


def for_the_pull_request(decision: Decision, commits: str) -> Decision:
    """A finding is answered in a comment. Whatever else is in the way takes an override that a listed key signs."""
    steps = list(for_the_job(decision).steps)
    blocking = [finding.id for finding in decision.blocking_findings]
    if decision.reason == "rounds":
        steps = [Step("to have the board start again, a maintainer deletes this comment and runs the job again")]
    if decision.reason == "disagree" and blocking:
        steps.append(Step("if a finding is wrong, tell its reviewer in a comment", f"/panel reply {blocking[0]} TEXT"))
    if decision.reason in ("disagree", "rounds") and blocking:
        steps.append(Step("or settle it yourself, on record", f"/panel dismiss {blocking[0]} REASON"))
        steps.append(Step("or leave it for later", f"/panel later {blocking[0]} REASON"))
    elif commits:
        signing = f'git panel review {commits}; git panel override --reason "..."; git panel attest --push {commits}'
        steps.append(Step("or a listed signer who meets the same failure accepts it, and runs the job again", signing))
    return _advised(decision, steps)


def _own_step(decision: Decision, otherwise: Step) -> Step:
    if decision.reason in ("secret", "too_large", "budget"):  # the usual first step needs no store
        return decision.steps[0]
    return OWN_STEPS.get(decision.reason, otherwise)


def _advised(decision: Decision, steps: list[Step]) -> Decision:
    if decision.outcome == "pass":
        return decision
    return replace(decision, steps=steps, next=in_one_line(steps))
