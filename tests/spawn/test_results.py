import pytest

from panelkit.spawn import Board, LegResult, Seat, invoke_board
from panelkit.spawn.causes import CAUSES, classify
from tests.spawn.helpers import leg_of, sh


def leg(cause=None, **fields):
    return LegResult("s", "v", "command", CAUSES[cause].status if cause else "OK", cause=cause, **fields)


def test_only_a_reviewer_that_could_not_be_had_is_an_outage():
    outages = {"not_installed", "too_old", "logged_out", "out_of_quota", "overloaded", "timeout"}
    assert {cause for cause in CAUSES if leg(cause).outage} == outages | {"no_network", "no_gateway", "not_offered"}
    assert leg("out_of_quota", text="I will start with the tests.").outage


@pytest.mark.parametrize(
    ("cause", "text"),
    [("timeout", "Hm"), ("out_of_quota", "DISAGREE\nas"), ("logged_out", "AGREE"), ("no_network", "It leaks. " * 30)],
)
def test_a_leg_that_has_begun_to_answer_is_no_outage(cause, text):
    assert not leg(cause, text=text).outage


@pytest.mark.parametrize(
    ("asked", "answered", "mismatch"),
    [
        (None, "gpt-6", False),
        ("gpt-6", None, False),
        ("opus", "claude-opus-5-1", False),
        ("opus[1m]", "claude-opus-5-1[1m]", False),
        ("opus", "claude-sonnet-5", True),
        ("auto", "gemini-4-pro", False),
        ("openai/gpt-6.2", "gpt-6.2-2026-08-07", False),
        ("gpt-6", "gpt-6-mini", True),
        ("claude-opus-5-1", "claude-opus-5", True),
        ("qwen3", "qwen3:latest", False),
    ],
)
def test_model_mismatch(asked, answered, mismatch):
    assert leg(model=asked, answered_model=answered).model_mismatch is mismatch


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("You've hit your 5-hour limit", "out_of_quota"),
        ("Your workspace is out of credits. Add credits to continue.", "out_of_quota"),
        ("You hit your spend cap set in your workspace.", "out_of_quota"),
        ("To use Codex with your ChatGPT plan, upgrade to Plus", "out_of_quota"),
        ("You've reached your workspace credit limit", "out_of_quota"),
        ("AI credits balance is too low", "out_of_quota"),
        ("You're out of extra usage", "out_of_quota"),
        ("Your organization is out of usage credits.", "out_of_quota"),
        ("Your usage allocation has been disabled by your admin", "out_of_quota"),
        ("You've run out of your included AI credits for the month.", "out_of_quota"),
        ("Your access token could not be refreshed because your refresh token was already used.", "logged_out"),
        ("your refresh token was revoked", "logged_out"),
        ("Please log out and sign in again.", "logged_out"),
        ("Authentication expired", "logged_out"),
        ("Failed to authenticate: OAuth token revoked.", "logged_out"),
        ("AWS credentials expired or invalid", "logged_out"),
        ("This organization has been disabled.", "logged_out"),
        ("This client is no longer supported for Gemini Code Assist for individuals.", "logged_out"),
        ("Error: No authentication information found.", "logged_out"),
        ("Selected model is at capacity. Please try a different model.", "overloaded"),
        ("Opus is experiencing high load.", "overloaded"),
        ("API Error: 529 Overloaded", "overloaded"),
        ("Overloaded", "overloaded"),
        ("status 503: The model is overloaded. Please try again later.", "overloaded"),
        ("TypeError: no overloaded function matches", "server_error"),
        ("Codex ran out of room in the model's context window.", "context_too_long"),
        ('Error: Model "gpt-9" from --model flag is not available.', "unknown_model"),
        ("timer is at capacity and cannot create a new entry", "crashed"),
        ("fatal: out of memory", "crashed"),
        ("HTTP 429", "out_of_quota"),
        ("Not logged in. Please run /login", "logged_out"),
        ("unexpected status 401 Unauthorized", "logged_out"),
        ("getaddrinfo ENOTFOUND", "no_network"),
        ("status 503", "server_error"),
        ("prompt is too long", "context_too_long"),
        ("model 'x' not found", "unknown_model"),
        ('File "review.py", line 401, in main', "crashed"),
        ("OSError: Disk quota exceeded", "crashed"),
    ],
)
def test_error_messages_are_labelled(words, cause):
    assert classify(words) == cause


@pytest.mark.parametrize(
    "reset",
    ["Try again at Jan 3rd, 2027 4:05 PM", "resets 3pm (Europe/Berlin)", "reset after 2h3m1s", "retry in 41.5s"],
)
@pytest.mark.parametrize("gap", [" ", "\n", " See the docs. " * 40], ids=["same line", "next line", "far on"])
def test_the_time_at_which_a_quota_resets_is_kept(box, reset, gap):
    found = leg_of(sh(f"echo 'Usage limit reached.{gap}{reset}. Sorry.' >&2; exit 1"))
    assert (found.cause, found.detail.count(reset)) == ("out_of_quota", 1)


@pytest.mark.parametrize(("said", "outage"), [("Selected model is at capacity.", True), ("Bad gateway", False)])
def test_a_model_without_capacity_is_a_server_error_and_an_outage(sealed, said, outage):
    seat = Seat("command", command=["sh", "-c", f"echo '{said}' >&2; exit 1"])
    [failed] = invoke_board(Board("test", [seat]), "A change").legs
    assert (failed.cause, failed.outage) == ("server_error", outage)
