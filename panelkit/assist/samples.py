"""Labelled changes to measure a board on: from a list, or drawn from the repository's own history."""

import hashlib
import re
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from panelkit.git.changes import between, ranged
from panelkit.git.history import read_commit
from panelkit.git.past import line_counts, recent_commits, surviving_lines
from panelkit.git.repo import Repo
from panelkit.model.binary import is_source
from panelkit.model.change import Change, Commit, change_id, decode
from panelkit.model.errors import UsageError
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
_BESIDE_CODE = re.compile(
    r"(?i:(?:^|/)(?:\.[^/]+|docs?|specs?|_*tests?_*|testing|testdata|fixtures?)/"
    r"|(?:^|[/._-])(?:tests?|spec|conftest)[._-][^/]*$|\.(?:md|txt|json|toml|ya?ml|cfg|ini|xml)$)|[a-z]Tests?\.\w+$"
)
_LINE = re.compile(r"(?:(?P<label>block|pass)[\s,:]+(?P<what>.+)|(?P<first>.+?)[\s,:]+(?P<last>block|pass))", re.I)
_HEADER = re.compile(r"\W*(?:(?:label|range|commit|change|expected)s?\W*)+", re.I)
FORMS = "Write one a line: `block` or `pass`, then A..B, a commit, `code COMMIT` or `revert COMMIT`."


class Sample(NamedTuple):
    label: Label
    what: str  # as a list writes it
    change: Change
    note: str = ""  # for people, never sent

    @property
    def approximate(self) -> bool:
        return self.what.lower().startswith(("code ", "revert "))


def listed_samples(repo: Repo, text: str, source: str) -> list[Sample]:
    """A change that is listed twice counts once."""
    samples: dict[str, Sample] = {}
    for number, line in enumerate(text.split("\n"), 1):
        line = re.sub(r"(?:^|\s)#.*", "", line).replace('"', "").strip()
        if not line or _HEADER.fullmatch(line):
            continue
        try:
            sample = _read(repo, line)
            if samples.setdefault(sample.change.id, sample).label != sample.label and sample.change.entries:
                raise UsageError("this change was given the other label further up", "Keep one of the two.")
        except UsageError as error:
            raise UsageError(f"{source}, line {number}: {error.message}", error.hint) from None
    if not samples:
        raise UsageError(f"{source} lists no changes", FORMS)
    return list(samples.values())


def _read(repo: Repo, line: str) -> Sample:
    if not (found := _LINE.fullmatch(line)):
        raise UsageError(f"{line!r} has no label", FORMS)
    label: Label = "block" if (found["label"] or found["last"]).lower() == "block" else "pass"
    *form, name = (found["what"] or found["first"]).split()
    way = " ".join(form).lower()
    if way not in ("", "code", "revert"):
        raise UsageError(f"cannot read {line!r}", FORMS)
    if not way and ".." in name:
        return Sample(label, name, replace(ranged(repo, name), branch=None))  # today's description is about other work
    commit = read_commit(repo, repo.commit(name))
    if way:
        return Sample(label, f"{way} {name}", _code_of(repo, commit, reverse=way == "revert"))
    parent = commit.parents[0] if commit.parents else None
    return Sample(label, name, between(repo, parent, commit.oid, kind="range", label=name, commits=[commit]))


def _is_code(path: str) -> bool:
    return is_source(path) and not _BESIDE_CODE.search(path)


def _code_of(repo: Repo, commit: Commit, *, reverse: bool) -> Change:
    """A commit less its message, tests and docs, any of which would give the label away."""
    parent = repo.tree(commit.parents[0] if commit.parents else None)
    base, head = (commit.tree, parent) if reverse else (parent, commit.tree)
    whole = between(repo, base, head, kind="range", label=f"{commit.oid[:12]}{', reversed' * reverse}")
    entries = tuple(entry for entry in whole.entries if _is_code(entry.path))
    return replace(whole, id=change_id(entries), entries=entries)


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


def _subject(commit: Commit) -> str:
    return commit.message.partition("\n")[0]


def _is_fix(commit: Commit) -> bool:
    return bool(_FIX.search(_subject(commit))) and not _NO_BUG.search(_subject(commit))


def _small_edits(repo: Repo, commit: Commit) -> dict[bytes, int]:
    """The lines added to each file of code; nothing for a large commit, so that size does not tell labels apart."""
    counts = {path: lines for path, lines in line_counts(repo, commit.oid).items() if _is_code(decode(path))}
    is_small = len(counts) <= MOST_FILES and 0 < sum(map(sum, counts.values())) <= MOST_LINES
    return {path: added for path, (added, _) in counts.items()} if is_small else {}


def _has_stood(repo: Repo, commit: Commit, tip: str) -> bool:
    added = {path: lines for path, lines in _small_edits(repo, commit).items() if lines}
    return bool(added) and all(surviving_lines(repo, commit.oid, tip, path) >= lines for path, lines in added.items())


def _samples(repo: Repo, commits: Iterable[Commit], label: Label, seen: set[str]) -> Iterator[Sample]:
    for commit in commits:
        change = _code_of(repo, commit, reverse=label == "block")
        if change.id not in seen:
            seen.add(change.id)
            what = f"{'revert' if label == 'block' else 'code'} {commit.oid[:12]}"
            yield Sample(label, what, change, _subject(commit))
