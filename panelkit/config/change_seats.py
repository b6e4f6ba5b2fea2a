"""The seats for one change: those of its files' boards, less those that are paused."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from msgspec import structs

from panelkit.config.boards import ResolvedBoard, named_board, resolve_board
from panelkit.config.load import Config
from panelkit.config.rules import Route, all_routes
from panelkit.model.pause import Pause
from panelkit.spawn.seats import Board, Seat, vendor_of


def routed_boards(config: Config) -> dict[Route, ResolvedBoard]:
    """The top-level board first, then those of the rules.

    Findings go by a seat's name. So where two boards give one name to different seats, the later one is numbered,
    whether or not they ever read the same change.
    """
    resolved = {}
    for route in all_routes(config.settings):
        resolved[route] = resolve_board(config, named_board(config, route.board), route.min_vendors)
    distinct: list[Seat] = []
    for choice in resolved.values():
        distinct += [_identity(seat) for seat in choice.board.seats if _identity(seat) not in distinct]
    names = [seat.name for seat in Board("all", distinct).seats]
    for route, choice in resolved.items():
        seats = [replace(seat, name=names[distinct.index(_identity(seat))]) for seat in choice.board.seats]
        resolved[route] = structs.replace(choice, board=Board(choice.board.name, seats))
    return resolved


def _identity(seat: Seat) -> Seat:
    """Less the keys that cannot change its answer."""
    return replace(seat, timeout=None, optional=False, fallback=None, reads_files=None)


def seats_of(boards: Iterable[ResolvedBoard]) -> list[Seat]:
    """Each seat once. It is optional, or has a fallback, only where all its boards say so."""
    seats: dict[str, Seat] = {}
    for choice in boards:
        for seat in choice.board.seats:
            first = seats.get(seat.name, seat)
            fallback = first.fallback if first.fallback == seat.fallback else None
            seats[seat.name] = replace(first, optional=first.optional and seat.optional, fallback=fallback)
    return list(seats.values())


def seat_boards(
    wanted: Sequence[ResolvedBoard],
    configured: Sequence[ResolvedBoard],
    pauses: Mapping[str, Pause],
    recalled: Collection[str] = (),
) -> ResolvedBoard:
    """One board from the `wanted` ones. `configured` are all that a change could get, the top-level one first.

    `recalled` names seats of those other boards that must read this change too.
    """
    top = configured[0]
    boards = [*wanted, top] if any(_is_all_paused(choice, pauses) for choice in wanted) else list(wanted)
    own = seats_of(boards)
    known = seats_of(configured)
    own_names = {seat.name for seat in own}
    extra = [seat for seat in known if seat.name in recalled and seat.name not in own_names]
    seats = [seat for seat in (*own, *extra) if seat.name not in pauses]
    absent = [seat for seat in (*own, *extra) if seat.name in pauses]

    lacks_a_board = any(not choice.board.seats for choice in wanted)
    if lacks_a_board or (top in boards and _is_all_paused(top, pauses)):
        seats = []  # the others cannot answer for that board's files
    present = {vendor_of(seat) for seat in own if seat.name not in pauses}
    lost = {vendor_of(seat) for seat in own} - present
    names = list(dict.fromkeys(choice.board.name for choice in boards))
    return ResolvedBoard(
        Board("+".join(names), seats),
        min_vendors=max(1, max(choice.min_vendors for choice in wanted) - len(lost)),
        notices=list(dict.fromkeys(notice for choice in boards for notice in choice.notices)),
        known_seats=[seat.name for seat in known],
        recalled=[seat.name for seat in extra],
        paused=[(seat, pauses[seat.name]) for seat in absent],
    )


def _is_all_paused(choice: ResolvedBoard, pauses: Mapping[str, Pause]) -> bool:
    return bool(choice.board.seats) and all(seat.name in pauses for seat in choice.board.seats)
