"""What is particular to copilot. test_vendor_cli.py has what it shares with the other makers' CLIs."""

import json
import threading

import pytest

from panelkit.spawn import Seat
from panelkit.spawn.harnesses import Call
from panelkit.spawn.harnesses.copilot import newest_model, private_home
from panelkit.spawn.probe import probe
from tests.spawn.helpers import leg_of
from tests.support.transcripts import StandIn, load


def test_a_resumed_reply_is_read_whole(box):
    StandIn(box, "copilot", "resumed")
    assert leg_of(Seat("copilot")).verdict == "DISAGREE"


def test_a_cut_off_is_seen_even_without_the_sessions_file(box):
    StandIn(box, "copilot", "cut-off", telemetry="")
    assert leg_of(Seat("copilot")).cause == "cut_off"


def test_an_approval_of_a_shortened_prompt_does_not_count(box):
    StandIn(box, "copilot", stdout='{"type":"session.truncation"}\n' + load("copilot", "approval")["stdout"])
    assert leg_of(Seat("copilot")).cause == "context_too_long"


def test_the_vendor_is_that_of_the_model_that_answered(box):
    StandIn(box, "copilot")
    assert leg_of(Seat("copilot")).vendor == "openai"


@pytest.mark.parametrize(("authenticated", "login"), [(True, "yes"), (False, "no")])
def test_the_probe_asks_about_the_login(box, authenticated, login):
    body = json.dumps({"id": 1, "result": {"isAuthenticated": authenticated}})
    StandIn(box, "copilot", login={"stdout": f"Content-Length: {len(body)}\r\n\r\n{body}", "code": "hang"})
    assert probe(Seat("copilot")).login == login


def test_a_family_is_refused_where_one_model_answers_for_all(box):
    program = StandIn(box, "copilot")
    leg = leg_of(Seat("copilot", "claude", env={"COPILOT_PROVIDER_WIRE_MODEL": "my-deployment"}))
    assert (leg.cause, program.call) == ("unknown_model", None)


def test_a_family_stands_for_its_newest_full_size_model_that_is_enabled():
    models = [{"id": name} for name in ("auto", "gpt-5.4", "gpt-5.5", "gpt-6-luna", "gemini-3.8-flash")]
    models.append({"id": "gpt-7", "policy": {"state": "disabled"}})
    chosen = [newest_model(family, models) for family in ("gpt", "gemini", "claude")]
    assert chosen == ["gpt-5.5", "gemini-3.8-flash", None]


def test_only_the_login_and_the_route_are_copied(tmp_path):
    (tmp_path / "config.json").write_text('// A note.\r\n{"authTokens": {"https://a": 1}, "trustedFolders": ["/"]}')
    (tmp_path / "settings.json").write_text('\ufeff{"proxyUrl": "http://p", /* mine */ "hooks": {},}', "utf-8")
    call = Call(Seat("copilot"), "", tmp_path, tmp_path, {"COPILOT_HOME": str(tmp_path)}, 1, threading.Event())

    copied = {path.name: json.loads(path.read_text()) for path in private_home(call).iterdir()}

    assert copied == {
        "config.json": {"authTokens": {"https://a": 1}},
        "settings.json": {"proxyUrl": "http://p", "effortLevel": "high"},
    }
