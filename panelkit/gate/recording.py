"""Putting answers into the branch's ledger, and a refusal into the store's index."""

from collections.abc import Sequence

from msgspec.structs import replace

from panelkit.findings import events
from panelkit.findings.overrides import dismissal_by
from panelkit.findings.seat_answers import SeatAnswer
from panelkit.gate import cache
from panelkit.gate.review import Results, Review
from panelkit.git.coverage import span
from panelkit.git.history import starting_commits
from panelkit.model.ledger import Seen
from panelkit.spawn.debug import debug_cache
from panelkit.store.files import digest
from panelkit.store.overrides import overrides_of
from panelkit.store.unapproved_trees import RefusedTree, save_refusal


def with_answers(review: Review, results: Results, asked: Sequence[SeatAnswer] = ()) -> Results:
    """The results with all answers that count: those just given, those that are reused, and standing refusals."""
    context = review.context
    by_name = {answer.leg.seat: answer for answer in results.board} or cache.board_answers(review)
    if not results.board and not asked:
        for seat in context.seats:
            debug_cache(f"the answer of {seat.name}", seat.name in by_name)
    by_name |= {answer.leg.seat: answer for answer in asked}
    objectors = review.ledger.at_start.objectors
    board = []
    for seat in context.seats:
        if answer := by_name.get(seat.name):
            optional = seat.optional and seat.name not in objectors
            board.append(answer._replace(leg=replace(answer.leg, seat=seat.name, optional=optional)))
    refusals = cache.other_refusals(review, board)

    # Refusals come last, so that they stand even where a seat of the same name has resolved them.
    happened: list[events.Event] = [
        _answered(review, answer, on_board=True) for answer in board if _said_anything(answer)
    ]
    happened += [_answered(review, answer, on_board=False) for answer in refusals]
    for override in overrides_of(context.store, review.change.id):
        happened.append(dismissal_by(override, [*board, *refusals]))
    return replace(results, board=tuple(board), refusals=tuple(refusals), ledger=review.ledger.record(*happened))


def _said_anything(answer: SeatAnswer) -> bool:
    return bool(answer.stored.parts)


def save_answer(review: Review, answer: SeatAnswer) -> None:
    """The answer itself is written last. If we are killed before that, the seat is asked again, with its findings."""
    change = review.change
    if answer.leg.refuses and change.kind != "document":
        refused = RefusedTree(change=change.id, builds_on=starting_commits(change))
        save_refusal(review.context.store, change.head, span(change.entries), refused)
    review.ledger.record_early(_answered(review, answer, on_board=True))
    review.answers.save(answer.stored)


def _answered(review: Review, answer: SeatAnswer, *, on_board: bool) -> events.Answered:
    change = review.change
    has_read_all = on_board and answer.stored.complete and answer.stored.fallbacks == {None}
    return events.Answered(
        seat=answer.leg.seat,
        seat_key=answer.stored.seat,
        run=review.run.id,
        change=change.id,
        base=change.base,
        head=change.head,
        findings=answer.findings,
        resolved=answer.resolved,
        seen=Seen(change.base, change.head, cache.round_key(review)) if has_read_all else None,
        criteria={criterion.id: digest(criterion.text) for criterion in review.notes.criteria if on_board},
    )
