"""A faithful checkout, for checks: real symlinks, line endings, filters and submodules."""

import os
from pathlib import Path

from panelkit.git.repo import Repo
from panelkit.git.runner import Git, without_git
from panelkit.git.scratch import lay_out
from panelkit.model.change import SUBMODULE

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
