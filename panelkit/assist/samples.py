"""Labelled changes to measure a board on, and the list that names them."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from panelkit.git.changes import change_between, change_for_range
from panelkit.git.history import read_commit
from panelkit.git.repo import Repo
from panelkit.model.binary import is_source
from panelkit.model.change import Change, Commit, change_id
from panelkit.model.errors import UsageError
from panelkit.report.calibration import Label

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
        return Sample(
            label, name, replace(change_for_range(repo, name), branch=None)
        )  # today's description is about other work
    commit = read_commit(repo, repo.commit(name))
    if way:
        return Sample(label, f"{way} {name}", code_of(repo, commit, reverse=way == "revert"))
    return Sample(
        label, name, change_between(repo, commit.first_parent, commit.oid, kind="range", label=name, commits=[commit])
    )


def is_code(path: str) -> bool:
    return is_source(path) and not _BESIDE_CODE.search(path)


def code_of(repo: Repo, commit: Commit, *, reverse: bool) -> Change:
    """A commit less its message, tests and docs, any of which would give the label away."""
    parent = repo.tree(commit.first_parent)
    base, head = (commit.tree, parent) if reverse else (parent, commit.tree)
    whole = change_between(repo, base, head, kind="range", label=f"{commit.oid[:12]}{', reversed' * reverse}")
    entries = tuple(entry for entry in whole.entries if is_code(entry.path))
    return replace(whole, id=change_id(entries), entries=entries)
