from hypothesis import given
from hypothesis import strategies as st

from panelkit.git.diffs import count_lines, hunks_of, parse_hunks

ODD_TEXT = st.lists(st.sampled_from(["a", "\f", "\r", "\u2028", "+", "-", "++ b/x", "@@ -1 +1 @@", "\\"])).map("".join)


@given(st.lists(st.tuples(st.sampled_from("+- "), ODD_TEXT), min_size=1), st.booleans())
def test_only_a_line_feed_ends_a_line(lines, ends_without_one):
    signs = [sign for sign, _ in lines]
    body = "".join(f"{sign}{text}\n" for sign, text in lines) + "\\ No newline at end of file\n" * ends_without_one
    header = f"@@ -1,{len(signs) - signs.count('+')} +1,{len(signs) - signs.count('-')} @@\n"
    hunks = hunks_of(f"diff --git a/x b/x\n--- a/x\n+++ b/x\n{header}{body}")
    assert count_lines(hunks) == (signs.count("+"), signs.count("-"))
    assert "".join(map(str, parse_hunks(hunks)[0])) == body


def test_a_patch_without_hunks_has_no_lines():
    assert count_lines(hunks_of("diff --git a/x b/x\nold mode 100644\nnew mode 100755\n")) == (0, 0)
