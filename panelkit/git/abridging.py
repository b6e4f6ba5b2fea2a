"""Files that reviewers get in a shorter form. Git compares those forms, and the hunks get the files' line numbers."""

import hashlib
import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

from panelkit.model.words import count, shortened, size

NOTEBOOK = "a notebook, shown as its cells with outputs cut short and little metadata; name the cell in a finding"
CELL_ON_ONE_LINE = "this file has a whole cell on one line, so give the line at which the hunk starts"
NAMED_BASE64 = "long Base64 values are named and left out"
LOCK_FILE = "a lock file; its changes are left out, but for the first lines that name each host which is new to it"
LINES_ABOVE = 4  # of a lock file's line; they name its package


class Line(NamedTuple):
    """A line as reviewers get it."""

    number: int  # in the file
    text: bytes
    cell: str = ""


class Abridged(NamedTuple):
    """The two sides of a file. One that is None is shown as it is."""

    old: Sequence[Line] | None = None
    new: Sequence[Line] | None = None
    note: str = ""


def abridge(path: str, old: bytes, new: bytes) -> Abridged:
    """A side that is absent is empty."""
    if path.lower().endswith(".ipynb"):
        before, after = _notebook_lines(old), _notebook_lines(new)
        if before is not None and after is not None:
            note = NOTEBOOK
            places = {(line.number, line.cell) for line in after}
            if len(places) < len(after):
                note += f"; {CELL_ON_ONE_LINE}"
            return Abridged(_without_base64(before), _without_base64(after), note)
    before, after = _file_without_base64(old), _file_without_base64(new)
    if before or after:
        return Abridged(before, after, NAMED_BASE64)
    return Abridged()


def abridge_to(numbers: Sequence[int], new: bytes) -> Abridged:
    """As if only these lines of a lock file were new."""
    wanted, before, after = set(numbers), [], []
    for line in _lines(new):
        if wanted.intersection(range(line.number, line.number + LINES_ABOVE + 1)):
            after.append(line)
            if line.number not in wanted:
                before.append(line)
    return Abridged(before, after, LOCK_FILE)


def _lines(data: bytes) -> list[Line]:
    return [Line(number, text) for number, text in enumerate(data.removesuffix(b"\n").split(b"\n"), 1)]


def _size_and_digest(value: bytes) -> str:
    """The digest makes a changed value a changed line."""
    return f"{size(len(value))}, sha256 {hashlib.sha256(value).hexdigest()[:12]}"


# Base64

LEAST_BASE64 = 1_000  # characters
BASE64 = re.compile(rb"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{%d,}={0,2}" % LEAST_BASE64)
WRAPPED_BASE64 = re.compile(rb"""(?P<start>[ \t]*+(["']?))[A-Za-z0-9+/]{60,120}(?P<end>\2[ \t\r\\]*)""")
LONG_LINE = re.compile(rb"\n(?:[^\n]{%d}|%s\n)" % (LEAST_BASE64, WRAPPED_BASE64.pattern))  # quick to look for


def _file_without_base64(data: bytes) -> list[Line] | None:
    if not LONG_LINE.search(b"\n" + data):
        return None
    lines = _lines(data)
    shorter = _without_base64(lines)
    return None if shorter == lines else shorter


def _without_base64(lines: Sequence[Line]) -> list[Line]:
    kept = []
    for frame, group in groupby(lines, _frame):
        run = list(group)
        if frame:
            start, _, end = frame
            value = b"\n".join(line.text for line in run)
            if (name := _named(value)) != value:
                run = [run[0]._replace(text=start + name + end)]
        for line in run:
            kept.append(line._replace(text=BASE64.sub(lambda found: _named(found[0]), line.text)))
    return kept


def _frame(line: Line) -> tuple[bytes, int, bytes] | None:
    """What the lines of one wrapped value share. A line with other quotes, or of another width, may be code."""
    found = WRAPPED_BASE64.fullmatch(line.text)
    return found and (found["start"], len(line.text), found["end"])


def _named(value: bytes) -> bytes:
    """Hexadecimal numbers, gene sequences and the like stay."""
    is_mixed = all(re.search(kind, value) for kind in (b"[g-z]", b"[G-Z]", b"[0-9]"))
    if len(value) < LEAST_BASE64 or not is_mixed:
        return value
    return f"[Base64, {_size_and_digest(value)}]".encode()


# Jupyter notebooks

OUTPUT_LINES = 8  # for one cell
OUTPUT_COLUMNS = 200
CELL_MARK = "# %%"
SCRIPT = re.compile(r"<script|javascript:|\son[a-z]+=[\"']", re.IGNORECASE)
FORMAT_KEYS = {"cells", "nbformat", "nbformat_minor", "metadata", "cell_type", "source", "outputs", "attachments"}
# What editors note down as they run and fold cells. All other metadata is shown, as tools may act on it.
BOOKKEEPING = frozenset(
    """
    id execution_count language_info widgets interpreter orig_nbformat collapsed scrolled jupyter editable deletable
    trusted execution ExecuteTime executionInfo outputId colab papermill pycharm vscode _uuid _cell_guid
    """.split()
)


