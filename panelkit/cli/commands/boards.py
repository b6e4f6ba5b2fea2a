"""git panel boards. Nothing is run, and no key, address or variable is shown."""

import sys

import click
from msgspec import Struct

from panelkit.cli import options
from panelkit.cli.output import print_json
from panelkit.config.boards import all_boards, restore_path, routed_boards
from panelkit.config.load import Config, load_config
from panelkit.config.policy import board_problem, rule_problems
from panelkit.config.schema import Rule
from panelkit.git.repo import Repo
from panelkit.model.versioned import Versioned
from panelkit.report.escape import plain
from panelkit.report.screen import Screen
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


def _listing(config: Config) -> Listing:
    if config.stands_in:  # nothing is run here, and people want to see a board before they trust it
        config = load_config(config.repo, at=config.policy.tip, board_given=True)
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


@click.command("boards")
@options.formats("json")
def command(format: str) -> None:
    """List the boards with their seats and paths, the one in force first.

    \b
    Examples:
      git panel boards
      git panel boards --format json
    """
    config = load_config(Repo.discover())
    listing = _listing(config)
    if format == "json":
        print_json(listing)
    else:
        _print(listing)
    for notice in config.notices:
        click.echo(plain(f"panel: {notice}"), err=True)


def _print(listing: Listing) -> None:
    screen = Screen(sys.stdout)
    for board in listing.boards:
        labels, paths = ["built in" if board.builtin else "configured"], list(board.paths)
        if board.name == listing.board:
            labels.insert(0, "in force")
            if listing.rules:
                paths.append("every file that no rule matches")
        screen.gap()
        screen.line((board.name, "strong"), (f"  {', '.join(labels)}", "quiet"))
        if paths:
            screen.prose(f"reads {', '.join(paths)}", lead=["  "])
        screen.table([[seat.name, seat.vendor, _about(seat)] for seat in board.seats])
        if board.builtin and not board.seats:
            screen.line("  no seats, as no reviewer was found")
        elif board.problem:
            screen.prose((board.problem, "warn"), lead=["  "])


def _about(seat: SeatEntry) -> str:
    parts = []
    if seat.model:
        parts.append(f"{seat.harness}:{seat.model}")
    elif seat.harness != seat.name:
        parts.append(seat.harness)
    parts.append(f"{seat.effort} effort")
    if seat.optional:
        parts.append("optional")
    if seat.paused_until:
        parts.append("paused")
    if seat.fallback:
        parts.append(f"fallback {seat.fallback}")
    if seat.lens:
        parts.append(f"lens: {seat.lens}")
    return ", ".join(parts)
