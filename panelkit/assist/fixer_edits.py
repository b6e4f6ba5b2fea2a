"""From what a fixer did to its snapshot to what may go into a patch.

A snapshot is not the project: private files are missing, agent files renamed, symlinks plain, secrets masked.
"""

import glob
from typing import NamedTuple

from panelkit.assist.documents import name_in_project
from panelkit.config.policy import FILE, SIGNERS
from panelkit.gate.context import ReviewContext
from panelkit.gate.redacted import MAX_FILE_BYTES, RedactedChange
from panelkit.git.generated import GeneratedFiles
from panelkit.git.objects import Objects
from panelkit.git.snapshot import INERT, Copy, contents, inert
from panelkit.git.worktree import edited
from panelkit.model.change import ABSENT, SUBMODULE, SYMLINK, Entry, Side, decode
from panelkit.model.texts import is_pointer, is_source, looks_binary
from panelkit.secrets.unmasking import unmasked


class Edited(NamedTuple):
    tree: str
    dropped: list[str]  # each a path, with why its edit was left out


class _Unfit(Exception):
    """An edit that stays out of the patch."""


def denied(context: ReviewContext) -> dict[str, list[str]]:
    """The gitignore patterns that a fixer may not touch, by the reason. Letter case does not count."""
    settings = context.settings
    files = [check.run[0] for check in settings.checks if "/" in check.run[0] and not check.run[0].startswith("/")]
    if context.options.notes:
        files.append(decode(name_in_project(context.config, context.options.notes)))
    rules = (FILE, *SIGNERS.values(), *settings.notes, *settings.guidelines, *map(glob.escape, files))
    return {
        "it sets the terms of the review": ["/" + path.removeprefix("./").strip("/") for path in rules],
        "it is under `fix_deny`": list(settings.fix_deny),
        "it is `private`": list(settings.private),
        "it is under `exclude`, so no reviewer would see the edit": list(settings.exclude),
    }


def take_edits(context: ReviewContext, redacted: RedactedChange, copy: Copy) -> Edited:
    """The change's head, with the edits made to this copy of its snapshot."""
    git, edits, blobs = redacted.git, copy.edits(), contents(redacted.git, redacted.head)
    names = {inert(path): path for path in blobs}
    paths = [names.get(edit.raw_path, edit.raw_path) for edit in edits]
    rules = {
        why: git.matching([pattern.lower() for pattern in patterns], map(_lower, paths))
        for why, patterns in denied(context).items()
    }
    policy = context.config.policy.tip
    generated = GeneratedFiles(git, policy.oid if policy else None).among(paths)
    rules["it is marked as generated, so no reviewer would see the edit"] = set(map(_lower, generated))
    sides, dropped, objects = {}, [], Objects(git)
    try:
        for path, edit in zip(paths, edits, strict=True):
            try:
                if why := next((why for why, matched in rules.items() if _lower(path) in matched), None):
                    raise _Unfit(why)
                sides[path] = _side(redacted, objects, edit, blobs.get(path))
            except _Unfit as unfit:
                dropped.append(redacted.scanner.mask_text(f"{decode(path)}: {unfit}"))
    finally:
        objects.close()
    for path in _displacing(sides, set(blobs)):
        del sides[path]
        dropped.append(redacted.scanner.mask_text(f"{decode(path)}: it would replace something that must stay"))
    return Edited(edited(git, redacted.head, sides), dropped)


def _lower(path: bytes) -> bytes:
    return decode(path).lower().encode()


def _displacing(sides: dict[bytes, Side], present: set[bytes]) -> list[bytes]:
    """New files in the place of a folder that stays, or the reverse. Git would delete what is there."""

    def folders(path: bytes) -> set[bytes]:
        return {path[:at] for at, byte in enumerate(path) if byte == ord("/")}

    staying = present - {path for path, side in sides.items() if side.mode == ABSENT}
    new = sides.keys() - present
    holding = {folder for path in staying for folder in folders(path)} if new else set()
    return sorted(path for path in new if path in holding or folders(path) & staying)


def _side(redacted: RedactedChange, objects: Objects, edit: Entry, original: Side | None) -> Side:
    """What the project is to hold in place of `original`."""
    if SUBMODULE in (edit.old.mode, edit.new.mode):
        raise _Unfit("it is a submodule")
    if SYMLINK in (edit.old.mode, edit.new.mode):
        raise _Unfit("it is a symlink")
    live = edit.raw_path.replace(INERT.encode(), b"")
    if edit.status == "added" and inert(live) != live:
        raise _Unfit("it is a new file for coding agents")
    shown, written = (_text(objects, edit.path, side) for side in (edit.old, edit.new))
    if edit.status == "deleted":
        return edit.new
    real = objects.read(original.oid) if original else b""
    if (restored := unmasked(real, shown, written)) is None:
        raise _Unfit("it rewrites or moves a masked secret")
    before, after = ({hit.fingerprint for hit in redacted.scanner.text(decode(data)).hits} for data in (real, restored))
    if after - before:
        raise _Unfit("it adds a secret")
    return Side(edit.new.mode, redacted.git.write_blob(restored))


def _text(objects: Objects, path: str, side: Side) -> bytes:
    if not side.is_blob:
        return b""
    if objects.require(side.oid).size > MAX_FILE_BYTES:
        raise _Unfit("it is too large to review")
    data = objects.read(side.oid)
    if looks_binary(data) and (not is_source(path) or is_pointer(data)):
        raise _Unfit("it is binary, so no reviewer would see the edit")
    return data
