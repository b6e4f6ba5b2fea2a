"""A change needs no call where it, or each stretch of its history, has already passed or been overridden."""

from collections.abc import Sequence

from panelkit.gate.context import ReviewContext
from panelkit.gate.decide import Evidence, failure_key, is_stopped
from panelkit.gate.recall import recalled
from panelkit.git.segments import divide, steps_of
from panelkit.model.change import Change
from panelkit.store.answers import Answers
from panelkit.store.overrides import accepted_for, overrides_of
from panelkit.store.passes import load_pass, spans


def covered(context: ReviewContext, change: Change, criteria: Sequence[str], *, in_stretches: bool) -> bool:
    rules = context.rules(change.kind)
    judged: dict[str, set[str]] = {}

    def accept(stretch: str) -> bool:
        overrides = (o for o in overrides_of(context.store, stretch) if o.settles and o.rules in (None, rules))
        records = [load_pass(context.store, stretch, rules), *overrides]
        judged[stretch] = {text for record in records if record for text in record.criteria}
        return any(records) and not _contested(context, stretch)

    def nothing_new(stretches: list[str]) -> bool:
        return all(any(criterion in judged[stretch] for stretch in stretches) for criterion in criteria)

    if accept(change.id) and nothing_new([change.id]):
        return True
    if not in_stretches or len(change.commits) < 2 or not (known := spans(context.store)):
        return False
    steps = steps_of(context.repo, change)
    stretches = divide(steps, known, lambda stretch: stretch != change.id and accept(stretch)) if steps else None
    return stretches is not None and nothing_new(stretches)


def _contested(context: ReviewContext, change: str) -> bool:
    """Whether a seat has objected, or begun to, and nobody has accepted that."""
    answers, accepted = Answers(context.store, change), accepted_for(context.store, change)
    refusals = [recalled(answer).leg for answer in answers.all() if answer.refuses]
    unsettled = answers.unsettled().keys()
    open_seats = [
        seat for seat in context.seats if context.seat_key(seat) in unsettled and failure_key(seat.name) not in accepted
    ]
    return bool(open_seats) or is_stopped(Evidence((), refusals=refusals, accepted=accepted))
