import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from panelkit.spawn import terminal_verdict
from tests.support.sandbox import FIXTURES

CASES = json.loads((FIXTURES / "replies/verdicts.json").read_text())
APPROVALS = st.sampled_from(["AGREE", "PARTIALLY AGREE"])
VERDICTS = st.sampled_from(["AGREE", "PARTIALLY AGREE", "DISAGREE"])
PROSE = st.text("abc xyz.,\n", max_size=40)


@st.composite
def dressed(draw, verdict):
    def one_of(*choices):
        return draw(st.sampled_from(choices))

    word = one_of(str.upper, str.lower, str.title)(verdict)
    mark = one_of("", "*", "**", "_", "__", "`")
    start = one_of("", "  ", "- ", "> ", "3. ", "## ") + one_of("", "Verdict: ", "**Final verdict**: ")
    emoji = one_of("", "", "✅ ", "⚠️ ", "👍🏽")
    end = one_of("", ".", ": see above", " - see above", " \u2014 see above")
    return one_of("{}", "{}", "\x1b[1;32m{}\x1b[0m").format(f"{start}{emoji}{mark}{word}{mark}{end}")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case"])
def test_examples(case):
    assert terminal_verdict(case["reply"]) == case["verdict"]


@given(st.data(), VERDICTS, PROSE, st.sampled_from(["\n", "\r\n"]), st.integers(0, 2))
def test_dressing_and_line_ends_never_change_a_verdict(data, verdict, prose, end, blanks):
    reply = f"{prose}\n{data.draw(dressed(verdict))}" + "\n" * blanks
    assert terminal_verdict(reply.replace("\n", end)) == verdict


@pytest.mark.parametrize("reply", ["❌ AGREE", "👎 AGREE", "☐ AGREE", "AGREE ❌", "AGREE ❓"])
def test_an_emoji_that_says_no_is_no_approval(reply):
    assert terminal_verdict(reply) is None


@given(st.text(), dressed("DISAGREE"))
def test_nothing_before_a_refusal_undoes_it(before, refusal):
    assert terminal_verdict(f"{before}\n{refusal}") == "DISAGREE"


@given(dressed("DISAGREE"), st.text(), APPROVALS.flatmap(dressed))
def test_no_approval_counts_after_a_refusal(refusal, between, approval):
    assert terminal_verdict(f"{refusal}\n{between}\n{approval}") is None


@given(st.sampled_from(["```", "~~~", "````py"]), PROSE, APPROVALS.flatmap(dressed))
def test_no_approval_counts_in_an_open_fence(fence, prose, approval):
    assert terminal_verdict(f"{fence}\n{prose}\n{approval}") is None


@given(APPROVALS, st.from_regex(r"[a-z]{1,9}", fullmatch=True))
def test_no_approval_counts_beside_another_word(approval, word):
    assert terminal_verdict(f"{approval} {word}") is None
    assert terminal_verdict(f"{word}x {approval}") is None


@pytest.mark.parametrize("unit", [" ", "> ", "`", "1", "- ", "#", "-", "my ", "partially "])
@pytest.mark.parametrize("start", ["", "AGREE", "AGREE: "])
def test_a_long_line_does_not_hang_the_patterns(start, unit):
    assert terminal_verdict(f"{start}{unit * 50_000}x DISAGREE") is None
