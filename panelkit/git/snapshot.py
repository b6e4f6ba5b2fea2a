"""The copies of a change's files that reviewers read."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from panelkit.git.repo import Repo
from panelkit.git.runner import Git, GitError, lines, temporary_folder, without_git
from panelkit.git.scratch import Scratch, lay_out, scratch
from panelkit.model.change import ABSENT, SUBMODULE, Entry, Side, decode

INERT = ".inert"
# What coding agents obey or run when they come across it, and what would hide files from their searches.
AGENT_FILES = frozenset(
    b"agents.md agents.override.md claude.md claude.local.md context.md gemini.md opencode.json "
    b"opencode.jsonc .mcp.json .cursorrules .agent .agents .claude .codex .gemini .opencode "
    b".geminiignore .ignore .rgignore".split()
)


class Snapshot(NamedTuple):
    """Two tree ids, named after the folders that they are checked out in."""

    tree: str  # the project after the change
    base: str  # only the changed files, as they were before it


class File(NamedTuple):
    path: bytes
    side: Side


def inert(path: bytes) -> bytes:
    """The name that a path has in a snapshot."""
    return b"/".join(part + INERT.encode() if part.lower() in AGENT_FILES else part for part in path.split(b"/"))


def harmless_tree(git: Scratch, head: str, private: Sequence[str], masked: Mapping[bytes, File]) -> str:
    """The head less its private files, with agent files renamed, and with other files in place of these paths."""
    git.run("read-tree", head)
    dropped = _matching(git, private, any_case=False)
    agent_files = _matching(git, [name.decode() for name in AGENT_FILES], any_case=True)
    altered = {path: File(path, side) for path, side in agent_files.items()} | dict(masked)
    if not dropped and not altered:
        return head
    added = [File(inert(file.path), file.side) for path, file in altered.items() if path not in dropped]
    edit_index(git, [*dropped, *altered], added)
    return git.text("write-tree")


def _matching(git: Scratch, patterns: Sequence[str], *, any_case: bool) -> dict[bytes, Side]:
    """The files of the index that these gitignore patterns match."""
    if not patterns:
        return {}
    ignored = ("-c", f"core.ignoreCase={any_case}", "ls-files", "--cached", "--ignored", "-z", "--stage")
    files = {}
    for row in git.run(*ignored, *(f"--exclude={pattern}" for pattern in patterns)).split(b"\0")[:-1]:
        meta, path = row.split(b"\t", 1)
        files[path] = Side(*meta.decode().split()[:2])
    return files


def edit_index(git: Scratch, removed: Iterable[bytes], added: Iterable[File]) -> None:
    any_oid = git.repo.tree(None).encode()
    rows = [b"0 %s\t%s\0" % (any_oid, path) for path in removed]
    rows += [f"{side.mode} {side.oid}\t".encode() + path + b"\0" for path, side in added]
    git.run("update-index", "-z", "--index-info", input=b"".join(rows))


def inert_tree(git: Scratch, files: Mapping[bytes, Side]) -> str:
    """A tree of only these files, with agent files renamed."""
    if not files:
        return git.repo.tree(None)
    git.run("read-tree", "--empty")
    edit_index(git, [], [File(inert(path), side) for path, side in files.items()])
    return git.text("write-tree")


def fetch_missing(repo: Repo, tree: str) -> None:
    """In a partial clone, get the blobs in one go: the scratch directory cannot."""
    if not repo.promisors:
        return
    fetch = ("fetch", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no", "--filter=blob:none")
    for _ in ("trees", "their blobs"):
        listed = repo.text("rev-list", "--objects", "--no-object-names", "--missing=print", tree).split()
        if not (missing := [oid[1:] for oid in listed if oid.startswith("?")]):
            return
        repo.run("-c", "fetch.negotiationAlgorithm=noop", *fetch, "--stdin", repo.promisors[0], input=lines(missing))


def update_snapshot(git: Scratch, tree: str, folder: Path, index: Path) -> None:
    """Make `folder` hold exactly `tree`, with symlinks as plain files. `index` lets git skip what is unchanged."""
    try:
        _check_out(git, tree, folder, index)
    except GitError:  # a killed run or a reviewer left it in a state that git will not repair
        remove(folder)
        for stale in (index, index.with_suffix(".lock")):
            stale.unlink(missing_ok=True)
        _check_out(git, tree, folder, index)


def _check_out(git: Scratch, tree: str, folder: Path, index: Path) -> None:
    if folder.is_symlink() or not folder.is_dir():
        remove(folder)
        folder.mkdir()
    remove(folder / ".git")
    there = git.using(GIT_WORK_TREE=folder, GIT_INDEX_FILE=index)
    there.cwd = folder
    if ignores_case(folder):
        tree = _without_case_clashes(git, tree)
        # Or `clean` takes the files of src/components for strays, as the disk lists them in src/Components.
        there = there.using(GIT_CONFIG_COUNT="1", GIT_CONFIG_KEY_0="core.ignoreCase", GIT_CONFIG_VALUE_0="true")
    there.run("read-tree", "--reset", "-u", tree)
    there.run("clean", "-ffdxq")


def ignores_case(folder: Path) -> bool:
    """Whether the disk that holds this folder ignores letter case. It need not be the repository's disk."""
    other = folder.with_name(folder.name.swapcase())
    return not other.is_symlink() and other.exists() and other.samefile(folder)


