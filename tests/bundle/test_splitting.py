import difflib
import re

from hypothesis import given
from hypothesis import strategies as st

from panelkit.bundle.splitting import CONTINUED, file_header, split
from panelkit.model.change import FileDiff

LIMIT = 1000
WORDS = st.sampled_from(["", "a", "é", "😀", "\r", "\f", "\u2028", "@@ -1 +1 @@", "\\ ", "+", "-"])
LINES = st.builds(lambda word, times: word * times, WORDS, st.sampled_from([1, 1, 2, 60, 235, 470, 935, 1500]))
EDITS = st.lists(st.tuples(st.sampled_from("  +-"), LINES, st.sampled_from([1, 1, 8])), min_size=1, max_size=20)


def patch(path, edits):
    """A file's diff, with its old and its new lines."""
    old, new = ([f"{line}\n" for mark, line, times in edits if mark != side for _ in range(times)] for side in "+-")
    hunks = "".join(list(difflib.unified_diff(old, new))[2:])
    return FileDiff(path=path, status="modified", hunks=hunks), old, new


def numbered(hunks):
    """Each line as a reader counts it: its mark, its old and its new number, and its text, joined where divided."""
    rows, goes_on = [], False
    for line in re.findall(r"[^\n]*\n", hunks):
        if header := re.match(r"@@ -(\d+)\S* \+(\d+)", line):
            old, new = int(header[1]), int(header[2])
        elif line == CONTINUED:
            goes_on = True
        else:
            mark, text = line[0], line[1:]
            place = (mark, None if mark == "+" else old, None if mark == "-" else new)
            if goes_on:
                *earlier, start = rows.pop()
                assert tuple(earlier) == place
                text = start[:-1] + text
            rows.append((*place, text))
            old, new, goes_on = old + (mark != "+"), new + (mark != "-"), False
    return rows


@given(st.lists(EDITS, min_size=1, max_size=3))
def test_splitting_loses_no_byte_and_keeps_line_numbers_true(files):
    patches = [patch(f"file{number}", edits) for number, edits in enumerate(files)]
    parts = split([diff for diff, _, _ in patches], LIMIT)
    assert all(0 < len("".join(piece.text for piece in part).encode()) <= LIMIT for part in parts)
    for diff, old, new in patches:
        pieces = [piece.text for part in parts for piece in part if piece.path == diff.path]
        assert pieces and all(text.startswith(file_header(diff)) for text in pieces)
        rows = numbered("".join(text.removeprefix(file_header(diff)) for text in pieces))
        assert rows == numbered(diff.hunks)
        for _, old_number, new_number, text in rows:
            assert old_number is None or old[old_number - 1] == text
            assert new_number is None or new[new_number - 1] == text


def test_a_file_that_fits_in_a_part_is_not_divided():
    diffs = [patch(name, [("+", "x" * size, 1)])[0] for name, size in (("a", 300), ("b", 300), ("c", 600))]
    assert [[piece.path for piece in part] for part in split(diffs, LIMIT)] == [["a", "b"], ["c"]]


def test_the_header_tells_what_hunks_cannot():
    diff = FileDiff(path="new\nname", old_path="old", status="renamed", note="executable")
    assert file_header(diff) == 'diff --git a/old "b/new\\nname"\n# renamed; executable\n'
