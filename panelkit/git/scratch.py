"""A throw-away git directory that borrows the repository's objects and none of its settings.

Attributes, diff drivers, filters and config can each hide a change or run a program. None of them reach here.
"""

import os
import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import cached_property
from pathlib import Path

from panelkit.git.repo import Objects, Repo
from panelkit.git.runner import Git, lines, revisions, temporary_folder, without_git, zero_ended
from panelkit.model.change import ABSENT, Side

ATTRIBUTES = "* !diff !merge -text !eol -filter -ident !working-tree-encoding -export-ignore -export-subst\n"
MAX_MERGED_BYTES = 16_000_000
SIMPLE_PATTERN = re.compile(r"[A-Za-z0-9_.*?/-]+")


class Scratch(Git):
    """The directory is made when git first runs in it, which it often need not."""

    def __init__(self, repo: Repo, cleanup: ExitStack) -> None:
        self.repo = repo
        self.objects = Objects(self)
        self._cleanup = cleanup
        self._making = threading.Lock()
        self._made: Git | None = None

    @cached_property
    def cwd(self) -> Path:  # type: ignore[override]
        return self._git().cwd

    @cached_property
    def env(self) -> dict[str, str]:  # type: ignore[override]
        return self._git().env

    def _git(self) -> Git:
        with self._making:
            if self._made is None:
                self._made = _make(Path(self._cleanup.enter_context(temporary_folder())), self.repo)
            return self._made

    def write_blob(self, data: bytes) -> str:
        return self.text("hash-object", "-w", "--stdin", input=data)

    def edit_tree(self, tree: str, sides: Mapping[bytes, Side | None]) -> str:
        """A tree with these paths replaced. No side, or an absent one, removes its path."""
        if not sides:
            return tree
        rows = []
        for path, side in sides.items():
            mode, oid = side or (ABSENT, tree)
            rows.append(f"{mode} {oid}\t".encode() + path)
        with self.with_own_index() as git:  # threads may share this directory
            git.run("read-tree", tree)
            git.run("update-index", "-z", "--index-info", input=zero_ended(rows))
            return git.text("write-tree")

    def merged_blob(self, ours: Side, base: Side, theirs: Side) -> str | None:
        """The id of the merged file; None where there is a conflict, or a version is missing."""
        with temporary_folder() as folder:
            files = []
            for name, side in {"ours": ours, "base": base, "theirs": theirs}.items():
                found = side.is_blob and side.oid.isalnum() and self.objects.info(side.oid)
                if not found or found.size > MAX_MERGED_BYTES:
                    return None
                files.append(Path(folder, name))
                files[-1].write_bytes(self.objects.read(side.oid))
            merged = self.call("merge-file", "--stdout", *map(str, files))
        return None if merged.returncode else self.write_blob(merged.stdout)

    def hand_over(self, made: str, parents: Sequence[str] = ()) -> str:
        """Give the repository a tree or commit that was made here. No ref holds it, so git prunes it in time."""
        pack = self.run("pack-objects", "--revs", "--local", "--stdout", "--quiet", input=revisions([made], parents))
        self.repo.run("unpack-objects", "-q", input=pack)
        return made

    def ignore(self, patterns: Sequence[str]) -> Path:
        """Make these the ignored files, and return their list. A pattern is never a comment: `#*#` names files."""
        listing = self.cwd.parent / "git/info/exclude"
        listing.write_text(re.sub("(?m)^#", "[#]", "\n".join(patterns) + "\n"), encoding="utf-8")
        return listing

    def matching(self, patterns: Sequence[str], paths: Iterable[bytes]) -> set[bytes]:
        """The paths that these gitignore patterns match."""
        paths = list(paths)
        if not any(_may_match(pattern, paths) for pattern in patterns):
            return set()
        self.ignore(patterns)
        asked = zero_ended(b"./" + path for path in paths)  # "./" keeps a leading ":" from being magic
        found = self.fields("check-ignore", "--no-index", "-z", "--stdin", input=asked, ok=(0, 1))
        return {path.removeprefix(b"./") for path in found}


@contextmanager
def scratch(repo: Repo) -> Iterator[Scratch]:
    with ExitStack() as cleanup:
        git = Scratch(repo, cleanup)
        with closing(git.objects):
            yield git


def _may_match(pattern: str, paths: Sequence[bytes]) -> bool:
    """Whether git need be asked. A simple pattern matches only a path that holds the text between its wildcards."""
    if pattern.startswith("!"):  # it only takes matches back
        return False
    if not SIMPLE_PATTERN.fullmatch(pattern):
        return True
    longest = max(re.split(r"[*?/]", pattern), key=len).encode()
    return any(longest in path for path in paths)


def _make(folder: Path, repo: Repo) -> Git:
    lay_out(
        folder / "git", repo, "symlinks = false\nfsync = none\nexcludesFile = /dev/null\nattributesFile = /dev/null\n"
    )
    (folder / "git/info/attributes").write_text(ATTRIBUTES)
    (folder / "empty").mkdir()
    sealed = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "GIT_ATTR_NOSYSTEM": "1"}
    place = {"GIT_DIR": str(folder / "git"), "GIT_WORK_TREE": str(folder / "empty")}
    return Git(folder / "empty", {**without_git(os.environ), **sealed, **place})


def lay_out(git_dir: Path, repo: Repo, core: str = "", head: str = "ref: refs/heads/main") -> None:
    """Make a git directory that reads the objects of `repo`, those in a server's quarantine too."""
    for folder in ("objects/info", "refs", "info"):
        (git_dir / folder).mkdir(parents=True)
    stores = [str(repo.common_dir / "objects")]
    if quarantine := repo.env.get("GIT_OBJECT_DIRECTORY"):
        stores.insert(0, str(repo.cwd / quarantine))
    (git_dir / "objects/info/alternates").write_bytes(lines(stores))
    if (shallow := repo.common_dir / "shallow").exists():
        (git_dir / "shallow").write_bytes(shallow.read_bytes())
    (git_dir / "HEAD").write_text(f"{head}\n")
    (git_dir / "config").write_text(
        f"[core]\nrepositoryformatversion = 1\n{core}[extensions]\nobjectFormat = {repo.object_format}\n"
    )