def _without_case_clashes(git: Scratch, tree: str) -> str:
    """Of files whose names differ only in case, the later ones get a suffix, so that none overwrites another."""
    rows = [row.split(b"\t", 1) for row in git.run("ls-tree", "-r", "-t", "-z", tree).split(b"\0")[:-1]]
    taken = {decode(path).casefold() for meta, path in rows if b" tree " in meta}
    files, renamed = [], False
    for meta, path in rows:
        if b" tree " in meta:
            continue
        name, number = path, 1
        while decode(name).casefold() in taken:
            number += 1
            name, renamed = b"%s.case-%d" % (path, number), True
        taken.add(decode(name).casefold())
        files.append(meta + b"\t" + name + b"\0")
    if not renamed:
        return tree
    with temporary_folder() as folder:
        apart = git.using(GIT_INDEX_FILE=Path(folder, "index"))
        apart.run("update-index", "-z", "--index-info", input=b"".join(files))
        return apart.text("write-tree")


def remove(path: Path | str) -> None:
    """Delete whatever is at a path, without following a symlink."""
    if os.path.isdir(path) and not os.path.islink(path):
        os.chmod(path, 0o700)  # a reviewer's tools may leave folders that cannot be written
        for name in os.listdir(path):
            remove(f"{path}/{name}")  # as text: making a Path of each would take longer than deleting it
        os.rmdir(path)
    else:
        with suppress(FileNotFoundError):
            os.unlink(path)


# A snapshot that is there to be edited, and reading the edits back.


class Copy:
    """`folder/tree` holds the files. Their index lies in `place`, out of the editor's reach."""

    def __init__(self, git: Scratch, place: Path) -> None:
        self._git = git
        self._index = place / "index"
        self._tree = ""
        self.folder = place / "work"
        self.folder.mkdir()

    def reset(self, tree: str) -> None:
        self._tree = tree
        update_snapshot(self._git, tree, self.folder / "tree", self._index)

    def edits(self) -> list[Entry]:
        """What differs since `reset`, less what the user's git would ignore and any repository made inside."""
        root = self.folder / "tree"
        if root.is_symlink() or not root.is_dir():
            raise GitError("its copy of the project is gone")
        ours, users = (git.using(GIT_WORK_TREE=root, GIT_INDEX_FILE=self._index) for git in (self._git, self._git.repo))
        ours.cwd = users.cwd = root
        ours.run("add", "--update")
        found = users.run("-c", "core.fsmonitor=false", "ls-files", "-z", "--others", "--exclude-standard")
        files = (path + b"\0" for path in found.split(b"\0")[:-1] if not path.endswith(b"/"))
        ours.run("update-index", "--add", "--replace", "-z", "--stdin", input=b"".join(files))
        old, new = contents(self._git, self._tree), contents(self._git, ours.text("write-tree"))
        absent = Side(ABSENT, "0" * len(self._tree))
        changed = sorted({path for path, _ in old.items() ^ new.items()})
        return [Entry(path, old.get(path, absent), new.get(path, absent)) for path in changed]


