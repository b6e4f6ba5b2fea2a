"""The built-in boards, and the reviewers that this machine has."""

from collections.abc import Iterable, Sequence

from .seats import Board, BoardError, Seat, vendor_of

# One seat per vendor: the first of its harnesses that is on PATH.
_CANDIDATES = {"openai": ("codex",), "anthropic": ("claude",), "google": ("agy", "gemini")}

_ADVERSARIAL = "Adversarial: assume that there is a defect, and look for the input or order of events that shows it."
_IDEAS = (
    "Challenge the premise, and say what would make the obvious answer fail.",
    "Offer the options that nobody has named, the bold ones too.",
    "Find the simplest thing that would work, and say what it gives up.",
)
_EDITING = (
    "Accuracy: is every statement true of the code, and is anything missing?",
    "Structure: can a newcomer find what they need, in the order in which they need it?",
    "Wording: what is unclear, repeated or longer than it must be?",
)

BUILTIN_BOARDS = ("auto", "code-review", "solo", "general", "brainstorm", "doc-edit")


def available_panel_legs() -> list[str]:
    """One harness for each vendor whose CLI is on PATH."""
    return [harnesses[0] for harnesses in installed_harnesses()]


def installed_harnesses() -> list[list[str]]:
    """For each vendor that has a CLI on PATH, its harnesses, the preferred one first."""
    from shutil import which

    found = [list(filter(which, harnesses)) for harnesses in _CANDIDATES.values()]
    return [harnesses for harnesses in found if harnesses]


def missing_vendors(harnesses: Iterable[str]) -> list[str]:
    """The vendors that `auto` would seat and that these harnesses lack."""
    seated = {vendor_of(Seat(harness)) for harness in harnesses}
    return [vendor for vendor in _CANDIDATES if vendor not in seated]


def builtin_board(name: str, harnesses: Sequence[str] | None = None) -> Board:
    """A built-in board over these harnesses, by default those found. It has no seats where there are none."""
    found = available_panel_legs() if harnesses is None else list(harnesses)
    match name:
        case "auto" | "general":
            seats = [Seat(harness) for harness in found]
        case "solo":
            seats = [Seat(harness) for harness in found[:1]]
        case "code-review":
            all_three = [next((h for h in found if h in own), own[0]) for own in _CANDIDATES.values()]
            seats = [Seat(harness, effort="max", lens=_ADVERSARIAL) for harness in all_three]
        case "brainstorm":
            seats = _with_lenses(found, _IDEAS)
        case "doc-edit":
            seats = _with_lenses(found, _EDITING)
        case _:
            raise BoardError(f"no built-in board is called {name!r}; choose from {', '.join(BUILTIN_BOARDS)}")
    return Board(name, seats)


def _with_lenses(harnesses: Sequence[str], lenses: Sequence[str]) -> list[Seat]:
    """Deal the lenses out, so that a small board still looks through all of them."""
    count = len(harnesses)
    return [Seat(harness, lens=" ".join(lenses[i::count]) or None) for i, harness in enumerate(harnesses)]
