"""Running git."""

import os
import subprocess
from collections.abc import Mapping
from pathlib import Path
from typing import IO

from panelkit.model.change import decode
from panelkit.model.errors import PanelError


class GitError(PanelError):
    """git refused or failed."""


def without_git(env: Mapping[str, str]) -> dict[str, str]:
    """An environment in which git cannot find the repository that a hook was started for."""
    return {name: value for name, value in env.items() if not name.startswith("GIT_")}


class Git:
    """git, bound to a folder and an environment."""

    def __init__(self, cwd: Path, env: Mapping[str, str]) -> None:
        self.cwd = cwd
        self.env = dict(env)

    def using(self, **env: str | Path) -> "Git":
        """The same git with more variables, such as another index."""
        return Git(self.cwd, {**self.env, **{name: str(value) for name, value in env.items()}})

    def call(self, *args: str, input: bytes = b"", timeout: float | None = None) -> subprocess.CompletedProcess[bytes]:
        try:
            return subprocess.run(
                ["git", *args], cwd=self.cwd, env=self.env, input=input, capture_output=True, timeout=timeout
            )
        except FileNotFoundError as error:
            raise GitError(f"cannot run git: {error}", "Put git 2.39 or later on PATH.") from None

    def run(self, *args: str, input: bytes = b"", ok: tuple[int, ...] = (0,)) -> bytes:
        done = self.call(*args, input=input)
        if done.returncode not in ok:
            said = decode(done.stderr).strip() or f"exit {done.returncode}"
            raise GitError(f"`git {' '.join(args[:3])}` failed: {said}", "Fix what git reports, then try again.")
        return done.stdout

    def text(self, *args: str, input: bytes = b"", ok: tuple[int, ...] = (0,)) -> str:
        """The output as text that can be handed back to git."""
        return os.fsdecode(self.run(*args, input=input, ok=ok)).removesuffix("\n")

    def maybe(self, *args: str) -> str | None:
        """The output, or None where git answers "no" with exit 1."""
        return self.text(*args, ok=(0, 1)) or None

    def start(self, *args: str) -> tuple[subprocess.Popen[bytes], IO[bytes], IO[bytes]]:
        """A running git with its input and output, for what is too large to hold."""
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            ["git", *args], cwd=self.cwd, env=self.env, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
        assert process.stdin and process.stdout
        return process, process.stdin, process.stdout


def run_attached(*args: str) -> int:
    """Hand the terminal to a git command that the user asked for."""
    return subprocess.run(["git", *args]).returncode


def lines(items: list[str]) -> bytes:
    """Input for a git command that reads one item a line."""
    return os.fsencode("".join(f"{item}\n" for item in items))
