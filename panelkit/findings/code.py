"""Knowing some lines again in another tree, by a digest of their text."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate

from panelkit.git.scratch import Scratch
from panelkit.model.change import Entry
from panelkit.model.rows import Code
from panelkit.model.texts import as_utf8, looks_binary

MAX_BYTES = 16_000_000  # a larger file is known only as a whole
START, END = b"\x02", b"\x03"  # lines before the first and after the last, so that a deletion there has context
NEAR_CONTEXT = 3  # lines; white space counts only where this much context is not enough
SHORTEST_ANCHOR = 8


def _digest(text: bytes) -> str:
    return hashlib.blake2b(text, digest_size=10).hexdigest()


def anchor_of(line: bytes) -> str:
    return _digest(b"".join(line.split()))


class Text:
    """A version of a file. Line 1 is `lines[1]`."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self.lines = [START, *content.removesuffix(b"\n").split(b"\n"), END] if content else [START, END]
        self._joined: dict[bool, tuple[bytes, dict[int, int], dict[int, int]]] = {}
        self._windows: dict[tuple[bool, int], dict[str, list[range]]] = {}

    @cached_property
    def anchors(self) -> set[str]:
        return {anchor_of(line) for line in self.lines if len(line) >= SHORTEST_ANCHOR}

    def code(self, path: str, lines: range, *, exact: bool = False) -> Code:
        text = b"".join(_normal(line, exact) for line in self.lines[lines.start : lines.stop])
        return Code(path, _digest(text), len(text), exact)

    def find(self, code: Code) -> list[range]:
        """The lines of each copy. Without `exact` it may be wrapped in another way, but it starts and ends a line."""
        key = (code.exact, code.size)
        if key not in self._windows:
            text, starts, ends = self._join(code.exact)
            windows = self._windows[key] = {}
            for offset, first in starts.items():
                if (last := ends.get(offset + code.size)) is not None:
                    windows.setdefault(_digest(text[offset : offset + code.size]), []).append(range(first, last + 1))
        return self._windows[key].get(code.digest, [])

    def _join(self, exact: bool) -> tuple[bytes, dict[int, int], dict[int, int]]:
        """All of the text, and by offset the line that starts there and the line that ends there."""
        if exact not in self._joined:
            lines = [_normal(line, exact) for line in self.lines]
            starts, ends = {}, {}
            for number, end in enumerate(accumulate(map(len, lines))):
                if lines[number]:
                    starts[end - len(lines[number])] = ends[end] = number
            self._joined[exact] = (b"".join(lines), starts, ends)
        return self._joined[exact]

    def telling_code(self, path: str, lines: range, base: "Text") -> Code | None:
        """These lines, with as much context or white space as tells them from the base; None if nothing does."""
        for context, exact in _widenings(len(self.lines)):
            code = self.code(path, range(max(0, lines.start - context), lines.stop + context), exact=exact)
            if code.size and not base.find(code):
                return code
        return None


def _normal(line: bytes, exact: bool) -> bytes:
    return line.removesuffix(b"\r") + b"\n" if exact else b"".join(line.split())


def _widenings(length: int) -> Iterator[tuple[int, bool]]:
    for exact in (False, True):
        for context in range(NEAR_CONTEXT + 1):
            yield context, exact
    context = NEAR_CONTEXT
    while context < length:
        context *= 2
        yield context, False
        yield context, True


