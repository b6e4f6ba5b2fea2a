"""Runs the commands of a guide under docs/, in a small project whose reviewers are scripts.

In a guide, in the order of the page:

- each `$ command` of a `console` block is run, and the lines below it are what it prints;
- `<!-- test: COMMAND -->` is run unseen, and must succeed; steps.sh has the usual ones;
- `<!-- file: PATH -->` writes the code block below it to that path.

`python -m tests.guides.runner [PAGE...]` writes what the commands print today into the guides.
"""

import re
import shlex
import shutil
import sys
import tempfile
from pathlib import Path

from tests.support.hooked import store_claude_login
from tests.support.sandbox import FIXTURES, PROGRAM, ROOT, Sandbox

HERE = Path(__file__).parent
GUIDES = sorted(page for page in ROOT.glob("docs/*.md") if page.name != "development.md")
STEP = re.compile(
    r"^<!-- test: (?P<unseen>[^\n]*) -->$"
    r"|^<!-- file: (?P<path>\S+) -->\n```\w+\n(?P<content>.*?)^```$"
    r"|^```console\n(?P<session>.*?)^```$",
    re.M | re.S,
)
VARYING = {
    r"\d{8}-\d{6}-[0-9a-f]{4}": "RUN",
    r"\b[0-9a-f]{7,64}\b": "HASH",
    r"(\d{4}-\d\d-\d\d[ T])?\d\d:\d\d(:\d\d)?|\d{4}-\d\d-\d\d": "TIME",
    r"(\b\d+ ?m(in)? ?)?<?\b\d+(\.\d+)? ?s\b": "SECONDS",
    r"about [\d,]+ tokens": "TOKENS",  # it changes with each edit of the reviewers' instructions
    r"\bgit +2\.\d+\.\d+": "GIT",
    r"process \d+": "PROCESS",
    r"They would need a sandbox, .*": "SANDBOX",  # the reason depends on the system
}


def comparable(text):
    for pattern, replacement in VARYING.items():
        text = re.sub(pattern, replacement, text)
    return text


def shop(box):
    """A clone at ~/shop with no hooks yet, on a machine where `codex` and `claude` are stand_in.py."""
    for name in "codex", "claude":
        command = shlex.join([sys.executable, "-IS", str(HERE / "stand_in.py"), name])
        (box.bin / name).write_text(f'#!/bin/sh\nexec {command} "$@"\n')
        (box.bin / name).chmod(0o755)
    store_claude_login(box)
    box.env["DEMO"] = str(FIXTURES / "demo")
    box.run("git", "config", "--global", "user.name", "You", expect=0)
    box.run("git", "config", "--global", "user.email", "you@example.com", expect=0)
    box.init("home/shop.git", "--bare")
    repo = box.init("home/shop")
    shutil.copytree(FIXTURES / "demo/1-start/shop", repo.path / "shop", ignore=shutil.ignore_patterns("__pycache__"))
    repo.commit({}, "Charge for a basket")
    repo.git("remote", "add", "origin", "../shop.git")
    repo.git("push", "-q", "-u", "origin", "main")
    return repo


def transcript(repo, session):
    """The session's commands, each followed by what it prints."""
    lines = []
    for command in re.findall(r"^\$ (.*)", session, re.M):
        printed = repo.run("sh", "-c", f"exec 2>&1; {command}").stdout
        assert "Traceback (most recent call last)" not in printed, printed
        for path, shown in {repo.box.home: "~", repo.box.bin: "~/.local/bin", PROGRAM.parent: "~/.local/bin"}.items():
            printed = printed.replace(str(path), shown)
        printed = re.sub(r"panel: you need not wait: .*\n", "", printed)  # only a slow machine shows it
        lines += [f"$ {command}", *(line.rstrip() for line in printed.splitlines())]
    return "\n".join(lines)


def played(page, box):
    """The page's text, with what its commands print now."""
    repo = shop(box)

    def play(step):
        if step["unseen"]:
            repo.run("sh", "-ec", f". {shlex.quote(str(HERE / 'steps.sh'))}; {step['unseen']}", expect=0)
        elif step["path"]:
            repo.write({step["path"]: step["content"]})
        else:
            return f"```console\n{transcript(repo, step['session'])}\n```"
        return step[0]

    return STEP.sub(play, page.read_text("utf-8"))


def regenerate(page):
    with tempfile.TemporaryDirectory() as folder:
        text = played(page, Sandbox(folder))
    if comparable(text) != comparable(page.read_text("utf-8")):
        page.write_text(text, "utf-8")
        print(f"updated {page}")


if __name__ == "__main__":
    for guide in map(Path, sys.argv[1:] or GUIDES):
        regenerate(guide)
