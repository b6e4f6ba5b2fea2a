"""Files that the user names: a plan or a spec as a change for the gate, or an attachment to a question."""

import os
from dataclasses import replace
from pathlib import Path

import msgspec

from panelkit.assist.advice import redacted_project
from panelkit.config.load import Config
from panelkit.gate.context import ReviewContext
from panelkit.git.scratch import scratch
from panelkit.model.change import ABSENT, Change, Entry, Side, change_id, decode
from panelkit.model.errors import UsageError
from panelkit.model.texts import looks_binary, read_text
from panelkit.store.files import digest


def name_in_project(config: Config, file: Path) -> bytes:
    """Its path from the root; for a file from elsewhere, its bare name."""
    path, root = file.resolve(), config.repo.root
    inside = path.relative_to(root) if root and path.is_relative_to(root) else None
    return os.fsencode(inside if inside and ".git" not in inside.parts else file.name)


def read_named(config: Config, file: Path) -> str:
    text = read_text(file)
    if not text.strip() or looks_binary(text.encode()):
        raise UsageError(f"{file} holds no text", "Check that it is the right file, and that it is saved.")
    with scratch(config.repo) as git:
        if git.matching(config.settings.private, [name_in_project(config, file)]):
            raise UsageError(f"{file} is `private`, so it is sent to no seat", "Copy what may be read to another file.")
    return text


def as_document(context: ReviewContext, file: Path) -> tuple[ReviewContext, Change]:
    """The change that adds this file to the project, and the context without all that is about code or a branch."""
    repo, text, path = context.repo, read_named(context.config, file), name_in_project(context.config, file)
    with scratch(repo) as git:
        blob = git.write_blob(text.encode())
        entry = Entry(path, Side(ABSENT, "0" * len(blob)), Side("100644", blob))
        head = git.hand_over(git.edit_tree(redacted_project(context, git).snapshot.tree, {path: entry.new}))
    change = Change(
        id=digest("document", change_id([entry])),  # not that of a push which adds the same file
        kind="document",
        label=decode(path),
        base=repo.tree(None),
        head=head,
        entries=(entry,),
        thread=f"document {decode(path)}",
    )
    settings = msgspec.structs.replace(context.settings, checks=(), exclude=(), notes=(), require_notes=False)
    return replace(context, config=replace(context.config, settings=settings)), change
