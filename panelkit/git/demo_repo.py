"""A repository made for show, in which git runs with none of the user's settings."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path

from panelkit.git.runner import Git, without_git

CONFIG = "[user]\nname = Demo\nemail = demo@example.invalid\n[init]\ndefaultBranch = main\n"
# Git reads the user's ignore and attributes files even where it has no config that names them.
NO_USER_FILES = f"[core]\nexcludesFile = {os.devnull}\nattributesFile = {os.devnull}\n"


class PracticeRepo(Git):
    """A work tree at `folder/name`, with a bare `origin` beside it."""

    def __init__(self, folder: Path, name: str, env: Mapping[str, str]) -> None:
        config = folder / "gitconfig"
        config.write_text(CONFIG + NO_USER_FILES)
        super().__init__(
            folder / name, {**without_git(env), "GIT_CONFIG_GLOBAL": str(config), "GIT_CONFIG_NOSYSTEM": "1"}
        )
        self.cwd.mkdir()
        self.run("init", "--quiet")
        self.run("init", "--quiet", "--bare", "../origin.git")
        self.run("remote", "add", "origin", "../origin.git")

    def commit_all(self, message: str) -> None:
        self.run("add", "--all")
        self.run("commit", "--quiet", "--message", message)

    def show(self, *args: str) -> bool:
        """Run git with all that it prints on our stdout, as if the user had typed it. Says whether it succeeded."""
        return subprocess.run(["git", *args], cwd=self.cwd, env=self.env, stderr=1).returncode == 0
