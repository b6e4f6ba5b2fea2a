"""Every refusal is made of blocking findings."""

import pytest
from panelkit.findings.part_answers import Question, part_answer
from panelkit.findings.seat_answers import seat_answer
from panelkit.store.answers import Answer

from panelkit.model.change import Change
from panelkit.model.decision import Leg
from panelkit.model.review import Criterion, ParsedReply
from tests.findings.world import after, answered, found

CHANGE = Change(id="c1", kind="push", label="", base="base", head="t1", entries=())
CRITERIA = [Criterion("A1", "It adds up")]
OPEN = found("Leak")


def part(verdict, *findings, earlier=(), proof=True, strict=False, **reply):
    ledger = after(answered("ann", *earlier))
    question = Question("0", CHANGE, CRITERIA, ledger, ledger.open, not proof, strict)
    leg = Leg(seat="ann", vendor="x", status="OK", verdict=verdict, run="r")
    return part_answer(leg, ParsedReply(findings=list(findings), **{"prose": "Bad.\nVery."} | reply), question)


def blocking(said):
    return [finding.title for finding in said.findings if finding.severity == "blocking"]


@pytest.mark.parametrize(
    ("said", "titles"),
    [
        (part("DISAGREE"), ["Bad."]),
        (part("DISAGREE", prose=""), ["Refused without a reason"]),
        (part("DISAGREE", found("Mild", severity="warning"), found("Nit", severity="nit")), ["Mild", "Nit"]),
        (part("DISAGREE", found("Grave"), found("Mild", severity="warning")), ["Grave"]),
        (part("DISAGREE", found("Grave"), criteria={"A1": "unmet"}), ["Grave", "Not met: It adds up"]),
        (part("AGREE", found("Mild", severity="warning"), criteria={"A1": "unmet"}), ["Not met: It adds up"]),
        (part("AGREE", found("Mild", severity="nit", criteria=["A1"]), criteria={"A1": "unmet"}), ["Mild"]),
        (part("PARTIALLY AGREE", found("Mild", severity="warning")), []),
        (part("PARTIALLY AGREE", found("Mild", severity="warning"), strict=True), ["Mild"]),
        (part("DISAGREE", found("New", 50), earlier=[OPEN]), ["New", "Leak"]),
        (part("DISAGREE", found("Leak"), earlier=[OPEN]), ["Leak"]),
        (part("DISAGREE", found("Still there", id="F1"), earlier=[OPEN]), ["Still there"]),
        (part("DISAGREE", found("Other", path="b.py", id="F1"), earlier=[OPEN]), ["Other", "Leak"]),
        (part("DISAGREE", found("New", 50), earlier=[OPEN], resolved=["F1"]), ["New"]),
    ],
)
def test_what_a_reply_objects_to(said, titles):
    assert (blocking(said), said.leg.refuses) == (titles, bool(titles))


def test_a_finding_made_of_prose_holds_all_of_it():
    prose = "Line.\n" * 5000
    assert part("DISAGREE", prose=prose).findings[0].scenario == prose


def test_an_approval_without_proof_resolves_its_blocking_findings_and_no_warning():
    earlier = [OPEN, found("Slow", severity="warning")]
    assert part("AGREE", earlier=earlier, proof=False).resolved_keys == [OPEN.key]
    assert part("AGREE", earlier=earlier).resolved_keys == []


@pytest.mark.parametrize(("second", "titles"), [("met", []), ("unclear", ["Not shown to be met: It adds up"])])
def test_under_strict_an_unclear_criterion_blocks_unless_another_part_settles_it(second, titles):
    parts = {number: part("AGREE", criteria={"A1": word}) for number, word in enumerate(["unclear", second])}
    stored = Answer(change="c1", seat="s", answer_key="q", run="r", time="", split="", count=2, parts=parts)
    assert blocking(seat_answer(stored, CRITERIA, strict=True)) == titles
    assert not seat_answer(stored, CRITERIA).leg.refuses
