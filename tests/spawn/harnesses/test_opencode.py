import json

import pytest

from panelkit.spawn import Seat
from panelkit.spawn.harnesses.opencode import Opencode
from tests.spawn.helpers import leg_of
from tests.support.transcripts import StandIn, load
from tests.support.vendors import KEY


def test_a_model_needs_its_provider(box):
    program = StandIn(box, "opencode")
    leg = leg_of(Seat("opencode", "devstral"))
    assert (leg.cause, program.call) == ("unknown_model", None)
    assert "PROVIDER/MODEL" in leg.remedy


def test_a_makers_key_does_not_go_to_a_reseller(box, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    program = StandIn(box, "opencode")

    leg = leg_of(Seat("opencode", "openrouter/anthropic/claude-opus-5", auth="api_key"))

    assert (leg.cause, program.call) == ("logged_out", None)
    assert "key_env" in leg.remedy


@pytest.mark.parametrize(("model", "variant"), [("openai/gpt-6", "xhigh"), ("a/claude-5", "max"), ("a/b", "high")])
def test_the_highest_effort_goes_by_each_vendors_name_for_it(box, model, variant):
    program = StandIn(box, "opencode")
    leg_of(Seat("opencode", model, "max"))
    assert f"--variant={variant}" in program.call["argv"]


def test_errors_that_it_got_over_are_no_reason_to_give_up():
    errors = load("opencode", "500")["stderr"].encode()
    assert Opencode().hopeless(b"", errors)
    assert not Opencode().hopeless(b'{"type":"step_finish","timestamp":9999999999999}', errors)


def test_an_error_that_only_points_at_the_log_is_read_there(box):
    error = {"name": "UnknownError", "data": {"message": "Unexpected server error.", "ref": "err_95a029a6"}}
    log = 'level=ERROR message=failed ref=err_95a029a6 error="Model not found: a/b." cause="..."\n'
    StandIn(box, "opencode", stdout=json.dumps({"type": "error", "error": error}), stderr=log, code=1)

    leg = leg_of(Seat("opencode", "a/b"))

    assert (leg.cause, leg.detail) == ("unknown_model", "Model not found: a/b.")
