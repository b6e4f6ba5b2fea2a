"""Collecting a change's acceptance notes from their four sources."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from panelkit.config.load import Config
from panelkit.config.policy import blob_text
from panelkit.model.change import Change, printable
from panelkit.model.review import Criterion, Notes
from panelkit.model.texts import read_text


def gather_notes(config: Config, change: Change, accept: Sequence[str] = (), file: Path | None = None) -> Notes:
    """The criteria, numbered in the order of their sources. One that is written twice counts once."""
    found: dict[str, str] = {}
    contexts = []
    for source, criteria, context in _sources(config, change, accept, file):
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
    config: Config, change: Change, accept: Sequence[str], file: Path | None
) -> Iterator[tuple[str, list[str], str]]:
    yield "--accept", [" ".join(printable(text).split()) for text in accept], ""
    if file:
        yield str(file), *_parse(read_text(file))
    for path, oid in _edited_files(config, change).items():
        yield path, *_parse(blob_text(config.repo, oid, path))
    if change.branch and (description := config.repo.config(f"branch.{change.branch}.description")):
        yield printable(f"the description of {change.branch}"), *_parse(printable(description))
    for commit in change.commits:
        if "acceptance" in commit.message.lower():  # the parser is slow to load
            from panelkit.bundle.notes import commit_criteria

            yield f"commit {commit.oid[:12]}", commit_criteria(commit.message), ""


def _parse(text: str) -> tuple[list[str], str]:
    from panelkit.bundle.notes import parse_notes

    return parse_notes(text)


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
