"""The user's repository and its objects. Nothing here changes its index, work tree or refs."""

import hashlib
import os
import re
import stat
import threading
from collections.abc import Generator, Sequence
from fnmatch import fnmatchcase
from functools import cache, cached_property
from pathlib import Path
from subprocess import Popen
from typing import IO

from msgspec import Struct

from panelkit.git.runner import Git, GitError
from panelkit.git.survey import Survey
from panelkit.model.change import Side, decode
from panelkit.model.errors import UsageError
from panelkit.model.globs import compile_globs, normalize

HEADS = "refs/heads/"
REMOTES = "refs/remotes/"
JJ_HINT = (
    "In the main workspace run `jj git colocation enable`, then `git panel install`.\n"
    "Then push with `git push origin BOOKMARK`: `jj git push` is not reviewed."
)
CHUNK_BYTES = 1 << 20
# By default git unpacks a blob of up to 512 MB in memory, and maps whole packs.
STREAMING = ("-c", "core.bigFileThreshold=1m", "-c", "core.packedGitWindowSize=16m", "-c", "core.packedGitLimit=48m")
KINDS = {stat.S_IFDIR: "tree", stat.S_IFREG: "blob", stat.S_IFLNK: "blob"}
BY_ID = re.compile(r"[0-9a-f]{40}")  # such a name always means the same object
MISSING_HINT = "Run `git fetch`; if that does not help, `git fsck`."


class Ref(Struct):
    oid: str
    link: str  # for a symbolic ref, the one that it leads to
    is_checked_out: bool


class Repo(Git):
    def __init__(self, root: Path | None, git_dir: Path, common_dir: Path, object_format: str) -> None:
        # Replace refs would show us other content than a push sends.
        env = {**os.environ, "GIT_DIR": str(git_dir), "GIT_NO_REPLACE_OBJECTS": "1"}
        if root:
            env["GIT_WORK_TREE"] = str(root)
        if "GIT_INDEX_FILE" in env:
            env["GIT_INDEX_FILE"] = os.path.abspath(env["GIT_INDEX_FILE"])
        super().__init__(root or git_dir, env)
        self.root = root
        self.git_dir = git_dir
        self.common_dir = common_dir
        self.object_format = object_format
        self.objects = Objects(self)
        self.survey = Survey()
        self._branches: dict[str | None, dict[str, str]] = {}

    @classmethod
    def discover(cls, worktree: Path | None = None) -> "Repo":
        """The repository of the current folder, or of another of its worktrees."""
        here, env = Path.cwd(), dict(os.environ)
        if worktree:
            here, env = worktree, env | {"GIT_DIR": str(worktree / ".git"), "GIT_WORK_TREE": str(worktree)}
        asked = "--is-inside-work-tree --show-object-format --path-format=absolute --git-dir --git-common-dir"
        done = Git(here, env).call("rev-parse", *asked.split(), "--show-cdup")
        if done.returncode:
            said = decode(done.stderr).strip().removeprefix("fatal: ")
            if any((folder / ".jj").is_dir() for folder in (here, *here.parents)):
                raise UsageError("this is a jj workspace without a .git, and jj runs no git hooks", JJ_HINT)
            raise UsageError(said, "Run this inside a git repository, or try `git panel demo`, which makes its own.")
        inside, object_format, git_dir, common_dir, up, *_ = os.fsdecode(done.stdout).split("\n")
        has_work_tree = inside == "true" or up
        root = (here / up).resolve() if has_work_tree else None
        return cls(root, Path(git_dir), Path(common_dir), object_format)

    @cached_property
    def settings(self) -> dict[str, list[str]]:
        """All of git's config. Section and key names are in lower case."""
        values: dict[str, list[str]] = {}
        for entry in self.text("config", "-z", "--list").split("\0")[:-1]:
            key, has_value, value = entry.partition("\n")
            values.setdefault(key, []).append(value if has_value else "true")
        return values

    def config(self, key: str) -> str | None:
        values = self.config_all(key)
        return values[-1] if values else None

    def config_all(self, key: str) -> list[str]:
        """Every value of a key that may be set more than once."""
        section, _, rest = key.partition(".")
        middle, dot, name = rest.rpartition(".")
        return self.settings.get(f"{section.lower()}.{middle}{dot}{name.lower()}", [])

    @cached_property
    def remotes(self) -> list[str]:
        return [key[7:-4] for key in self.settings if key.startswith("remote.") and key.endswith(".url")]

    @property
    def promisors(self) -> list[str]:
        """The remotes from which a partial clone gets what it lacks."""
        return [name for name in self.remotes if self.config(f"remote.{name}.promisor") == "true"]

    @cached_property
    def _refs(self) -> dict[str, Ref]:
        listed = self.text("for-each-ref", "--format=%(HEAD)%(refname) %(objectname) %(symref)", HEADS, REMOTES)
        rows = re.findall("(.)(.+) (.+) (.*)", listed)
        return {name: Ref(oid, link, is_checked_out=star == "*") for star, name, oid, link in rows}

    def branches(self, remote: str | None = None) -> dict[str, str]:
        """Name to commit, for the local branches or for those of a remote as last fetched."""
        if remote not in self._branches:
            prefix = f"{REMOTES}{remote}/" if remote else HEADS
            branches = {}
            for name, ref in self._refs.items():
                if name.startswith(prefix) and not ref.link:
                    branches[name.removeprefix(prefix)] = ref.oid
            self._branches[remote] = branches
        return self._branches[remote]

    def last_fetched(self) -> dict[str, str]:
        """Name to commit, for the branches that the last `git fetch` brought, from whichever repository."""
        listing = self.git_dir / "FETCH_HEAD"
        if not listing.is_file():
            return {}
        text = os.fsdecode(listing.read_bytes())
        return {name: oid for oid, name in re.findall(r"^(\w+)\t.*\tbranch '(\S+)' of ", text, re.M)}

    def remote_head(self, remote: str) -> str | None:
        """The branch that `<remote>/HEAD` names."""
        prefix = f"{REMOTES}{remote}/"
        head = self._refs.get(f"{prefix}HEAD")
        return head.link.removeprefix(prefix) if head and head.link else None

    @cached_property
    def branch(self) -> str | None:
        """The branch that is checked out; None when HEAD is detached."""
        for name, ref in self._refs.items():
            if ref.is_checked_out:
                return name.removeprefix(HEADS)
        unborn = self.maybe("symbolic-ref", "-q", "HEAD")
        return unborn and unborn.removeprefix(HEADS)

    @cached_property
    def main_branch(self) -> str | None:
        """The same for the main work tree, or for the bare repository, that this work tree is linked to."""
        ref = self.using(GIT_DIR=self.common_dir).maybe("symbolic-ref", "-q", "HEAD")
        return ref and ref.removeprefix(HEADS)

    @cached_property
    def head(self) -> str | None:
        """The commit that is checked out; None before the first."""
        return self.resolve("HEAD")

    def resolve(self, revision: str, kind: str = "commit") -> str | None:
        found = self.objects.info(revision)
        peeled = found and self.objects.info(f"{found.oid}^{{{kind}}}")
        return peeled.oid if peeled else None

    def commit(self, revision: str) -> str:
        """The commit that the user named."""
        if oid := self.resolve(revision):
            return oid
        hint = "Check the spelling, or fetch it first." if self.head else "This branch has no commits yet."
        raise UsageError(f"unknown revision: {revision}", hint)

    def tree(self, revision: str | None) -> str:
        """The tree of a commit or tree; the empty tree for None."""
        if revision is None:
            return hashlib.new(self.object_format, b"tree 0\0").hexdigest()
        return self.objects.require(f"{revision}^{{tree}}").oid

    def merge_base(self, one: str, other: str) -> str | None:
        return self.maybe("merge-base", one, other)

    def independent(self, commits: Sequence[str]) -> list[str]:
        """Those that no other of them holds."""
        return self.text("merge-base", "--independent", *commits).split() if len(commits) > 1 else list(commits)

    def is_ancestor(self, older: str, newer: str) -> bool:
        return self.merge_base(older, newer) == older

    @property
    def user(self) -> str:
        return f"{self.config('user.name') or os.environ.get('USER', '')} <{self.config('user.email') or ''}>".strip()


