"""What to do next, for an author who cannot reach the run's store: it is on a server, or gone with a job."""

from msgspec.structs import replace

from panelkit.gate.program import program
from panelkit.model.decision import Decision, Step, in_one_line

AGAIN = Step("fix it and push again")
OWN_STEPS = {
    "check": AGAIN,
    "disagree": AGAIN,
    "no_notes": Step("add an `Acceptance:` line to a commit message, and push again"),
    "receipts": Step("have it reviewed, then send its receipts", "git panel attest --push"),
}


def for_the_pusher(decision: Decision) -> Decision:
    doctor = Step("push again, or have an administrator look, on the server", f"{program()} doctor")
    accept = Step(
        "or an administrator accepts it, on the server", f'{program()} override {decision.run} --reason "..."'
    )
    return _advised(decision, [_own_step(decision, doctor), accept])


def for_the_job(decision: Decision) -> Decision:
    return _advised(decision, [_own_step(decision, Step("mend the cause and run the job again"))])


def _own_step(decision: Decision, otherwise: Step) -> Step:
    if decision.reason in ("secret", "too_large", "budget"):  # the usual first step needs no store
        return decision.steps[0]
    return OWN_STEPS.get(decision.reason, otherwise)


def _advised(decision: Decision, steps: list[Step]) -> Decision:
    if decision.outcome == "pass":
        return decision
    return replace(decision, steps=steps, next=in_one_line(steps))
