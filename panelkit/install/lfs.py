"""Our pre-push hook uploads the files of Git LFS, so that they go only once the push has passed."""

from collections.abc import Sequence

from panelkit.git import lfs
from panelkit.git.pushes import Update
from panelkit.git.repo import Repo
from panelkit.model.errors import PanelError


def upload_lfs_files(repo: Repo, args: Sequence[str], updates: Sequence[Update]) -> None:
    """Upload the LFS files of a push that may go ahead. `args` are the remote's name and URL."""
    if lfs.is_installed(repo):
        if not lfs.run_pre_push(repo, args, b"".join(update.as_line() for update in updates)):
            message = "push stopped: it passed, but Git LFS did not upload its files"
            raise PanelError(message, "Fix what Git LFS reports above, then push again. No reviewer is asked twice.")
        return
    tips = [update.new for update in updates if update.new]
    if tips and lfs.holds_pointers(repo, tips, known=list(repo.branches(args[0]).values())):
        message = "push stopped: it holds Git LFS files, and git-lfs is not on PATH to upload them"
        raise PanelError(message, "Install git-lfs or put it on PATH, then push again.")
