"""What a run left behind, read without starting the program again."""

import json
import re


def decisions(repo):
    """Every stored decision, oldest first."""
    found = [json.loads(path.read_bytes()) for path in repo.store.glob("runs/*/decision.json")]
    return sorted(found, key=lambda decision: decision["time"])


def ruling(repo):
    """The outcome and the reason of the latest run."""
    latest = decisions(repo)[-1]
    return latest["outcome"], latest["reason"]


def refs(repo):
    return dict(line.split() for line in repo.git("for-each-ref", "--format=%(refname) %(objectname)").splitlines())


def diff_of(prompt):
    """The inside of the bundle's last code block."""
    fence = re.search(r"\n(`{3,})\n\nBundle code: \w{8}\n*\Z", prompt)
    return prompt[: fence.start() + 1].rpartition(f"\n## Diff\n\n{fence[1]}diff\n")[2]


def edits(prompt):
    """The added and removed lines that a prompt shows."""
    lines = diff_of(prompt).split("\n")
    return [line for line in lines if line.startswith(("+", "-")) and not line.startswith(("+++ ", "--- "))]


def holding(value, *folders):
    """The files below these folders that hold a value."""
    files = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    return [str(path) for path in files if value.encode() in path.read_bytes()]


def gate(repo, *options, **settings):
    """Install the hooks, with one scripted seat, `ann`."""
    repo.box.board("ann", **settings)
    repo.panel("install", *options, expect=0)
    return repo
