"""Which findings are one defect. In doubt they are two."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from panelkit.findings import events
from panelkit.findings.matching import same_words
from tests.findings.world import after, answered, found, outline, settled

ALIKE = [
    ("A refund can exceed the charge", "Refunds exceed the original charge"),
    ("The lock is not held here", "Lock isn't held"),
    ("Rounding is wrong", "Rounding is still wrong."),
    ("File handle leaked on error", "FILE HANDLE LEAKS ON ERRORS"),
    ("Возврат больше платежа", "возврат больше платежа"),
]
DIFFERENT = [
    ("Missing check for a negative amount", "Missing check for a zero amount"),
    ("SQL injection through the name parameter of search", "SQL injection through the sort parameter of search"),
    ("The lock is released", "The lock is never released"),
    ("A refund can exceed the charge", "A refund can exceed the charge and leaks the token"),
    ("A refund can exceed the charge", "Refund"),
    ("A refund can exceed the charge", "Too much money goes back"),
    ("Off by 1", "Off by 2"),
]


@pytest.mark.parametrize(("first", "second"), ALIKE + DIFFERENT)
def test_a_dismissal_covers_like_words_and_no_others(first, second):
    old = found(first)
    ledger = after(answered("ann", old), settled(old.key), answered("ann", found(second)))
    assert bool(ledger.blocking) == ((first, second) in DIFFERENT)


def test_one_title_with_another_scenario_is_another_defect():
    old = found("Input is not validated", scenario="A negative amount credits the customer twice.")
    assert same_words(old, replace(old, scenario="With a negative amount the customer is credited."))
    assert not same_words(old, replace(old, scenario="A name with a quote breaks the SQL query."))


def test_prose_that_says_more_is_another_refusal():
    old = found("I read it.", None, path=None, scenario="I read it.\nThe lock is never released.")
    assert not same_words(old, replace(old, scenario=f"{old.scenario}\nAnd the token is logged."))


@pytest.mark.parametrize(
    ("edited", "now_at", "raised_at", "blocks"),
    [
        ("nothing", (10, 12), (11, 20), False),
        ("nothing", (10, 12), (13, None), True),
        ("file", (30, 32), (30, 32), False),
        ("file", (30, 32), (31, None), False),
        ("file", (30, 32), (10, 12), True),
        ("file", (30, 32), (30, 40), True),
        ("lines", (10, 12), (10, 12), True),
    ],
)
def test_a_dismissal_covers_the_same_lines_while_they_are_unchanged(edited, now_at, raised_at, blocks):
    old = found("Leak", 10, end_line=12)
    ledger = after(answered("ann", old), settled(old.key))
    move = events.Move(ledger.findings[0].origin, replace(old, line=now_at[0], end_line=now_at[1]), edited)
    again = found("Leak", raised_at[0], end_line=raised_at[1])
    ledger = after([events.Moved("t2", {old.key: move})], answered("bob", again, at="2"), ledger=ledger)
    assert (bool(ledger.blocking), ledger.findings[0].state) == (blocks, "dismissed")


def test_a_dismissal_covers_nothing_in_a_tree_into_which_it_was_not_followed():
    old = found("Leak")
    assert after(answered("ann", old), settled(old.key), answered("ann", found("Leak"), at="2")).blocking


def test_one_dismissal_covers_one_finding_of_an_answer():
    old = found("Leak", 10, end_line=12)
    ledger = after(answered("ann", old), settled(old.key), answered("ann", found("Leak", 10), found("Leak", 12)))
    assert len(ledger.blocking) == 1


def test_two_seats_share_a_finding_at_its_worst_only_where_their_words_agree():
    ledger = after(
        answered("ann", found("A refund can exceed the charge", severity="nit", criteria=["A1"]), found("Slow")),
        answered("bob", found("Refunds exceed the charge", scenario="Twice 60.", criteria=["A2"]), found("Unlogged")),
    )
    assert outline(ledger) == [("F1", "open", ["ann", "bob"]), ("F2", "open", ["ann"]), ("F3", "open", ["bob"])]
    shared = ledger.by_id()["F1"].as_finding()
    assert (shared.severity, shared.scenario, shared.criteria) == ("blocking", "Twice 60.", ["A1", "A2"])


@pytest.mark.parametrize("other", [found("Leak", 40), found("Leak", path="b.py")])
def test_the_same_words_elsewhere_are_another_seats_own_finding(other):
    assert len(after(answered("ann", found("Leak")), answered("bob", other)).findings) == 2


FINDINGS = st.builds(
    found,
    st.sampled_from(["The file is never closed", "Rounding is wrong", "Other"]),
    st.sampled_from([None, 10, 11, 30]),
    st.sampled_from(["blocking", "nit"]),
)


@given(
    st.lists(
        st.tuples(st.sampled_from(["ann", "bob"]), st.lists(FINDINGS, max_size=4)), max_size=2, unique_by=lambda a: a[0]
    )
)
def test_no_finding_is_lost_and_an_answer_counts_once(answers):
    happened = [answered(seat, *findings) for seat, findings in answers]
    ledger = after(*happened)
    known = ledger.by_key()
    for seat, findings in answers:
        assert len({known[finding.key].key for finding in findings}) == len(findings)
        assert all(known[finding.key].raised_by[seat] == finding.severity for finding in findings)
    assert after(*happened, ledger=ledger) == ledger


def test_of_two_alike_findings_the_one_at_the_same_line_is_the_old_one():
    ledger = after(answered("ann", found("Leak", 10)), answered("ann", found("Leak", 12), found("Leak", 10)))
    assert {name: tracked.finding.line for name, tracked in ledger.by_id().items()} == {"F1": 10, "F2": 12}


def test_a_resolved_finding_does_not_hide_its_like_at_a_nearby_line():
    old = found("Leak", 10)
    ledger = after(answered("ann", old), answered("ann", found("Leak", 12), resolved=[old.key]))
    assert [(tracked.state, tracked.finding.line) for tracked in ledger.findings] == [("withdrawn", 10), ("open", 12)]


def test_a_shared_finding_names_the_other_seats_line():
    [shared] = after(answered("ann", found("Leak", 10)), answered("bob", found("Leak", 12))).findings
    assert [(remark.who, remark.text) for remark in shared.finding.remarks] == [("bob", "Leak (line 12)")]
