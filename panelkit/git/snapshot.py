"""The copies of a change's files that reviewers read."""

import os
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from panelkit.git.repo import Repo
from panelkit.git.runner import GitError, lines
from panelkit.git.scratch import Scratch
from panelkit.git.temporary import temporary_folder
from panelkit.model.change import Side, decode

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
