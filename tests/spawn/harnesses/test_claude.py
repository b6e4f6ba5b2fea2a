"""Both modes of claude."""

import json

import pytest

from panelkit.spawn import Seat
from tests.spawn.helpers import leg_of
from tests.support.transcripts import StandIn, load
from tests.support.vendors import KEY


@pytest.mark.parametrize("harness", ["claude", "claude-tui"])
def test_a_resumed_reply_is_read_whole(box, harness):
    StandIn(box, harness, "resumed")
    leg = leg_of(Seat(harness))
    assert (leg.text, leg.verdict) == ("The total is one too high.\nDISAGREE", "DISAGREE")


def test_a_reply_that_the_model_broke_off_is_no_approval(box):
    StandIn(box, "claude", stdout=load("claude", "approval")["stdout"].replace('"end_turn"', '"refusal"'))
    assert leg_of(Seat("claude")).cause == "cut_off"


def test_an_objection_in_a_stream_that_stalls_is_kept_and_is_no_outage(box, monkeypatch):
    monkeypatch.setattr("panelkit.spawn.harnesses.cli.STALL_SECONDS", 1)
    streamed, _, _ = load("claude", "refusal")["stdout"].partition('{"type":"assistant"')
    StandIn(box, "claude", stdout=streamed, code="hang")

    leg = leg_of(Seat("claude"))

    assert (leg.status, leg.outage) == ("TIMEOUT", False)
    assert leg.text.endswith("DISAGREE")


@pytest.mark.parametrize(
    ("auth", "given"), [("subscription", "CLAUDE_CODE_OAUTH_TOKEN"), ("api_key", "ANTHROPIC_AUTH_TOKEN")]
)
def test_it_gets_one_way_to_be_billed(box, monkeypatch, auth, given):
    monkeypatch.setenv("CLAUDE_CODE_OAUTH_TOKEN", KEY)
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", KEY)
    program = StandIn(box, "claude")

    leg_of(Seat("claude", auth=auth))

    assert [name for name, value in program.call["env"].items() if value == KEY] == [given]


def test_a_dialog_that_waits_for_a_person_is_shown(box, monkeypatch):
    monkeypatch.setattr("panelkit.spawn.harnesses.claude.START_SECONDS", 1)
    StandIn(box, "claude-tui", stdout="", stderr="\x1b[1mChoose\x1b[2Cthe text style\x1b[0m\r\n")

    leg = leg_of(Seat("claude-tui"))

    assert leg.status == "ERROR"
    assert leg.detail.endswith("Choose the text style")
    assert "by hand" in leg.remedy


def test_an_interactive_session_that_never_stops_times_out(box):
    started = load("claude-tui", "approval")["stdout"].splitlines(keepends=True)[0]
    StandIn(box, "claude-tui", stdout=started)
    leg = leg_of(Seat("claude-tui", timeout=0.5))
    assert (leg.status, leg.outage) == ("TIMEOUT", True)


@pytest.mark.parametrize(("is_error", "verdict"), [(False, "AGREE"), (True, None)])
def test_its_plain_json_format_is_read_too(box, is_error, verdict):
    StandIn(box, "claude", stdout=json.dumps({"type": "result", "is_error": is_error, "result": "Fine.\nAGREE"}))
    assert leg_of(Seat("claude")).verdict == verdict
