"""Where git looks for hooks: a folder, and from 2.54 on its configuration too."""

import os
import re
from pathlib import Path

from panelkit.git.repo import Repo

CONFIG_HOOKS_SINCE = (2, 54)
HOOK_NAMES = frozenset(
    """
    applypatch-msg commit-msg fsmonitor-watchman post-applypatch post-checkout post-commit post-index-change post-merge
    post-receive post-rewrite post-update pre-applypatch pre-auto-gc pre-commit pre-merge-commit pre-push pre-rebase
    pre-receive prepare-commit-msg proc-receive push-to-checkout reference-transaction sendemail-validate update
    """.split()
)


def git_version(repo: Repo) -> tuple[int, ...]:
    return tuple(int(part) for part in re.findall(r"\d+", repo.text("version"))[:3])


def is_bare(repo: Repo) -> bool:
    return repo.text("rev-parse", "--is-bare-repository") == "true"


def serves_work_trees(repo: Repo) -> bool:
    """Whether a bare repository has linked work trees, or is laid out for them, with a `.git` that leads to it."""
    if any(repo.common_dir.glob("worktrees/*/gitdir")):
        return True
    entry = repo.common_dir.parent / ".git"
    if entry.is_file():
        target = entry.read_text(errors="replace").removeprefix("gitdir:").strip()
        return (entry.parent / target).resolve() == repo.common_dir.resolve()
    return repo.common_dir.name == ".git"


def has_relative_hooks_path(repo: Repo) -> bool:
    """Whether each work tree has a hooks folder of its own."""
    setting = repo.config("core.hooksPath")
    return bool(setting) and not str(setting).startswith(("/", "~"))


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
