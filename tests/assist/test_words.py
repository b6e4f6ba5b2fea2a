"""Reading what advisers write, and adding to what people wrote."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from panelkit.assist.advice import Plan, assign_slices, banner, read_plan, with_criteria
from panelkit.notes.parse import parse_notes

CRITERIA = ["A refund never exceeds the charge", "A refund of zero is refused"]
ONE, TWO = CRITERIA
PLAN = Plan(CRITERIA, ["Are fees refunded?"])


@pytest.mark.parametrize(
    "reply",
    [
        str(PLAN),
        f"Here is my plan.\r\n\r\n**Acceptance Criteria:**\r\n1. {ONE}\r\n2. {TWO}\r\n\r\n**Open questions:**\r\n"
        "1. Are fees\r\n   refunded?\r\n",
        f"Sure!\n```markdown\n{PLAN}```\nAnything else?",
        f"I read the code, and it is small.\n\n- {ONE}\n- {TWO}\n\nThat is all.\n\nOpen questions: Are fees refunded?",
        f"### Questions\n* Are fees refunded?\n### Acceptance\n- [ ] {ONE}\n- [ ] {TWO}\n\nI hope that this helps.",
        f"## Acceptance criteria\n{ONE}\n{TWO}\n## Open questions\nAre fees refunded?",
    ],
)
def test_a_plan_in_the_forms_that_models_write(reply):
    assert read_plan(reply) == PLAN


@pytest.mark.parametrize("reply", ["I am sorry, but I cannot do that.", "## Open questions\n- What is a refund?", ""])
def test_prose_and_questions_are_no_criteria(reply):
    assert read_plan(reply).criteria == []


@pytest.mark.parametrize("questions", [[], ["Are fees refunded?"]])
def test_a_printed_plan_serves_as_notes(questions):
    printed = str(Plan(CRITERIA, questions))
    assert parse_notes(printed)[0] == CRITERIA and read_plan(printed).questions == questions


PIECES = [
    "Totals stay exact.",
    "- Tax is added",
    "## Acceptance",
    "## Later",
    "# Refunds",
    "```",
    "<!-- hint -->",
    "",
    ONE,
]


@given(st.lists(st.sampled_from(PIECES), max_size=6).map("\n".join))
def test_saving_keeps_the_text_and_every_criterion_and_can_be_repeated(description):
    saved = with_criteria(description, CRITERIA)
    assert description.rstrip() in saved
    assert set(parse_notes(saved)[0]) == {*parse_notes(description)[0], *CRITERIA}
    assert with_criteria(saved, CRITERIA) == saved


@pytest.mark.parametrize(
    ("reply", "is_banner"),
    [
        ("Error: 429 Too Many Requests. Try again in a minute.", True),
        ("[API Error: the quota for this project is exhausted]", True),
        ("ConnectionError: the gateway refused the connection", True),
        ("You've hit your usage limit. It resets at 3pm (UTC).", True),
        ("Not logged in · Please run /login to go on with this", True),
        ("Error handling is fine: return 401 Unauthorized, and rate limit by user.", False),
        ("Error: that is what line 3 prints. " + "It does so because the list is empty. " * 12, False),
    ],
)
def test_banners(reply, is_banner):
    assert bool(banner(reply)) == is_banner


@pytest.mark.parametrize("count", range(1, 7))
def test_every_slice_is_dealt_and_every_seat_has_one(count):
    dealt = assign_slices([f"seat{n}" for n in range(count)])
    slices = [piece for pieces in dealt.values() for piece in pieces]
    assert all(dealt.values()) and len(set(slices)) == 4 and len(slices) == max(4, count)
