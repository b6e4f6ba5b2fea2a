"""What holds for every maker's CLI, on transcripts of the real programs."""

import json

import pytest

from panelkit.spawn import Seat
from panelkit.spawn.probe import probe
from tests.contract.scenarios import SCENARIOS
from tests.spawn.helpers import leg_of
from tests.support.hooked import store_claude_login
from tests.support.transcripts import StandIn, load
from tests.support.vendors import KEY, PINNED, SEATS

KEYS = {variable: f"{KEY}-{variable.lower()}" for variable, _, _ in SEATS.values()}
LOGGED_OUT = {
    "codex": {"code": 1, "stderr": "Not logged in\n"},
    "opencode": {"code": 1, "stderr": "Error: Provider not found: loopback\n"},
}


@pytest.fixture(params=SEATS)
def harness(request):
    return request.param


def seat(harness, **keys):
    return Seat(harness, SEATS[harness][2], **keys)


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(box, harness, name):
    StandIn(box, harness, name)
    scenario = SCENARIOS[name]

    leg = leg_of(seat(harness))

    assert (leg.status, leg.cause, leg.verdict) == (scenario.status, scenario.cause, scenario.verdict)
    if name in ("dropped-stream", "cut-off"):
        assert "I read the change." in leg.text
    elif scenario.cause:
        assert leg.text == ""  # an error message is not the model's words


def test_usage_and_the_last_message_are_taken_from_a_review_that_used_a_tool(box, harness):
    StandIn(box, harness, "after-reading")
    requests = 1 if harness == "claude-tui" else 2

    leg = leg_of(seat(harness))

    assert (
        leg.text == 'I read the change.\n```json\n{"findings": [], "resolved": []}\n```\nBundle code: 0123abcd\nAGREE'
    )
    assert (leg.input_tokens, leg.output_tokens) == (1200 * requests, 34 * requests)
    assert leg.cost_usd == (pytest.approx(0.01096) if "claude" in harness else None)
    assert leg.answered_model == (None if harness in ("codex", "opencode") else SEATS[harness][2])


@pytest.mark.parametrize("harness", ["codex", "claude", "gemini", "opencode", "copilot"])
def test_a_refusal_before_a_tool_call_is_not_lost_to_an_approval_after_it(box, harness):
    text = "It leaks.\nDISAGREE"
    said = {
        "codex": {"type": "item.completed", "item": {"type": "agent_message", "text": text}},
        "claude": {"type": "assistant", "message": {"content": [{"type": "text", "text": text}]}},
        "gemini": {"type": "message", "role": "assistant", "content": text},
        "opencode": {"type": "text", "part": {"text": text}},
        "copilot": {"type": "assistant.message", "data": {"content": text}},
    }[harness]
    StandIn(box, harness, "after-reading", stdout=f"{json.dumps(said)}\n{load(harness, 'after-reading')['stdout']}")

    leg = leg_of(seat(harness))

    assert (leg.cause, leg.text.startswith(text)) == ("nonconforming", True)


def test_no_network_is_an_outage(box, harness):
    StandIn(box, harness, "offline")
    leg = leg_of(seat(harness))
    assert (leg.cause, leg.outage) == ("no_network", True)


def test_an_old_release_is_an_outage_that_names_what_it_lacks(box, harness):
    StandIn(box, harness, "old")

    leg = leg_of(seat(harness, args=["--of-the-user"]))

    assert (leg.cause, leg.outage) == ("too_old", True)
    assert "too old: it has no --" in leg.detail
    assert "--of-the-user" not in leg.detail
    assert probe(seat(harness)).problem == leg.detail


def test_a_wrong_argument_of_the_user_is_no_outage(box, harness):
    StandIn(box, harness, stdout="", stderr="error: unknown option '--of-the-user'\n", code=1)
    leg = leg_of(seat(harness, args=["--of-the-user"]))
    assert (leg.cause, leg.outage) == ("crashed", False)


def test_a_current_release_passes_the_probe_unasked(box, harness):
    program = StandIn(box, harness)
    store_claude_login(box)
    found = probe(seat(harness))
    assert (found.problem, found.version, program.call) == (None, "1.2.3", None)
    assert found.login == ("yes" if "claude" in harness else "unknown")


@pytest.mark.parametrize("harness", LOGGED_OUT)
def test_a_seat_that_is_logged_out_is_not_asked(box, harness):
    program = StandIn(box, harness, login=LOGGED_OUT[harness])

    leg = leg_of(seat(harness))

    assert (leg.cause, program.call) == ("logged_out", None)
    assert f"{harness} " in leg.remedy


@pytest.mark.parametrize("harness", ["codex", "claude", "gemini", "opencode", "copilot"])
def test_an_approval_without_its_closing_event_is_no_approval(box, harness):
    *before, _ = load(harness, "approval")["stdout"].splitlines(keepends=True)
    StandIn(box, harness, stdout="".join(before))

    leg = leg_of(seat(harness))

    assert (leg.status, leg.verdict) == ("ERROR", None)
    assert leg.text.endswith("AGREE")


@pytest.mark.parametrize("harness", ["codex", "claude", "gemini", "opencode", "copilot"])
def test_a_silent_program_is_ended_as_stalled(box, harness, monkeypatch):
    monkeypatch.setattr("panelkit.spawn.harnesses.cli.STALL_SECONDS", 0.1)
    StandIn(box, harness, stdout="", code="hang")

    leg = leg_of(seat(harness))

    assert (leg.status, leg.outage) == ("TIMEOUT", True)
    assert "progress" in leg.detail


@pytest.mark.parametrize("auth", ["subscription", "api_key"])
def test_it_gets_the_prompt_its_arguments_its_url_and_at_most_its_own_key(box, harness, auth, monkeypatch):
    for variable, key in KEYS.items():
        monkeypatch.setenv(variable, key)
    program, text, url = StandIn(box, harness), "é" * 200_000, "http://127.0.0.1:1/elsewhere"

    leg_of(seat(harness, auth=auth, url=url, args=["--of-the-user"], lens="rounding"), text)

    argv, env, stdin = program.call.values()
    assert stdin.endswith(text)
    assert "rounding" in stdin
    assert "--of-the-user" in argv
    assert SEATS[harness][2] in " ".join(argv)
    assert url in " ".join([*argv, *env.values()])
    assert set(KEYS.values()) & set(env.values()) == ({KEYS[SEATS[harness][0]]} if auth == "api_key" else set())
    assert KEY not in " ".join(argv)


@pytest.mark.parametrize("harness", ["claude", "opencode"])
def test_a_stub_that_npm_left_is_not_installed_and_the_advice_lets_its_script_run(box, harness):
    StandIn(box, harness).program.write_text("echo 'The install script did not run'\n")
    leg = leg_of(seat(harness))
    assert leg.cause == "not_installed"
    assert leg.remedy.endswith(f" --allow-scripts={PINNED[harness][0]}")
