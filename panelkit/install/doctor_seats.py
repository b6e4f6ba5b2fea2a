"""Whether the seats of a board can be asked."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, replace

from msgspec import Struct

from panelkit.config.boards import ResolvedBoard
from panelkit.model.words import count
from panelkit.spawn.probe import probe
from panelkit.spawn.seats import Seat, vendor_of

GET_ONE = (
    "install one and log in, then run `git panel install`:\n"
    "npm install -g @openai/codex\n"
    "npm install -g @anthropic-ai/claude-code"
)


class SeatStatus(Struct, kw_only=True):
    """A seat's readiness. `live` is what it answered to a tiny review, where one was sent."""

    name: str
    harness: str
    vendor: str
    model: str | None
    optional: bool
    fallback_of: str | None
    path: str | None
    version: str | None
    login: str
    billing: str
    confined: bool
    problem: str | None
    remedy: str | None
    endpoint: str | None = None
    cannot_read: str | None = None  # why it would have to judge from the prompt alone
    note: str | None = None
    live: str | None = None
    misbehaved: bool = False  # the live review failed, and not for an outage


class Problem(Struct, frozen=True):
    """Something that keeps the gate from working."""

    text: str
    remedy: str


class BoardStatus(Struct, kw_only=True):
    """The board in force. `problems` are those of the board as a whole."""

    name: str
    min_vendors: int
    seats: list[SeatStatus]
    problems: list[Problem]
    notes: list[str]

    def is_needed(self, seat: SeatStatus) -> bool:
        """Whether a fault of this seat would stop a review. `optional` and `fallback` cover only an outage."""
        covered = any(other.fallback_of == seat.name and not other.problem for other in self.seats)
        return seat.misbehaved or not (seat.optional or seat.fallback_of or covered)


def with_fallbacks(seats: Sequence[Seat]) -> list[tuple[Seat, Seat | None]]:
    """Each seat and each fallback as a seat that stands alone, with the seat whose fallback it is."""
    found: list[tuple[Seat, Seat | None]] = []
    for seat in seats:
        found.append((replace(seat, fallback=None), None))
        if seat.fallback:
            found.append((replace(seat.fallback, name=f"{seat.name[:50]} fallback"), seat))
    return found


def probe_seats(seats: Sequence[Seat]) -> list[SeatStatus]:
    """All at once, and without spending a token."""
    with ThreadPoolExecutor(8) as pool:
        return list(pool.map(lambda pair: _probe(*pair), with_fallbacks(seats)))


def _probe(seat: Seat, principal: Seat | None) -> SeatStatus:
    return SeatStatus(
        name=seat.name,
        harness=seat.harness,
        vendor=vendor_of(seat),
        model=seat.model,
        optional=seat.optional,
        fallback_of=principal.name if principal else None,
        **asdict(probe(seat)),
    )


def board_status(choice: ResolvedBoard, seats: list[SeatStatus], notes: Sequence[str] = ()) -> BoardStatus:
    ready = {seat.fallback_of or seat.name: seat.vendor for seat in reversed(seats) if not seat.problem}
    vendors = len(set(ready.values()))
    status = BoardStatus(
        name=choice.board.name,
        min_vendors=choice.min_vendors,
        seats=seats,
        problems=[],
        notes=[*choice.notices, *notes],
    )
    for seat in seats:
        if seat.cannot_read and not seat.problem:
            status.problems.append(Problem(f"{seat.name}: {seat.cannot_read}", seat.remedy or ""))
        if seat.note and not seat.problem:
            status.notes.append(f"{seat.name}: {seat.note}.")
    if not seats:
        status.problems.append(Problem("no reviewer was found, so no review can pass", GET_ONE))
    elif vendors < choice.min_vendors and not any(seat.problem and status.is_needed(seat) for seat in seats):
        remedy = "seat another vendor or lower `min_vendors`; on `auto`, `git panel install` settles for those you have"
        status.problems.append(Problem(f"{count(vendors, 'vendor')} ready, of {choice.min_vendors} needed", remedy))
    return status
