"""Reading the hunks of one file's patch."""

from io import StringIO

from unidiff.patch import Hunk, PatchSet

# unidiff misreads some file names, so it is never given a real one.
HEADER = "--- a/file\n+++ b/file\n"


def parse_hunks(hunks: str) -> list[Hunk]:
    """`hunks` is a unified diff from its first "@@" line on."""
    if not hunks:
        return []
    return list(PatchSet(StringIO(HEADER + hunks, newline="\n"))[0])
