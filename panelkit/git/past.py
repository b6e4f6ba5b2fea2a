"""What became of a branch's earlier commits."""

import os
import re

from panelkit.git.history import read_commit
from panelkit.git.repo import Repo
from panelkit.model.change import Commit


def recent_commits(repo: Repo, tip: str, limit: int) -> list[Commit]:
    """Newest first: those that have one parent, which this clone holds."""
    listed = repo.text("rev-list", "--min-parents=1", "--max-parents=1", f"--max-count={limit}", tip)
    return [read_commit(repo, oid) for oid in listed.split()]


def line_counts(repo: Repo, commit: str) -> dict[bytes, tuple[int, int]]:
    """The lines that a commit adds and removes, for each text file."""
    rows = repo.run("diff-tree", "-r", "-z", "--numstat", "--no-renames", "--no-commit-id", commit).split(b"\0")[:-1]
    fields = (row.split(b"\t", 2) for row in rows)
    return {path: (int(added), int(removed)) for added, removed, path in fields if added.isdigit()}


def surviving_lines(repo: Repo, commit: str, tip: str, path: bytes) -> int:
    """How many of a file's lines at `tip` were last written by this commit."""
    blame = ("blame", "--incremental", "--no-textconv", "--ignore-revs-file=", f"{commit}^..{tip}")
    found = repo.call(*blame, "--", os.fsdecode(path)).stdout  # it fails, with no output, where the file is gone
    return sum(map(int, re.findall(rb"^%s \d+ \d+ (\d+)$" % commit.encode(), found, re.M)))
