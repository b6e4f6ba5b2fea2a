"""Repositories with an installed pre-push hook, ours or the peer's, and instant reviewers that count their calls."""

import itertools
import os
import subprocess
import time
from typing import NamedTuple

from tests.support import tools
from tests.support.sandbox import Sandbox, toml_file

PEER = "ai-push-hooks==0.3.4"
PEER_CALLBACKS = """
from ai_push_hooks.plugins import CollectorResult

def collect(context):
    return CollectorResult(artifacts={"push.diff": context.push.diff_text})

def gate(context):
    return {"ok": context.inputs["review/issues.json"].read_text().strip() == "[]", "message": "refused"}
"""
PEER_STEPS = [
    {"id": "collect", "type": "collect", "python": "callbacks.py:collect"},
    {
        "id": "review",
        "type": "ask",
        "prompt": "Review the diff.",
        "inputs": ["collect/push.diff"],
        "output": "issues.json",
        "schema": "docs_issue_array",
    },
    {"id": "gate", "type": "assert", "python": "callbacks.py:gate", "inputs": ["review/issues.json"]},
]


class Sample(NamedTuple):
    seconds: float
    megabytes: float  # the peak of the largest process


def path_of(number):
    return f"src/pkg{number % 500}/module{number}.py"


def source(number, edition):
    lines = [f"def step_{number}_{line}(value):\n    return value + {line}\n" for line in range(20)]
    lines[10] = f"def step_{number}(value):\n    return value * {edition}\n"
    return "\n".join(lines)


class Rig:
    def __init__(self, folder, files=1000):
        self.box = Sandbox(folder)
        self.repo = self.box.project()
        self.log = self.box.root / "calls"
        self.log.touch()
        self.editions = itertools.count(1)
        self.repo.commit({path_of(number): source(number, 0) for number in range(files)})
        self.repo.git("repack", "-adq")
        self.repo.push(expect=0)
        self.repo.git("switch", "-c", "feature")

    def reviewer(self, reply, seconds=0):
        pause = f"sleep {seconds}; " if seconds else ""
        return ["sh", "-c", f"cat >/dev/null; echo >>'{self.log}'; {pause}echo '{reply}'"]

    def ours(self, delays=(0, 0, 0)):
        commands = [self.reviewer("AGREE", seconds) for seconds in delays]
        self.box.board(*({"harness": "command", "command": c, "vendor": f"v{n}"} for n, c in enumerate(commands)))
        self.repo.panel("install", expect=0)
        return self

    def peers(self):
        (self.box.bin / "ai-push-hooks").symlink_to(tools.pip(PEER) / "ai-push-hooks")
        settings = {
            "llm": {"runner": "scripted"},
            "runners": {"scripted": {"type": "command", "command": self.reviewer("[]"), "prompt_transport": "stdin"}},
            "workflow": {"modules": ["rules"]},
            "modules": {"rules": {"steps": PEER_STEPS}},
        }
        self.repo.commit({"ai-push-hooks.toml": toml_file(settings), "callbacks.py": PEER_CALLBACKS})
        self.repo.push("origin", "HEAD:main", expect=0)
        self.repo.run("ai-push-hooks", "install", expect=0)
        return self

    def change(self, files, notes=False):
        """Make the branch one new commit that edits this many files."""
        edition = next(self.editions)
        self.repo.git("reset", "-q", "--hard", "origin/main")
        edits = {path_of(number): source(number, edition) for number in range(files)}
        if notes:
            edits["ACCEPTANCE.md"] = f"# Acceptance\n\n- Each step multiplies by {edition}.\n"
        self.repo.commit(edits, f"Edition {edition}")

    def timed(self, *argv, stdin="", expect=0):
        began = time.perf_counter()
        with (self.box.root / "output").open("w+") as output:
            options = {"cwd": self.repo.path, "env": self.box.env, "stdout": output, "stderr": output}
            process = subprocess.Popen(argv, stdin=subprocess.PIPE, text=True, **options)
            with process.stdin:
                process.stdin.write(stdin)
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
            seconds = time.perf_counter() - began
            output.seek(0)
            assert process.returncode == expect, output.read()
        return Sample(seconds, usage.ru_maxrss * 1024 / 1e6)

    def hook(self, calls, is_new_branch=True):
        """Run the installed hook as git would. It must pass, having called reviewers exactly this often."""
        old = "0" * 40 if is_new_branch else self.repo.git("rev-parse", "origin/main")
        line = f"refs/heads/feature {self.repo.git('rev-parse', 'HEAD')} refs/heads/feature {old}\n"
        before = self.log.stat().st_size
        sample = self.timed(".git/hooks/pre-push", "origin", str(self.repo.origin.path), stdin=line)
        assert self.log.stat().st_size - before in calls, (self.box.root / "output").read_text()
        return sample
