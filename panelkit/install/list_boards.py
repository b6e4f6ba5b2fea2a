"""The boards as `git panel boards` lists them. Nothing is run, and no key, address or variable is shown."""

from msgspec import Struct

from panelkit.config.boards import all_boards, restore_path
from panelkit.config.load import Config
from panelkit.model.record import Record
from panelkit.spawn.seats import Board, BoardError, Seat, validate_board, vendor_of
from panelkit.spawn.traits import HARNESSES
from panelkit.spawn.vendors import UNKNOWN


class SeatEntry(Struct, kw_only=True):
    name: str
    harness: str
    vendor: str
    model: str | None
    effort: str
    lens: str | None
    optional: bool
    fallback: str | None


class BoardEntry(Struct, kw_only=True):
    name: str
    builtin: bool
    seats: list[SeatEntry]
    problem: str | None


class Listing(Record, kw_only=True):
    """What `boards --format json` prints. `board` names the one in force, which comes first."""

    board: str
    boards: list[BoardEntry]


def list_boards(config: Config) -> Listing:
    restore_path(config.store)
    in_force = config.settings.board.lower()
    entries = [
        BoardEntry(
            name=name,
            builtin=name not in config.settings.boards,
            seats=[_entry(seat) for seat in board.seats],
            problem=_problem(board),
        )
        for name, board in all_boards(config).items()
    ]
    return Listing(board=in_force, boards=sorted(entries, key=lambda entry: (entry.name != in_force, entry.builtin)))


def _problem(board: Board) -> str | None:
    try:
        validate_board(board)
    except BoardError as error:
        return str(error)
    return None


def _entry(seat: Seat) -> SeatEntry:
    return SeatEntry(
        name=seat.name,
        harness=seat.harness,
        vendor=vendor_of(seat) if seat.harness in HARNESSES else UNKNOWN,
        model=seat.model,
        effort=seat.effort,
        lens=seat.lens,
        optional=seat.optional,
        fallback=seat.fallback.spec if seat.fallback else None,
    )
