"""Work that is not committed yet. The index is only ever read."""

import hashlib
import os
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from panelkit.git.branches import BranchRules
from panelkit.git.changes import index_tree
from panelkit.git.merges import change_for_index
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
    return _up_to(repo, replace(staged, label=label), index_tree(repo, add_all=True))


def with_uncommitted(repo: Repo, committed: Change, uncommitted: Change) -> Change:
    """Both as one change. It has the id that their push will have."""
    both = replace(committed, kind="commit", label=f"{committed.label}, and {uncommitted.label}")
    return _up_to(repo, both, uncommitted.head)


def _up_to(repo: Repo, change: Change, tree: str) -> Change:
    return replace(with_head(repo, change, tree, change.label), from_worktree=True)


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
