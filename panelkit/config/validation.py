"""What is wrong with a policy that can be read, but under which no change could ever pass."""

from collections.abc import Collection, Iterator

from panelkit.config.schema import Settings, written_seat
from panelkit.model.words import count
from panelkit.spawn.boards import BUILTIN_BOARDS, missing_vendors
from panelkit.spawn.seats import Board, BoardError, validate_board, vendor_of

LEAST_BUDGET = 1000  # tokens; the instructions alone take about this many


def board_problem(settings: Settings, name: str) -> str | None:
    """Why a board cannot work on any machine."""
    if name in settings.boards:
        try:
            validate_board(_written_board(settings, name))
        except BoardError as error:
            return str(error)
    elif name not in BUILTIN_BOARDS:
        known = ", ".join(dict.fromkeys([*settings.boards, *BUILTIN_BOARDS]))
        return f"there is no board called {name!r}; choose from {known}"
    return None


def limit_problems(settings: Settings, keys: Collection[str]) -> Iterator[str]:
    """Those of these keys that no review could satisfy. The board must be valid."""
    if "min_vendors" in keys and settings.min_vendors:
        vendors = _most_vendors(settings)
        if settings.min_vendors > vendors:
            has = f"the board {settings.board!r} has only {count(vendors, 'vendor')}"
            yield f"`min_vendors` is {settings.min_vendors}, but {has}"
    if "budget_tokens" in keys and settings.budget_tokens and settings.budget_tokens < LEAST_BUDGET:
        yield f"`budget_tokens` is {settings.budget_tokens}, and no review takes less than {LEAST_BUDGET:,}"


def _written_board(settings: Settings, name: str) -> Board:
    return Board(name, [written_seat(table) for table in settings.boards[name].seats])


def _most_vendors(settings: Settings) -> int:
    if settings.board in settings.boards:
        return len({vendor_of(seat) for seat in _written_board(settings, settings.board).seats})
    return 1 if settings.board == "solo" else len(missing_vendors([]))
