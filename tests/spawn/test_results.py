import pytest

from panelkit.spawn import LegResult
from panelkit.spawn.causes import CAUSES, classify


def leg(cause=None, **fields):
    return LegResult("s", "v", "command", CAUSES[cause].status if cause else "OK", cause=cause, **fields)


def test_only_a_reviewer_that_could_not_be_had_is_an_outage():
    outages = {"not_installed", "too_old", "logged_out", "out_of_quota", "timeout"}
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
