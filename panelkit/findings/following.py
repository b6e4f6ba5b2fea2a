"""Following a finding's lines from the tree in which it was raised into another tree."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from itertools import islice

from msgspec.structs import replace

from panelkit.findings.events import Move, Moved
from panelkit.findings.locations import ReadLines, locate, locate_by_excerpt
from panelkit.git.edits import FileEdit, changed_ranges, file_edits
from panelkit.git.scratch import Scratch
from panelkit.model.ledger import Ledger, TrackedFinding


def follow(git: Scratch, ledger: Ledger, tree: str, read: ReadLines) -> Moved:
    """Where the findings that still stand are in `tree`. `read` gives its files, with secrets masked."""
    by_origin: dict[str, list[TrackedFinding]] = defaultdict(list)
    for tracked in ledger.findings:
        if tracked.may_have_moved_in(tree):
            by_origin[tracked.origin.tree].append(tracked)

    moves: dict[str, Move] = {}
    for origin, findings in by_origin.items():
        if git.repo.objects.info(origin):
            moves |= _moves(git, findings, file_edits(git, origin, tree), read)
        else:
            moves |= {tracked.key: _move_by_excerpt(tracked, read) for tracked in findings}
    return Moved(tree, moves)


def _move_by_excerpt(tracked: TrackedFinding, read: ReadLines) -> Move:
    """For a tree that git no longer has. It prunes amended work, and a server drops a refused push at once."""
    if tracked.edited != "lines" and (moved := locate_by_excerpt(tracked.finding, read)):
        return Move(tracked.origin, moved, "file")
    return Move(tracked.origin, tracked.finding, "lines")


def _moves(
    git: Scratch, findings: Iterable[TrackedFinding], edits: dict[str, FileEdit], read: ReadLines
) -> dict[str, Move]:
    maps = {path: LineMap(git, edit) for path, edit in edits.items()}
    moves = {}
    for tracked in findings:
        origin = tracked.origin
        raised = replace(tracked.finding, path=origin.path, line=origin.line, end_line=origin.end_line)
        edit = edits.get(origin.path or "")
        if edit is None:
            unmoved = raised == tracked.finding and tracked.edited == "nothing"
            moves[tracked.key] = Move(origin, raised if unmoved else locate(raised, read), "nothing")
        elif edit.new is None:
            moves[tracked.key] = Move(origin, replace(raised, located=False, excerpt=[]), "lines")
        elif edit.new == edit.old:
            moves[tracked.key] = Move(origin, replace(raised, path=edit.path, located=True), "nothing")
        elif origin.line is None:
            moves[tracked.key] = Move(origin, replace(raised, path=edit.path, located=True), "lines")
        else:
            line, end_line, intact = maps[origin.path or ""].find(origin.line, origin.end_line or origin.line)
            moved = locate(replace(raised, path=edit.path, line=line, end_line=end_line), read)
            moves[tracked.key] = Move(origin, moved, "file" if intact else "lines")
    return moves


class LineMap:
    """Where the lines of a file are after an edit."""

    def __init__(self, git: Scratch, edit: FileEdit) -> None:
        self._git = git
        self._edit = edit

    @cached_property
    def _changes(self) -> list[tuple[range, range]]:
        return changed_ranges(self._git, self._edit.old, self._edit.new or self._edit.old)

    @cached_property
    def _versions(self) -> tuple["_Text", "_Text"]:
        objects = self._git.repo.objects
        return _Text(objects.read(self._edit.old)), _Text(objects.read(self._edit.new or self._edit.old))

    def find(self, first: int, last: int) -> tuple[int, int, bool]:
        """The new first and last line, and whether the lines between are as they were."""
        old_lines, new_lines = (version.lines for version in self._versions)
        start, end = self._new_line(first), self._new_line(last)
        wanted = old_lines[first - 1 : last]
        was_edited = first in self._change_at_or_before(first)[0]
        if not was_edited and new_lines[start - 1 : end] == wanted:
            return start, end, True
        if moved_to := self._only_copy(wanted):
            return moved_to, moved_to + last - first, True
        return min(start, len(new_lines)), min(end, len(new_lines)), False

    def _change_at_or_before(self, line: int) -> tuple[range, range]:
        count = bisect_right(self._changes, line, key=lambda change: change[0].start)
        return self._changes[count - 1] if count else (range(1, 1), range(1, 1))

    def _new_line(self, line: int) -> int:
        old, new = self._change_at_or_before(line)
        if line not in old:
            return new.stop + line - old.stop
        return max(new.start, min(new.start + line - old.start, new.stop - 1))

    def _only_copy(self, lines: list[bytes]) -> int | None:
        """The line at which a block now starts, if the file had it once and has it once. Git shows that as an edit."""
        old, new = self._versions
        return new.only_start_of(lines) if old.only_start_of(lines) else None


class _Text:
    """A version of a file, in which each of thousands of findings can look for its lines without reading it all."""

    def __init__(self, content: bytes) -> None:
        self.lines = content.removesuffix(b"\n").split(b"\n")

    @cached_property
    def _indexes(self) -> dict[bytes, list[int]]:
        indexes = defaultdict(list)
        for index, line in enumerate(self.lines):
            indexes[line].append(index)
        return indexes

    def only_start_of(self, block: list[bytes]) -> int | None:
        """The number of the block's first line, if the file has that block exactly once."""
        if not block:
            return None
        rarest = min(range(len(block)), key=lambda offset: len(self._indexes[block[offset]]))
        starts = (index - rarest for index in self._indexes[block[rarest]] if index >= rarest)
        copies = list(islice((start for start in starts if self.lines[start : start + len(block)] == block), 2))
        return copies[0] + 1 if len(copies) == 1 else None
