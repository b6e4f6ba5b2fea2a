from typing import NamedTuple

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from panelkit.findings.standing import Case, Position, standing_of
from panelkit.gate.decide import Evidence, decide
from panelkit.gate.reasons import REASONS
from panelkit.model.decision import Leg, Obstacle
from panelkit.model.review import Finding
from panelkit.model.rows import Code, Raised, Settled, Version

SEATS = ["a", "b", "c"]
FAILURES = ["EMPTY", "TIMEOUT", "ERROR", "DEGRADED", "UNAVAILABLE"]
CODE = Code("a.py", "bug", 3)


class Head(NamedTuple):
    tree: str
    code: frozenset = frozenset()

    def holds(self, code):
        return code in self.code

    carries = holds

    def follows(self, marks):
        return self.tree in marks


def finding(seat, raised_at="head", *settled):
    """A blocking finding whose code the head adds."""
    version = Version(run="r0", change="c", base="base", head=raised_at, marks=(raised_at,))
    words = Finding(severity="blocking", title="Bug")
    case = Case("k", "F1", [Raised(finding="k", seat=seat, version=version, words=words, code=(CODE,))])
    case.settled = [Settled(finding="k", reason="why", who="Ann", time="", **each) for each in settled]
    return standing_of(case, Position(Head("head", frozenset([CODE])), Head("base"), [Head("base")], ["c"]))


def leg(seat, status="OK", verdict="AGREE", **keys):
    return Leg(seat=seat, vendor=keys.pop("vendor", seat), status=status, verdict=verdict, run="r1", **keys)


def obstacle(reason):
    return Obstacle(reason=reason, key=reason, text=reason)


def ruling(**evidence):
    return decide(Evidence(**{"head": "head", "seats": SEATS, "legs": list(map(leg, SEATS))} | evidence))


def any_leg(seat):
    return st.builds(
        leg,
        st.just(seat),
        status=st.sampled_from(["OK"] * 8 + FAILURES),
        verdict=st.sampled_from(["AGREE"] * 6 + ["PARTIALLY AGREE", None]),
        vendor=st.sampled_from(["x", "y"]),
        optional=st.booleans(),
        outage=st.booleans(),
        cause=st.sampled_from([None] * 5 + ["cancelled"]),
    )


boards = st.tuples(*map(any_leg, SEATS)).flatmap(lambda legs: st.sampled_from([legs, legs, legs, legs[:2], ()]))


@settings(max_examples=600)
@given(boards, st.integers(1, 3))
def test_without_findings_a_pass_is_exactly_a_whole_board_of_answers(legs, min_vendors):
    answered = [x for x in legs if x.status == "OK" and x.verdict]
    accounted = [x for x in legs if x.cause != "cancelled" and (x in answered or (x.optional and x.outage))]
    enough = len({x.vendor for x in answered}) >= min_vendors

    outcome = ruling(legs=legs, min_vendors=min_vendors).outcome

    assert outcome == ("pass" if len(accounted) == 3 and enough else "incomplete")


@settings(max_examples=300)
@given(
    boards,
    st.sets(st.sampled_from(list(REASONS))),
    st.sampled_from([None, "covered", "nothing_to_review"]),
    st.sampled_from(["a", "paused", "departed", "elsewhere"]),
    st.sampled_from(["head", "earlier"]),
)
def test_no_approval_override_or_excuse_outweighs_a_finding(legs, accepted, excused, seat, raised_at):
    keys = [f"leg:{seat}", f"doubt:{seat}", f"paused:{seat}", f"absent:{seat}", f"refusal:{seat}:r0"]
    decided = ruling(
        legs=legs,
        findings=[finding(seat, raised_at)],
        paused=["paused"],
        departed=["departed"],
        obstacles=[obstacle(reason) for reason in accepted],
        accepted=dict.fromkeys([*accepted, *keys], "why"),
        excused=excused,
    )
    assert decided.outcome != "pass"
    is_in_doubt = raised_at == "earlier" and seat in ("a", "departed")
    assert any(call.seat == "a" and call.findings for call in decided.calls) == is_in_doubt


@pytest.mark.parametrize(("kept_at", "reason"), [("lower", "disagree"), ("earlier", "leg")])
def test_a_finding_of_a_lower_layer_is_asked_about_there_alone(kept_at, reason):
    standing = [finding("a", kept_at)]
    decided = ruling(findings=standing, below=[("lower", standing)])
    assert (decided.reason, decided.calls) == (reason, [])


@pytest.mark.parametrize(
    ("settled", "reason"),
    [
        ([{"state": "deferred"}], "overridden"),
        ([{"state": "dismissed"}, {"state": "open"}], "disagree"),
        ([{"state": "dismissed", "only_for": ("c",), "seats": ("a",)}], "overridden"),
        ([{"state": "dismissed", "only_for": ("another change",), "seats": ("a",)}], "disagree"),
        ([{"state": "dismissed", "only_for": ("c",), "seats": ("b",)}], "disagree"),
    ],
)
def test_what_a_persons_word_covers(settled, reason):
    assert ruling(findings=[finding("a", "head", *settled)]).reason == reason


@pytest.mark.parametrize("reason", ["secret", "check", "no_notes"])
def test_accepting_what_came_before_the_board_does_not_stand_in_for_it(reason):
    decided = ruling(legs=[], obstacles=[obstacle(reason)], accepted={reason: "why"})
    assert (decided.reason, [call.seat for call in decided.calls]) == ("leg", SEATS)


def test_nothing_more_is_spent_on_a_refused_change():
    assert ruling(legs=[], findings=[finding("a")]).calls == []
    assert len(ruling(legs=[], findings=[finding("a")], fresh=True).calls) == 3


def test_a_board_without_seats_approves_nothing():
    assert decide(Evidence(seats=[], min_vendors=0)).outcome == "incomplete"
