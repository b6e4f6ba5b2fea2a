"""Patches between blobs.

Git diffs two flat trees whose file names are numbers, so no name needs quoting and no attribute can match.
"""

import re
from collections.abc import Sequence

from panelkit.git.runner import GitError
from panelkit.git.scratch import Scratch
from panelkit.model.change import Entry, FileDiff, Side, decode

HEADER = re.compile(rb"^diff --git a/(\d+) b/(\d+)\n", re.M)
MODES = {"100644": "a regular file", "100755": "executable", "120000": "a symbolic link", "160000": "a submodule"}


def patches(git: Scratch, entries: Sequence[Entry], limit: int) -> list[FileDiff] | None:
    """A patch for each entry, with renames paired; None where they come to more than `limit` bytes."""
    old, new = _flat_tree(git, [e.old for e in entries]), _flat_tree(git, [e.new for e in entries])
    process, _, output = git.start("diff-tree", "-p", "--text", "--find-renames", old, new)
    limit += 200 * len(entries)  # git's own headers, which are dropped
    with process:
        patch = output.read(limit + 1)
        if len(patch) > limit:
            process.kill()
            return None
    if process.returncode:
        raise GitError("git could not compare the changed files", "Run `git fsck`, then try again.")

    fields = HEADER.split(patch)[1:]
    found = {int(to): (int(source), body) for source, to, body in zip(*[iter(fields)] * 3, strict=True)}
    moved = {source for to, (source, _) in found.items() if source != to}
    diffs = []
    for number, entry in enumerate(entries):
        if number not in moved:
            source, body = found.get(number, (number, b""))  # git is silent where only the mode differs
            diffs.append(_file_diff(entries[source], entry, body))
    return diffs


def _flat_tree(git: Scratch, sides: Sequence[Side]) -> str:
    rows = "".join(f"100644 blob {side.oid}\t{number}\n" for number, side in enumerate(sides) if side.is_blob)
    return git.text("mktree", input=rows.encode())


def _file_diff(source: Entry, target: Entry, body: bytes) -> FileDiff:
    _, marker, hunks = body.partition(b"\n@@ ")
    old, new = MODES.get(source.old.mode), MODES.get(target.new.mode)
    if old and new and old != new:
        note = f"was {old} (mode {source.old.mode}), is now {new} (mode {target.new.mode})"
    else:
        note = "" if (new or old) == MODES["100644"] else new or old or ""
    return FileDiff(
        path=target.path,
        status=target.status if source is target else "renamed",
        old_path=None if source is target else source.path,
        note=note,
        hunks=decode(marker[1:] + hunks).replace("\0", "\\x00"),
    )
