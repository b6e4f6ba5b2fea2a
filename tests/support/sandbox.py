"""A sealed machine for tests: real git and the installed command, with nothing of the developer's."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import time
from pathlib import Path
from unittest import mock

import pytest

ROOT = Path(__file__).parents[2]
FIXTURES = ROOT / "fixtures"
PROGRAM = Path(sysconfig.get_path("scripts")) / "git-panel"
REVIEWER = Path(__file__).with_name("reviewer.py")

# PATH holds links to these and nothing else, so no vendor CLI on this machine can be reached.
TOOLS = (
    "awk basename bash cat chmod cp cut date dirname env expr false find git git-receive-pack git-upload-pack grep "
    "head kill ln ls mkdir mktemp mv nohup printf readlink rm sed sh sleep sort ssh-keygen tail tee touch tr true "
    "uname wc xargs yes"
)
FOUND = {name: path for name in TOOLS.split() if (path := shutil.which(name))}
# The scanner compiles its rules once per cache folder, which takes seconds.
RULE_CACHE = Path(sys.prefix) / "scanner-cache"


def toml(value):
    if isinstance(value, dict):
        return "{" + ", ".join(f"{json.dumps(k)} = {toml(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(toml, value)) + "]"
    return json.dumps(str(value) if isinstance(value, Path) else value)


def toml_file(settings):
    return "".join(f"{key} = {toml(value)}\n" for key, value in settings.items())


def wait_for(condition, seconds=60):
    """Poll until the condition holds. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)
    return value


class Sandbox:
    def __init__(self, root):
        self.root = Path(root).resolve()
        self.home, self.bin, self.seats = self.root / "home", self.root / "bin", self.root / "seats"
        for folder in (self.home, self.bin, self.seats, self.root / "tmp"):
            folder.mkdir(parents=True)
        for name, path in {**FOUND, "git-panel": PROGRAM, "python3": sys.executable}.items():
            (self.bin / name).symlink_to(path)
        (self.home / ".gitconfig").write_text(
            "[user]\nname = Test\nemail = test@example.invalid\n[init]\ndefaultBranch = main\n"
            "[gc]\nauto = 0\n[maintenance]\nauto = false\n[core]\nfsync = none\n"
        )
        self.env = {
            "HOME": str(self.home),
            "PATH": str(self.bin),
            "TMPDIR": str(self.root / "tmp"),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_EDITOR": "true",
            "LANG": "C.UTF-8",
            "KF_RULE_CACHE_DIR": str(RULE_CACHE),
        }

    def as_environment(self):
        return mock.patch.dict(os.environ, self.env, clear=True)

    def run(self, *argv, cwd=None, env=None, input=None, expect=None, timeout=120):
        done = subprocess.run(
            [str(arg) for arg in argv],
            cwd=cwd or self.root,
            env={**self.env, **(env or {})},
            input=input or "",
            capture_output=True,
            encoding="utf-8",
            errors="surrogateescape",
            timeout=timeout,
        )
        assert "Traceback (most recent call last)" not in done.stderr, done.stderr
        assert expect is None or done.returncode == expect, f"exit {done.returncode}\n{done.stdout}\n{done.stderr}"
        return done

    def need(self, program):
        """Skip a test that needs more than Python and git have brought. `.ci/run` installs all such programs."""
        if not (self.bin / program).exists():
            pytest.skip(f"{program} is not installed")

    def init(self, name, *flags):
        self.run("git", "init", "-q", *flags, name, expect=0)
        return Repo(self, self.root / name)

    def clone(self, source, name, *flags):
        self.run("git", "clone", "-q", *flags, source, name, expect=0)
        return Repo(self, self.root / name)

    def project(self, name="work", *flags):
        repo = self.init(name, *flags)
        repo.origin = self.init(f"{name}-origin.git", "--bare", *flags)
        repo.commit({"app.py": "def total(prices):\n    return sum(prices)\n"}, "Start")
        repo.git("remote", "add", "origin", repo.origin.path)
        repo.git("push", "-q", "-u", "origin", "main")
        return repo

    def seat(self, name, **keys):
        """The config table of a scripted `command` seat: see reviewer.py."""
        (self.seats / name).mkdir(exist_ok=True)
        command = [sys.executable, "-IS", str(REVIEWER), str(self.seats / name)]
        return {"name": name, "harness": "command", "command": command, "vendor": name, **keys}

    def board(self, *seats, **settings):
        """Write the user's config: a board of these seats (names, or tables), and these top-level keys."""
        tables = [self.seat(seat) if isinstance(seat, str) else seat for seat in seats]
        path = self.home / ".config/git-panel/config.toml"
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(toml_file({"board": "test", "boards": {"test": {"seats": tables}}, **settings}))

    def script(self, name, source):
        """Replace what a seat does with Python source: see reviewer.py for the names that it can use."""
        (self.seats / name).mkdir(exist_ok=True)
        (self.seats / name / "script.py").write_text(source)

    def prompts(self, name):
        """Every prompt that a seat was sent, oldest first."""
        return [path.read_bytes().decode() for path in sorted((self.seats / name).glob("*.prompt"))]

    def calls(self):
        return len(list(self.seats.glob("*/*.prompt")))


class Repo:
    def __init__(self, box, path):
        self.box, self.path = box, Path(path)

    def run(self, *argv, **options):
        return self.box.run(*argv, **{"cwd": self.path, **options})

    def git(self, *args, **options):
        """Run git, which must succeed, and return its output."""
        return self.run("git", *args, expect=0, **options).stdout.strip()

    def panel(self, *args, **options):
        return self.run("git", "panel", *args, **options)

    def push(self, *args, **options):
        return self.run("git", "push", *(args or ("origin", "HEAD")), **options)

    def review(self, *args, **options):
        """The JSON decision of `git panel review`."""
        return json.loads(self.panel("review", "--format", "json", *args, **options).stdout)

    def last(self):
        """The JSON decision of the latest run."""
        return json.loads(self.panel("show", "--format", "json", expect=0).stdout)

    def write(self, files):
        """Write files (text or bytes); None deletes one."""
        for name, content in files.items():
            path = self.path / name
            if content is None:
                path.unlink()
                continue
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def stage(self, files):
        self.write(files)
        self.git("add", "-A")

    def commit(self, files, message="Change"):
        self.stage(files)
        self.git("commit", "-q", "-m", message)
        return self.git("rev-parse", "HEAD")

    @property
    def store(self):
        return Path(self.git("rev-parse", "--path-format=absolute", "--git-common-dir")) / "panel"

    def has_an_answer(self):
        """Whether a seat's reply is on record yet."""
        backup = self.store / "record.backup"
        return backup.exists() and b'"type":"Answer"' in backup.read_bytes()
