"""The repository's history with none of its settings, so that every machine computes the same changes from it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from panelkit.git.repo import Repo
from panelkit.git.scratch import Scratch, scratch


@contextmanager
def sealed(repo: Repo) -> Iterator[tuple[Repo, Scratch]]:
    """A throw-away repository that has the objects and no refs, config, attributes or grafts; and its scratch."""
    with scratch(repo) as git:
        folder = Path(git.env["GIT_DIR"])
        if (shallow := repo.common_dir / "shallow").exists():
            shutil.copyfile(shallow, folder / "shallow")
        history = Repo(None, folder, folder, repo.object_format)
        history.cwd, history.env = git.cwd, git.env
        try:
            yield history, git
        finally:
            history.objects.close()


def without_work_tree(repo: Repo) -> Repo:
    """The same repository as a server sees it, for where the files on disk are those of the change under review."""
    return Repo(None, repo.git_dir, repo.common_dir, repo.object_format)
