"""Reading objects through one long-lived `git cat-file`."""

import os
import re
import stat
import threading
from collections.abc import Generator
from fnmatch import fnmatchcase
from functools import cached_property
from subprocess import Popen
from typing import IO, NamedTuple

from panelkit.git.runner import Git, GitError
from panelkit.model.change import Side, decode
from panelkit.model.globs import compile_globs, normalize

CHUNK_BYTES = 1 << 20
# By default git unpacks a blob of up to 512 MB in memory, and maps whole packs.
STREAMING = ("-c", "core.bigFileThreshold=1m", "-c", "core.packedGitWindowSize=16m", "-c", "core.packedGitLimit=48m")
KINDS = {stat.S_IFDIR: "tree", stat.S_IFREG: "blob", stat.S_IFLNK: "blob"}
BY_ID = re.compile(r"[0-9a-f]{40}")  # such a name always means the same object
MISSING_HINT = "Run `git fetch`; if that does not help, `git fsck`."


class Info(NamedTuple):
    oid: str
    kind: str
    size: int


class Objects:
    def __init__(self, git: Git) -> None:
        self._git = git
        self._lock = threading.RLock()
        self._known: dict[str, Info] = {}
        self._listings: dict[str, list[tuple[str, str, str]]] = {}

    @cached_property
    def _batch(self) -> tuple[Popen[bytes], IO[bytes], IO[bytes]]:
        return self._git.start(*STREAMING, "cat-file", "--batch-command")

    def close(self) -> None:
        """End the process; the next read starts another."""
        if batch := self.__dict__.pop("_batch", None):
            batch[0].kill()
            batch[0].communicate()

    def _ask(self, command: str, name: str) -> Info | None:
        if "\n" in name:
            return None
        if self._batch[0].poll() is not None:  # Ctrl-C ends it too, and the run is still to be saved
            self.close()
        _, requests, answers = self._batch
        os.write(requests.fileno(), os.fsencode(f"{command} {name}\n"))
        answer = answers.readline().split()
        if not answer:  # git dies on some names, such as the upstream of a branch that has none
            self.close()
        if not answer or not answer[-1].isdigit():
            return None
        return Info(answer[0].decode(), answer[1].decode(), int(answer[2]))

    def info(self, name: str) -> Info | None:
        with self._lock:
            found = self._known.get(name) or self._ask("info", name)
            if found and BY_ID.match(name):
                self._known[name] = found
            return found

    def require(self, name: str) -> Info:
        if found := self.info(name):
            return found
        raise GitError(f"git cannot read the object {name}", MISSING_HINT)

    def chunks(self, name: str) -> Generator[bytes]:
        """An object in pieces, so that its size costs no memory."""
        with self._lock:
            found = self._ask("contents", name)
            left = found.size if found else -1
            try:
                while left > 0 and (chunk := self._batch[2].read(min(left, CHUNK_BYTES))):
                    left -= len(chunk)
                    yield chunk
            finally:
                if left or not self._batch[2].readline():
                    self.close()
            if left:
                raise GitError(f"git cannot read the object {name}", MISSING_HINT)

    def read(self, name: str) -> bytes:
        return b"".join(self.chunks(name))

    def find(self, tree: str, pattern: str) -> dict[str, str]:
        """Path to blob id, for the files that match a path or glob in any letter case. `**` spans folders."""
        pattern = normalize(pattern)
        first, _, rest = pattern.partition("/")
        if first == "**":
            return {file.path: file.side.oid for file in files_matching(self._git, tree, compile_globs([pattern]))}
        found: dict[str, str] = {}
        for kind, oid, name in self._list(tree):
            if name.lower() != first.lower() and not fnmatchcase(name.lower(), first.lower()):
                continue
            if kind == "tree" and rest:
                found |= {f"{name}/{path}": blob for path, blob in self.find(oid, rest).items()}
            elif kind == "blob" and not rest:
                found[name] = oid
        return found

    def _list(self, tree: str) -> list[tuple[str, str, str]]:
        """The kind, id and name of each entry."""
        if tree not in self._listings:
            oid = self.require(f"{tree}^{{tree}}").oid
            self._listings[tree] = _tree_entries(self.read(oid), oid_bytes=len(oid) // 2)
        return self._listings[tree]


def _tree_entries(data: bytes, oid_bytes: int) -> list[tuple[str, str, str]]:
    """In a tree object, each entry is an octal mode, a space, the name, a zero byte and the id in binary."""
    entries = []
    for mode, name, oid in re.findall(rb"([0-7]+) ([^\0]+)\0(.{%d})" % oid_bytes, data, re.DOTALL):
        kind = KINDS.get(stat.S_IFMT(int(mode, 8)), "commit")
        entries.append((kind, oid.hex(), decode(name)))
    return entries


# Looking up files at any depth of a tree, with one git call.


class TreeFile(NamedTuple):
    path: str
    side: Side


def files_matching(git: Git, tree: str, pattern: re.Pattern[str]) -> list[TreeFile]:
    rows = decode(git.run("ls-tree", "-r", "-z", "--full-tree", tree)).split("\0")[:-1]
    files = [_parse(row) for row in rows if pattern.fullmatch(row, row.index("\t") + 1)]
    return [file for file in files if file.side.is_blob]


def _parse(row: str) -> TreeFile:
    details, _, path = row.partition("\t")
    mode, _, oid = details.split()
    return TreeFile(path, Side(mode, oid))
