"""Going back to a seat about findings that it has raised on this very change."""

from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from panelkit.bundle.instructions import prompt
from panelkit.findings import events
from panelkit.findings.part_answers import Question
from panelkit.findings.seat_answers import SeatAnswer, seat_answer
from panelkit.gate.budget import estimate
from panelkit.gate.calls import prompt_builder
from panelkit.gate.decide import failure
from panelkit.gate.launch import Launcher
from panelkit.gate.recording import save_answer, with_answers
from panelkit.gate.review import Results, Review
from panelkit.gate.seat_replies import invalid_approval_reason, parse_answer
from panelkit.gate.workspaces import workspaces_for
from panelkit.model.decision import Obstacle
from panelkit.model.ledger import TrackedFinding
from panelkit.spawn.results import LegResult
from panelkit.spawn.seats import Seat, needs_proof
from panelkit.store.answers import PartAnswer

AtIssue = Mapping[str, Sequence[TrackedFinding]]  # by seat name


def pass_on_replies(review: Review, results: Results) -> Results:
    """Each seat withdraws the findings that the author has replied to, or says why not."""
    assert results.ledger is not None
    at_issue: dict[str, list[TrackedFinding]] = {}
    for tracked in results.ledger.open:
        for seat in tracked.unanswered_by:
            at_issue.setdefault(seat, []).append(tracked)

    def remark(seat: str, said: PartAnswer) -> list[events.Event]:
        return [events.Remarked([tracked.key for tracked in at_issue[seat]], said.as_remark())]

    return follow_up(review, results, at_issue, lambda _seat: prompt("reply"), remark)


def follow_up(
    review: Review,
    results: Results,
    at_issue: AtIssue,
    request_for: Callable[[str], str],
    events_of: Callable[[str, PartAnswer], Sequence[events.Event]],
    *,
    approval_resolves: bool = True,
) -> Results:
    """Send each seat a request with its findings. Its reply is added to its stored answer, and `events_of` it recorded.

    A seat that has no answer about this change is left out. Where a call fails, the findings stay as they were.
    Without `approval_resolves`, even a seat without `proof` must name the findings that it takes back.
    """
    context = review.context
    earlier = {answer.stored.seat: answer for answer in (*results.refusals, *results.board) if answer.stored.parts}
    seats = [seat for seat in context.seats if seat.name in at_issue and context.seat_key(seat) in earlier]
    if not seats or isinstance(builder := prompt_builder(review, results), Obstacle):
        return results
    sent = {}
    for seat in seats:
        sent[seat.name] = builder.about([each.as_finding() for each in at_issue[seat.name]], request_for(seat.name))
    texts = {name: each.text for name, each in sent.items()}
    if not review.budget.allows(estimate(texts.values())):
        return replace(results, notices=(*results.notices, "`budget_tokens` leaves nothing for a follow-up question."))

    by_name = {seat.name: seat for seat in seats}
    answers: list[SeatAnswer] = []
    notices: list[str] = []

    def check(seat: Seat, text: str) -> str | None:
        return invalid_approval_reason(seat, text, [texts[seat.name], builder.bundle], sent[seat.name].findings, ())

    def keep(result: LegResult) -> None:
        seat = by_name[result.seat]
        before = earlier[context.seat_key(seat)]
        question = _question(review, results, seat, before, at_issue[seat.name])
        question = question._replace(approval_resolves=question.approval_resolves and approval_resolves)
        said = parse_answer(review, seat, result, question)
        if not result.usable or result.fallback:  # only the seat itself can take back what it raised
            notices.append(f"Asked about its findings, {failure(said.leg).text}. The next run asks again.")
            return
        answer = _with_follow_up(review, before, said)
        save_answer(review, answer)
        review.ledger.record_early(*events_of(seat.name, said))
        if before in results.board:
            answers.append(answer)

    with workspaces_for(review) as workspaces:
        Launcher(review, builder.bundle, workspaces).launch(seats, texts, check, keep)
    context.stop_if_asked()
    results = replace(results, diffs=tuple(builder.diffs), notices=(*results.notices, *notices))
    return with_answers(review, results, answers)


def _question(
    review: Review, results: Results, seat: Seat, before: SeatAnswer, at_issue: Sequence[TrackedFinding]
) -> Question:
    assert results.ledger is not None
    return Question(
        name=f"follow-up {len(before.stored.follow_ups)}",
        change=review.change,
        criteria=review.notes.criteria,
        ledger=results.ledger,
        shown=at_issue,
        approval_resolves=not needs_proof(seat),
        follows=before.findings,
    )


def _with_follow_up(review: Review, before: SeatAnswer, said: PartAnswer) -> SeatAnswer:
    stored = replace(before.stored, follow_ups=[*before.stored.follow_ups, said])
    return seat_answer(stored, review.notes.criteria, strict=review.context.settings.strict)
