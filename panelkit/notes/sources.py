"""Collecting a change's acceptance notes from their four sources."""

from collections.abc import Iterator, Sequence
from functools import cache
from pathlib import Path

from panelkit.config.load import Config
from panelkit.config.policy import blob_text
from panelkit.model.change import Change, printable
from panelkit.model.review import Criterion, Notes
from panelkit.model.texts import read_text
from panelkit.store.files import digest
from panelkit.store.parsed_notes import Parsed


def gather_notes(
    config: Config, change: Change, accept: Sequence[str] = (), file: Path | None = None, parsed: Parsed | None = None
) -> Notes:
    """The criteria, numbered in the order of their sources. One that is written twice counts once.

    Texts that are in `parsed` are not parsed again; the others are added to it.
    """
    found: dict[str, str] = {}
    contexts = []
    for source, criteria, context in _sources(config, change, accept, file, {} if parsed is None else parsed):
        for text in filter(None, criteria):
            found.setdefault(text, source)
        if context:
            contexts.append(f"From {source}:\n{context}")
    if found and is_partial(config, change):
        goals = "".join(f"\n- {text}" for text in found)
        return Notes((), "\n\n".join([f"This is work in progress towards these goals:{goals}", *contexts]))
    numbered = (Criterion(f"A{number}", text, source) for number, (text, source) in enumerate(found.items(), 1))
    return Notes(tuple(numbered), "\n\n".join(contexts))


def is_partial(config: Config, change: Change) -> bool:
    """Whether criteria are only context here."""
    return change.kind in config.settings.partial and not change.protected


def _sources(
    config: Config, change: Change, accept: Sequence[str], file: Path | None, parsed: Parsed
) -> Iterator[tuple[str, list[str], str]]:
    yield "--accept", [" ".join(printable(text).split()) for text in accept], ""
    if file:
        yield printable(str(file)), *_parse(read_text(file), parsed)
    for path, oid in _edited_files(config, change).items():
        yield path, *_parse(blob_text(config.repo, oid, path), parsed)
    if change.branch and (description := config.repo.config(f"branch.{change.branch}.description")):
        yield printable(f"the description of {change.branch}"), *_parse(printable(description), parsed)
    for commit in change.commits:
        if "acceptance" in commit.message.lower():
            yield f"commit {commit.oid[:12]}", *_parse(commit.message, parsed, is_message=True)


def _parse(text: str, parsed: Parsed, *, is_message: bool = False) -> tuple[list[str], str]:
    key = digest(_parser_version(), is_message, text)
    if key not in parsed:
        from panelkit.notes.parse import commit_criteria, parse_notes

        parsed[key] = (commit_criteria(text), "") if is_message else parse_notes(text)
    return parsed[key]


@cache
def _parser_version() -> int:
    return max(path.stat().st_mtime_ns for path in Path(__file__).parent.glob("*.py"))


def _edited_files(config: Config, change: Change) -> dict[str, str]:
    """The notes files that the change or its branch edits. Older ones were about other work."""
    repo = config.repo

    def notes_in(tree: str) -> dict[str, str]:
        return {path: oid for glob in config.settings.notes for path, oid in repo.objects.find(tree, glob).items()}

    present = notes_in(change.head)
    edited = {entry.path for entry in change.entries} & present.keys()
    if edited != present.keys() and config.policy.tip and change.tip:
        fork = repo.merge_base(config.policy.tip.oid, change.tip)
        earlier = notes_in(fork) if fork else {}
        edited |= {path for path, oid in present.items() if earlier.get(path) != oid}
    return {path: oid for path, oid in present.items() if path in edited}
