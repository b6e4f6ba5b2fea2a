"""A checkout for code that must learn no more than a reviewer may: no `.git`, no filters, private files or secrets."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from panelkit.git.checkout import submodule_clone
from panelkit.git.repo import Repo
from panelkit.git.scratch import Scratch, scratch
from panelkit.git.snapshot import File, edit_index
from panelkit.model.change import SUBMODULE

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
