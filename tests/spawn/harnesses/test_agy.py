"""agy is in no package registry, so a script replays transcripts of its documented format."""

import json
import re

import pytest

from panelkit.spawn import Seat
from panelkit.spawn.probe import probe
from tests.spawn.helpers import install, leg_of
from tests.support.sandbox import FIXTURES

AGY = Seat("agy")


def stand_in(box, transcript="approval", models="true", then="true"):
    review = (
        f"""echo "$@" >{box.root}/args; cat >{box.root}/stdin; cat '{FIXTURES}/transcripts/agy/{transcript}.jsonl'"""
    )
    install(box, "agy", f"case $1 in --version) echo 1.5.4;; models) {models};; *) {review}; {then};; esac")


@pytest.mark.parametrize(
    ("transcript", "status", "cause", "verdict"),
    [
        ("approval", "OK", None, "AGREE"),
        ("refusal", "OK", None, "DISAGREE"),
        ("denied-tool", "EMPTY", "empty", None),
        ("print-timeout", "TIMEOUT", "timeout", None),
        ("interrupted", "DEGRADED", "cut_off", None),
        ("dropped", "DEGRADED", "cut_off", None),
        ("401", "DEGRADED", "logged_out", None),
        ("quota", "DEGRADED", "out_of_quota", None),
        ("500", "ERROR", "server_error", None),
        ("unknown-model", "ERROR", "unknown_model", None),
        ("context", "ERROR", "context_too_long", None),
    ],
)
def test_transcripts_are_judged_by_their_events_even_at_exit_0(box, transcript, status, cause, verdict):
    stand_in(box, transcript)
    leg = leg_of(AGY)
    assert (leg.status, leg.cause, leg.verdict) == (status, cause, verdict)


def test_the_prompt_goes_in_as_one_event_and_usage_comes_back(box):
    stand_in(box)
    leg = leg_of(AGY, "one\ntwo", instructions="")
    assert json.loads((box.root / "stdin").read_text()) == {"event": "user", "message": {"content": "one\ntwo"}}
    assert (leg.input_tokens, leg.output_tokens, leg.answered_model) == (900, 40, "gemini-3.8-flash-high")


def test_it_gets_its_folder_as_a_workspace_and_an_agent_that_only_reads(box):
    stand_in(box)
    folder = box.root / "work"
    (folder / "tree").mkdir(parents=True)

    leg_of(AGY, workspace=lambda seat: folder)

    assert f"--add-dir {folder} --agent panel-reviewer " in (box.root / "args").read_text()
    agent = (folder / ".agents/agents/panel-reviewer/agent.md").read_text()
    assert re.findall(r"^  - (\w+)$", agent, re.M) == ["view_file", "list_dir", "grep_search", "find_by_name"]


def test_a_turn_that_a_denial_ended_names_the_tool(box):
    denied = [{"action": "command", "display_name": "RunCommand"}]
    said = {"event": "step_update", "step_update": {"step_type": "agent_response", "text_delta": "So far:\nAGREE"}}
    result = {"event": "result", "result": {"status": "SUCCESS", "response": "", "denied_actions": denied}}
    install(box, "agy", f"cat >/dev/null; cat <<'END'\n{json.dumps(said)}\n{json.dumps(result)}\nEND")
    leg = leg_of(AGY)
    assert (leg.status, leg.verdict) == ("EMPTY", None)
    assert "denied a tool (command)" in leg.detail


def test_tokens_add_up_over_tries_and_are_put_to_the_budget(box):
    stand_in(box, "denied-tool")
    asked = []
    leg = leg_of(AGY, may_retry=lambda used: asked.append(used) or True)
    assert (asked, leg.input_tokens, leg.output_tokens) == ([940], 1800, 80)


@pytest.mark.parametrize(
    ("spec", "ending"),
    [
        ("agy@max", "s --effort high"),
        ("agy:gemini-3.8-flash@low", "--model gemini-3.8-flash --effort low"),
        ("agy:gemini-3.8-flash-low", "--model gemini-3.8-flash-low"),
        ("agy:claude-sonnet-5", "--model claude-sonnet-5"),
    ],
)
def test_effort_is_given_only_where_agy_takes_it(box, spec, ending):
    stand_in(box)
    leg_of(Seat.parse(spec))
    assert (box.root / "args").read_text().endswith(f"{ending}\n")


def test_logged_out_it_is_never_left_to_open_a_browser(box):
    stand_in(box, models="exit 1")
    leg, found = leg_of(AGY), probe(AGY)
    assert (leg.cause, leg.outage, found.login, found.version) == ("logged_out", True, "no", "1.5.4")
    assert found.remedy == leg.remedy == "run `agy` once and sign in"
    assert not (box.root / "args").exists()


@pytest.mark.parametrize("models", ["exit 2", "echo 'connection refused' >&2; exit 1"])
def test_an_unclear_login_probe_stops_nothing(box, models):
    stand_in(box, models=models)
    assert leg_of(AGY).usable
    assert probe(AGY).login == "unknown"


def test_a_missing_key_does_not_slip_onto_the_subscription(box):
    stand_in(box)
    leg = leg_of(Seat("agy", auth="api_key"))
    assert leg.cause == "logged_out"
    assert "GEMINI_API_KEY" in leg.remedy


def test_missing_and_too_old(box):
    assert (leg_of(AGY).cause, probe(AGY).path) == ("not_installed", None)
    install(box, "agy", "echo 'flag provided but not defined: -input-format' >&2; echo Usage: >&2; exit 2")
    leg = leg_of(AGY)
    assert (leg.status, leg.cause) == ("UNAVAILABLE", "too_old")
    assert "-input-format" in leg.detail
    assert leg_of(Seat("agy", args=["--typo"])).cause == "crashed"


def test_a_stall_is_ended_and_its_text_kept(box, monkeypatch):
    monkeypatch.setattr("panelkit.spawn.harnesses.cli.STALL_SECONDS", 1)
    stand_in(box, "dropped", then="sleep 600")
    leg = leg_of(AGY)
    assert (leg.status, leg.text, leg.outage) == ("TIMEOUT", "AGREE", False)
