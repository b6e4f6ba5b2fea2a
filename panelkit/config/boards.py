"""From the configuration and the flags to the board that reviews, and from there to the seats of one change."""

import os
import time
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from msgspec import Struct, structs

from panelkit.config.load import Config
from panelkit.config.policy import Policy
from panelkit.config.rules import Route, all_routes
from panelkit.config.schema import SeatTable, written_seat
from panelkit.config.trust import is_relative, repository_files
from panelkit.git.snapshot import check_out, remove
from panelkit.model.errors import ConfigError
from panelkit.model.versioned import Pause, Versioned
from panelkit.model.words import listed
from panelkit.spawn.seats import (
    BUILTIN_BOARDS,
    ROUTED_ONLY,
    Board,
    BoardError,
    Seat,
    builtin_board,
    missing_vendors,
    validate_board,
    vendor_of,
)
from panelkit.store.files import Store

SEATS_BOARD = "seats"  # the name of a board that is made of --seat options alone
CHECKOUT_SECONDS = 24 * 3600  # far longer than any review that may still run from an older checkout


class Pin(Versioned, kw_only=True):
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
    # Once it is the board of one change:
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
    config.refuse_untrusted(config.untrusted)  # it may be in a policy that waits for trust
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
    for seat in board.seats:
        is_plain_harness = seat.name == seat.harness and not seat.command and not seat.url
        if seat.name == spec and not is_plain_harness:
            return seat
    return Seat.parse(spec)


def _seat(config: Config, table: SeatTable) -> Seat:
    root = config.repo.cwd
    if config.repo.root is None and any(map(is_relative, table.command)):
        root = _policy_checkout(config.policy, config.store)
    paths = {word: os.path.normpath(root / word) for word in repository_files(root, table.command)}
    return replace(written_seat(table), command=[paths.get(word, word) for word in table.command])


def _policy_checkout(policy: Policy, store: Store) -> Path:
    """Where there is no work tree, a relative `command` comes from the policy commit, never from the change.

    It goes by one name whatever the commit, so that a seat stays the same seat when the default branch moves.
    """
    current = store.path("policy/current", create=True)
    tree = policy.repo.tree(policy.commit)
    with store.lock("policy/lock", lambda: time.sleep(0.05)):
        if not current.exists() or os.readlink(current) != tree:
            _switch_checkout(policy, current, tree)
    return current


def _switch_checkout(policy: Policy, current: Path, tree: str) -> None:
    folder, draft = current.with_name(tree), current.with_name("draft")
    if current.exists():
        os.utime(current)
    for old in current.parent.iterdir():
        if old.is_dir() and not old.is_symlink() and time.time() - old.stat().st_mtime > CHECKOUT_SECONDS:
            remove(old)
    remove(draft)
    if not folder.exists():
        check_out(policy.repo, tree, policy.commit, draft)
        draft.rename(folder)
    draft.symlink_to(tree)
    draft.replace(current)


# The seats for one change: those of its files' boards, less those that are paused


def routed_boards(config: Config) -> dict[Route, ResolvedBoard]:
    """The top-level board first, then those of the rules.

    Findings go by a seat's name. So where two boards give one name to different seats, the later one is numbered,
    whether or not they ever read the same change.
    """
    resolved = {}
    distinct: list[Seat] = []
    for route in all_routes(config.settings):
        resolved[route] = resolve_board(config, named_board(config, route.board), route.min_vendors)
        for seat in resolved[route].board.seats:
            if _identity(seat) not in distinct:
                distinct.append(_identity(seat))
    numbered = Board("all", distinct).seats
    for route, choice in resolved.items():
        seats = [replace(seat, name=numbered[distinct.index(_identity(seat))].name) for seat in choice.board.seats]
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
    boards = list(wanted)
    if any(_is_all_paused(choice, pauses) for choice in wanted):
        boards.append(top)
    own, known = seats_of(boards), seats_of(configured)
    only_recalled = set(recalled) - {seat.name for seat in own}
    extra = [seat for seat in known if seat.name in only_recalled]
    seats, paused = [], []
    for seat in (*own, *extra):
        if seat.name in pauses:
            paused.append((seat, pauses[seat.name]))
        else:
            seats.append(seat)
    lost_vendors = set(map(vendor_of, own)) - {vendor_of(seat) for seat in own if seat in seats}

    lacks_a_board = any(not choice.board.seats for choice in wanted)
    if lacks_a_board or (top in boards and _is_all_paused(top, pauses)):
        seats = []  # the others cannot answer for that board's files
    names, notices = [], list[str]()
    for choice in boards:
        names.append(choice.board.name)
        notices += choice.notices
    return ResolvedBoard(
        Board("+".join(dict.fromkeys(names)), seats),
        min_vendors=max(1, max(choice.min_vendors for choice in wanted) - len(lost_vendors)),
        notices=list(dict.fromkeys(notices)),
        known_seats=[seat.name for seat in known],
        recalled=[seat.name for seat in extra],
        paused=paused,
    )


def _is_all_paused(choice: ResolvedBoard, pauses: Mapping[str, Pause]) -> bool:
    return bool(choice.board.seats) and all(seat.name in pauses for seat in choice.board.seats)
