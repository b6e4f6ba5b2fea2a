"""Labelled changes drawn from the repository's own history: fixes reversed, and commits that have stood."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from itertools import islice

from panelkit.assist.samples import Sample, code_of, is_code
from panelkit.git.past import line_counts, recent_commits, surviving_lines
from panelkit.git.repo import Repo
from panelkit.model.change import Commit, decode
from panelkit.report.calibration import Label

COMMITS_SEARCHED = 2000
MOST_FILES, MOST_LINES = 5, 200

_FIX = re.compile(r"\b(?:(?:bug|hot)?fix(?:e[sd]|ing)?|bug|regression|crash)\b", re.I)
_NO_BUG = re.compile(
    r"\b(?:typos?|spelling|doc\w*|comments?|readme|lint\w*|format\w*|style|whitespace|warnings?|typing|mypy|tests?|ci"
    r"|build)\b",
    re.I,
)
_NOT_ITS_OWN = re.compile(r"revert|(?:fixup|squash|amend)!|wip\b", re.I)


def drawn_samples(repo: Repo, each: int) -> list[Sample]:
    """Up to so many of each label. The order is random but fixed, so a second call draws the same ones."""
    tip = repo.commit("HEAD")
    commits = recent_commits(repo, tip, COMMITS_SEARCHED)
    fixes = (c for c in _shuffled(commits) if _is_fix(c) and _small_edits(repo, c))
    aged = _shuffled(commits[(len(commits) + 3) // 4 :])
    good = (c for c in aged if not _FIX.search(c.message) and _has_stood(repo, c, tip))
    bugs = list(islice(_samples(repo, fixes, "block", set()), each))
    return [*bugs, *islice(_samples(repo, good, "pass", {bug.change.id for bug in bugs}), each)]


def _shuffled(commits: Iterable[Commit]) -> list[Commit]:
    own = (commit for commit in commits if not _NOT_ITS_OWN.match(commit.message))
    return sorted(own, key=lambda commit: hashlib.sha256(commit.oid.encode()).digest())


def _is_fix(commit: Commit) -> bool:
    return bool(_FIX.search(commit.subject)) and not _NO_BUG.search(commit.subject)


def _small_edits(repo: Repo, commit: Commit) -> dict[bytes, int]:
    """The lines added to each file of code; nothing for a large commit, so that size does not tell labels apart."""
    counts = {path: lines for path, lines in line_counts(repo, commit.oid).items() if is_code(decode(path))}
    is_small = len(counts) <= MOST_FILES and 0 < sum(map(sum, counts.values())) <= MOST_LINES
    return {path: added for path, (added, _) in counts.items()} if is_small else {}


def _has_stood(repo: Repo, commit: Commit, tip: str) -> bool:
    added = {path: lines for path, lines in _small_edits(repo, commit).items() if lines}
    return bool(added) and all(surviving_lines(repo, commit.oid, tip, path) >= lines for path, lines in added.items())


def _samples(repo: Repo, commits: Iterable[Commit], label: Label, seen: set[str]) -> Iterator[Sample]:
    for commit in commits:
        change = code_of(repo, commit, reverse=label == "block")
        if change.id not in seen:
            seen.add(change.id)
            what = f"{'revert' if label == 'block' else 'code'} {commit.oid[:12]}"
            yield Sample(label, what, change, commit.subject)
