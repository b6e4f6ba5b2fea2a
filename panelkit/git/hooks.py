"""Where git looks for hooks: a folder, and from 2.54 on its configuration too."""

import os
import re
from pathlib import Path

from panelkit.git.repo import Repo

CONFIG_HOOKS_SINCE = (2, 54)


def git_version(repo: Repo) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", repo.text("version"))[:3])


def is_bare(repo: Repo) -> bool:
    return repo.text("rev-parse", "--is-bare-repository") == "true"


def hooks_folder(repo: Repo) -> Path:
    """The folder whose hooks git runs in this work tree, with `core.hooksPath` and symlinks followed."""
    if repo.config("core.hooksPath") is None:
        return Path(os.path.realpath(repo.common_dir / "hooks"))
    setting = repo.maybe("config", "--type=path", "core.hooksPath") or os.devnull
    return Path(os.path.realpath((repo.root or repo.git_dir) / setting))


def has_config_hooks(repo: Repo) -> bool:
    return git_version(repo) >= CONFIG_HOOKS_SINCE


def add_config_hook(repo: Repo, name: str, event: str, command: str) -> None:
    for key, value in ("command", command), ("event", event):
        repo.run("config", "--local", "--replace-all", f"hook.{name}.{key}", value)


def has_config_hook(repo: Repo, name: str) -> bool:
    return repo.maybe("config", "--local", f"hook.{name}.command") is not None


def remove_config_hook(repo: Repo, name: str) -> None:
    if has_config_hook(repo, name):
        repo.run("config", "--local", "--remove-section", f"hook.{name}")


def runs_config_hook(repo: Repo, name: str, event: str) -> bool:
    """Git's own answer. It lists a hook that is switched off with a label, which then is no match."""
    return has_config_hooks(repo) and name in (repo.maybe("hook", "list", event) or "").split("\n")
