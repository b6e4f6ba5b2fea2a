from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from panelkit.report import render
from panelkit.report.escape import UNSAFE
from panelkit.report.markdown import escape
from tests.report.samples import HOSTILE, blocked, everything, passed

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])
MARKS = st.text(st.sampled_from(list("a1 .\n`*_[]()<>!#|\\&;~=-+:@/")), min_size=1, max_size=16)


def structure(markdown):
    """What a renderer would build, apart from text, code spans and the paragraphs of a quotation."""
    tokens = [token for block in PARSER.parse(markdown) for token in [block, *(block.children or [])]]
    loose = ("text", "code_inline", "softbreak", "inline", "paragraph_open", "paragraph_close")
    return [token.type for token in tokens if token.type not in loose]


def test_a_block_for_a_pull_request():
    text = render(blocked(), "markdown")
    assert text.startswith("## Push blocked: codex disagrees.\n")
    for line in (
        "| codex | **DISAGREE** | 48s |  |",
        "| A2 | Refunds never exceed the charge | **unmet** | unclear |",
        "### F1 blocking: A refund can exceed the charge",
        "  27 |     if amount <= remaining:",
        "> Two refunds of 60 against a charge of 100 both succeed.",
        '- accept the risk, on record: `git panel override --reason "..."`',
    ):
        assert line in text.splitlines()


def test_no_local_path_goes_into_a_pull_request():
    assert "/nowhere" not in render(passed(), "markdown")


def test_untrusted_text_changes_no_structure():
    text = render(everything(HOSTILE), "markdown")
    assert structure(text) == structure(render(everything("x"), "markdown"))
    assert set(UNSAFE.findall(text)) == {"\n"}


@given(MARKS.filter(str.strip))
def test_nor_does_any_run_of_marks(text):
    assert structure(render(everything(text), "markdown")) == structure(render(everything("x"), "markdown"))


def test_what_a_forge_would_link_is_code():
    assert escape("ask @all (see #12) at https://x.example") == "ask `@all` (see `#12`) at `https://x.example`"


def test_a_reviewers_code_spans_and_plain_names_stay_readable():
    assert escape("`a[0]` in max_parts, not *this*") == r"`a[0]` in max_parts, not \*this\*"
