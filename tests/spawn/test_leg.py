import pytest

from panelkit.spawn import Seat
from panelkit.spawn.invoke import time_limit
from tests.spawn.helpers import Script, leg_of, sh

CODEX = Seat("codex")
BACKED = Seat("codex", lens="locks", fallback=Seat("claude", "opus"))
OBJECTION = "The lock is never released."
QUOTA = ("DEGRADED", "You've hit your usage limit")


@pytest.mark.parametrize(
    ("answers", "status", "cause"),
    [
        (["", "AGREE"], "OK", None),
        ([" \n", ""], "EMPTY", "empty"),
        ([OBJECTION, "DISAGREE"], "OK", None),
        ([OBJECTION, OBJECTION], "DEGRADED", "nonconforming"),
        (["", OBJECTION, "DISAGREE"], "OK", None),
        ([("ERROR", "boom")], "ERROR", "crashed"),
        ([("TIMEOUT", "")], "TIMEOUT", "timeout"),
        ([QUOTA], "DEGRADED", "out_of_quota"),
    ],
)
def test_each_retry_happens_once_and_hard_failures_get_none(answers, status, cause):
    spawn = Script(*answers)
    leg = leg_of(CODEX, spawn=spawn)
    assert (leg.status, leg.cause, len(spawn.prompts)) == (status, cause, len(answers))


def test_a_reply_is_handed_back_in_a_fence_that_it_cannot_close():
    spawn = Script(f"```\n{OBJECTION}", "DISAGREE")
    leg = leg_of(CODEX, "BUNDLE", spawn=spawn)
    assert spawn.prompts[1].endswith(f"````\n```\n{OBJECTION}\n````\n\nBUNDLE")
    assert OBJECTION in leg.log


@pytest.mark.parametrize("second", ["", "Fine by me.", QUOTA, ("TIMEOUT", ""), ("UNAVAILABLE", "")])
def test_an_objection_survives_a_failed_restating(second):
    leg = leg_of(BACKED, spawn=Script(OBJECTION, second))
    assert (leg.status, leg.cause, leg.text) == ("DEGRADED", "nonconforming", OBJECTION)
    assert (leg.outage, leg.fallback) == (False, None)


def test_an_objection_from_an_earlier_run_is_handed_back_and_survives_an_outage():
    spawn = Script(QUOTA)
    leg = leg_of(BACKED, spawn=spawn, handback={"codex": OBJECTION})
    assert OBJECTION in spawn.prompts[0]
    assert (leg.cause, leg.text, leg.outage) == ("nonconforming", OBJECTION, False)
    assert "out of quota" in leg.detail


def test_an_objection_that_only_the_restating_holds_is_the_one_kept():
    assert leg_of(CODEX, spawn=Script("Hello.", "DISAGREE\nSorry.")).text == "DISAGREE\nSorry."


def test_the_callers_check_is_told_to_the_reviewer():
    spawn = Script("AGREE", "code 7\nAGREE")
    leg = leg_of(CODEX, spawn=spawn, check=lambda seat, text: None if "code 7" in text else "quote the code")
    assert leg.usable
    assert "quote the code" in spawn.prompts[1]


def test_a_check_that_breaks_approves_nothing():
    leg = leg_of(CODEX, spawn=Script("AGREE"), check=lambda seat, text: 1 / 0)
    assert (leg.status, leg.text, leg.outage) == ("ERROR", "AGREE", False)


@pytest.mark.parametrize(("text", "status"), [("x" * 40, "OK"), ("x" * 39 + "\n", "DEGRADED")])
def test_advice_needs_forty_characters_and_no_verdict(text, status):
    assert leg_of(CODEX, mode="advisory", spawn=Script(text, text)).status == status


def test_a_fallback_answers_an_outage_and_is_named():
    spawn = Script(QUOTA, "AGREE")
    leg = leg_of(BACKED, spawn=spawn)
    assert (leg.seat, leg.vendor, leg.harness, leg.model) == ("codex", "anthropic", "claude", "opus")
    assert (leg.verdict, leg.fallback) == ("AGREE", "claude:opus")
    assert "codex: out of quota" in leg.detail
    assert "locks" in spawn.prompts[1]


@pytest.mark.parametrize("answer", ["DISAGREE", ("ERROR", "boom"), ("TIMEOUT", OBJECTION), ("UNAVAILABLE", "DISAGREE")])
def test_a_fallback_is_asked_for_nothing_else(answer):
    assert leg_of(BACKED, spawn=Script(answer, "AGREE")).fallback is None


def test_a_fallback_gets_a_folder_of_its_own_kind(tmp_path):
    asked = []
    seat = Seat("codex", fallback=sh("echo AGREE"))
    assert leg_of(seat, workspace=lambda seat: asked.append((seat.name, seat.harness)) or tmp_path).usable
    assert asked[-1] == ("codex", "command")


@pytest.mark.parametrize(("first", "cause"), [("", "budget"), (OBJECTION, "nonconforming"), (QUOTA, "out_of_quota")])
def test_a_spent_budget_stops_retries_and_fallbacks(first, cause):
    leg = leg_of(BACKED, spawn=Script(first, "AGREE"), may_retry=lambda used: False)
    assert leg.cause == cause
    assert "budget" in leg.detail


def test_lone_surrogates_go_neither_out_nor_in():
    assert leg_of(sh("tail -c 2; echo; echo AGREE"), "a\udcff").text == "a?\nAGREE\n"
    assert leg_of(CODEX, spawn=Script("\ud800\nAGREE")).text == "?\nAGREE"


def test_the_time_limit_grows_with_the_bundle():
    assert [time_limit(CODEX, "x" * size) for size in (0, 10 * 1024, 10**6)] == [600, 720, 1800]
    assert time_limit(Seat("codex", timeout=5), "x" * 10**6) == 5
