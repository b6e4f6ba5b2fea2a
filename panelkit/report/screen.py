"""Lines and tables on a stream. Text is only ever data here: it is never read as markup or as escapes.

rich is slow to import, and a push that passes does not need it. So each function here imports what it uses.
"""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING, TextIO

from panelkit.report.escape import plain

if TYPE_CHECKING:
    from rich.console import Console
    from rich.text import Text

# A piece of a line: text, or text with one of STYLES.
Part = str | tuple[str, str]

STYLES = {
    "": "",
    "good": "green",
    "bad": "bold red",
    "warn": "yellow",
    "quiet": "dim",
    "strong": "bold",
    "code": "cyan",
}


def console_on(stream: TextIO) -> Console:
    """A console as wide as this stream's own terminal. With NO_COLOR it writes no styles at all."""
    from rich.console import Console

    width = None
    with suppress(OSError, ValueError):
        width = os.get_terminal_size(stream.fileno()).columns or None
    colours = not os.environ.get("NO_COLOR")
    return Console(file=stream, width=width, color_system="auto" if colours else None, highlight=False, markup=False)


def styled(*parts: Part) -> Text:
    from rich.text import Text

    pairs = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(*((plain(text), STYLES[style]) for text, style in pairs))


def width_of(*parts: Part) -> int:
    return styled(*parts).cell_len


class Screen:
    """Prose is wrapped on a terminal only, so that a log or a pipe gets whole lines."""

    def __init__(self, stream: TextIO) -> None:
        self._console = console_on(stream)
        self._gap = self._started = False
        self.width = self._console.width if stream.isatty() else None

    def gap(self) -> None:
        """One empty line, if anything came before and anything follows."""
        self._gap = self._started

    def line(self, *parts: Part) -> None:
        """A line that is never broken, such as a command to copy."""
        self._write(styled(*parts))

    def prose(self, *parts: Part, lead: Sequence[Part] = (), hang: int | None = None) -> None:
        """Text after a lead, wrapped to line up under itself or at `hang`."""
        start, text = styled(*lead), styled(*parts)
        if self.width is None or start.cell_len + text.cell_len <= self.width:
            self._write(start + text)
            return
        hang = min(start.cell_len if hang is None else hang, self.width // 2)
        first, *_ = (start + text).wrap(self._console, self.width)
        self._write(first)
        rest = (start + text)[len(first) :]
        for line in rest[len(rest) - len(rest.plain.lstrip()) :].wrap(self._console, self.width - hang):
            self._write(styled(" " * hang) + line)

    def table(self, rows: Sequence[Sequence[Part]], *, indent: str = "  ", wrap: bool = True) -> None:
        """Rows in columns. With `wrap`, the last column is prose and wraps under itself."""
        widths = [max(map(width_of, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            lead: list[Part] = [indent]
            for cell, width in zip(row[:-1], widths, strict=False):
                lead += [cell, " " * (width - width_of(cell) + 2)]
            if wrap:
                self.prose(row[-1], lead=lead)
            else:
                self.line(*lead, row[-1])

    def table_or_lines(self, rows: Sequence[Sequence[Part]]) -> None:
        """Rows in columns, whose last cell is never broken. A very long first cell gets a line of its own."""
        widest = (self.width or 200) // 3
        widths = []
        for column in zip(*rows, strict=True):
            widths.append(max((width for width in map(width_of, column) if width <= widest), default=0))
        for *cells, last in rows:
            if width_of(cells[0]) > widest:
                self.line(cells[0])
                cells[0] = "  "
            padded: list[Part] = []
            for cell, width in zip(cells, widths, strict=False):
                padded += [cell, " " * (max(width - width_of(cell), 0) + 2)]
            if self.width is None or width_of(*padded, last) <= self.width:
                self.line(*padded, last)
                continue
            self.prose(*padded[2:-1], lead=padded[:2], hang=4)
            if width_of(last):
                self.line("    ", last)

    def _write(self, text: Text) -> None:
        if self._gap:
            self._console.print()
        text.rstrip()
        if self._console.color_system is None:  # rich's rendering is most of the time of a long report
            print(text.plain, file=self._console.file, flush=True)
        else:
            self._console.print(text, soft_wrap=True)
        self._gap, self._started = False, True
