"""Dividing a diff into parts: by file, then by hunk, then by line. No changed line is ever left out."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from panelkit.bundle.instructions import name
from panelkit.model.change import FileDiff

T = TypeVar("T")
HUNK = re.compile(r"@@ -(\d+)\S* \+(\d+)")
HEADER_BYTES = 64  # room for the "@@" line of a piece of a hunk
LEAST_SUMMED_UP = 20  # fewer moved files than this are each shown by name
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
    if diff.status == "added":
        old = "/dev/null"
    elif diff.status == "deleted":
        new = "/dev/null"
    if diff.hunks:
        lines += [f"--- {old}", f"+++ {new}"]
    return "\n".join(lines) + "\n"


def split(diffs: Sequence[FileDiff], limit: int) -> list[list[Piece]]:
    """Parts whose pieces come to at most `limit` bytes each."""
    return list(_groups(_pieces(diffs, limit), limit, lambda piece: _bytes(piece.text)))


def part_with_line(parts: Sequence[list[Piece]], path: str | None, line: int | None) -> list[Piece]:
    """The last part that starts to show this file at or before that line; else the first part."""
    for part in reversed(parts):
        for piece in part:
            start = HUNK.search(piece.text, piece.text.find("\n@@ "))
            if piece.path == path and start and int(start[2]) <= (line or 0):
                return part
    return parts[0]


def _pieces(diffs: Sequence[FileDiff], limit: int) -> Iterator[Piece]:
    """Many files that moved together, and were not edited, get one line."""
    moves: dict[tuple[str, str], list[str]] = {}
    for diff in diffs:
        if not diff.hunks and not diff.note and (folders := _moved_between(diff)):
            moves.setdefault(folders, []).append(diff.path)
    summed_up = set()
    for (old, new), paths in moves.items():
        if len(paths) >= LEAST_SUMMED_UP:
            summed_up.update(paths)
            files = f"{len(paths):,} files from {name(f'{old}/')} to {name(f'{new}/')}, such as {name(paths[0])}"
            yield Piece(f"{new}/", f"# renamed, with no change of content: {files}\n")
    for diff in diffs:
        if diff.path not in summed_up:
            header = file_header(diff)
            for hunks in _fit(diff.hunks, max(limit - _bytes(header), 4 * HEADER_BYTES)):
                yield Piece(diff.path, header + hunks)


def _moved_between(diff: FileDiff) -> tuple[str, str] | None:
    """The old and the new path, less their common end; None unless the file has moved and kept its name."""
    old, new = (diff.old_path or "").split("/"), diff.path.split("/")
    if old[-1] != new[-1]:
        return None
    while old and new and old[-1] == new[-1]:
        old.pop()
        new.pop()
    return "/".join(old) or ".", "/".join(new) or "."


def _bytes(text: str) -> int:
    return len(text.encode())


def _fit(hunks: str, limit: int) -> list[str]:
    if _bytes(hunks) <= limit:
        return [hunks]
    small = []
    for hunk in re.split(r"(?<=\n)(?=@@ )", hunks):
        if _bytes(hunk) <= limit:
            small.append(hunk)
        else:
            small += _divide_hunk(hunk, limit)
    return list(map("".join, _groups(small, limit, _bytes)))


def _groups(items: Iterable[T], limit: int, size_of: Callable[[T], int]) -> Iterator[list[T]]:
    group: list[T] = []
    used = 0
    for item in items:
        if group and used + size_of(item) > limit:
            yield group
            group, used = [], 0
        group.append(item)
        used += size_of(item)
    if group:
        yield group


def _divide_hunk(hunk: str, limit: int) -> Iterator[str]:
    """Smaller hunks, each with its true line numbers."""
    header, *lines = hunk.removesuffix("\n").split("\n")
    start = HUNK.match(header)
    assert start, "git begins every hunk so"
    old, new = int(start[1]), int(start[2])
    room = limit - HEADER_BYTES
    for group in _groups(_divide_lines(lines, room), room, _bytes):
        marks = [line[0] for line in group]
        olds, news = marks.count(" ") + marks.count("-"), marks.count(" ") + marks.count("+")
        yield f"@@ -{old},{olds} +{new},{news} @@\n" + "".join(group)
        old, new = old + olds, new + news
        if group[-1].endswith(f"\n{CONTINUED}"):  # the next hunk starts on the same line
            old, new = old - (marks[-1] != "+"), new - (marks[-1] != "-")


def _divide_lines(lines: list[str], limit: int) -> Iterator[str]:
    """A line that is longer than a part, such as minified code, goes on from one hunk to the next."""
    room = limit - len(CONTINUED) - 2
    for line in lines:
        mark, rest = line[0], line[1:].encode()
        while len(rest) > limit - 2:
            head = rest[:room].decode(errors="ignore")  # drops only a character that the cut went through
            yield f"{mark}{head}\n{CONTINUED}"
            rest = rest[_bytes(head) :]
        yield f"{mark}{rest.decode()}\n"
