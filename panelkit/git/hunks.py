"""Reading the hunks of one file's patch."""

from io import StringIO

from unidiff.patch import Hunk, PatchedFile, PatchSet

# unidiff misreads some file names, so it is never given a real one.
HEADER = "--- a/file\n+++ b/file\n"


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
    lines = StringIO(HEADER + hunks, newline="\n")  # to git, a form feed or a lone CR ends no line
    return PatchSet(lines, metadata_only=not keep_lines)[0]
