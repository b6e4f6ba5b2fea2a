"""Making a patch, and applying it to the user's index and work tree: the only place that writes to either."""

import os
from contextlib import suppress

from panelkit.git.changes import index_tree
from panelkit.git.history import entries_between
from panelkit.git.repo import Repo
from panelkit.git.runner import GitError
from panelkit.git.scratch import Scratch
from panelkit.model.change import decode

APPLY = ("apply", "--index", "--whitespace=nowarn")  # `apply.whitespace` would alter what was approved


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
        said = "; ".join(line.removeprefix("error: ") for line in decode(checked.stderr).splitlines())
        raise GitError(f"your files have moved on ({said})")
    try:
        repo.run(*APPLY, input=patch)
    except BaseException:
        if holds(repo, old):  # git writes the index last
            _put_back(repo, old, new)
        raise


def _put_back(repo: Repo, old: str, new: str) -> None:
    """Undo a patch that was half written. Its files had no edits of the user's, so the index has all that was there."""
    entries = entries_between(repo, old, new)
    for entry in entries:
        if not entry.old.is_blob:
            with suppress(OSError):
                (repo.cwd / os.fsdecode(entry.raw_path)).unlink()
    paths = b"".join(entry.raw_path + b"\0" for entry in entries if entry.old.is_blob)
    repo.call("checkout-index", "--force", "-z", "--stdin", input=paths)
