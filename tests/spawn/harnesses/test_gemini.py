import json

import pytest

from panelkit.spawn import Seat
from tests.spawn.helpers import install, leg_of
from tests.support.transcripts import StandIn, load


def test_an_approval_whose_ending_is_not_on_record_says_so(box):
    StandIn(box, "gemini", telemetry="")
    leg = leg_of(Seat("gemini"))
    assert (leg.verdict, "a cut-off would not show" in leg.detail) == ("AGREE", True)


@pytest.mark.parametrize(
    ("document", "status"),
    [
        ({"response": "Fine.\nAGREE", "stats": {"models": {}}}, "OK"),
        ({"response": "Fine.\nAGREE", "error": {"message": "it broke"}}, "ERROR"),
        (["AGREE"], "ERROR"),
    ],
)
def test_its_plain_json_format_is_read_too(box, document, status):
    StandIn(box, "gemini", stdout=json.dumps(document, indent=2), telemetry="")
    assert leg_of(Seat("gemini")).status == status


def test_a_helper_models_clean_answer_does_not_hide_the_cut_off(box):
    helper = load("gemini", "approval")["telemetry"].replace('"main"', '"utility_summarizer"')
    StandIn(box, "gemini", telemetry=load("gemini", "cut-off")["telemetry"] + helper)
    assert leg_of(Seat("gemini")).cause == "cut_off"


def test_its_exit_code_tells_that_it_is_logged_out(box):
    StandIn(box, "gemini", stdout="", stderr="Invalid auth method selected.\n", code=41)
    assert leg_of(Seat("gemini")).cause == "logged_out"


def test_the_end_of_the_google_login_is_an_outage_that_points_to_a_key(box):
    ended = "Error: This client is no longer supported for Gemini Code Assist for individuals.\n"
    StandIn(box, "gemini", stdout="", stderr=ended, code=1)
    leg = leg_of(Seat("gemini"))
    assert (leg.cause, leg.outage) == ("logged_out", True)
    assert "GEMINI_API_KEY" in leg.remedy


def test_a_gemini_with_no_login_chosen_does_not_advise_an_export_alone(box):
    StandIn(box, "gemini", stdout="", stderr="Please set an Auth method, or specify GEMINI_API_KEY\n", code=41)
    leg = leg_of(Seat("gemini"))
    assert "only exported is not used" in leg.detail
    assert "/auth" in leg.remedy


def test_only_our_own_session_is_deleted_even_after_a_crash(box):
    chats = box.home / ".gemini/tmp/work/chats"
    chats.mkdir(parents=True)
    (chats / "session-2026-01-01T00-00-0123abcd.jsonl").touch()
    session = """$(echo "$@" | sed -n 's/.*--session-id=\\(.\\{8\\}\\).*/\\1/p')"""
    install(box, "gemini", f'id={session}; [ "$id" ] && touch "{chats}/session-2026-01-01T00-00-$id.jsonl" && exit 7')

    leg = leg_of(Seat("gemini"))

    assert leg.detail == "exit code 7"
    assert [path.name for path in chats.iterdir()] == ["session-2026-01-01T00-00-0123abcd.jsonl"]
