"""Dividing a diff into parts: by file, then by hunk, then by line. No changed line is ever left out."""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from panelkit.bundle.moves import folder_moves
from panelkit.bundle.quoting import name
from panelkit.model.change import FileDiff

HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
HEADER_BYTES = 64  # room for the "@@" line of a piece of a hunk
CONTINUED = "\\ The line goes on in the next hunk\n"


class Piece(NamedTuple):
    """A patch that can be read alone."""

    path: str
    text: str


def file_header(diff: FileDiff) -> str:
    old, new = name(f"a/{diff.old_path or diff.path}"), name(f"b/{diff.path}")
    lines = [f"diff --git {old} {new}"]
    if diff.status != "modified" or diff.note:
        lines.append("# " + "; ".join(filter(None, (diff.status, diff.note))))
    if diff.hunks:
        lines.append(f"--- {'/dev/null' if diff.status == 'added' else old}")
        lines.append(f"+++ {'/dev/null' if diff.status == 'deleted' else new}")
    return "\n".join(lines) + "\n"


def split(diffs: Sequence[FileDiff], limit: int) -> list[list[Piece]]:
    """Parts whose pieces come to at most `limit` bytes each."""
    parts: list[list[Piece]] = []
    room = 0
    for piece in _pieces(diffs, limit):
        size = _bytes(piece.text)
        if size > room:
            parts.append([])
            room = limit
        parts[-1].append(piece)
        room -= size
    return parts


def part_with_line(parts: Sequence[list[Piece]], path: str | None, line: int | None) -> list[Piece]:
    """The last part that starts to show this file at or before that line; else the first part."""
    for part in reversed(parts):
        for piece in part:
            start = HUNK.search(piece.text, piece.text.find("\n@@ "))
            if piece.path == path and start and int(start[2]) <= (line or 0):
                return part
    return parts[0]


def _pieces(diffs: Sequence[FileDiff], limit: int) -> Iterator[Piece]:
    moves, others = folder_moves(diffs)
    for move in moves:
        yield Piece(move.new, move.summary())
    for diff in others:
        header = file_header(diff)
        for hunks in _fit(diff.hunks, max(limit - _bytes(header), 4 * HEADER_BYTES)):
            yield Piece(diff.path, header + hunks)


def _bytes(text: str) -> int:
    return len(text.encode())


def _fit(hunks: str, limit: int) -> list[str]:
    if _bytes(hunks) <= limit:
        return [hunks]
    each = re.split(r"(?<=\n)(?=@@ )", hunks)
    small = (piece for hunk in each for piece in ([hunk] if _bytes(hunk) <= limit else _divide_hunk(hunk, limit)))
    return ["".join(group) for group in _groups(small, limit)]


def _groups(texts: Iterable[str], limit: int) -> Iterator[list[str]]:
    group: list[str] = []
    used = 0
    for text in texts:
        if group and used + _bytes(text) > limit:
            yield group
            group, used = [], 0
        group.append(text)
        used += _bytes(text)
    yield group


def _divide_hunk(hunk: str, limit: int) -> Iterator[str]:
    """Smaller hunks, each with its true line numbers."""
    header, *lines = hunk.removesuffix("\n").split("\n")
    start = HUNK.match(header)
    assert start, "git begins every hunk so"
    old, new = int(start[1]), int(start[2])
    room = limit - HEADER_BYTES
    for group in _groups((piece for line in lines for piece in _divide_line(line, room)), room):
        olds, news = (sum(line[0] in marks for line in group) for marks in ("- ", "+ "))
        yield f"@@ -{old},{olds} +{new},{news} @@\n" + "".join(group)
        open_line = group[-1][0] if group[-1].endswith(f"\n{CONTINUED}") else "?"
        old, new = old + olds - (open_line in "- "), new + news - (open_line in "+ ")


def _divide_line(line: str, limit: int) -> Iterator[str]:
    """A line that is longer than a part, such as minified code, goes on from one hunk to the next."""
    mark, rest = line[0], line[1:].encode()
    room = limit - len(CONTINUED) - 2
    while len(rest) > limit - 2:
        head = rest[:room].decode(errors="ignore")  # drops only a character that the cut went through
        yield f"{mark}{head}\n{CONTINUED}"
        rest = rest[_bytes(head) :]
    yield f"{mark}{rest.decode()}\n"
