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
            validate_board(written_board(settings, name))
        except BoardError as error:
            return str(error)
    elif name not in BUILTIN_BOARDS:
        known = ", ".join(dict.fromkeys([*settings.boards, *BUILTIN_BOARDS]))
        return f"there is no board called {name!r}; choose from {known}"
    return None


def limit_problems(settings: Settings, keys: Collection[str]) -> Iterator[str]:
    """Those of these keys that no review could satisfy. The board must be valid."""
    if "min_vendors" in keys and settings.min_vendors:
        vendors = most_vendors(settings, settings.board)
        if settings.min_vendors > vendors:
            has = f"the board {settings.board!r} has only {count(vendors, 'vendor')}"
            yield f"`min_vendors` is {settings.min_vendors}, but {has}"
    if "budget_tokens" in keys and settings.budget_tokens and settings.budget_tokens < LEAST_BUDGET:
        yield f"`budget_tokens` is {settings.budget_tokens}, and no review takes less than {LEAST_BUDGET:,}"


def rule_problems(settings: Settings) -> Iterator[str]:
    """The rules under which no change to their files could pass. The top-level board must be valid."""
    for rule in settings.rules:
        name, label = rule.board or settings.board, f"the rule for {rule.paths[0]}"
        if problem := board_problem(settings, name):
            yield f"{label}: {problem}"
        elif rule.min_vendors and rule.min_vendors > (vendors := most_vendors(settings, name)):
            has = f"the board {name!r} has only {count(vendors, 'vendor')}"
            yield f"{label}: `min_vendors` is {rule.min_vendors}, but {has}"


def written_board(settings: Settings, name: str) -> Board:
    return Board(name, [written_seat(table) for table in settings.boards[name].seats])


def most_vendors(settings: Settings, name: str) -> int:
    """How many vendors a valid board can have on any machine."""
    if name in settings.boards:
        return len({vendor_of(seat) for seat in written_board(settings, name).seats})
    return 1 if name == "solo" else len(missing_vendors([]))
