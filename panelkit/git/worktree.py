"""Work that is not committed yet. The index is only ever read."""

import hashlib
import os
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from panelkit.git.branches import BranchRules
from panelkit.git.changes import index_tree
from panelkit.git.merges import change_for_index
from panelkit.git.pushes import change_for_next_push
from panelkit.git.repo import Repo
from panelkit.git.trees import with_head
from panelkit.model.change import Change
from panelkit.model.errors import UsageError


class Edit(NamedTuple):
    """A line of `git status`."""

    path: bytes
    is_staged: bool  # all of it, so that the index has the file as it is on disk


def change_for_worktree(branch_rules: BranchRules) -> Change:
    """What `git add -A && git commit` would commit."""
    repo = branch_rules.repo
    if repo.root is None:
        raise UsageError("there is no work tree here", "Name a range: git panel review A..B")
    staged = change_for_index(branch_rules)
    label = staged.label if staged.kind == "merge" else "uncommitted changes"
    return replace(with_head(repo, staged, index_tree(repo, add_all=True), label), from_worktree=True)


def my_work(branch_rules: BranchRules, *, worktree: bool = False) -> Change:
    """The unpushed commits, and on top of them what is staged, or all that is uncommitted.

    It has the id that their push will have. The gate then leaves out the commits that have passed.
    """
    uncommitted = change_for_worktree(branch_rules) if worktree else change_for_index(branch_rules)
    if not uncommitted.entries:
        return change_for_next_push(branch_rules)
    unpushed = unpushed_under(branch_rules, uncommitted)
    if unpushed is None:
        return uncommitted
    both = replace(unpushed, kind="commit", from_worktree=worktree)
    if not unpushed.commits:
        return with_head(branch_rules.repo, both, uncommitted.head, uncommitted.label)
    return with_head(branch_rules.repo, both, uncommitted.head, f"{unpushed.label}, and {uncommitted.label}")


def unpushed_under(branch_rules: BranchRules, uncommitted: Change) -> Change | None:
    """None during a merge, for a forced push, and where there is nothing to compare the commits with."""
    with suppress(UsageError):
        if uncommitted.kind != "merge" and (unpushed := change_for_next_push(branch_rules)).is_layer:
            return unpushed
    return None


def edits(repo: Repo) -> list[Edit]:
    """The files that differ from HEAD, with the new ones that are not ignored."""
    if repo.root is None:
        return []
    options = ["--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=dirty"]
    lines = repo.run("--no-optional-locks", "status", *options).split(b"\0")[:-1]
    return [Edit(path=line[3:], is_staged=line[1:2] == b" ") for line in lines]


def fingerprint(repo: Repo) -> str:
    """A value that changes when a file is edited or a commit is made. It writes nothing to the repository."""
    digest = hashlib.sha256((repo.head or "").encode())
    for path in sorted({edit.path for edit in edits(repo)}):
        digest.update(path + b"\0")
        with suppress(OSError):  # it was deleted
            file = os.lstat(repo.cwd / os.fsdecode(path))
            digest.update(f"{file.st_mode} {file.st_size} {file.st_mtime_ns}\0".encode())
    return digest.hexdigest()
