"""What became of files, and of their lines, between two trees."""

import re
from pathlib import Path

from panelkit.git.hunks import hunks_of, parse_hunks
from panelkit.git.scratch import Scratch
from panelkit.git.temporary import temporary_folder
from panelkit.model.change import Entry, decode

COMPARED_BYTES = 16_000_000


def renames(git: Scratch, old_tree: str, new_tree: str) -> dict[str, str]:
    """The new path of each file that was renamed, by its old one."""
    listing = ("diff-tree", "-r", "-z", "--name-status", "--find-renames", "--diff-filter=R")
    fields = decode(git.run(*listing, old_tree, new_tree)).split("\0")
    return dict(zip(fields[1::3], fields[2::3], strict=False))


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
