"""Installing and removing the hooks. Both can be repeated, and end in the same state from any start."""

import contextlib
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

from panelkit.git import hooks as git
from panelkit.git import lfs
from panelkit.git.repo import Repo
from panelkit.install.routes import Routes
from panelkit.install.shims import ShimSettings, own_program
from panelkit.install.status import HookStatus, all_routes, has_client_hooks, hook_statuses, wanted_hooks
from panelkit.model.errors import PanelError, UsageError


def install_hooks(
    repo: Repo, *, on_commit: bool = False, background: bool = False, edit_hooks: bool = False
) -> list[HookStatus]:
    """With `edit_hooks`, our line is added to the hook scripts whose place we cannot take."""
    options = " ".join(flag for flag, given in (("--on-commit", on_commit), ("--background", background)) if given)
    settings = ShimSettings(program=own_program(), options=options)
    with _changing_hooks(repo):
        routes = all_routes(repo)
        if options and not has_client_hooks(routes):
            raise UsageError("nobody commits in a bare repository", f"Run `git panel install` without {options}.")
        wanted = wanted_hooks(routes, options)
        for each in routes:
            if each.hook not in wanted:
                each.remove()
                continue
            if edit_hooks and each.file.obstacle(wanted) and each.line.can_add_line():
                each.line.edits.add(each.line.script)
            _place(repo, each, wanted, settings)
    return hook_statuses(repo)


def scripts_lacking_line(repo: Repo) -> list[Path]:
    """The scripts that `edit_hooks` would have to edit or create before their hooks fire."""
    return [each.line.script for each in all_routes(repo) if each.line.shim.exists() and each.line.can_add_line()]


def edited_scripts(repo: Repo) -> list[Path]:
    """The scripts that hold a line which `edit_hooks` added."""
    scripts = []
    for each in all_routes(repo):
        scripts += each.line.edits.scripts()
    return scripts


def uninstall_hooks(repo: Repo) -> list[str]:
    """Returns the names of the hooks that were there."""
    with _changing_hooks(repo):
        removed = [each.hook for each in all_routes(repo) if each.remove()]
    if "pre-push" in removed and lfs.is_used(repo):
        lfs.add_hooks(repo)  # ours did the uploading, and the next push must not go without
    return removed


def _place(repo: Repo, routes: Routes, wanted: tuple[str, ...], settings: ShimSettings) -> None:
    """Every git runs a hook file, so that comes first. The config serves where the file is not ours to hold."""
    file, config, line = routes.all
    obstacle = file.obstacle(wanted)
    if (obstacle or file.folder.has_lefthook()) and not line.is_connected() and git.has_config_hooks(repo):
        config.place(settings)
        file.remove()
        line.remove()
    elif obstacle:  # a shim in .git/hooks stays, as it may serve another work tree
        line.place(settings)
        config.remove()
    else:
        file.place(settings)
        config.remove()
        line.remove()


@contextlib.contextmanager
def _changing_hooks(repo: Repo) -> Iterator[None]:
    """One at a time: a second install could otherwise take the first one's shim for the user's hook."""
    lock = os.open(repo.common_dir, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
    except OSError as error:
        raise PanelError(f"cannot change the hooks: {error}", "Make that path writable, then try again.") from error
    finally:
        os.close(lock)
