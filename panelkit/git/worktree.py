"""The user's index and work tree: the uncommitted work in them, and `apply_patch`, which alone writes to either."""

import os
from contextlib import suppress
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from panelkit.git.branches import BranchRules
from panelkit.git.changes import index_tree, with_head
from panelkit.git.history import entries_between
from panelkit.git.merges import change_for_index
from panelkit.git.pushes import change_for_next_push
from panelkit.git.repo import Repo
from panelkit.git.runner import Git, GitError, without_git, zero_ended
from panelkit.git.scratch import Scratch
from panelkit.model.change import Change, decode
from panelkit.model.errors import UsageError

APPLY = ("apply", "--index", "--whitespace=nowarn")  # `apply.whitespace` would alter what was approved
FIELDS_BEFORE_PATH = {b"1": 8, b"u": 10}  # in the lines of `git status --porcelain=v2`: changed, and unmerged


class Edit(Struct, frozen=True):
    """A line of `git status`."""

    path: bytes
    is_staged: bool  # all of it, so that the index has the file as it is on disk


class Status(Struct, frozen=True):
    edits: list[Edit]  # the files that differ from HEAD, with the new ones that are not ignored
    repositories: list[bytes]  # the submodules that differ, and nested repositories. No review reads their files


def _change_for_worktree(rules: BranchRules) -> Change:
    """What `git add -A && git commit` would commit."""
    repo = rules.repo
    if repo.root is None:
        raise UsageError("there is no work tree here", "Name a range: git panel review A..B")
    staged = change_for_index(rules)
    label = staged.label if staged.kind == "merge" else "uncommitted changes"
    return replace(with_head(repo, staged, index_tree(repo, add_all=True), label), from_worktree=True)


def my_work(rules: BranchRules, *, worktree: bool = False) -> Change:
    """The unpushed commits, and on top of them what is staged, or all that is uncommitted.

    It has the id that their push will have. The gate then leaves out the commits that have passed.
    """
    uncommitted = _change_for_worktree(rules) if worktree else change_for_index(rules)
    if not uncommitted.entries:
        return change_for_next_push(rules)
    unpushed = unpushed_under(rules, uncommitted)
    if unpushed is None:
        return uncommitted
    both = replace(unpushed, kind="commit", from_worktree=worktree)
    label = f"{unpushed.label}, and {uncommitted.label}" if unpushed.commits else uncommitted.label
    return with_head(rules.repo, both, uncommitted.head, label)


def unpushed_under(rules: BranchRules, uncommitted: Change) -> Change | None:
    """None during a merge, for a forced push, and where there is nothing to compare the commits with."""
    if uncommitted.kind != "merge":
        with suppress(UsageError):
            unpushed = change_for_next_push(rules)
            if unpushed.is_layer:
                return unpushed
    return None


def read_status(repo: Repo) -> Status:
    status = Status([], [])
    if repo.root is None:
        return status
    options = ["--porcelain=v2", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=none"]
    for line in repo.fields("--no-optional-locks", "status", *options):
        if line.startswith(b"?") and line.endswith(b"/"):
            status.repositories.append(line[2:-1])
        elif line.startswith(b"?"):
            status.edits.append(Edit(line[2:], is_staged=False))
        elif line[:1] in FIELDS_BEFORE_PATH:
            _, letters, submodule, *_, path = line.split(b" ", FIELDS_BEFORE_PATH[line[:1]])
            if submodule.startswith(b"S"):
                status.repositories.append(path)
            if letters != b".M" or not submodule.startswith(b"S."):  # else only files inside a submodule differ
                status.edits.append(Edit(path, is_staged=letters.endswith(b".")))
    return status


def work_trees(repo: Repo) -> list[Path]:
    """The folders of all the clone's work trees that are there now, the main one first."""
    folders = []
    for entry in repo.text("worktree", "list", "--porcelain", "-z").split("\0\0")[:-1]:
        folder = Path(entry.partition("\0")[0].removeprefix("worktree ")).resolve()
        if (folder / ".git").exists():
            folders.append(folder)
    return folders


def lender_of(repo: Repo, name: str) -> Path | None:
    """The work tree that has a folder of `link`: this one, or else the main one, if git does not track it there."""
    if (repo.cwd / name).exists():
        return repo.cwd
    main = repo.common_dir.parent.resolve()
    if repo.root is None or repo.common_dir.name != ".git" or not (main / name).exists():
        return None
    is_tracked = Git(main, without_git(repo.env)).run("--literal-pathspecs", "ls-files", "--", name)
    return None if is_tracked else main


def current_tree(repo: Repo) -> str:
    """What is committed or staged; HEAD alone where there is no index, or it has conflicts."""
    try:
        return index_tree(repo)
    except UsageError:
        return repo.tree(repo.head)


def patch_between(git: Scratch, old: str, new: str) -> bytes:
    return git.run("diff-tree", "-p", "--binary", "--no-renames", old, new)


def holds(repo: Repo, tree: str) -> bool:
    """Whether this is what the user has committed or staged."""
    return repo.root is not None and index_tree(repo) == tree


def apply_patch(repo: Repo, patch: bytes, old: str, new: str) -> None:
    """Take the index and the files from one tree to the other, or raise GitError and leave them as they were."""
    if not holds(repo, old):
        raise GitError("something else has been committed, staged or checked out since")
    repo.call("update-index", "-q", "--refresh")  # or a file that was only touched counts as edited
    checked = repo.call(*APPLY, "--check", input=patch)
    if checked.returncode:
        said = "; ".join(decode(checked.stderr).replace("error: ", "").splitlines())
        raise GitError(f"your files have moved on ({said})")
    try:
        repo.run(*APPLY, input=patch)
    except BaseException:
        if holds(repo, old):  # git writes the index last
            _put_back(repo, old, new)
        raise


def _put_back(repo: Repo, old: str, new: str) -> None:
    """Undo a patch that was half written. Its files had no edits of the user's, so the index has all that was there."""
    restored = []
    for entry in entries_between(repo, old, new):
        if entry.old.is_blob:
            restored.append(entry.raw_path)
        else:
            with suppress(OSError):
                (repo.cwd / os.fsdecode(entry.raw_path)).unlink()
    repo.call("checkout-index", "--force", "-z", "--stdin", input=zero_ended(restored))
