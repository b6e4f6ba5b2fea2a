"""Real git and real shims around a stand-in for `git-panel hook`, which logs its calls. It saves a review per test."""

import itertools
import shlex

from panelkit.git.repo import Repo
from panelkit.install.hooks import Hooks

NUMBERS = itertools.count()


def script(path, body, mode=0o755):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(mode)
    return path


def contents(folder):
    """Every name below a folder, with its link target or its mode and bytes."""
    return {
        str(path.relative_to(folder)): (
            path.readlink() if path.is_symlink() else (path.stat().st_mode, path.is_file() and path.read_bytes())
        )
        for path in folder.rglob("*")
    }


class Hooked:
    def __init__(self, repo, monkeypatch, program="tools/git-panel"):
        self.repo, self.box, self.monkeypatch = repo, repo.box, monkeypatch
        self.hooks = repo.path / ".git/hooks"
        self.log, self.refusal = self.box.root / "calls.log", self.box.root / "refuse"
        self.program = script(
            self.box.root / program, f"{self.logger('panel')}\n[ ! -e {shlex.quote(str(self.refusal))} ]"
        )
        monkeypatch.setattr("sys.argv", [str(self.program)])

    def logger(self, name):
        """A shell command that logs a name, the arguments and stdin, on one line."""
        return f"""echo "{name} $* <$(tr '\\n' ';')>" >> {shlex.quote(str(self.log))}"""

    def calls(self, start=""):
        """The lines logged since the last look."""
        lines = self.log.read_text().splitlines() if self.log.exists() else []
        self.log.unlink(missing_ok=True)
        return [line for line in lines if line.startswith(start)]

    def _discover(self):
        self.monkeypatch.chdir(self.repo.path)
        self.monkeypatch.setenv("PATH", self.box.env["PATH"])
        return Repo.discover()

    def install(self, options="", **flags):
        Hooks(self._discover()).install(options, **flags)
        return self.status()

    def uninstall(self):
        return Hooks(self._discover()).uninstall()

    def status(self):
        return {status.name: status for status in Hooks(self._discover()).statuses()}

    def push(self, expect=0):
        """Push two new refs. Returns the end of the log line of a hook that got all its arguments and stdin."""
        head, url = self.repo.git("rev-parse", "HEAD"), self.repo.git("remote", "get-url", "origin")
        refs = [f"refs/heads/{name}{next(NUMBERS)}" for name in "ab"]
        self.pushed = self.repo.push("origin", *(f"HEAD:{ref}" for ref in refs), expect=expect)
        return f"origin {url} <{''.join(f'HEAD {head} {ref} {40 * chr(48)};' for ref in refs)}>"

    def assert_gates(self, *others):
        """A push runs these other hooks and the panel once each, with all refs, and a refusal stops it."""
        self.calls()
        told = self.push()
        assert sorted(self.calls()) == sorted(f"{name} {told}" for name in (*others, "panel hook pre-push"))
        self.refusal.touch()
        self.push(expect=1)
        self.refusal.unlink()
        self.calls()


def store_claude_login(box):
    (box.home / ".claude.json").write_text('{"oauthAccount": {}}')


def stand_in_cli(box, name, *, logged_in=True, folder=None):
    """A program under a vendor's name that answers the version and login probes, and logs whatever else it is asked."""
    if name == "claude" and logged_in:
        store_claude_login(box)
    codex = "exit 0" if logged_in else "echo 'Not logged in' >&2; exit 1"
    asked = f"echo {name} >> {box.root}/asked" if logged_in else "echo 'Not logged in' >&2"
    return script(
        (folder or box.bin) / name,
        f"""case $1 in
        --version) echo 1.2.3 ;;
        login) {codex} ;;
        *) case "$*" in *--help) ;; *) {asked}; exit 1 ;; esac ;;
        esac""",
    )
