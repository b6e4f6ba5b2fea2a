"""Patches, their hunks, and what became of files and lines. This loads unidiff, so a passed push does not import it."""

import re
from collections.abc import Mapping, Sequence
from io import StringIO

from unidiff.patch import Hunk, PatchedFile, PatchSet

from panelkit.git.abridging import Line, abridge, abridge_to, renumbered
from panelkit.git.runner import GitError, lines
from panelkit.git.scratch import MAX_MERGED_BYTES, Scratch
from panelkit.model.change import Entry, FileDiff, Side, decode

HEADER = re.compile(rb"^diff --git a/(\d+) b/(\d+)\n", re.M)
MODES = {"100644": "a regular file", "100755": "executable", "120000": "a symbolic link", "160000": "a submodule"}
# unidiff misreads some file names, so it is never given a real one.
ANY_NAME = "--- a/file\n+++ b/file\n"


def patches(
    git: Scratch, entries: Sequence[Entry], limit: int, only_lines: Mapping[bytes, Sequence[int]]
) -> list[FileDiff] | None:
    """A patch for each entry, with renames paired; None where they come to more than `limit` bytes.

    Of the lock files in `only_lines`, just those lines are shown.
    """
    forms, olds, news = [], [], []
    room = limit + sum(git.objects.require(entry.old.oid).size for entry in entries if entry.old.is_blob)
    for entry in entries:
        old, new = _read(git, entry.old), _read(git, entry.new)
        if numbers := only_lines.get(entry.raw_path):
            form = abridge_to(numbers, new)
        else:
            form = abridge(entry.path, old, new)
        forms.append(form)
        olds.append(_in_form(git, entry.old, form.old))
        news.append(_in_form(git, entry.new, form.new))
        if form.new is None and (room := room - len(new)) < 0:
            return None  # no diff is shorter than the growth, so git need not be asked
    found = _compare(git, olds, news, limit)
    if found is None:
        return None

    moved = {source for target, (source, _) in found.items() if source != target}
    diffs = []
    for target, entry in enumerate(entries):
        if target not in moved:
            source, body = found.get(target, (target, b""))  # git is silent where only the mode differs
            diff = _file_diff(entries[source], entry, body)
            note = forms[target].note or forms[source].note
            if note and entries[source].old.oid != entry.new.oid:
                diff.hunks = renumbered(diff.hunks, forms[source].old, forms[target].new)
                diff.note = "; ".join(filter(None, [diff.note, note]))
            diffs.append(diff)
    return diffs


def _read(git: Scratch, side: Side) -> bytes:
    return git.objects.read(side.oid) if side.is_blob else b""


def _in_form(git: Scratch, side: Side, form: Sequence[Line] | None) -> Side:
    if form is None or not side.is_blob:
        return side
    return Side(side.mode, git.write_blob(b"".join(line.text + b"\n" for line in form)))


def _compare(git: Scratch, old: list[Side], new: list[Side], limit: int) -> dict[int, tuple[int, bytes]] | None:
    """For the index of each file that differs, the index of the file that it was, and git's patch.

    Git compares two flat trees whose file names are numbers, so no name needs quoting and no attribute can match.
    """
    trees = _flat_tree(git, old), _flat_tree(git, new)
    process, _, output = git.start("diff-tree", "-p", "--text", "--find-renames", *trees)
    limit += 200 * len(old)  # git's own headers, which are dropped
    with process:
        patch = output.read(limit + 1)
        if len(patch) > limit:
            process.kill()
            return None
    if process.returncode:
        raise GitError("git could not compare the changed files", "Run `git fsck`, then try again.")
    fields = HEADER.split(patch)
    files = zip(fields[1::3], fields[2::3], fields[3::3], strict=True)
    return {int(target): (int(source), body) for source, target, body in files}


def _flat_tree(git: Scratch, sides: Sequence[Side]) -> str:
    rows = [f"100644 blob {side.oid}\t{number}" for number, side in enumerate(sides) if side.is_blob]
    return git.text("mktree", input=lines(rows))


def _file_diff(source: Entry, target: Entry, body: bytes) -> FileDiff:
    diff = FileDiff(path=target.path, status=target.status, hunks=hunks_of(decode(body)).replace("\0", "\\x00"))
    if source is not target:
        diff.status, diff.old_path = "renamed", source.path
    old, new = MODES.get(source.old.mode, ""), MODES.get(target.new.mode, "")
    if old and new and old != new:
        diff.note = f"was {old} (mode {source.old.mode}), is now {new} (mode {target.new.mode})"
    elif MODES["100644"] not in (old, new):
        diff.note = new or old
    return diff


def hunks_of(patch: str) -> str:
    """One file's patch from its first "@@" line on, which is what the other functions take."""
    _, marker, rest = patch.partition("\n@@ ")
    return marker.lstrip("\n") + rest


def parse_hunks(hunks: str) -> list[Hunk]:
    """This takes about eleven times the memory of the text."""
    return list(_parse(hunks, keep_lines=True))


def count_lines(hunks: str) -> tuple[int, int]:
    """How many lines are added, and how many removed."""
    parsed = _parse(hunks, keep_lines=False)
    return parsed.added, parsed.removed


def _parse(hunks: str, *, keep_lines: bool) -> PatchedFile:
    text = StringIO(ANY_NAME + hunks, newline="\n")  # to git, a form feed or a lone CR ends no line
    return PatchSet(text, metadata_only=not keep_lines)[0]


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
    if (old.old.mode, old.new.mode) != (new.old.mode, new.new.mode):
        return False
    for side in (old.old, old.new, new.old, new.new):
        if not side.is_blob or git.repo.objects.require(side.oid).size > MAX_MERGED_BYTES:
            return False
    if _hunks_without_numbers(git, old) != _hunks_without_numbers(git, new):
        return False
    return git.merged_blob(new.old, old.old, old.new) == new.new.oid  # equal hunks could be at a copy of their context


def _hunks_without_numbers(git: Scratch, entry: Entry) -> list[bytes]:
    patch = git.run("diff", "--text", entry.old.oid, entry.new.oid)
    return re.split(rb"\n@@ [^\n]*", patch)[1:]
