"""Running git."""

import os
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO

from panelkit.model.change import Side, decode
from panelkit.model.errors import PanelError
from panelkit.spawn.debug import debug, is_debugging

# For commands that write an index of ours, with the user's settings.
NO_SIDE_EFFECTS = ("-c", "core.splitIndex=false", "-c", "core.hooksPath=/dev/null")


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

    def at(self, folder: Path, **env: str | Path) -> "Git":
        """The same git, with this folder for its work tree."""
        return Git(folder, self.using(GIT_WORK_TREE=folder, **env).env)

    @contextmanager
    def with_own_index(self) -> Iterator["Git"]:
        """The same git with an index that starts empty and is thrown away."""
        with temporary_folder() as folder:
            yield self.using(GIT_INDEX_FILE=Path(folder, "index"))

    def call(self, *args: str, input: bytes = b"", timeout: float | None = None) -> subprocess.CompletedProcess[bytes]:
        _log(args)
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

    def fields(self, *args: str, input: bytes = b"", ok: tuple[int, ...] = (0,)) -> list[bytes]:
        """The output of a command that is given `-z`."""
        return self.run(*args, input=input, ok=ok).split(b"\0")[:-1]

    def tree_files(self, tree: str, *options: str) -> dict[bytes, Side]:
        """Each path of a tree, with what it holds."""
        files = {}
        for row in self.fields("ls-tree", "-r", "-z", "--full-tree", *options, tree):
            details, path = row.split(b"\t", 1)
            mode, _, oid = details.decode().split()
            files[path] = Side(mode, oid)
        return files

    def attribute(self, name: str, paths: Iterable[bytes]) -> dict[bytes, bytes]:
        """Its value for each path, by the attributes files in the index."""
        fields = self.fields("check-attr", "--cached", "-z", "--stdin", name, input=zero_ended(paths))
        return dict(zip(fields[0::3], fields[2::3], strict=True))

    def start(self, *args: str) -> tuple[subprocess.Popen[bytes], IO[bytes], IO[bytes]]:
        """A running git with its input and output, for what is too large to hold."""
        _log(args)
        pipe = subprocess.PIPE
        process = subprocess.Popen(
            ["git", *args], cwd=self.cwd, env=self.env, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
        assert process.stdin and process.stdout
        return process, process.stdin, process.stdout


def run_attached(*args: str) -> int:
    """Hand the terminal to a git command that the user asked for."""
    _log(args)
    return subprocess.run(["git", *args]).returncode


def _log(args: Sequence[str]) -> None:
    """The verb, the names of options and short object ids. A path, a message or an address may hold a secret."""
    if not is_debugging():
        return
    verb = next((arg for arg in args if re.fullmatch("[a-z][a-z-]*", arg)), None)
    shown = []
    for arg in args:
        name, equals, _ = arg.partition("=")
        if arg in (verb, "HEAD", "--"):
            shown.append(arg)
        elif re.fullmatch("-[a-zA-Z]|--[a-z][a-z-]*", name):
            shown.append(f"{name}=..." if equals else name)
        elif re.fullmatch("[0-9a-f]{40}|[0-9a-f]{64}", arg):
            shown.append(arg[:7])
        else:
            shown.append("...")
    debug("git", "git %s", " ".join(shown))


def lines(items: Iterable[str]) -> bytes:
    """Input for a git command that reads one item a line."""
    return os.fsencode("".join(f"{item}\n" for item in items))


def zero_ended(items: Iterable[bytes]) -> bytes:
    """Input for a git command that is given `-z`."""
    return b"".join(item + b"\0" for item in items)


def revisions(tips: Iterable[str], known: Iterable[str]) -> bytes:
    """Input for `rev-list --stdin`: all that is under the tips, less what the known commits hold."""
    return lines([*tips, *(f"^{oid}" for oid in known)])


def temporary_folder() -> AbstractContextManager[str]:
    """It is deleted with all that it holds when the `with` block ends."""
    import tempfile  # slow to import, and the push of a change that has passed needs none

    return tempfile.TemporaryDirectory(prefix="git-panel-")
