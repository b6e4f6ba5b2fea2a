"""The boards as `git panel boards` lists them. Nothing is run, and no key, address or variable is shown."""

from msgspec import Struct

from panelkit.config.boards import all_boards, restore_path, routed_boards
from panelkit.config.load import Config, load_config
from panelkit.config.policy import board_problem, rule_problems
from panelkit.config.schema import Rule
from panelkit.model.versioned import Versioned
from panelkit.spawn.seats import HARNESSES, UNKNOWN, Board, BoardError, Seat, validate_board, vendor_of
from panelkit.store.activity import active_pauses


class SeatEntry(Struct, kw_only=True):
    name: str
    harness: str
    vendor: str
    model: str | None
    effort: str
    lens: str | None
    optional: bool
    fallback: str | None
    paused_until: str | None = None


class BoardEntry(Struct, kw_only=True):
    name: str
    builtin: bool
    seats: list[SeatEntry]
    problem: str | None
    paths: list[str] = []  # the patterns of the rules that name it


class Listing(Versioned, kw_only=True):
    """What `boards --format json` prints. `board` names the one in force, which comes first."""

    board: str
    boards: list[BoardEntry]
    rules: list[Rule] = []  # in order: a file takes the last one that matches it


def list_boards(config: Config) -> Listing:
    if config.stands_in:  # nothing is run here, and people want to see a board before they trust it
        config = load_config(config.repo, board_given=True)
    restore_path(config.store)
    in_force, rules = config.settings.board.lower(), [rule for rule in config.settings.rules if rule.chooses_a_board]
    paused = {pause.seat: pause.until for pause in active_pauses(config.store)}
    entries = []
    for name, board in (all_boards(config) | _as_reviews_name_their_seats(config)).items():
        entry = BoardEntry(
            name=name,
            builtin=name not in config.settings.boards,
            seats=[_entry(seat, paused.get(seat.name)) for seat in board.seats],
            problem=_problem(board),
            paths=[path for rule in rules if (rule.board or in_force) == name for path in rule.paths],
        )
        entries.append(entry)
    entries.sort(key=lambda entry: (entry.name != in_force, not entry.paths, entry.builtin))
    return Listing(board=in_force, boards=entries, rules=rules)


def _as_reviews_name_their_seats(config: Config) -> dict[str, Board]:
    settings = config.settings
    if not settings.rules or board_problem(settings, settings.board) or any(rule_problems(settings)):
        return {}
    return {route.board: choice.board for route, choice in routed_boards(config).items()}


def _problem(board: Board) -> str | None:
    try:
        validate_board(board)
    except BoardError as error:
        return str(error)
    return None


def _entry(seat: Seat, paused_until: str | None) -> SeatEntry:
    return SeatEntry(
        name=seat.name,
        harness=seat.harness,
        vendor=vendor_of(seat) if seat.harness in HARNESSES else UNKNOWN,
        model=seat.model,
        effort=seat.effort,
        lens=seat.lens,
        optional=seat.optional,
        fallback=seat.fallback.spec if seat.fallback else None,
        paused_until=paused_until,
    )
