"""Labelled changes to measure a board on, and the list that names them."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, cycle, islice
from typing import Literal, NamedTuple

import git
from msgspec.structs import replace

from panelkit.git.changes import change_between, change_for_range
from panelkit.git.history import read_commit
from panelkit.git.repo import Repo
from panelkit.git.runner import GitError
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
    parent = repo.tree(commit.first_parent)
    base, head = (commit.tree, parent) if reverse else (parent, commit.tree)
    whole = change_between(repo, base, head, kind="range", label=f"{commit.oid[:12]}{', reversed' * reverse}")
    entries = tuple(entry for entry in whole.entries if is_code(entry.path))
    return replace(whole, id=change_id(entries), entries=entries)


# Drawing labelled changes from a branch's history: bugs, and for each an unlabelled commit that looks like it.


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
        self._with_hashes = [commit for commit in commits if _ANY_HASH.search(commit.message)]

    def regressions(self) -> list[Regression]:
        """Blamed commits come first, since a commit may be reverted for other reasons than a bug."""
        blamed, reverted = [], []
        for later in self._with_hashes:
            for pattern in _BLAME:
                blamed += [Regression(commit, later, False) for commit in self._named(pattern, later)]
            undone = self._named(_REVERT, later)
            if len(undone) == 1:  # of several, we cannot tell which was at fault
                reverted.append(Regression(undone[0], later, True))
        return blamed + reverted

    def mentioned(self) -> set[str]:
        """The ids of the commits whose hash is in any message, for whatever reason."""
        return {commit.oid for later in self._with_hashes for commit in self._named(_ANY_HASH, later)}

    def _named(self, pattern: re.Pattern[str], later: Commit) -> list[Commit]:
        """A hash that fits no commit, or several, names none."""
        named = []
        for match in pattern.finditer(" ".join(later.message.split())):
            prefix = match["hash"].lower()
            fitting = [commit for commit in self._by_prefix[prefix[:_SHORTEST_HASH]] if commit.oid.startswith(prefix)]
            if len(fitting) == 1:
                named += fitting
        return named


# Drawing samples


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


class RecentCommits:
    """The latest commits of HEAD that have one parent, newest first.

    Only GitPython's command runner is used: its object layer cannot read sha256 or reftable repositories.
    """

    def __init__(self, repo: Repo) -> None:
        self._git = git.Git(repo.cwd)
        self._git.update_environment(**repo.env)
        self._lines: dict[str, dict[str, int]] = {}
        self.commits = self._read_commits(repo.commit("HEAD"))

    def _run(self, command: str, *args: str) -> str:
        try:
            return decode(getattr(self._git, command)(*args, stdout_as_string=False))
        except git.GitCommandError as error:
            raise GitError(f"cannot read the history: {error.stderr.strip()}", "Check it with `git fsck`.") from None

    def _read_commits(self, tip: str) -> list[Commit]:
        selection = ("--min-parents=1", "--max-parents=1", f"--max-count={COMMITS_SEARCHED}")
        layout = ("--no-commit-header", "--encoding=UTF-8", "--format=%x00%H %T %P%n%B")
        commits = []
        for record in self._run("rev_list", *selection, *layout, tip, "--").split("\0")[1:]:
            ids, _, message = record.partition("\n")
            oid, tree, parent = ids.split()
            commits.append(Commit(oid, tree, (parent,), message.strip()))
        return commits

    def changed_lines(self, commit: Commit) -> dict[str, int]:
        """The number of lines that a commit adds or removes in each text file."""
        if commit.oid not in self._lines:
            rows = self._run("diff_tree", "-r", "-z", "--numstat", "--no-renames", "--no-commit-id", commit.oid, "--")
            lines = {}
            for row in rows.split("\0")[:-1]:
                added, removed, path = row.split("\t", 2)
                if added.isdigit():
                    lines[path] = int(added) + int(removed)
            self._lines[commit.oid] = lines
        return self._lines[commit.oid]

    def code_lines(self, commit: Commit) -> list[int]:
        return [lines for path, lines in self.changed_lines(commit).items() if is_code(path)]

    def size(self, commit: Commit, form: Form) -> int:
        """The changed lines that a reviewer is shown."""
        return sum(self.changed_lines(commit).values() if form == "whole" else self.code_lines(commit))

    def can_be_drawn(self, commit: Commit) -> bool:
        """The same test for both labels, so that it does not tell them apart."""
        if _UNFINISHED_OR_REVERT.match(commit.message):
            return False
        code = self.code_lines(commit)
        is_small = len(code) <= MOST_CODE_FILES and 0 < sum(code) <= MOST_CODE_LINES
        return is_small and self.size(commit, "whole") <= MOST_LINES


def drawn_samples(repo: Repo, each: int) -> list[Sample]:
    """Up to so many of each label. The same history gives the same ones."""
    return _Draw(repo).samples(each)


class _Draw:
    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._history = RecentCommits(repo)
        mentions = Mentions(self._history.commits)
        self._regressions = mentions.regressions()
        # What is mentioned may be at fault in words that we do not know, and what names a bug gives that bug away.
        self._not_ordinary = mentions.mentioned() | {found.named_by.oid for found in self._regressions}
        self._drawn_commits: set[str] = set()
        self._drawn_changes: set[str] = set()

    def samples(self, each: int) -> list[Sample]:
        bugs = list(islice(chain(self._named_regressions(), self._reversed_fixes()), each))
        others = list(islice(self._others(bugs), each))
        return [sample for _, sample in bugs] + others

    def _take(self, commit: Commit, sample: Sample) -> bool:
        """Note a sample as drawn. False if its change already was, as after a cherry-pick."""
        is_new = sample.change.id not in self._drawn_changes
        self._drawn_commits.add(commit.oid)
        self._drawn_changes.add(sample.change.id)
        return is_new

    def _is_available(self, commit: Commit) -> bool:
        return commit.oid not in self._drawn_commits and self._history.can_be_drawn(commit)

    def _named_regressions(self) -> Iterator[tuple[Commit, Sample]]:
        for commit, later, reverted in self._regressions:
            fixes_code = bool(self._history.code_lines(later))  # else the fault was in a test or in the docs
            if fixes_code and self._is_available(commit):
                note = f"{'reverted' if reverted else 'blamed'} by {later.oid[:12]}: {later.subject}"
                sample = sample_of(self._repo, "block", commit, "whole", note)
                if self._take(commit, sample):
                    yield commit, sample

    def _reversed_fixes(self) -> Iterator[tuple[Commit, Sample]]:
        counted = {found.named_by.oid for found in self._regressions if found.commit.oid in self._drawn_commits}
        for commit in _shuffled(self._history.commits):
            is_fix = _FIX.search(commit.subject) and not _NO_BUG.search(commit.subject)
            if is_fix and commit.oid not in counted and self._is_available(commit):
                sample = sample_of(self._repo, "block", commit, "revert", commit.subject)
                if self._take(commit, sample):
                    yield commit, sample

    def _others(self, bugs: list[tuple[Commit, Sample]]) -> Iterator[Sample]:
        """For each bug in turn, a commit of like age and size. Beside a reversed fix it has no message either."""
        models: list[tuple[Commit, Form]] = [
            (commit, "whole" if bug.form == "whole" else "code") for commit, bug in bugs
        ]
        if not models:
            models = [(commit, "whole") for commit in _shuffled(self._history.commits)]
        for model, form in cycle(models):
            commit = self._most_alike(model, form)
            if commit is None:
                return
            sample = sample_of(self._repo, "pass", commit, form, commit.subject)
            if self._take(commit, sample):
                yield sample

    def _most_alike(self, model: Commit, form: Form) -> Commit | None:
        history = self._history
        place, size = history.commits.index(model), history.size(model, form)
        nearest_first = sorted(range(len(history.commits)), key=lambda index: abs(index - place))
        neighbours = []
        for index in nearest_first:
            commit = history.commits[index]
            if commit.oid not in self._not_ordinary and self._is_available(commit):
                neighbours.append(commit)
                if len(neighbours) == NEIGHBOURS:
                    break
        return min(neighbours, key=lambda commit: abs(history.size(commit, form) - size), default=None)


def _shuffled(commits: list[Commit]) -> list[Commit]:
    return sorted(commits, key=lambda commit: hashlib.sha256(commit.oid.encode()).digest())
