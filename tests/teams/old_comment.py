"""The project that fixtures/teams/comment-3ad6ee8.json was written about. Its trees are the same in every run."""

import shlex

POLICY = 'board = "team"\n[[boards.team.seats]]\nname = "ann"\nharness = "command"\ncommand = ["seat-ann"]\n'
FILES = {"a.py": "first = 'BUG'\n", "b.py": "second = 'BUG'\n", "c.py": "third = 'BUG'\n"}


def old_project(box):
    program = box.bin / "seat-ann"
    program.write_text(f"#!/bin/sh\nexec {shlex.join(box.seat('ann')['command'])}\n")
    program.chmod(0o755)
    work = box.project()
    work.commit({".panel.toml": POLICY}, "Policy")
    work.push(expect=0)
    work.git("switch", "-q", "-c", "feature")
    work.commit(FILES)
    work.push(expect=0)
    return work
