import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from panelkit.report.escape import plain, plain_lines


def test_what_could_drive_a_terminal_becomes_visible():
    assert plain("a\x1b[2J\r\n\x9b\u202e\udcff") == r"a\x1b[2J\r\n\x9b\u202e\udcff"


def test_ordinary_text_is_left_alone():
    text = "Café 辉加 👩\u200d🔧 [bold] <b> C:\\dir"
    assert plain(text) == text


def test_layout_is_kept_apart_from_controls():
    assert plain_lines("a\tb\r\nc\rd\n") == ["a   b", r"c\rd"]


@given(st.text(st.characters(categories=["C", "Z", "Ll"], exclude_categories=None)))
def test_the_result_is_one_line_without_controls(text):
    assert len(plain(text).splitlines()) <= 1
    assert not {"Cc", "Cs"} & set(map(unicodedata.category, plain(text)))
