"""Copies of a tree on disk: the reviewers' snapshot, a fixer's copy of it, and checkouts for checks and scripts."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from panelkit.git.history import compare_trees
from panelkit.git.repo import Repo
from panelkit.git.runner import NO_SIDE_EFFECTS, Git, GitError, lines, without_git, zero_ended
from panelkit.git.scratch import Scratch, lay_out, scratch
from panelkit.model.change import SUBMODULE, Entry, Side, decode

INERT = ".inert"
# What coding agents obey or run when they come across it, and what would hide files from their searches.
AGENT_FILES = frozenset(
    b"agents.md agents.override.md claude.md claude.local.md context.md gemini.md opencode.json "
    b"opencode.jsonc .mcp.json .cursorrules .agent .agents .claude .codex .gemini .opencode "
    b".geminiignore .ignore .rgignore".split()
)
FULL_CHECKOUT = (*NO_SIDE_EFFECTS, "-c", "core.sparseCheckout=false", "-c", "core.fsmonitor=false")


class Snapshot(Struct, frozen=True):
    """Two tree ids, named after the folders that they are checked out in."""

    tree: str  # the project after the change
    base: str  # only the changed files, as they were before it


class File(NamedTuple):
    path: bytes
    side: Side


Masked = Mapping[bytes, File]  # what takes the place of some paths of a tree


def inert(path: bytes) -> bytes:
    """The name that a path has in a snapshot."""
    return b"/".join(part + INERT.encode() if part.lower() in AGENT_FILES else part for part in path.split(b"/"))


def harmless_tree(git: Scratch, head: str, private: Sequence[str], masked: Masked) -> str:
    """The head less its private files, with agent files renamed, and with other files in place of the masked ones."""
    git.run("read-tree", head)
    dropped = _matching(git, private, any_case=False)
    agent_files = _matching(git, [name.decode() for name in AGENT_FILES], any_case=True)
    altered = agent_files | dict(masked)
    sides: dict[bytes, Side | None] = dict.fromkeys([*dropped, *altered])
    for path, file in altered.items():
        if path not in dropped:
            sides[inert(file.path)] = file.side
    return git.edit_tree(head, sides)


def _matching(git: Scratch, patterns: Sequence[str], *, any_case: bool) -> dict[bytes, File]:
    """The files of the index that these gitignore patterns match."""
    if not patterns:
        return {}
    ignored = ("-c", f"core.ignoreCase={any_case}", "ls-files", "--cached", "--ignored", "-z", "--stage")
    files = {}
    for row in git.fields(*ignored, f"--exclude-from={git.ignore(patterns)}"):
        details, path = row.split(b"\t", 1)
        files[path] = File(path, Side(*details.decode().split()[:2]))
    return files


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
    ensure_folder(folder)
    remove(folder / ".git")
    there = git.at(folder, GIT_INDEX_FILE=index)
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
    folders = git.tree_files(tree, "-d")
    taken = {decode(path).casefold() for path, side in folders.items() if side.mode != SUBMODULE}
    moved: dict[bytes, Side | None] = {}
    for path, side in git.tree_files(tree).items():
        name, number = path, 1
        while decode(name).casefold() in taken:
            number += 1
            name = b"%s.case-%d" % (path, number)
        taken.add(decode(name).casefold())
        if name != path:
            moved.setdefault(path, None)
            moved[name] = side
    return git.edit_tree(tree, moved)


def ensure_folder(folder: Path) -> None:
    """A reviewer may have left a file or a symlink in its place."""
    if folder.is_symlink() or not folder.is_dir():
        remove(folder)
        folder.mkdir()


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


class Copy:
    """A snapshot that is there to be edited. `folder/tree` holds the files.

    Their index lies in `place`, out of the editor's reach.
    """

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
        ours = self._git.at(root, GIT_INDEX_FILE=self._index)
        users = self._git.repo.at(root, GIT_INDEX_FILE=self._index)
        ours.run("add", "--update")
        found = users.fields("-c", "core.fsmonitor=false", "ls-files", "-z", "--others", "--exclude-standard")
        files = [path for path in found if not path.endswith(b"/")]
        ours.run("update-index", "--add", "--replace", "-z", "--stdin", input=zero_ended(files))
        return sorted(compare_trees(ours, self._tree, ours.text("write-tree")))


def check_out(repo: Repo, tree: str, commit: str | None, folder: Path) -> None:
    """Fill a folder with `tree` as git would, with symlinks, line endings, filters and submodules.

    It is a repository of its own at `commit`, so git there cannot touch the user's.
    """
    lay_out(folder / ".git", repo, head=commit or "ref: refs/heads/main")
    git = repo.at(folder, GIT_INDEX_FILE=folder / ".git/index")
    git.run(*FULL_CHECKOUT, "read-tree", "--reset", "-u", "--no-recurse-submodules", tree)
    for path, clone, pinned in _submodules(repo, repo.tree_files(tree)):
        check_out(clone, pinned, pinned, folder / path)


def export_tree(
    repo: Repo,
    tree: str,
    folder: Path,
    private: Sequence[str],
    masked_files: Callable[[Scratch, str], Masked],
    prefix: str = "",
) -> None:
    """A checkout for code that must learn no more than a reviewer may: no `.git`, filters, private files or secrets.

    `prefix` is the path of a submodule's folder in the top repository.
    """
    with scratch(repo) as git:
        masked = masked_files(git, tree)
        tree = git.edit_tree(tree, dict.fromkeys(masked) | dict(masked.values()))
        files, above = git.tree_files(tree), os.fsencode(prefix)
        for path in git.matching(private, [above + path for path in files]):
            del files[path.removeprefix(above)]
        git.run("read-tree", tree)
        checkout = ("-c", "core.symlinks=true", "checkout-index", "--force", "-z", "--stdin")
        git.at(folder).run(*checkout, input=zero_ended(files))
    for name, clone, pinned in _submodules(repo, files):
        export_tree(clone, pinned, folder / name, private, masked_files, f"{prefix}{name}/")


def _submodules(repo: Repo, files: Mapping[bytes, Side]) -> Iterator[tuple[str, Repo, str]]:
    """The path, the user's own clone and the commit of each submodule whose clone has that commit."""
    for raw_path, side in files.items():
        path = os.fsdecode(raw_path)
        if side.mode == SUBMODULE and repo.root and (repo.root / path / ".git").exists():
            git_dir = Path(Git(repo.root / path, without_git(os.environ)).text("rev-parse", "--absolute-git-dir"))
            clone = Repo(repo.root / path, git_dir, git_dir, repo.object_format)
            if clone.resolve(side.oid):
                yield path, clone, side.oid
