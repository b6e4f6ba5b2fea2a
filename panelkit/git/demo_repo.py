"""A repository made for show, in which git runs with none of the user's settings."""

import os
import subprocess
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import git

from panelkit.git.runner import GitError, without_git

CONFIG = "[user]\nname = Demo\nemail = demo@example.invalid\n[init]\ndefaultBranch = main\n"
# Git reads the user's ignore and attributes files even where it has no config that names them.
NO_USER_FILES = f"[core]\nexcludesFile = {os.devnull}\nattributesFile = {os.devnull}\n"
# GitPython cannot read reftable, which a newer git may choose by default.
PLAIN_FORMATS = {"GIT_DEFAULT_HASH": "sha1", "GIT_DEFAULT_REF_FORMAT": "files"}


class DemoRepo:
    """A work tree at `path`, with a bare `origin` beside it."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.repo = git.Repo.init(path)
        git.Repo.init(path.with_name("origin.git"), bare=True)
        self.origin = self.repo.create_remote("origin", "../origin.git")

    def commit_all(self, message: str) -> None:
        self.repo.git.add(all=True)
        self.repo.git.commit(message=message)

    def publish_main(self) -> None:
        self.origin.push("main").raise_if_error()

    def start_branch(self, name: str) -> None:
        self.repo.create_head(name).checkout()

    def edits(self) -> dict[str, list[str]]:
        """For each edited file, the lines of its diff."""
        diffs = self.repo.head.commit.diff(None)
        return {str(diff.b_path): self.repo.git.diff("--", diff.b_path).split("\n") for diff in diffs}

    def output(self, *args: str) -> str:
        """What a git command prints, whether it succeeds or not."""
        return str(self.repo.git.execute(["git", *args], with_exceptions=False))

    def show(self, *args: str) -> bool:
        """Run git with all that it prints on our stdout, as if the user had typed it. Says whether it succeeded."""
        return subprocess.run(["git", *args], cwd=self.path, stderr=1).returncode == 0


@contextmanager
def demo_repo(path: Path, env: Mapping[str, str]) -> Iterator[DemoRepo]:
    """GitPython always passes on this process's environment, so that is replaced meanwhile."""
    config = path.with_name("gitconfig")
    config.write_text(CONFIG + NO_USER_FILES)
    sealed = {**without_git(env), **PLAIN_FORMATS, "GIT_CONFIG_GLOBAL": str(config), "GIT_CONFIG_NOSYSTEM": "1"}
    before = dict(os.environ)
    os.environ.clear()
    os.environ.update(sealed)
    try:
        demo = DemoRepo(path)
        with demo.repo:
            yield demo
    except git.GitCommandError as error:
        raise GitError(f"git failed in the demo: {error.stderr.strip()}", "Fix that, then try again.") from None
    finally:
        os.environ.clear()
        os.environ.update(before)
