"""Lines, prose and tables on a stream. Text is only ever data here: it is never read as markup or as escapes."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import groupby
from operator import itemgetter
from typing import TextIO

from panelkit.report.escape import plain

# A piece of a line: text, or text with one of STYLES.
Part = str | tuple[str, str]

STYLES = {"good": "32", "bad": "1;31", "warn": "33", "quiet": "2", "strong": "1", "code": "36"}


def is_smart_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") not in ("dumb", "unknown")


def width_of(*parts: Part) -> int:
    text = "".join(text for text, _ in _escaped(parts))
    if text.isascii():
        return len(text)
    from rich.cells import cell_len  # slow to import, and most reports do without it

    return cell_len(text)


def padded(cells: Sequence[Part], widths: Sequence[int], gap: int = 2) -> list[Part]:
    """Each cell, followed by the spaces that fill its column."""
    parts: list[Part] = []
    for cell, width in zip(cells, widths, strict=False):
        parts += [cell, " " * (max(width - width_of(cell), 0) + gap)]
    return parts


def column_widths(rows: Iterable[Sequence[Part]], limit: float = float("inf")) -> list[int]:
    """The width of each column's widest cell, of those that are within the limit."""
    widths = []
    for column in zip(*rows, strict=True):
        widths.append(max((width for width in map(width_of, column) if width <= limit), default=0))
    return widths


def heads(*names: str) -> list[Part]:
    """The first row of a table."""
    return [(name, "quiet") for name in names]


class Screen:
    """Prose is wrapped on a terminal only, so that a log or a pipe gets whole lines."""

    def __init__(self, stream: TextIO) -> None:
        self.stream = stream
        self.width = _columns(stream)
        self.has_colour = is_smart_terminal(stream) and not os.environ.get("NO_COLOR")
        self._has_written = self._owes_gap = False

    def fits(self, *parts: Part) -> bool:
        return self.width is None or width_of(*parts) <= self.width

    def painted(self, *parts: Part) -> str:
        """One line as it is written, without the spaces at its end."""
        pieces = _escaped(parts)
        while pieces and not pieces[-1][0].strip():
            pieces.pop()
        line = ""
        for style, run in groupby(pieces, key=itemgetter(1)):
            text = "".join(text for text, _ in run)
            if style and self.has_colour:
                text = f"\x1b[{STYLES[style]}m{text}\x1b[0m"
            line += text
        return line.rstrip()

    def gap(self) -> None:
        """One empty line, if anything came before and anything follows."""
        self._owes_gap = self._has_written

    def line(self, *parts: Part) -> None:
        """A line that is never broken, such as a command to copy."""
        if self._owes_gap:
            self.stream.write("\n")
        self.stream.write(f"{self.painted(*parts)}\n")
        self.stream.flush()
        self._has_written, self._owes_gap = True, False

    def prose(self, *parts: Part, lead: Sequence[Part] = (), hang: int | None = None) -> None:
        """Text after a lead, wrapped to line up under itself or at `hang`. A word, such as a path, is never broken."""
        if self.width is None or self.fits(*lead, *parts):
            self.line(*lead, *parts)
            return
        indent = " " * min(hang or width_of(*lead), self.width // 2)
        line = list(lead)
        for text, style in _escaped(parts):
            for word in re.findall(r"\S+\s*|\s+", text):
                if not self.fits(*line, word.rstrip()) and word.strip() and self.painted(*line):
                    self.line(*line)
                    line = [indent]
                line.append((word, style))
        self.line(*line)

    def table(self, rows: Sequence[Sequence[Part]], *, indent: str = "  ", wrap: bool = True) -> None:
        """Rows in columns. With `wrap`, the last column is prose and wraps under itself."""
        widths = column_widths(rows)
        for *cells, last in rows:
            lead = [indent, *padded(cells, widths)]
            if wrap:
                self.prose(last, lead=lead)
            else:
                self.line(*lead, last)

    def table_or_lines(self, rows: Sequence[Sequence[Part]]) -> None:
        """Rows in columns, whose last cell is never broken. A very long first cell gets a line of its own."""
        widest = (self.width or 200) // 3
        widths = column_widths(rows, widest)
        for *cells, last in rows:
            if width_of(cells[0]) > widest:
                self.line(cells[0])
                cells[0] = "  "
            parts = padded(cells, widths)
            if self.fits(*parts, last):
                self.line(*parts, last)
                continue
            self.prose(*parts[2:-1], lead=parts[:2], hang=4)
            if width_of(last):
                self.line("    ", last)


def _columns(stream: TextIO) -> int | None:
    """The width of this stream's own terminal, which need not be that of stdout."""
    if not stream.isatty():
        return None
    with suppress(OSError, ValueError):
        if columns := os.get_terminal_size(stream.fileno()).columns:
            return columns
    with suppress(KeyError, ValueError):
        return int(os.environ["COLUMNS"])
    return 80


def _escaped(parts: Iterable[Part]) -> list[tuple[str, str]]:
    pieces = []
    for part in parts:
        text, style = (part, "") if isinstance(part, str) else part
        if text:
            pieces.append((plain(text), style))
    return pieces
