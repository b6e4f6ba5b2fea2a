"""The built-in boards, and the reviewers that this machine has."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from .seats import Board, BoardError, Seat, vendor_of

# One seat per vendor: the first of its harnesses that is on PATH.
_CANDIDATES = {"openai": ("codex",), "anthropic": ("claude",), "google": ("agy", "gemini")}
# Copilot serves these vendors' models too, and so can be seated for one that has no CLI of its own.
_COPILOT_SPECS = {"openai": "copilot:gpt", "anthropic": "copilot:claude", "google": "copilot:gemini"}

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

    return [found for harnesses in _CANDIDATES.values() if (found := list(filter(which, harnesses)))]


def missing_vendors(specs: Iterable[str]) -> list[str]:
    """The vendors that `auto` would seat and that these seats lack."""
    seated = {vendor_of(Seat.parse(spec)) for spec in specs}
    return [vendor for vendor in _CANDIDATES if vendor not in seated]


def copilot_specs(specs: Iterable[str]) -> list[str]:
    """A copilot seat for each vendor that these seats lack, or none where copilot is not on PATH."""
    from shutil import which

    return [_COPILOT_SPECS[vendor] for vendor in missing_vendors(specs)] if which("copilot") else []


def builtin_seat(spec: str) -> Seat:
    """The seat for `codex` or `copilot:gpt`. The latter is named `copilot-gpt`, whoever else is on the board."""
    return replace(Seat.parse(spec), name=spec.replace(":", "-"))


def builtin_board(name: str, specs: Sequence[str] | None = None) -> Board:
    """A built-in board over these seats, by default those found. It has no seats where there are none."""
    if specs is None:
        own = available_panel_legs()
        # Nothing has shown that this copilot works, so it is seated only where the board could not pass without it.
        specs = own if len(own) >= 2 else [*own, *copilot_specs(own)][:2]
    found = [builtin_seat(spec) for spec in specs]
    match name:
        case "auto" | "general":
            seats = found
        case "solo":
            seats = found[:1]
        case "code-review":
            by_vendor = {vendor_of(seat): seat for seat in found}
            all_three = [by_vendor.get(vendor, Seat(harnesses[0])) for vendor, harnesses in _CANDIDATES.items()]
            seats = [replace(seat, effort="max", lens=_ADVERSARIAL) for seat in all_three]
        case "brainstorm":
            seats = _with_lenses(found, _IDEAS)
        case "doc-edit":
            seats = _with_lenses(found, _EDITING)
        case _:
            raise BoardError(f"no built-in board is called {name!r}; choose from {', '.join(BUILTIN_BOARDS)}")
    return Board(name, seats)


def _with_lenses(seats: Sequence[Seat], lenses: Sequence[str]) -> list[Seat]:
    """Deal the lenses out, so that a small board still looks through all of them."""
    count = len(seats)
    return [replace(seat, lens=" ".join(lenses[i::count]) or None) for i, seat in enumerate(seats)]
