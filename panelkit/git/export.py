"""A checkout for code that must learn no more than a reviewer may: no `.git`, no filters and no private files."""

import os
from collections.abc import Sequence
from pathlib import Path

from panelkit.git.checkout import submodule_clone
from panelkit.git.repo import Repo
from panelkit.git.scratch import scratch
from panelkit.git.snapshot import fetch_missing
from panelkit.model.change import SUBMODULE


def export_tree(repo: Repo, tree: str, folder: Path, private: Sequence[str], prefix: bytes = b"") -> None:
    """Write a tree and its submodules into an empty folder. `prefix` is the folder's path in the top repository."""
    fetch_missing(repo, tree)
    with scratch(repo) as git:
        git.run("read-tree", tree)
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
            export_tree(inner, commit, folder / os.fsdecode(path), private, prefix + path + b"/")
