"""A repository made for show, in which git runs with none of the user's settings."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from panelkit.git.runner import Git, without_git

CONFIG = "[user]\nname = Demo\nemail = demo@example.invalid\n[init]\ndefaultBranch = main\n"
# Git reads the user's ignore and attributes files even where it has no config that names them.
NO_USER_FILES = f"[core]\nexcludesFile = {os.devnull}\nattributesFile = {os.devnull}\n"


class DemoRepo:
    """A work tree at `path`, with a bare `origin` beside it."""

    def __init__(self, path: Path, env: Mapping[str, str]) -> None:
        config = path.with_name("gitconfig")
        config.write_text(CONFIG + NO_USER_FILES)
        path.mkdir()
        self.path = path
        self._git = Git(path, without_git(env)).using(GIT_CONFIG_GLOBAL=config, GIT_CONFIG_NOSYSTEM="1")
        self._git.run("init")
        self._git.run("init", "--bare", "../origin.git")
        self._git.run("remote", "add", "origin", "../origin.git")

    def commit_all(self, message: str) -> None:
        self._git.run("add", "--all")
        self._git.run("commit", "--message", message)

    def publish_main(self) -> None:
        self._git.run("push", "origin", "main")

    def start_branch(self, name: str) -> None:
        self._git.run("switch", "--create", name)

    def edits(self) -> dict[str, list[str]]:
        """For each edited file, the lines of its diff."""
        paths = self._git.text("diff", "--name-only").splitlines()
        return {path: self._git.text("diff", "--", path).split("\n") for path in paths}

    def output(self, *args: str) -> str:
        """What a git command prints, whether it succeeds or not."""
        return self._git.call(*args).stdout.decode().strip()

    def show(self, *args: str) -> bool:
        """Run git with all that it prints on our stdout, as if the user had typed it. Says whether it succeeded."""
        return subprocess.run(["git", *args], cwd=self.path, env=self._git.env, stderr=1).returncode == 0
