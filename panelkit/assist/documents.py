"""Files that the user names: a plan or a spec as a change for the gate, or an attachment to a question."""

import os
from dataclasses import replace
from pathlib import Path

import msgspec

from panelkit.config.load import Config
from panelkit.gate.context import ReviewContext
from panelkit.gate.redacted import RedactedChange
from panelkit.git.history import entries_between
from panelkit.git.scratch import Scratch, scratch
from panelkit.git.worktree import current_tree
from panelkit.model.change import ABSENT, Change, Entry, Side, change_id, decode
from panelkit.model.errors import UsageError
from panelkit.model.texts import looks_binary, read_text
from panelkit.store.files import digest


def redacted_project(context: ReviewContext, git: Scratch) -> RedactedChange:
    """What is committed or staged. What differs from the default branch counts as the change."""
    repo, policy = context.repo, context.config.policy.tip
    tree = current_tree(repo)
    fork = repo.merge_base(policy.oid, repo.head) if policy and repo.head else None
    return RedactedChange(git, context.scanner, context.settings, entries_between(repo, repo.tree(fork), tree), tree)


def name_in_project(config: Config, file: Path) -> bytes:
    """Its path from the root; for a file from elsewhere, its bare name."""
    return _from_root(config, file.resolve()) or os.fsencode(file.name)


def _from_root(config: Config, path: Path) -> bytes | None:
    root = config.repo.root
    if root and path.is_relative_to(root) and ".git" not in path.relative_to(root).parts:
        return os.fsencode(path.relative_to(root))
    return None


def read_named(config: Config, file: Path) -> str:
    """Behind a symlink a file has several names, and is private if any of them is."""
    text = read_text(file)
    if not text.strip() or looks_binary(text.encode()):
        raise UsageError(f"{file} holds no text", "Check that it is the right file, and that it is saved.")
    paths = (Path(os.path.abspath(file)), file.parent.resolve() / file.name, file.resolve())
    names = {_from_root(config, path) or os.fsencode(path.name) for path in paths}
    with scratch(config.repo) as git:
        if git.matching(config.settings.private, names):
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
    return replace(context, config=msgspec.structs.replace(context.config, settings=settings)), change