class Info(Struct, frozen=True):
    oid: str
    kind: str
    size: int


class Objects:
    """Reads through one long-lived `git cat-file`."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._lock = threading.RLock()
        self._known: dict[str, Info] = {}
        self._listing = cache(self._read_listing)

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
            glob, files = compile_globs([pattern]), blobs_of(self._git, tree)
            return {path: side.oid for path, side in files.items() if glob.fullmatch(path)}
        found: dict[str, str] = {}
        for raw_name, (kind, oid) in self._listing(tree).items():
            name = decode(raw_name)
            if name.lower() != first.lower() and not fnmatchcase(name.lower(), first.lower()):
                continue
            if kind == "tree" and rest:
                for path, blob in self.find(oid, rest).items():
                    found[f"{name}/{path}"] = blob
            elif kind == "blob" and not rest:
                found[name] = oid
        return found

    def folder(self, tree: str, path: bytes) -> str | None:
        """The tree at a path. Asked for many paths, git would unpack the trees above them anew for each."""
        for name in filter(None, path.split(b"/")):
            kind, tree = self._listing(tree).get(name, ("", ""))
            if kind != "tree":
                return None
        return tree

    def _read_listing(self, tree: str) -> dict[bytes, tuple[str, str]]:
        """By name, each entry's kind and id. Stored, it is an octal mode, a space, the name, a NUL and the raw id."""
        tree = self.require(f"{tree}^{{tree}}").oid
        entries = {}
        for mode, name, oid in re.findall(rb"([0-7]+) ([^\0]+)\0(.{%d})" % (len(tree) // 2), self.read(tree), re.S):
            entries[name] = KINDS.get(stat.S_IFMT(int(mode, 8)), "commit"), oid.hex()
        return entries


def blobs_of(git: Git, tree: str) -> dict[str, Side]:
    """The files and symlinks at any depth of a tree, by path."""
    return {decode(path): side for path, side in git.tree_files(tree).items() if side.is_blob}