class Texts:
    """The files of any tree, each read once, in the form that reviewers read."""

    def __init__(self, git: Scratch) -> None:
        self.git = git
        self._raw_paths: dict[str, str] = {}
        self._blobs: dict[tuple[str, str], str] = {}
        self._modes: dict[tuple[str, str], str] = {}
        self._texts: dict[str, Text] = {"": Text(b"")}
        self._edits: dict[tuple[str, str], list[tuple[range, range]]] = {}

    def paths_of(self, entries: Iterable[Entry]) -> list[str]:
        """As findings name them. From now on, one that is not UTF-8 is found by that name too."""
        raw_paths = {entry.path: os.fsdecode(entry.raw_path) for entry in entries}
        self._raw_paths |= raw_paths
        return list(raw_paths)

    def blob(self, tree: str, path: str) -> str:
        """Its id; empty where the tree has no such file."""
        if (tree, path) not in self._blobs:
            found = self.git.repo.objects.info(f"{tree}:{self._raw_paths.get(path, path)}")
            self._blobs[tree, path] = found.oid if found and found.kind == "blob" else ""
        return self._blobs[tree, path]

    def mode(self, tree: str, path: str) -> str:
        """What a tree says of a path beside its content: its mode or, for a submodule, its commit."""
        if (tree, path) not in self._modes:
            listing = self.git.text("ls-tree", tree, "--", f":(literal){self._raw_paths.get(path, path)}")
            mode, kind, oid, *_ = listing.split() or ("", "", "")
            self._modes[tree, path] = oid if kind == "commit" else mode
        return self._modes[tree, path]

    def text(self, blob: str) -> Text:
        """It has no lines where the blob is binary, too large or gone."""
        if blob not in self._texts:
            objects = self.git.repo.objects
            found = objects.info(blob)
            content = objects.read(blob) if found and found.size <= MAX_BYTES else b""
            self._texts[blob] = Text(b"" if looks_binary(content) else as_utf8(content))
        return self._texts[blob]

    def at(self, tree: str, path: str) -> Text:
        return self.text(self.blob(tree, path))

    def edits(self, old: str, new: str) -> list[tuple[range, range]]:
        """The numbers of the lines that were replaced, each with the numbers of those that took their place."""
        if (old, new) not in self._edits:
            before, after = self.text(old), self.text(new)
            if before.content == after.content:
                self._edits[old, new] = []
            elif before.content and after.content:
                from panelkit.git.diffs import changed_ranges  # it loads unidiff, which a passed push does not need

                blobs = [self.git.write_blob(text.content) for text in (before, after)]
                self._edits[old, new] = changed_ranges(self.git, *blobs)
            else:
                self._edits[old, new] = [(range(1, len(before.lines) - 1), range(1, len(after.lines) - 1))]
        return self._edits[old, new]

    def hunks(self, old_tree: str, new_tree: str, paths: Sequence[str], by_line: int) -> list[Code]:
        """What the new tree has at these paths that the old one lacks. Past `by_line` files, each is one hunk."""
        hunks: list[Code] = []
        for path in paths:
            old, new = self.blob(old_tree, path), self.blob(new_tree, path)
            if old == new:
                hunks.append(Code(path, self.mode(new_tree, path), exact=True))
            elif len(paths) <= by_line and self.text(new).content:
                hunks += self.codes(path, old, new, [lines for _, lines in self.edits(old, new)])
            else:
                hunks.append(Code(path, new))
        return hunks

    def codes(self, path: str, old: str, new: str, places: Sequence[range]) -> list[Code]:
        """One for each of these places in the new blob; or the whole file, where lines cannot tell it from the old."""
        codes = []
        for lines in places:
            code = self.text(new).telling_code(path, lines, self.text(old))
            if code is None:
                return [Code(path, new)]
            codes.append(code)
        return codes or [Code(path, new)]

    def lines_in(self, tree: str, lines: Iterable[bytes]) -> set[bytes]:
        """Those of these lines that any file of a tree has, less their indentation."""
        wanted = set(lines)
        if not wanted:
            return set()
        found = self.git.call("grep", "-h", "-I", "--fixed-strings", "-f", "-", tree, input=b"\n".join(wanted))
        return wanted.intersection(line.strip() for line in found.stdout.split(b"\n"))


class Head:
    """A tree, with the marks of the versions that it goes back to.

    `paths` are where moved code is looked for, and `edited` those of them that the work itself has changed.
    """

    def __init__(self, texts: Texts, tree: str, marks: set[str], paths: Sequence[str], edited: Sequence[str]) -> None:
        self.tree = tree
        self._texts = texts
        self._marks = marks | {tree}
        self._paths = paths
        self._edited = edited

    def follows(self, marks: Iterable[str]) -> bool:
        """Whether this is that version, or a later one."""
        return not self._marks.isdisjoint(marks)

    def holds(self, code: Code) -> bool:
        if code.size:
            return next(self.copies(code), None) is not None
        if code.exact:
            return self._texts.mode(self.tree, code.path) == code.digest
        return self._texts.blob(self.tree, code.path) == code.digest

    def carries(self, code: Code) -> bool:
        """Whether it brings a finding with it. A deletion or a mode counts only in work that made it."""
        is_content = code.size or (code.digest and not code.exact)
        return bool(is_content or code.path in self._edited) and self.holds(code)

    def copies(self, code: Code) -> Iterator[tuple[str, list[range]]]:
        """Each file that has the code, with its lines there. Its own file comes first."""
        if found := self._texts.at(self.tree, code.path).find(code):
            yield code.path, found
        for path in self._paths_by_anchor.get(code.anchor, ()) if code.anchor else ():
            if path != code.path and (found := self._texts.at(self.tree, path).find(code)):
                yield path, found

    @cached_property
    def _paths_by_anchor(self) -> dict[str, list[str]]:
        paths: dict[str, list[str]] = {}
        for path in self._paths:
            for anchor in self._texts.at(self.tree, path).anchors:
                paths.setdefault(anchor, []).append(path)
        return paths
