"""What the verbs that review have in common: choosing the change, and printing the decisions."""

from collections.abc import Iterable
from typing import TextIO

from panelkit.cli.output import emit
from panelkit.config.load import Config
from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review
from panelkit.git import changes, merges, pushes
from panelkit.model.change import Change
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.store.recent import remember


def chosen_change(config: Config, span: str | None = None, staged: bool = False) -> Change:
    """A range; or what is staged; or, where nothing is, what a push would send."""
    if span is not None and staged:
        raise UsageError("--staged and a range do not go together", "Give one or the other.")
    if span is not None:
        return changes.change_for_range(config.repo, span)
    change = merges.change_for_index(config.branch_rules)
    return change if staged or change.entries else pushes.change_for_next_push(config.branch_rules)


def review_and_report(context: ReviewContext, change: Change, stream: TextIO, format: str = "text") -> Decision:
    """Review one change as a whole command, which `show` and `override` then refer to."""
    with context.progress:
        decision = review(context, change)
    remember(context.store, context.repo, [decision])
    emit(decision, format, stream)
    return decision


def worst(codes: Iterable[int]) -> int:
    """Where several exit codes apply, 2 comes before 1, and 1 before 3."""
    return min(codes, key=(2, 1, 3, 0).index, default=0)
