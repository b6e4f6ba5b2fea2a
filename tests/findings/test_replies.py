"""Every refusal is made of blocking findings, and one defect is one finding."""

import pytest

from panelkit.findings.matching import same_words
from panelkit.findings.replies import Question, completed_findings
from panelkit.model.decision import Leg
from panelkit.model.review import Criterion
from tests.findings.world import BUG, PAD, REFUSED, found

CRITERIA = [Criterion("A1", "It adds up")]
MILD, NIT = found("Mild", severity="warning"), found("Nit", severity="nit")
UNMET = {"criteria": {"A1": "unmet"}}
slow = pytest.mark.slow


def blocking(verdict, *findings, met_elsewhere=None, **leg):
    said = {"prose": "Bad.\nVery.", "refuses": verdict == "DISAGREE" or leg == UNMET} | leg
    question = Question("key", {"ann"}, [], CRITERIA, met_elsewhere=met_elsewhere)
    leg = Leg(seat="ann", vendor="x", status="OK", verdict=verdict, **said)
    return [each.title for each in completed_findings(leg, list(findings), [], question) if each.severity == "blocking"]


@pytest.mark.parametrize(
    ("said", "titles"),
    [
        (blocking("DISAGREE"), ["Bad."]),
        (blocking("DISAGREE", prose=""), ["Refused without a reason"]),
        (blocking("DISAGREE", MILD, NIT), ["Mild", "Nit"]),
        (blocking("DISAGREE", found("Grave"), MILD), ["Grave"]),
        (blocking("DISAGREE", found("Grave"), **UNMET), ["Grave", "Not met: It adds up"]),
        (blocking("AGREE", MILD, **UNMET), ["Not met: It adds up"]),
        (blocking("AGREE", found("Mild", severity="nit", criteria=["A1"]), **UNMET), ["Mild"]),
        (blocking("PARTIALLY AGREE", MILD), []),
        (blocking("AGREE", criteria={"A1": "unclear"}, met_elsewhere=[]), ["Not shown to be met: It adds up"]),
        (blocking("AGREE", criteria={"A1": "unclear"}, met_elsewhere=["A1"]), []),
    ],
)
def test_what_a_reply_objects_to(said, titles):
    assert said == titles


@pytest.mark.parametrize(
    ("first", "second", "is_same"),
    [
        ("A refund can exceed the charge", "Refunds exceed the original charge", True),
        ("The lock is not held here", "Lock isn't held", True),
        ("File handle leaked on error", "FILE HANDLE LEAKS ON ERRORS", True),
        ("Возврат больше платежа", "возврат больше платежа", True),
        ("重试时会重复扣款", "重试时可能会重复扣款", True),
        ("重试时会重复扣款", "文件句柄没有关闭", False),
        ("A refund can exceed the charge", "The token is logged", False),
    ],
)
def test_like_words(first, second, is_same):
    assert same_words(found(first), found(second)) == is_same


def test_prose_that_says_more_is_another_refusal():
    old = found("I read it.", None, path=None, scenario="I read it.\nThe lock is never released.")
    assert not same_words(old, found("I read it.", None, path=None, scenario=f"{old.scenario}\nThe token is logged."))


@pytest.fixture
def refused(world):
    world.commit(REFUSED)
    world.say(found())
    return world


def test_two_seats_share_a_finding_where_place_and_words_are_close(world):
    world.commit(REFUSED)
    world.say(found(severity="nit", scenario="On a retry."), found("Slow", 12))
    world.say(found("Refunds are paid twice on a retry", 11), found("Unlogged"), found(line=19), seat="bob")
    [shared] = [finding for finding in world.findings() if len(finding.seats) == 2]
    assert (len(world.findings()), shared.severity, shared.title) == (4, "blocking", "A refund is paid twice")
    assert [(remark.who, remark.text) for remark in shared.remarks] == [("bob", "Refunds are paid twice on a retry")]


def test_ids_go_by_severity_and_place_and_not_by_who_was_first(world):
    world.commit(REFUSED)
    world.say(found("Late", 15), found("Mild", 1, "warning"), found("Early", 2))
    assert {finding.id: finding.title for finding in world.findings()} == {"F1": "Early", "F2": "Late", "F3": "Mild"}


@pytest.mark.parametrize(
    ("again", "resolved", "blocks"),
    [
        (found("Other", 19), [], ["F1", "F2"]),
        (found("Still there", id="F1"), [], ["F1"]),
        pytest.param(found("Other", 1, path="b.py", id="F1"), [], ["F1", "F2"], marks=slow),
        pytest.param(found(line=12), ["F1"], ["F2"], marks=slow),
    ],
)
def test_a_refusal_keeps_what_it_does_not_resolve(refused, again, resolved, blocks):
    refused.commit({"b.py": "fine = 1\n"})
    refused.say(again, resolved=resolved)
    assert refused.blocking() == blocks


def test_an_approval_without_proof_resolves_its_blocking_findings_and_no_warning(world):
    world.commit(REFUSED)
    world.say(found(), MILD)
    assert world.say().refuses
    world.say(question={"approval_resolves": True})
    assert world.states() == {"F1": "withdrawn", "F2": "open"}


def test_without_an_edit_only_the_very_seat_can_take_a_finding_back(refused):
    refused.say(resolved=["F1"], question={"seat_key": "a weaker model"})
    refused.say(resolved=["F1"], seat="heir", question={"speaks_for": {"heir", "ann"}})
    assert [finding.seats for finding in refused.findings() if finding.blocks] == [["ann"]]
    refused.commit({"a.py": PAD})
    refused.say(resolved=["F1"], seat="heir", question={"speaks_for": {"heir", "ann"}})
    assert refused.states() == {"F1": "fixed"}


CALLER = {"web.py": "handle_request(refund)\n"}


@pytest.mark.parametrize(
    ("files", "again", "blocks"),
    [
        ({"a.py": "import os\n" + REFUSED["a.py"]}, found("Refunds are paid twice", 11), []),
        ({"a.py": REFUSED["a.py"].replace(BUG, "refund(\n  twice)\n")}, found(), []),
        ({"a.py": REFUSED["a.py"].replace(BUG, "refund(thrice)\n")}, found(), ["F2"]),
        ({"a.py": REFUSED["a.py"].replace(BUG, BUG + "refund(again)\n")}, found(line=11), ["F2"]),
        (CALLER, found("The token is logged", id="F1"), ["F2"]),
        (CALLER, found(scenario="Now from web.py."), ["F2"]),
        (CALLER, found(scenario="Through handle_request."), ["F2"]),
        (CALLER, found(reopens="F1"), ["F1"]),
    ],
)
def test_a_dismissal_covers_a_repeat_and_nothing_new(refused, files, again, blocks):
    refused.dismiss()
    refused.commit(files)
    refused.say(again)
    assert refused.blocking() == blocks


@slow
def test_a_finding_that_has_landed_dismissed_is_reopened_for_the_change_that_ends_its_reason(refused):
    refused.dismiss()
    refused.land()
    refused.commit({"a.py": REFUSED["a.py"] + "call_it()\n"})
    refused.say(found(reopens="F1"))
    assert refused.blocking() == ["F1"]


def test_a_dismissed_warning_does_not_cover_a_blocking_finding(world):
    world.commit(REFUSED)
    world.say(found(severity="warning"))
    world.dismiss()
    world.say(found(), seat="bob")
    assert world.blocking() == ["F2"]
