"""Files that reviewers get in a shorter form. Git compares those forms, and the hunks get the files' line numbers."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import NamedTuple

from panelkit.model.notebook import Line, notebook_lines
from panelkit.model.words import size

LINES_ABOVE = 4  # of a lock file's line; they name its package
LEAST_BASE64 = 1_000  # characters
BASE64 = re.compile(rb"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{%d,}={0,2}" % LEAST_BASE64)
WRAPPED_BASE64 = re.compile(rb"""[ \t"']*+[A-Za-z0-9+/]{60,120}[ \t\r"'\\]*""")
LONG_LINE = re.compile(rb"\n(?:[^\n]{%d}|%s\n)" % (LEAST_BASE64, WRAPPED_BASE64.pattern))  # quick to look for
HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")

NOTEBOOK = "a notebook, shown as its cells with outputs cut short and little metadata; name the cell in a finding"
CELL_ON_ONE_LINE = "this file has a whole cell on one line, so give the line at which the hunk starts"
NAMED_BASE64 = "long Base64 values are named and left out"
LOCK_FILE = "a lock file; its changes are left out, but for the first lines that name each host which is new to it"


class Abridged(NamedTuple):
    """The two sides of a file. One that is None is shown as it is."""

    old: Sequence[Line] | None = None
    new: Sequence[Line] | None = None
    note: str = ""


def abridge(path: str, old: bytes, new: bytes) -> Abridged:
    """A side that is absent is empty."""
    if path.lower().endswith(".ipynb"):
        before, after = (notebook_lines(data) if data else [] for data in (old, new))
        if before is not None and after is not None:
            note = NOTEBOOK
            if len({(line.number, line.cell) for line in after}) < len(after):
                note += f"; {CELL_ON_ONE_LINE}"
            return Abridged(_without_base64(before), _without_base64(after), note)
    before, after = _file_without_base64(old), _file_without_base64(new)
    return Abridged(before, after, NAMED_BASE64 if before or after else "")


def abridge_to(numbers: Sequence[int], new: bytes) -> Abridged:
    """As if only these lines of a lock file were new."""
    wanted = set(numbers)
    near = {number - above for number in numbers for above in range(LINES_ABOVE + 1)}
    lines = [line for line in _lines(new) if line.number in near]
    return Abridged([line for line in lines if line.number not in wanted], lines, LOCK_FILE)


def _lines(data: bytes) -> list[Line]:
    return [Line(number, text) for number, text in enumerate(data.removesuffix(b"\n").split(b"\n"), 1)]


def _file_without_base64(data: bytes) -> list[Line] | None:
    if not LONG_LINE.search(b"\n" + data):
        return None
    lines = _lines(data)
    shorter = _without_base64(lines)
    return None if shorter == lines else shorter


def _without_base64(lines: Sequence[Line]) -> list[Line]:
    kept = []
    for is_wrapped, group in groupby(lines, lambda line: bool(WRAPPED_BASE64.fullmatch(line.text))):
        run = list(group)
        if is_wrapped:
            value = b"\n".join(line.text for line in run)
            if (name := _named(value)) != value:
                run = [run[0]._replace(text=name)]
        for line in run:
            kept.append(line._replace(text=BASE64.sub(lambda found: _named(found[0]), line.text)))
    return kept


def _named(value: bytes) -> bytes:
    """Hexadecimal numbers, gene sequences and the like stay. The digest makes a changed value a changed line."""
    is_mixed = all(re.search(kind, value) for kind in (b"[g-z]", b"[G-Z]", b"[0-9]"))
    if len(value) < LEAST_BASE64 or not is_mixed:
        return value
    return f"[Base64, {size(len(value))}, sha256 {hashlib.sha256(value).hexdigest()[:12]}]".encode()


@dataclass
class _Hunk:
    """Rows of a patch whose lines follow each other in both files."""

    cell: str
    new_start: int
    old: list[int] = field(default_factory=list)
    new: list[int] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)

    def goes_on_with(self, old: Line | None, new: Line | None) -> bool:
        for numbers, line in ((self.old, old), (self.new, new)):
            if numbers and line and line.number - numbers[-1] not in (0, 1):
                return False
        return not (self.new and new) or new.cell == self.cell

    def text(self) -> str:
        if all(row[0] in " \\" for row in self.rows):
            return ""
        old, new = min(self.old, default=0), min(self.new, default=self.new_start)
        header = f"@@ -{old},{len(self.old)} +{new},{len(self.new)} @@ {self.cell}".rstrip()
        return "\n".join([header, *self.rows, ""])


def renumbered(hunks: str, old: Sequence[Line] | None, new: Sequence[Line] | None) -> str:
    """The patch between two short forms, with a new hunk wherever lines of a file were left out."""
    found: list[_Hunk] = []
    last_new = 0
    for row, before, after in _rows(hunks, old, new):
        line = after or before
        if line and not (found and found[-1].goes_on_with(before, after)):
            found.append(_Hunk(line.cell, last_new))
        hunk = found[-1]
        hunk.rows.append(row)
        if before:
            hunk.old.append(before.number)
        if after:
            hunk.new.append(after.number)
            hunk.cell, last_new = after.cell, after.number
    return "".join(map(_Hunk.text, found))


def _rows(
    hunks: str, old: Sequence[Line] | None, new: Sequence[Line] | None
) -> Iterator[tuple[str, Line | None, Line | None]]:
    """Each row of a patch, with its line in the old and in the new file."""
    old_at = new_at = 0
    for row in hunks.split("\n")[:-1]:
        if header := HUNK.match(row):
            old_at, new_at = int(header[1]), int(header[2])
            continue
        before = after = None
        if row[0] in " -":
            before = old[old_at - 1] if old else Line(old_at, b"")
            old_at += 1
        if row[0] in " +":
            after = new[new_at - 1] if new else Line(new_at, b"")
            new_at += 1
        yield row, before, after
