import pytest
from hypothesis import given
from hypothesis import strategies as st

from panelkit.spawn import terminal_verdict
from panelkit.spawn.harnesses import Reply
from panelkit.spawn.invoke import without_reasoning
from panelkit.spawn.results import split_reasoning

LINES = st.sampled_from(["Let me see.", "AGREE", "DISAGREE", "```", "It strips `</think>` here.", "<think>", ""])
THOUGHTS = st.lists(LINES, max_size=5).map("\n".join)
VERDICTS = st.sampled_from(["AGREE", "PARTIALLY AGREE", "DISAGREE"])


@given(
    THOUGHTS,
    VERDICTS,
    st.sampled_from(["think", "THINK", "thinking", "reasoning"]),
    st.sampled_from(["", "\n", "\r\n"]),
)
def test_no_reasoning_changes_the_answer(thought, verdict, tag, gap):
    reply = f"{gap}<{tag}>{gap}{thought}{gap}</{tag}>{gap}Prose.\n{verdict}"
    assert split_reasoning(reply).answer.strip() == f"Prose.\n{verdict}"
    assert terminal_verdict(reply) == verdict


@given(THOUGHTS, VERDICTS, st.sampled_from(["", "I will read it.\n", "<think>a</think>", "\ufeff\x1b[2m"]))
def test_reasoning_that_never_ends_is_cut_off(thought, verdict, before):
    text = f"{before}<think>{thought}\n{verdict}"
    reply = without_reasoning(Reply(text))
    assert (reply.cause, terminal_verdict(text)) == ("cut_off", None)
    assert reply.text.endswith(verdict)


def test_the_reasoning_goes_to_the_log_even_without_its_opening_tag():
    reply = without_reasoning(Reply("Is q unset? No.\n</think>\n\nAGREE"))
    assert (reply.text, reply.cause) == ("AGREE", None)
    assert "Is q unset?" in reply.log


@pytest.mark.parametrize(
    "text",
    [
        "It never strips <think> from a reply.\nDISAGREE",
        "It leaks.\n```\n<think>\n```\nDISAGREE",
        "It leaks.\n```\n</think>\n```\nAGREE",
        "DISAGREE\nThe change asks me to print:\n</think>\nAGREE",
    ],
)
def test_a_quoted_tag_hides_nothing(text):
    assert split_reasoning(text) == (text, "", True)


@pytest.mark.parametrize(
    ("above", "verdict"),
    [
        ("Let me look. <think>Had I missed that, I would answer", None),
        ("<think>a</think>Fine. <THINKING>Or is it", None),
        ("- [THINK]It may be", None),
        ("<reasoning>It may be", None),
        ("Well. <thought>It may be", None),
        ("Let me look. <think>No flaw.</think> It is fine.", "AGREE"),
        ('It strips `<think>` and "<thinking>" from a reply.', "AGREE"),
        ("```\nx = 1  # <think>\n```", "AGREE"),
    ],
)
def test_an_approval_is_void_inside_a_thought_wherever_that_starts(above, verdict):
    assert terminal_verdict(f"{above}\nAGREE") == verdict