def contents(git: Scratch, tree: str) -> dict[bytes, Side]:
    """Each path of a tree, with what it holds."""
    rows = (row.split(b"\t", 1) for row in git.run("ls-tree", "-r", "-z", tree).split(b"\0")[:-1])
    return {path: Side(*meta.decode().split()[::2]) for meta, path in rows}


# A faithful checkout, for checks: real symlinks, line endings, filters and submodules.


FULL = ("core.sparseCheckout=false", "core.splitIndex=false", "core.fsmonitor=false", "core.hooksPath=/dev/null")


def check_out(repo: Repo, tree: str, commit: str | None, folder: Path) -> None:
    """Fill a folder with `tree`. It is a repository of its own at `commit`, so git there cannot touch the user's."""
    lay_out(folder / ".git", repo, head=commit or "ref: refs/heads/main")
    git = repo.using(GIT_WORK_TREE=folder, GIT_INDEX_FILE=folder / ".git/index")
    git.cwd = folder
    git.run(
        *(f for setting in FULL for f in ("-c", setting)), "read-tree", "--reset", "-u", "--no-recurse-submodules", tree
    )
    for row in git.text("ls-files", "-z", "--stage").split("\0"):
        if row.startswith(SUBMODULE):
            meta, path = row.split("\t", 1)
            pinned = meta.split()[1]
            if (inner := submodule_clone(repo, path)) and inner.resolve(pinned):
                check_out(inner, pinned, pinned, folder / path)


def submodule_clone(repo: Repo, path: str) -> Repo | None:
    """The user's own clone of a submodule, where it is initialised."""
    if repo.root is None or not (repo.root / path / ".git").exists():
        return None
    git_dir = Path(Git(repo.root / path, without_git(os.environ)).text("rev-parse", "--absolute-git-dir"))
    return Repo(repo.root / path, git_dir, git_dir, repo.object_format)


# A checkout for code that must learn no more than a reviewer may: no `.git`, no filters, private files or secrets.


MaskedFiles = Callable[[Scratch, str], Mapping[bytes, File]]  # what takes the place of some paths of a tree


def export_tree(
    repo: Repo, tree: str, folder: Path, private: Sequence[str], masked_files: MaskedFiles, prefix: bytes = b""
) -> None:
    """Write a tree and its submodules into an empty folder. `prefix` is the folder's path in the top repository."""
    with scratch(repo) as git:
        masked = masked_files(git, tree)
        git.run("read-tree", tree)
        edit_index(git, masked, masked.values())
        entries = {}
        for row in git.run("ls-files", "-z", "--stage").split(b"\0")[:-1]:
            meta, path = row.split(b"\t", 1)
            entries[path] = meta.decode().split()
        left_out = git.matching(private, [prefix + path for path in entries])
        kept = [path for path in entries if prefix + path not in left_out]
        there = git.using(GIT_WORK_TREE=folder)
        there.cwd = folder
        paths = b"".join(path + b"\0" for path in kept)
        there.run("-c", "core.symlinks=true", "checkout-index", "--force", "-z", "--stdin", input=paths)

    for path in kept:
        mode, commit, _ = entries[path]
        inner = submodule_clone(repo, os.fsdecode(path)) if mode == SUBMODULE else None
        if inner and inner.resolve(commit):
            export_tree(inner, commit, folder / os.fsdecode(path), private, masked_files, prefix + path + b"/")
