"""What a review would send and what it would cost, found out without running it."""

from panelkit.bundle.instructions import instructions
from panelkit.gate.absent_seats import findings_of_paused_seats, with_objecting_seats
from panelkit.gate.build_decision import decision_of, evidence_of
from panelkit.gate.context import ReviewContext
from panelkit.gate.decide import is_stopped
from panelkit.gate.pipeline import scan_for_secrets, seats_to_call
from panelkit.gate.recording import with_answers
from panelkit.gate.review import Results, start_review
from panelkit.gate.unapproved_commits import with_unapproved_commits
from panelkit.git.scratch import scratch
from panelkit.model.change import Change
from panelkit.model.decision import Decision, Obstacle
from panelkit.model.estimate import Estimate


def preview(context: ReviewContext, change: Change) -> str | Decision:
    """The prompts that a seat would be sent; or the decision, where it would be sent none. Nothing is run."""
    from panelkit.gate.calls import prompt_builder

    with scratch(context.repo) as git:
        current = start_review(context, with_unapproved_commits(context, change), git)
        results = scan_for_secrets(current, Results())
        if not current.redacted.shown or is_stopped(evidence_of(current, results)):
            return decision_of(current, results)
        builder = prompt_builder(current, results)
        if isinstance(builder, Obstacle):
            return decision_of(current, results.with_obstacles(builder))
        return "\n".join(f"{instructions(change.kind)}\n{part.text}" for part in builder.whole().parts)


def estimate_review(context: ReviewContext, change: Change) -> Estimate | Decision:
    """What a review would send, should its checks pass; or the decision, where it would stop. Nothing is run."""
    from panelkit.gate.calls import estimate_of, prompt_builder, prompts_for

    with scratch(context.repo) as git:
        current = with_objecting_seats(start_review(context, with_unapproved_commits(context, change), git))
        results = scan_for_secrets(current, Results())
        if is_stopped(evidence_of(current, results)):
            return decision_of(current, results)
        current.ledger.keep_in_memory()
        results, seats = seats_to_call(current, findings_of_paused_seats(current, with_answers(current, results)))
        if not seats:
            return Estimate()
        builder = prompt_builder(current, results)
        if isinstance(builder, Obstacle):
            return decision_of(current, results.with_obstacles(builder))
        return estimate_of(current, seats, prompts_for(current, results, builder, seats))
