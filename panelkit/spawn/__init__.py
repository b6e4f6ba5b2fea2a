"""The spawn core: ask a board of AI reviewers in parallel, and learn exactly how each of them ended.

The folder knows nothing of git and can be copied into another project. Names load on first use, so that a
caller who only builds and validates boards does not pay for threads, processes and HTTP.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .invoke import invoke_board, invoke_panel
    from .results import BoardResult, Event, LegResult, terminal_verdict
    from .seats import Board, BoardError, Seat, available_panel_legs

__all__ = [
    "Board",
    "BoardError",
    "BoardResult",
    "Event",
    "LegResult",
    "Seat",
    "available_panel_legs",
    "invoke_board",
    "invoke_panel",
    "terminal_verdict",
]

_HOMES = ("seats", "results", "invoke")  # the cheapest to import first


def __getattr__(name: str) -> object:
    if name in __all__:
        for home in _HOMES:
            if found := getattr(import_module(f".{home}", __name__), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
