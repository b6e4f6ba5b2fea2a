"""The one table of why a run does not pass: each reason with its outcome and its next steps."""

from collections.abc import Callable
from typing import NamedTuple

from panelkit.gate import next_steps
from panelkit.model.decision import Decision, Failure, Outcome, Step


class Meaning(NamedTuple):
    outcome: Outcome  # "blocked" is a no; "incomplete" means that there is no trustworthy answer
    steps: Callable[[next_steps.Situation], list[Step]]
    unread: bool = False  # it keeps the board from being asked, so to accept it is to accept the change unread
    can_be_overridden: bool = True


# Where several apply, the first one counts.
REASONS: dict[Failure, Meaning] = {
    "secret": Meaning("blocked", next_steps.after_secret),
    "policy": Meaning("blocked", next_steps.after_bad_policy),
    "check": Meaning("blocked", next_steps.after_check),
    "no_notes": Meaning("blocked", next_steps.after_no_notes),
    "disagree": Meaning("blocked", next_steps.after_refusal),
    "paused": Meaning("blocked", next_steps.after_paused_objector),
    "rounds": Meaning("blocked", next_steps.after_rounds, unread=True),
    "receipts": Meaning("blocked", next_steps.after_missing_receipts, unread=True),
    "interrupted": Meaning("incomplete", next_steps.after_interrupt, can_be_overridden=False),
    "fault": Meaning("incomplete", next_steps.after_fault, unread=True),
    "too_large": Meaning("incomplete", next_steps.after_too_large, unread=True),
    "budget": Meaning("incomplete", next_steps.after_budget, unread=True),
    "no_board": Meaning("incomplete", next_steps.after_no_board, unread=True),
    "leg": Meaning("incomplete", next_steps.after_failed_seat),
    "vendors": Meaning("incomplete", next_steps.after_failed_seat),
}
UNREAD = frozenset(reason for reason, meaning in REASONS.items() if meaning.unread)


def is_unread(decision: Decision) -> bool:
    """Whether something kept the board from reading the change."""
    return any(obstacle.reason in UNREAD for obstacle in decision.obstacles)
