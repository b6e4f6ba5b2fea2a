"""Each real CLI, through `git panel review`, against all that its server may do."""

import json
import socket

import pytest

from tests.contract.scenarios import SCENARIOS
from tests.support.model_server import Say, agree
from tests.support.vendors import KEY, SEATS, vendor_seat

pytestmark = pytest.mark.slow

REMEDIES = {
    "out_of_quota": "limit to reset",
    "server_error": "try again",
    "unknown_model": "model",
    "context_too_long": "smaller parts",
    "cut_off": "try again",
    "empty": "try again",
}
LOGINS = {
    "codex": "codex login",
    "claude": "claude auth login",
    "gemini": "GEMINI_API_KEY",
    "opencode": "opencode auth login",
}


def review(change, expect):
    return json.loads(change.panel("review", "--format", "json", expect=expect).stdout)["legs"][0]


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(box, change, server, harness, name):
    scenario = SCENARIOS[name]
    server.script = scenario.script
    box.board(vendor_seat(box, harness, server))

    leg = review(change, scenario.exit_code)

    assert (leg["status"], leg["cause"], leg["verdict"]) == (scenario.status, scenario.cause, scenario.verdict)
    assert leg["outage"] == (name in ("401", "usage-limit"))
    assert {request.key for request in server.requests} == {KEY}
    if scenario.cause:
        assert REMEDIES.get(scenario.cause, SEATS[harness][0]) in leg["remedy"]
    else:
        assert len(server.requests) == 1


@pytest.mark.parametrize("harness", [name for name in SEATS if name != "copilot"])  # with a url, it needs no login
def test_a_logged_out_seat_does_not_fall_back_on_a_key_in_the_environment(box, change, server, harness):
    seat = vendor_seat(box, harness, server, auth="subscription")
    if harness == "opencode":  # only a provider that it knows needs a login
        box.env["ANTHROPIC_API_KEY"] = KEY
        seat["model"] = "anthropic/claude-opus-4-5"
    box.board(seat)

    shown = change.panel("review", expect=3).stdout

    (leg,) = change.last()["legs"]
    assert (leg["status"], leg["cause"], leg["outage"]) == ("DEGRADED", "logged_out", True)
    assert LOGINS[harness.removesuffix("-tui")] in shown
    assert server.requests == []


def test_an_endpoint_that_cannot_be_reached_is_an_outage(box, change, server, harness):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        box.board(vendor_seat(box, harness, server, url=f"http://127.0.0.1:{deaf.getsockname()[1]}"))
        leg = review(change, 3)

    assert (leg["status"], leg["cause"], leg["outage"]) == ("UNAVAILABLE", "no_network", True)


@pytest.mark.parametrize("harness", ["claude", "claude-tui", "copilot"])
def test_a_refusal_that_is_resumed_in_the_middle_of_its_verdict_stays_one(box, change, server, harness):
    def script(request):
        if len(server.requests) == 1:
            return Say(f"The total is one too high.\n{request.proof}\nDIS", "length")
        return Say("AGREE") if len(server.requests) == 2 else agree(request)

    server.script = script
    box.board(vendor_seat(box, harness, server))

    leg = review(change, 1)

    assert leg["verdict"] == "DISAGREE"
