"""Labelled changes to measure a board on: from a list, or drawn from a branch's history."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, partial
from itertools import chain, cycle, islice
from typing import Literal, NamedTuple

from msgspec.structs import replace

from panelkit.git.changes import change_between, change_for_range
from panelkit.git.history import read_commit
from panelkit.git.repo import Repo
from panelkit.model.change import Change, Commit, change_id, decode
from panelkit.model.errors import UsageError
from panelkit.model.texts import is_source

_BESIDE_CODE = re.compile(
    r"(?i:(?:^|/)(?:\.[^/]+|docs?|documentation|specs?|t|_*tests?_*|testing|testdata|fixtures?)/"
    r"|(?:^|[/._-])(?:tests?|spec|conftest)[._-][^/]*$|\.(?:md|txt|json|toml|ya?ml|cfg|ini|xml|lock|ipynb)$)"
    r"|[a-z]Tests?\.\w+$"
)
_LINE = re.compile(r"(?:(?P<label>block|pass)[\s,:]+(?P<what>.+)|(?P<first>.+?)[\s,:]+(?P<last>block|pass))", re.I)
_HEADER = re.compile(r"\W*(?:(?:label|range|commit|change|expected)s?\W*)+", re.I)
FORMS = "Write one a line: `block` or `pass`, then A..B, a commit, `code COMMIT` or `revert COMMIT`."


Label = Literal["block", "pass"]
# How a commit is shown: as it is; only its code; or only its code, reversed.
Form = Literal["whole", "code", "revert"]
_FORM_WORDS: dict[str, Form] = {"": "whole", "code": "code", "revert": "revert"}


class Sample(NamedTuple):
    label: Label
    what: str  # as a list writes it
    change: Change
    parent: str | None  # the commit before it, whose rules files the reviewers get
    form: Form = "whole"
    note: str = ""  # for people, never sent


def listed_samples(repo: Repo, text: str, source: str) -> list[Sample]:
    """A change that is listed twice counts once."""
    samples: dict[str, Sample] = {}
    for number, line in enumerate(text.split("\n"), 1):
        line, *comment = re.split(r"(?:^|\s)#", line, maxsplit=1)
        line = line.replace('"', "").strip()
        if not line or _HEADER.fullmatch(line):
            continue
        try:
            sample = _read(repo, line, note="".join(comment).strip())
            if samples.setdefault(sample.change.id, sample).label != sample.label and sample.change.entries:
                raise UsageError("this change was given the other label further up", "Keep one of the two.")
        except UsageError as error:
            raise UsageError(f"{source}, line {number}: {error.message}", error.hint) from None
    if not samples:
        raise UsageError(f"{source} lists no changes", FORMS)
    return list(samples.values())


def _read(repo: Repo, line: str, note: str) -> Sample:
    if not (found := _LINE.fullmatch(line)):
        raise UsageError(f"{line!r} has no label", FORMS)
    label: Label = "block" if (found["label"] or found["last"]).lower() == "block" else "pass"
    *words, name = (found["what"] or found["first"]).split()
    form = _FORM_WORDS.get(" ".join(words).lower())
    if form is None:
        raise UsageError(f"cannot read {line!r}", FORMS)
    if form == "whole" and ".." in name:
        change = replace(change_for_range(repo, name), branch=None)  # today's description is about other work
        parent = change.commits[0].first_parent if change.commits else None
        return Sample(label, name, change, parent, note=note)
    return sample_of(repo, label, read_commit(repo, repo.commit(name)), form, note, name)


def sample_of(repo: Repo, label: Label, commit: Commit, form: Form, note: str, name: str = "") -> Sample:
    name, parent = name or commit.oid[:12], commit.first_parent
    if form == "whole":
        change = change_between(repo, parent, commit.oid, kind="range", label=name, commits=[commit])
        return Sample(label, name, change, parent, form, note)
    return Sample(label, f"{form} {name}", _code_of(repo, commit, reverse=form == "revert"), parent, form, note)


def is_code(path: str) -> bool:
    return is_source(path) and not _BESIDE_CODE.search(path)


def _code_of(repo: Repo, commit: Commit, *, reverse: bool) -> Change:
    """A commit without its message, tests and docs, any of which would give a reversed fix away."""
    base, head, label = repo.tree(commit.first_parent), commit.tree, commit.oid[:12]
    if reverse:
        base, head, label = head, base, f"{label}, reversed"
    whole = change_between(repo, base, head, kind="range", label=label)
    entries = tuple(entry for entry in whole.entries if is_code(entry.path))
    return replace(whole, id=change_id(entries), entries=entries)


# What commit messages say of earlier commits


_SHORTEST_HASH = 7
_HASH = rf"\b(?P<hash>[0-9a-f]{{{_SHORTEST_HASH},64}})\b"
_COMMIT = rf"(?:(?:the )?commit )?[`'\"]?(?:https?://\S+/commit/)?{_HASH}"
_DEFECT = r"(?:regression|bug|breakage|breaking change|crash|segfault|leak|mistake|error|issue)s?"
_LINKING_WORDS = r"(?:,? (?:that|which|was|were|is|has|been|first|accidentally))*"

_ANY_HASH = re.compile(_HASH, re.I)
_REVERT = re.compile(rf"\bThis reverts {_COMMIT}", re.I)
_BLAME = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"\bFixes:? {_COMMIT}",
        rf"(?<!not a )\bregress(?:ion|ed) (?:in v?[\d.]+ )?(?:in|by|from|since|after|with) {_COMMIT}",
        rf"\b{_DEFECT}{_LINKING_WORDS} (?:introduced|caused) (?:in|by|with) {_COMMIT}",
        rf"\b{_DEFECT}{_LINKING_WORDS} (?:comes from|(?:goes|dates|dating) back to) {_COMMIT}",
        rf"\b(?:broke|broken) (?:in|by|since|with) {_COMMIT}",
        # The hash may be followed by its subject in brackets, as `git log --format=reference` writes it.
        rf"{_HASH}(?: \(.{{1,120}}?\))?\"? (?:broke (?!up|out|down)|(?:introduced|caused) an? (?:\w+ )?{_DEFECT}\b)",
    )
]


class Regression(NamedTuple):
    commit: Commit
    named_by: Commit
    reverted: bool  # False where the message blames it in so many words


class Mentions:
    """What the messages of these commits, newest first, say about each other."""

    def __init__(self, commits: Sequence[Commit]) -> None:
        self._by_prefix: dict[str, list[Commit]] = defaultdict(list)
        for commit in commits:
            self._by_prefix[commit.oid[:_SHORTEST_HASH]].append(commit)
        self.mentioned: set[str] = set()  # the ids of the commits whose hash is in any message, for whatever reason
        self._naming = []
        for later in commits:
            if named := self._named(_ANY_HASH, later):
                self.mentioned.update(commit.oid for commit in named)
                self._naming.append(later)

    def regressions(self) -> list[Regression]:
        """Blamed commits come first, since a commit may be reverted for other reasons than a bug."""
        blamed, reverted = [], []
        for later in self._naming:
            for pattern in _BLAME:
                for commit in self._named(pattern, later):
                    blamed.append(Regression(commit, later, reverted=False))
            undone = self._named(_REVERT, later)
            if len(undone) == 1:  # of several, we cannot tell which was at fault
                reverted.append(Regression(undone[0], later, reverted=True))
        return blamed + reverted

    def _named(self, pattern: re.Pattern[str], later: Commit) -> list[Commit]:
        """A hash that fits no commit, or several, names none."""
        named = []
        for match in pattern.finditer(" ".join(later.message.split())):
            prefix = match["hash"].lower()
            fitting = [commit for commit in self._by_prefix[prefix[:_SHORTEST_HASH]] if commit.oid.startswith(prefix)]
            if len(fitting) == 1:
                named += fitting
        return named


# Drawing bugs, and for each an unlabelled commit that looks like it


COMMITS_SEARCHED = 20_000
MOST_CODE_FILES = 5
MOST_CODE_LINES = 200
MOST_LINES = 500  # with tests and docs
NEIGHBOURS = 20  # the commits around a bug, of which the closest in size is drawn

_FIX = re.compile(r"\b(?:(?:bug|hot)?fix(?:e[sd]|ing)?|bug|regression|crash)\b", re.I)
_NO_BUG = re.compile(
    r"\b(?:typos?|spelling|doc\w*|comments?|readme|lint\w*|format\w*|style|whitespace|warnings?|typing|mypy|tests?|ci"
    r"|build)\b",
    re.I,
)
_UNFINISHED_OR_REVERT = re.compile(r"revert|(?:fixup|squash|amend)!|wip\b", re.I)


def drawn_samples(repo: Repo, each: int) -> list[Sample]:
    """Up to so many of each label. The same history gives the same ones."""
    draw = _Draw(repo)
    bugs = dict(islice(chain(draw.named_regressions(), draw.reversed_fixes()), each))
    return [*bugs.values(), *islice(draw.others(bugs), each)]


class Size(NamedTuple):
    """What a commit adds and removes in text files."""

    lines: int
    code_lines: int
    code_files: int

    def shown(self, form: Form) -> int:
        return self.lines if form == "whole" else self.code_lines


def _size_of(repo: Repo, commit: Commit) -> Size:
    rows = repo.run("diff-tree", "-r", "-z", "--numstat", "--no-renames", "--no-commit-id", commit.oid, "--")
    lines, of_code = 0, []
    for row in decode(rows).split("\0")[:-1]:
        added, removed, path = row.split("\t", 2)
        if added.isdigit():
            lines += int(added) + int(removed)
            if is_code(path):
                of_code.append(int(added) + int(removed))
    return Size(lines, sum(of_code), len(of_code))


class _Draw:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        one_parent = ("--min-parents=1", "--max-parents=1", f"--max-count={COMMITS_SEARCHED}")
        newest_first = repo.text("rev-list", *one_parent, repo.commit("HEAD"), "--").split()
        self._commits = [read_commit(repo, oid) for oid in newest_first]
        self._size = cache(partial(_size_of, repo))
        mentions = Mentions(self._commits)
        self._regressions = mentions.regressions()
        # What is mentioned may be at fault in words that we do not know, and what names a bug gives that bug away.
        self._not_ordinary = mentions.mentioned | {found.named_by.oid for found in self._regressions}
        self._drawn_commits: set[str] = set()
        self._drawn_changes: set[str] = set()

    def _take(self, label: Label, commit: Commit, form: Form, note: str) -> Sample | None:
        """None if its change was already drawn, as after a cherry-pick."""
        sample = sample_of(self._repo, label, commit, form, note)
        self._drawn_commits.add(commit.oid)
        if sample.change.id in self._drawn_changes:
            return None
        self._drawn_changes.add(sample.change.id)
        return sample

    def _is_available(self, commit: Commit) -> bool:
        """The same test for both labels, so that it does not tell them apart."""
        if commit.oid in self._drawn_commits or _UNFINISHED_OR_REVERT.match(commit.message):
            return False
        size = self._size(commit)
        has_little_code = 0 < size.code_lines <= MOST_CODE_LINES and size.code_files <= MOST_CODE_FILES
        return has_little_code and size.lines <= MOST_LINES

    def named_regressions(self) -> Iterator[tuple[Commit, Sample]]:
        for commit, later, reverted in self._regressions:
            fixes_code = self._size(later).code_files  # else the fault was in a test or in the docs
            if fixes_code and self._is_available(commit):
                note = f"{'reverted' if reverted else 'blamed'} by {later.oid[:12]}: {later.subject}"
                if sample := self._take("block", commit, "whole", note):
                    yield commit, sample

    def reversed_fixes(self) -> Iterator[tuple[Commit, Sample]]:
        counted = {found.named_by.oid for found in self._regressions if found.commit.oid in self._drawn_commits}
        for commit in _shuffled(self._commits):
            is_fix = _FIX.search(commit.subject) and not _NO_BUG.search(commit.subject)
            if not is_fix or commit.oid in counted or not self._is_available(commit):
                continue
            if sample := self._take("block", commit, "revert", commit.subject):
                yield commit, sample

    def others(self, bugs: dict[Commit, Sample]) -> Iterator[Sample]:
        """For each bug in turn, a commit of like age and size. Beside a reversed fix it has no message either."""
        for model in cycle(bugs or _shuffled(self._commits)):
            form: Form = "code" if bugs and bugs[model].form == "revert" else "whole"
            commit = self._most_alike(model, form)
            if commit is None:
                return
            if sample := self._take("pass", commit, form, commit.subject):
                yield sample

    def _most_alike(self, model: Commit, form: Form) -> Commit | None:
        place, size = self._commits.index(model), self._size(model).shown(form)
        nearest_first = sorted(enumerate(self._commits), key=lambda numbered: abs(numbered[0] - place))
        ordinary = (commit for _, commit in nearest_first if commit.oid not in self._not_ordinary)
        neighbours = islice(filter(self._is_available, ordinary), NEIGHBOURS)
        return min(neighbours, key=lambda commit: abs(self._size(commit).shown(form) - size), default=None)


def _shuffled(commits: list[Commit]) -> list[Commit]:
    return sorted(commits, key=lambda commit: hashlib.sha256(commit.oid.encode()).digest())
