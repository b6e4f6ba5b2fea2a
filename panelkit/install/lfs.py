"""Git LFS cannot add its pre-push hook where ours has the place, so ours uploads its files."""

from collections.abc import Sequence
from pathlib import Path

from panelkit.git import lfs
from panelkit.git.hooks import hooks_folder
from panelkit.git.pushes import Update
from panelkit.git.repo import Repo
from panelkit.install.hooks_folder import HooksFolder
from panelkit.install.shims import is_executable, read_shim, script_text
from panelkit.model.errors import PanelError


def upload_lfs_files(repo: Repo, args: Sequence[str], updates: Sequence[Update]) -> None:
    """Upload the LFS files of a push that may go ahead. `args` are the remote's name and URL."""
    if _own_hook_runs(repo):
        return
    if lfs.is_installed(repo):
        if not lfs.run_pre_push(repo, args, b"".join(update.as_line() for update in updates)):
            message = "push stopped: it passed, but Git LFS did not upload its files"
            raise PanelError(message, "Fix what Git LFS reports above, then push again. No reviewer is asked twice.")
        return
    tips = [update.new for update in updates if update.new]
    if tips and lfs.holds_pointers(repo, tips, known=list(repo.branches(args[0]).values())):
        message = "push stopped: it holds Git LFS files, and git-lfs is not on PATH to upload them"
        raise PanelError(message, "Install git-lfs or put it on PATH, then push again.")


def _own_hook_runs(repo: Repo) -> bool:
    """Whether git reaches the hook that Git LFS wrote. In doubt we upload too: a second upload sends nothing."""
    folder = HooksFolder(hooks_folder(repo))
    hook = folder.slot("pre-push")
    shim = read_shim(hook)
    if shim is not None and shim.kept:
        hook = folder.keep / "pre-push"
    return _is_lfs_hook(hook)


def _is_lfs_hook(path: Path) -> bool:
    commands = []
    for line in script_text(path).splitlines():
        if line and not line.startswith(("#", "command -v git-lfs ")):
            commands.append(line)
    return commands == ['git lfs pre-push "$@"'] and is_executable(path)
