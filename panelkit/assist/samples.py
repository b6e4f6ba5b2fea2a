"""Labelled changes to measure a board on, and the list that names them."""

import re
from typing import Literal, NamedTuple

from msgspec.structs import replace

from panelkit.git.changes import change_between, change_for_range
from panelkit.git.history import read_commit
from panelkit.git.repo import Repo
from panelkit.model.change import Change, Commit, change_id
from panelkit.model.errors import UsageError
from panelkit.model.texts import is_source
from panelkit.report.calibration import Label

_BESIDE_CODE = re.compile(
    r"(?i:(?:^|/)(?:\.[^/]+|docs?|documentation|specs?|t|_*tests?_*|testing|testdata|fixtures?)/"
    r"|(?:^|[/._-])(?:tests?|spec|conftest)[._-][^/]*$|\.(?:md|txt|json|toml|ya?ml|cfg|ini|xml)$)|[a-z]Tests?\.\w+$"
)
_LINE = re.compile(r"(?:(?P<label>block|pass)[\s,:]+(?P<what>.+)|(?P<first>.+?)[\s,:]+(?P<last>block|pass))", re.I)
_HEADER = re.compile(r"\W*(?:(?:label|range|commit|change|expected)s?\W*)+", re.I)
FORMS = "Write one a line: `block` or `pass`, then A..B, a commit, `code COMMIT` or `revert COMMIT`."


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
