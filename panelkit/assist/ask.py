"""Independent advice from each seat."""

from collections.abc import Sequence

from panelkit.assist.advising import advising, ask_one, banner, conclude, quoted, told
from panelkit.assist.session import Session
from panelkit.bundle.instructions import prompt
from panelkit.gate.context import Gate
from panelkit.model.decision import Decision
from panelkit.model.words import listed


def ask(gate: Gate, question: str, *, deep: bool = False) -> Decision:
    with advising(gate, f"ask: {question}", question) as session:
        if session.obstacles:
            return conclude(session, None)
        text = f"# The question\n\n{question}"
        if deep:
            return conclude(session, _deep(session, text))
        replies = session.ask(gate.seats, told("ask"), text, complaint=banner)
        return conclude(session, f"{listed(replies)} answered" if replies else None)


def deal(seats: Sequence[str]) -> dict[str, list[str]]:
    """Every slice goes to a seat, and every seat gets a slice."""
    slices = prompt("slices").split("\n")
    return {seat: slices[n :: len(seats)] or [slices[n % len(slices)]] for n, seat in enumerate(seats)}


def _deep(session: Session, text: str) -> str | None:
    seats = session.gate.seats
    dealt = deal([seat.name for seat in seats])
    own = {seat: text + "\n\n" + prompt("slice", slice="\n".join(slices)) for seat, slices in dealt.items()}
    replies = session.ask(seats, told("ask"), text, own=own, complaint=banner)
    if not replies:
        return None
    covered = {piece for seat in replies for piece in dealt[seat]}
    omitted = list(dict.fromkeys(piece for slices in dealt.values() for piece in slices if piece not in covered))
    text += quoted("The answer of", replies)
    if omitted:  # said by us too, as a model may not
        session.notices.append(f"Nobody answered on {listed(piece.partition(':')[0].lower() for piece in omitted)}.")
        text += "\n\n## Slices that went unanswered\n\n" + "\n".join(omitted)
    synthesis = ask_one(session, replies, told("synthesis"), text, "synthesis", banner)
    return synthesis and f"{listed(replies)} answered, and the synthesis comes last"
