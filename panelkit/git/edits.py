"""What became of files, and of their lines, between two trees."""

import re
from collections import Counter
from pathlib import Path
from typing import NamedTuple

from panelkit.git.history import entries_between
from panelkit.git.hunks import hunks_of, parse_hunks
from panelkit.git.scratch import Scratch
from panelkit.git.temporary import temporary_folder
from panelkit.model.change import ABSENT, SUBMODULE, Entry, decode

COMPARED_BYTES = 16_000_000


class FileEdit(NamedTuple):
    path: str  # in the later tree
    old: str  # blob ids
    new: str | None  # None where the file is gone


def file_edits(git: Scratch, old_tree: str, new_tree: str) -> dict[str, FileEdit]:
    """By their path in the earlier tree, the files that were edited, renamed or deleted."""
    raw = git.run("diff-tree", "-r", "-z", "--raw", "--no-abbrev", "--find-renames", old_tree, new_tree)
    fields, edits = iter(raw.split(b"\0")[:-1]), {}
    for summary in fields:
        old_mode, new_mode, old, new, status = summary.decode().lstrip(":").split()
        old_path = decode(next(fields))
        new_path = decode(next(fields)) if status.startswith("R") else old_path
        if old_mode != ABSENT:
            edits[old_path] = FileEdit(new_path, old, None if new_mode in (ABSENT, SUBMODULE) else new)
    return edits


def changed_ranges(git: Scratch, old_blob: str, new_blob: str) -> list[tuple[range, range]]:
    """The numbers of the lines that were replaced, each with the numbers of those that took their place."""
    patch = decode(git.run("diff", "--text", "--unified=0", old_blob, new_blob))
    ranges = []
    for hunk in parse_hunks(hunks_of(patch)):
        # A side without lines is numbered by the line before it.
        old = hunk.source_start + (hunk.source_length == 0)
        new = hunk.target_start + (hunk.target_length == 0)
        ranges.append((range(old, old + hunk.source_length), range(new, new + hunk.target_length)))
    return ranges


def is_part_of(git: Scratch, base: str, tree: str, head: str) -> bool:
    """Whether every line that `tree` adds to `base`, or removes from it, is also added or removed in `head`."""
    whole = {entry.raw_path: entry for entry in entries_between(git.repo, base, head)}
    for entry in entries_between(git.repo, base, tree):
        final = whole.get(entry.raw_path)
        if final is None or final.new.mode != entry.new.mode:
            return False
        if final.new == entry.new:
            continue
        if not entry.new.is_blob or git.repo.objects.require(entry.new.oid).size > COMPARED_BYTES:
            return False
        old = entry.old.oid if entry.old.is_blob else git.write_blob(b"")
        if not _changed_lines(git, old, entry.new.oid) <= _changed_lines(git, old, final.new.oid):
            return False
    return True


def _changed_lines(git: Scratch, old_blob: str, new_blob: str) -> Counter[tuple[str, bytes]]:
    old, new = (git.run("cat-file", "blob", blob).split(b"\n") for blob in (old_blob, new_blob))
    lines: Counter[tuple[str, bytes]] = Counter()
    for removed, added in changed_ranges(git, old_blob, new_blob):
        lines.update(("-", old[number - 1]) for number in removed)
        lines.update(("+", new[number - 1]) for number in added)
    return lines


def is_same_edit(git: Scratch, old: Entry, new: Entry) -> bool:
    """Whether `new` is `old` on another version of the file: the same hunks and context, in the same place."""
    if old == new:
        return True
    sides = (old.old, old.new, new.old, new.new)
    if (old.old.mode, old.new.mode) != (new.old.mode, new.new.mode) or not all(side.is_blob for side in sides):
        return False
    if any(git.repo.objects.require(side.oid).size > COMPARED_BYTES for side in sides):
        return False
    if _hunks_without_numbers(git, old) != _hunks_without_numbers(git, new):
        return False
    # Equal hunks could still be at another copy of their context.
    with temporary_folder() as folder:
        files = [Path(folder, name) for name in ("new base", "old base", "old head")]
        for file, side in zip(files, (new.old, old.old, old.new), strict=True):
            file.write_bytes(git.repo.objects.read(side.oid))
        merged = git.call("merge-file", "--stdout", *map(str, files))
    return merged.returncode == 0 and merged.stdout == git.repo.objects.read(new.new.oid)


def _hunks_without_numbers(git: Scratch, entry: Entry) -> list[bytes]:
    patch = git.run("diff", "--text", entry.old.oid, entry.new.oid)
    return re.split(rb"\n@@ [^\n]*", patch)[1:]
