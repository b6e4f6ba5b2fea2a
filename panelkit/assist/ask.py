"""Independent advice from each seat."""

from collections.abc import Sequence

from panelkit.assist.advising import advising, ask_one, banner, build_instructions, conclude, quoted
from panelkit.assist.session import Session
from panelkit.bundle.instructions import prompt
from panelkit.gate.context import ReviewContext
from panelkit.model.decision import Decision
from panelkit.model.words import listed


def ask(context: ReviewContext, question: str, *, deep: bool = False) -> Decision:
    with advising(context, f"ask: {question}", question) as session:
        if session.obstacles:
            return conclude(session, None)
        text = f"# The question\n\n{question}"
        if deep:
            return conclude(session, _deep(session, text))
        replies = session.ask(context.seats, build_instructions("ask"), text, complaint=banner)
        return conclude(session, f"{listed(replies)} answered" if replies else None)


def assign_slices(seats: Sequence[str]) -> dict[str, list[str]]:
    """Every slice goes to a seat, and every seat gets a slice."""
    slices = prompt("slices").split("\n")
    return {seat: slices[n :: len(seats)] or [slices[n % len(slices)]] for n, seat in enumerate(seats)}


def _deep(session: Session, text: str) -> str | None:
    seats = session.context.seats
    dealt = assign_slices([seat.name for seat in seats])
    own = {seat: text + "\n\n" + prompt("slice", slice="\n".join(slices)) for seat, slices in dealt.items()}
    replies = session.ask(seats, build_instructions("ask"), text, own=own, complaint=banner)
    if not replies:
        return None
    covered = {piece for seat in replies for piece in dealt[seat]}
    omitted = list(dict.fromkeys(piece for slices in dealt.values() for piece in slices if piece not in covered))
    text += quoted("The answer of", replies)
    if omitted:  # said by us too, as a model may not
        session.notices.append(f"Nobody answered on {listed(piece.partition(':')[0].lower() for piece in omitted)}.")
        text += "\n\n## Slices that went unanswered\n\n" + "\n".join(omitted)
    synthesis = ask_one(session, replies, build_instructions("synthesis"), text, "synthesis", banner)
    return synthesis and f"{listed(replies)} answered, and the synthesis comes last"
