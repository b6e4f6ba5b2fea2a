"""Collecting a change's acceptance notes from their sources. The parsers are imported only for a text that is new."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from panelkit import __version__
from panelkit.config.load import Config
from panelkit.config.policy import blob_text
from panelkit.git.history import earlier_commits
from panelkit.git.repo import Repo
from panelkit.git.scratch import scratch
from panelkit.model.change import Change, printable
from panelkit.model.review import Criterion, Notes
from panelkit.model.texts import read_text
from panelkit.store.caches import Parsed, ParsedText
from panelkit.store.files import digest

PLAN_KEY = "panelPlan"  # beside a branch's description in git's config, so the two share their fate


class _Source(Struct, frozen=True):
    name: str
    text: str
    format: Literal["notes", "pull request", "gherkin", "message"]
    earlier: bool = False


def gather_notes(
    config: Config,
    change: Change,
    accept: Sequence[str] = (),
    file: Path | None = None,
    parsed: Parsed | None = None,
    pull_request_body: str = "",
) -> Notes:
    """The criteria, numbered in the order of their sources. One that is written twice counts once.

    Texts that are in `parsed` are not parsed again; the others are added to it.
    """
    parsed = {} if parsed is None else parsed
    criteria: dict[str, Criterion] = {}
    files, notices = _notes_files(config, change)
    contexts = []

    def add(text: str, source: str, *, earlier: bool = False) -> None:
        if text and text not in criteria:
            criteria[text] = Criterion(f"A{len(criteria) + 1}", text, source, earlier=earlier)

    for text in accept:
        add(" ".join(printable(text).split()), "--accept")
    for source in _sources(config, change, file, files, pull_request_body):
        key = digest(__version__, source.format, source.text)
        found = parsed[key] = parsed.get(key) or _parse(source)
        for text in found.criteria:
            add(text, source.name, earlier=source.earlier)
        if found.context:
            contexts.append(f"From {source.name}:\n{found.context}")
        if not found.criteria and source.format != "message":
            notices.append(_no_criteria(source, found))

    if criteria and is_partial(config, change):
        contexts.insert(0, "\n- ".join(["This is work in progress towards these goals:", *criteria]))
        criteria.clear()
    return Notes(tuple(criteria.values()), "\n\n".join(contexts), notices=tuple(notices))


def is_partial(config: Config, change: Change) -> bool:
    """Whether criteria are only context here."""
    return change.kind in config.settings.partial and not change.protected


def _sources(
    config: Config, change: Change, file: Path | None, files: dict[str, str], pull_request_body: str
) -> Iterator[_Source]:
    if file:
        yield _file_source(printable(str(file)), read_text(file))
    for path, oid in files.items():
        yield _file_source(path, blob_text(config.repo, oid, path))
    if pull_request_body.strip():
        yield _Source("the pull request's body", pull_request_body, "pull request")
    if change.branch and (description := config.repo.config(f"branch.{change.branch}.description")):
        yield _Source(printable(f"the description of {change.branch}"), printable(description), "notes")
    for commit in (*change.commits, *earlier_commits(config.branch_rules, change, mentioning="acceptance")):
        if may_state_criteria(commit.message):
            yield _Source(f"commit {commit.oid[:12]}", commit.message, "message", earlier=commit not in change.commits)


def may_state_criteria(message: str) -> bool:
    """This spares an ordinary commit message the parsers."""
    return bool(re.search(r"(?i)acceptance.{0,40}:", message))


def _file_source(name: str, text: str) -> _Source:
    return _Source(name, text, "gherkin" if name.lower().endswith(".feature") else "notes")


def _parse(source: _Source) -> ParsedText:
    from panelkit.notes.formats import InvalidGherkin
    from panelkit.notes.parse import commit_criteria, parse_feature_file, parse_notes

    if source.format == "message":
        return ParsedText(commit_criteria(source.text))
    if source.format != "gherkin":
        return ParsedText(*parse_notes(source.text, is_pull_request=source.format == "pull request"))
    try:
        return ParsedText(*parse_feature_file(source.text))
    except InvalidGherkin as error:
        return ParsedText([], source.text.strip(), invalid_line=error.args[0])


def _no_criteria(source: _Source, found: ParsedText) -> str:
    advice = 'List them under an "Acceptance criteria" heading.'
    if found.invalid_line:
        advice = f"Line {found.invalid_line} is not valid Gherkin."
    elif source.format == "gherkin":
        advice = "It has no scenario."
    return f"No clear acceptance criteria were found in {source.name}, so it is sent only as context. {advice}"


def _notes_files(config: Config, change: Change) -> tuple[dict[str, str], list[str]]:
    """Path to blob id for those that the change or its branch edits, and a notice for each that is `private`.

    Older ones were about other work.
    """
    present, at_the_fork = _notes_in(config, change.head), None
    changed = {entry.path for entry in change.entries}
    if present.keys() - changed and config.policy.commit and change.tip:
        at_the_fork = _notes_in(config, config.repo.merge_base(config.policy.commit, change.tip))
    with scratch(config.repo) as git:
        private = git.matching(config.settings.private, map(str.encode, present))
    files, notices = {}, []
    for path, oid in present.items():
        is_edited = path in changed or (at_the_fork is not None and at_the_fork.get(path) != oid)
        if is_edited and path.encode() in private:
            notices.append(f"Reviewers do not get these notes: {path} is `private`.")
        elif is_edited:
            files[path] = oid
    return files, notices


def _notes_in(config: Config, tree: str | None) -> dict[str, str]:
    found: dict[str, str] = {}
    if tree:
        for glob in config.settings.notes:
            found |= config.repo.objects.find(tree, glob)
    return found


def fingerprints(description: str) -> list[str]:
    """One for each criterion. Layout, order and the text around them do not count."""
    return [digest(text)[:12] for text in _parse(_Source("", printable(description), "notes")).criteria]


def drift_notices(repo: Repo, branch: str | None) -> Iterator[str]:
    """Says so where the criteria are no longer those that `plan --save` put into the branch's description."""
    if not branch or not (saved := set((repo.config(f"branch.{branch}.{PLAN_KEY}") or "").split())):
        return
    now = set(fingerprints(repo.config(f"branch.{branch}.description") or ""))
    moves = []
    if saved - now:
        moves.append(f"{len(saved - now)} dropped or reworded")
    if now - saved:
        moves.append(f"{len(now - saved)} new")
    if moves:
        yield f"The criteria of {printable(branch)} have changed since `git panel plan --save`: {', '.join(moves)}."
