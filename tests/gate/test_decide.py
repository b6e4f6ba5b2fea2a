import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from panelkit.gate.decide import Evidence, decide
from panelkit.gate.reasons import REASONS
from panelkit.model.decision import Leg, Obstacle

SEATS = ["a", "b", "c"]
FAILURES = ["EMPTY", "TIMEOUT", "ERROR", "DEGRADED", "UNAVAILABLE"]


def leg(seat, status="OK", verdict="AGREE", **keys):
    return Leg(seat=seat, vendor=keys.pop("vendor", seat), status=status, verdict=verdict, run="r1", **keys)


def obstacle(reason):
    return Obstacle(reason=reason, key=reason, text=reason)


def any_leg(seat):
    return st.builds(
        leg,
        st.just(seat),
        status=st.sampled_from(["OK"] * 8 + FAILURES),
        verdict=st.sampled_from(["AGREE"] * 6 + ["PARTIALLY AGREE", "DISAGREE", None]),
        vendor=st.sampled_from(["x", "y"]),
        refuses=st.sampled_from([False] * 5 + [True]),
        optional=st.booleans(),
        outage=st.booleans(),
        cause=st.sampled_from([None] * 5 + ["cancelled"]),
    )


boards = st.tuples(*map(any_leg, SEATS)).flatmap(lambda legs: st.sampled_from([legs, legs, legs, legs[:2], ()]))


@settings(max_examples=600)
@given(boards, st.integers(1, 3))
def test_a_pass_is_exactly_a_whole_board_of_approvals(legs, min_vendors):
    approving = [x for x in legs if x.status == "OK" and x.verdict in ("AGREE", "PARTIALLY AGREE")]
    refused = any(x.refuses or x.verdict == "DISAGREE" for x in legs)
    accounted = [x for x in legs if x.cause != "cancelled" and (x in approving or (x.optional and x.outage))]
    enough = len({x.vendor for x in approving}) >= min_vendors

    outcome = decide(Evidence(SEATS, min_vendors, list(legs))).outcome

    assert outcome == ("blocked" if refused else "pass" if len(accounted) == 3 and enough else "incomplete")


@given(boards, st.sets(st.sampled_from(list(REASONS))), st.sampled_from([None, "covered", "nothing_to_review"]))
def test_no_other_override_or_excuse_lifts_a_refusal(legs, accepted, excused):
    evidence = Evidence(
        SEATS,
        legs=list(legs),
        refusals=[leg("gone", verdict="DISAGREE", refuses=True)],
        obstacles=[obstacle(reason) for reason in accepted],
        accepted=dict.fromkeys([*accepted, "leg:gone", "refusal:gone:r0"], "why"),
        excused=excused,
    )
    assert (decide(evidence).outcome, decide(evidence).reason) == ("blocked", "disagree")


@pytest.mark.parametrize("reason", ["secret", "check", "no_notes"])
def test_accepting_what_came_before_the_board_does_not_stand_in_for_it(reason):
    ruling = decide(Evidence(SEATS, obstacles=[obstacle(reason)], accepted={reason: "why"}))
    assert (ruling.outcome, ruling.reason) == ("incomplete", "leg")


def test_an_override_of_one_seat_leaves_the_other():
    legs = [leg("a", verdict="DISAGREE"), leg("b", "TIMEOUT", None), leg("c")]
    assert decide(Evidence(SEATS, legs=legs, accepted={"refusal:a:r1": "why"})).outcome == "incomplete"
    ruling = decide(Evidence(SEATS, legs=legs, accepted={"refusal:a:r1": "why", "leg:b": "why"}))
    assert (ruling.outcome, ruling.reason) == ("pass", "overridden")


def test_a_board_without_seats_approves_nothing():
    assert decide(Evidence([], min_vendors=0)).outcome == "incomplete"
