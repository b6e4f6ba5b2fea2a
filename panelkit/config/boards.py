"""From the configuration and the flags to the board that reviews."""

import os
from collections.abc import Sequence
from dataclasses import replace

from msgspec import Struct, structs

from panelkit.config.load import Config
from panelkit.config.schema import SeatTable, written_seat
from panelkit.config.trust import is_relative, repository_files
from panelkit.model.errors import ConfigError
from panelkit.model.pause import Pause
from panelkit.model.record import Record
from panelkit.model.words import listed
from panelkit.spawn.boards import BUILTIN_BOARDS, builtin_board, missing_vendors
from panelkit.spawn.seats import ROUTED_ONLY, Board, BoardError, Seat, validate_board
from panelkit.store.files import Store

SEATS_BOARD = "seats"  # the name of a board that is made of --seat options alone


class Pin(Record, kw_only=True):
    """What `auto` means in this clone, and the PATH on which its programs were found."""

    harnesses: list[str]
    path: str
    routed: list[str] = []  # the harnesses that exported variables sent to a gateway or a cloud


class ResolvedBoard(Struct, frozen=True):
    """A board, which has no seats where no reviewer is installed, and how many vendors must answer."""

    board: Board
    min_vendors: int
    notices: Sequence[str] = ()
    follows_rules: bool = False  # the configuration chose it, so `[[rules]]` apply
    takes_pauses: bool = False
    # Once it is the board of one change (change_seats.py):
    known_seats: Sequence[str] = ()  # the names of all seats that some change could get
    recalled: Sequence[str] = ()  # those of its seats that are here only for their open findings
    paused: Sequence[tuple[Seat, Pause]] = ()  # those that it goes without


def pin_auto(store: Store, harnesses: Sequence[str], routed: Sequence[str] = ()) -> None:
    """With no harnesses, `auto` goes on looking at each run."""
    store.save("auto.json", Pin(harnesses=list(harnesses), path=os.environ.get("PATH", ""), routed=list(routed)))


def pinned(store: Store) -> list[str] | None:
    pin = store.load("auto.json", Pin)
    return pin.harnesses if pin and pin.harnesses else None


def restore_path(store: Store) -> None:
    """Add the folders that were on PATH at `install`, which an IDE may have left out, as it may a gateway."""
    if pin := store.load("auto.json", Pin):
        remembered = filter(os.path.isabs, pin.path.split(os.pathsep))
        os.environ["PATH"] = os.pathsep.join(dict.fromkeys([*os.get_exec_path(), *remembered]))
        if pin.routed:
            os.environ[ROUTED_ONLY] = " ".join(pin.routed)


def all_boards(config: Config) -> dict[str, Board]:
    """The built-in and the configured boards, not yet validated."""
    return {name: named_board(config, name) for name in (*BUILTIN_BOARDS, *config.settings.boards)}


def named_board(config: Config, name: str) -> Board:
    if table := config.settings.boards.get(name):
        return Board(name, [_seat(config, seat) for seat in table.seats])
    if name in BUILTIN_BOARDS:
        return builtin_board(name, pinned(config.store))
    known = ", ".join(dict.fromkeys([*config.settings.boards, *BUILTIN_BOARDS]))
    raise ConfigError(f"there is no board called {name!r}", " ".join([f"Choose from: {known}.", *config.notices]))


def choose_board(config: Config, name: str | None = None, specs: Sequence[str] = ()) -> ResolvedBoard:
    """The configured board, or that of `--board`. Each `--seat` is added to `--board`, or else they are the board."""
    restore_path(config.store)
    board = named_board(config, (name or config.settings.board).lower())
    config.refuse_untrusted(config.untrusted_boards.get(board.name, []))
    if specs:
        extra = [seat_from(board, spec) for spec in specs]
        board = Board(board.name, [*board.seats, *extra]) if name else Board(SEATS_BOARD, extra)
    choice = resolve_board(config, board, config.settings.min_vendors)
    return structs.replace(choice, follows_rules=not (name or specs), takes_pauses=True)


def resolve_board(config: Config, board: Board, min_vendors: int | None) -> ResolvedBoard:
    """Check that a board can work. Without `min_vendors`, it needs its usual number."""
    found_by_itself = board.name in BUILTIN_BOARDS and board.name not in config.settings.boards
    try:
        if board.seats or not found_by_itself:
            validate_board(board)
    except BoardError as error:
        raise ConfigError(str(error), "`git panel boards` lists the boards and their seats.") from None

    least, notices = 1, []
    if found_by_itself and board.name == "auto":
        pin = pinned(config.store)
        least = min(2, len(pin)) if pin else 2
        if board.seats and not pin and (missing := missing_vendors(seat.spec for seat in board.seats)):
            notices.append(f"The board is without {listed(missing)}: no such CLI is on PATH.")
    return ResolvedBoard(board, min_vendors or least, notices)


def seat_from(board: Board, spec: str) -> Seat:
    """A SPEC, or the name that the board gives to one of its seats."""
    own = (
        seat for seat in board.seats if seat.name == spec and (seat.name != seat.harness or seat.command or seat.url)
    )
    return next(own, None) or Seat.parse(spec)


def _seat(config: Config, table: SeatTable) -> Seat:
    root = config.repo.cwd
    if config.repo.root is None and any(map(is_relative, table.command)):
        from panelkit.config.policy_checkout import policy_checkout

        root = policy_checkout(config.policy, config.store)
    paths = repository_files(root, table.command)
    return replace(
        written_seat(table), command=[os.path.normpath(root / w) if w in paths else w for w in table.command]
    )