class _String(str):
    """A string of the JSON text, which knows its line there."""

    line: int


def _notebook_lines(data: bytes) -> list[Line] | None:
    """None where it is no notebook of format 4. Jupyter would take the code of an older one from another key."""
    if not data:
        return []
    try:
        notebook = _parse(data.decode("utf-8-sig"))
        if notebook["nbformat"] != 4:
            return None
        lines = []
        if metadata := _metadata(notebook):
            lines.append(_line(1, " ".join(["# metadata:", *metadata]), "metadata"))
        for number, cell in enumerate(notebook["cells"], 1):
            lines += _cell_lines(cell, f"cell {number}")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return lines


def _parse(text: str) -> Any:
    """Only the scanner that is written in Python lets us see where each string starts."""
    line, counted = 1, 0

    def parse_string(_: str, start: int, strict: bool) -> tuple[str, int]:
        nonlocal line, counted
        line, counted = line + text.count("\n", counted, start), start
        value, end = json.decoder.scanstring(text, start, strict)  # type: ignore[attr-defined]
        string = _String(value)
        string.line = line
        return string, end

    decoder: Any = json.JSONDecoder()
    decoder.parse_string = parse_string
    decoder.scan_once = json.scanner.py_make_scanner(decoder)  # type: ignore[attr-defined]
    return decoder.decode(text)


def _line(number: int, text: str, cell: str) -> Line:
    return Line(number, text.replace("\n", " ").encode(errors="replace"), cell)


def _metadata(owner: dict[str, Any]) -> list[str]:
    """That of a notebook or a cell as `key=value`, with any key that the format does not have."""
    unknown = [(key, owner[key]) for key in owner.keys() - FORMAT_KEYS]
    shown = []
    for key, value in [*unknown, *owner.get("metadata", {}).items()]:
        if key not in BOOKKEEPING and value not in ([], {}, ""):
            shown.append(f"{key}={json.dumps(value, ensure_ascii=False, sort_keys=True)}")
    return sorted(shown)


def _cell_lines(cell: dict[str, Any], name: str) -> list[Line]:
    start = cell["cell_type"].line
    source = _source_lines(cell["source"], name)
    title = " ".join([CELL_MARK, cell["cell_type"], *_metadata(cell)])
    lines = [_line(max(1, source[0].number - 1) if source else start, title, name)]
    for line in source:
        if line.text.startswith(CELL_MARK.encode()):  # or code could pass for a cell of text
            line = line._replace(text=line.text + b"  [source, not the start of a cell]")
        lines.append(line)
    for number, text in enumerate(_output_lines(cell), start):
        lines.append(_line(number, f"#> {shortened(text, OUTPUT_COLUMNS)}", f"output of {name}"))
    return lines


def _source_lines(source: Any, cell: str) -> list[Line]:
    """Jupyter saves one string for each line. Other tools save one for the cell."""
    lines: list[Line] = []
    is_open = False  # whether the last line has not ended
    strings: list[Any] = [source] if isinstance(source, str) else source
    for string in strings:
        for text in string.encode(errors="replace").splitlines(keepends=True):
            if is_open:
                lines[-1] = lines[-1]._replace(text=lines[-1].text + text.rstrip(b"\r\n"))
            else:
                lines.append(Line(string.line, text.rstrip(b"\r\n"), cell))
            is_open = not text.endswith((b"\r", b"\n"))
    return lines


def _output_lines(cell: dict[str, Any]) -> list[str]:
    """Text is cut short, but for its last line, which may be an error. Each script is named, as browsers run them."""
    lines = [f"[attachment {file}]" for file in cell.get("attachments") or ()]
    scripts = []
    for output in cell.get("outputs", []):
        if "ename" in output:
            lines.append(" ".join(f"{output['ename']}: {output['evalue']}".split()))
        data = output.get("data", {})
        for kind in sorted(data.keys() - {"text/plain"}):
            content = "".join(data[kind]) if kind.endswith(("html", "xml", "javascript")) else ""
            if kind.endswith("javascript") or SCRIPT.search(content):
                scripts.append(f"[{kind} with a script, {_size_and_digest(content.encode())}] {content}")
            else:
                lines.append(f"[{kind}]")
        lines += "".join(data.get("text/plain") or output.get("text", "")).splitlines()
    if len(lines) > OUTPUT_LINES:
        lines[OUTPUT_LINES - 2 : -1] = [f"[{count(len(lines) - OUTPUT_LINES + 1, 'more line')}]"]
    return scripts + lines


# The patch between two short forms

HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")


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
