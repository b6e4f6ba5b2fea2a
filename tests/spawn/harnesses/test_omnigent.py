import threading

import pytest

from panelkit.spawn import Board, Seat, invoke_board
from panelkit.spawn.probe import probe
from tests.spawn.helpers import install, leg_of, sh
from tests.spawn.servers import Gateway, free_port, host, serving
from tests.support.sandbox import FIXTURES

DELTA = {"type": "response.output_text.delta", "delta": "AGREE"}


@pytest.fixture
def gateway():
    gateway = Gateway()
    with serving(gateway) as gateway.url:
        yield gateway
        gateway.over.set()


def seat(gateway, model="codex/gpt-6", **keys):
    return Seat("omnigent", model, url=gateway.url, **keys)


def test_a_board_fetches_the_catalog_once_and_spreads_over_the_hosts(gateway):
    gateway.hosts += [host("h2", codex=True), host("gone", "offline", codex=True)]
    result = invoke_board(Board("b", [seat(gateway)] * 4), "x")
    assert [(leg.verdict, leg.vendor, leg.input_tokens) for leg in result.legs] == [("AGREE", "openai", 9)] * 4
    assert gateway.requests.count("GET hosts") == gateway.requests.count("GET harnesses") == 1
    assert sorted(session["host_id"] for session in gateway.sessions) == ["h1", "h1", "h2", "h2"]
    assert {session["workspace"] for session in gateway.sessions} == {"/on/host/empty"}
    assert sorted(gateway.deleted) == ["s1", "s2", "s3", "s4"]


def test_seats_that_are_asked_one_by_one_spread_over_the_hosts_too(gateway):
    gateway.hosts.append(host("h2", codex=True))
    for _ in gateway.hosts:
        leg_of(seat(gateway))
    assert {session["host_id"] for session in gateway.sessions} == {"h1", "h2"}


def test_a_model_alone_gets_its_vendors_harness(gateway):
    leg_of(seat(gateway, "opus", effort="max"))
    assert gateway.sessions[0]["executor"] == {"type": "omnigent", "model": "opus", "config": {"harness": "claude-sdk"}}
    assert gateway.sessions[0]["reasoning_effort"] == "max"


def test_every_page_of_the_reply_counts(gateway):
    gateway.messages = ["DISAGREE: it leaks", "AGREE\n{mark}"]
    leg = leg_of(seat(gateway))
    assert (leg.cause, leg.text) == ("nonconforming", "DISAGREE: it leaks\n\nAGREE")


@pytest.mark.parametrize("ending", ["\n{mark}", "\r\n\r\n{mark}\r\n", "\n**{mark}**", "\n `{mark}`."])
def test_the_closing_mark_is_taken_off_the_reply(gateway, ending):
    gateway.messages = [f"Fine.\nAGREE{ending}"]
    leg = leg_of(seat(gateway))
    assert (leg.verdict, leg.text) == ("AGREE", "Fine.\nAGREE")


@pytest.mark.parametrize("text", ["AGREE", "{mark}\nAGREE", "AGREE\nEND-", "AGREE\nEND-0123abcd", "DISAGREE"])
def test_a_reply_that_does_not_end_in_its_own_mark_is_cut_off(gateway, text):
    gateway.messages = [text]
    leg = leg_of(seat(gateway))
    assert (leg.cause, leg.verdict, leg.text) == ("cut_off", None, text.format(mark=gateway.marks["s1"]))


@pytest.mark.parametrize("text", ["", " \n", "{mark}"])
def test_a_reply_of_nothing_or_of_the_mark_alone_is_empty(gateway, text):
    gateway.messages = [text]
    assert leg_of(seat(gateway)).cause == "empty"


@pytest.mark.parametrize(
    ("hosts", "cause", "words"),
    [
        ([], "not_offered", "omnigent host --server"),
        ([host("h", codex="binary-missing", pi=True)], "not_offered", "omnigent setup"),
        ([host("h", codex="needs-auth")], "logged_out", "omnigent setup"),
        ([host("h", codex="version-too-low")], "too_old", "update"),
    ],
)
def test_a_harness_that_no_host_can_run_is_not_swapped(gateway, hosts, cause, words):
    gateway.hosts = hosts
    leg = leg_of(seat(gateway))
    assert (leg.cause, leg.harness, gateway.sessions) == (cause, "omnigent", [])
    assert words in leg.remedy
    assert probe(seat(gateway)).problem == leg.detail


def test_a_gateway_that_is_down_is_another_reason_and_a_fallback_is_named(gateway):
    gateway.broken["GET harnesses"] = 503
    legs = invoke_board(Board("b", [seat(gateway)] * 2), "x").legs
    assert [(leg.status, leg.cause) for leg in legs] == [("UNAVAILABLE", "no_gateway")] * 2
    assert gateway.requests == ["GET harnesses"]
    gateway.url = f"http://127.0.0.1:{free_port()}"
    leg = leg_of(seat(gateway, fallback=sh("echo AGREE")))
    assert (leg.verdict, leg.fallback) == ("AGREE", "command")
    assert "cannot reach" in leg.detail


def test_a_models_key_is_sent_only_for_api_key_auth(gateway, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "invented-key")
    leg_of(seat(gateway))
    gateway.hosts = [host("h", codex="needs-auth")]
    leg_of(seat(gateway, auth="api_key"))
    sent = [session["executor"].get("auth") for session in gateway.sessions]
    assert sent == [None, {"type": "api_key", "api_key": "invented-key"}]
    assert gateway.tokens == {None}


def test_the_servers_own_token_is_sent_and_asked_for(gateway, monkeypatch):
    monkeypatch.setenv("OMNIGENT_REMOTE_AUTH_TOKEN", "invented-token")
    gateway.broken["GET hosts"] = 401
    assert "OMNIGENT_REMOTE_AUTH_TOKEN" in leg_of(seat(gateway)).remedy
    assert gateway.tokens == {"Bearer invented-token"}


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ([], "cut_off"),
        ([{"type": "response.incomplete"}], "cut_off"),
        ([{"type": "response.failed", "response": {"error": {"message": "Error code: 429"}}}], "out_of_quota"),
        ([{"type": "session.status", "status": "failed", "error": None}], "crashed"),
        ([{"type": "response.elicitation_request"}], "crashed"),
    ],
)
def test_a_turn_that_fails_keeps_its_text_and_loses_its_session(gateway, ending, cause):
    gateway.turn = [DELTA, *ending]
    leg = leg_of(seat(gateway))
    assert (leg.cause, leg.text, leg.verdict, gateway.deleted) == (cause, "AGREE", None, ["s1"])


@pytest.mark.parametrize("route", ["GET stream", "POST events", "GET items"])
def test_the_session_is_deleted_whichever_request_fails(gateway, route):
    gateway.broken[route] = 500
    assert (leg_of(seat(gateway)).cause, gateway.deleted) == ("server_error", ["s1"])


def test_heartbeats_are_no_progress(gateway, monkeypatch):
    monkeypatch.setattr("panelkit.spawn.harnesses.http.STALL_SECONDS", 0.5)
    gateway.turn = [None]
    assert (leg_of(seat(gateway)).status, gateway.deleted) == ("TIMEOUT", ["s1"])


def test_the_session_is_deleted_on_cancel(gateway):
    gateway.turn, cancel = [None], threading.Event()
    threading.Thread(target=lambda: (gateway.prompted.wait(60), cancel.set())).start()
    assert (leg_of(seat(gateway), cancel=cancel).cause, gateway.deleted) == ("cancelled", ["s1"])


def test_a_session_that_stays_is_reported_and_its_answer_stands(gateway):
    gateway.broken["DELETE s1"] = 500
    leg = leg_of(seat(gateway))
    assert leg.usable
    assert "s1 could not be deleted" in leg.detail


def test_inside_a_vendors_agent_only_that_vendors_seat_stays_local(box, gateway, monkeypatch):
    monkeypatch.setenv("ANTIGRAVITY_AGENT", "1")
    install(box, "agy", f"cat '{FIXTURES}/transcripts/agy/approval.jsonl'")
    local, remote = invoke_board(Board("b", [seat(gateway, "antigravity/gemini-4"), seat(gateway)]), "x").legs
    assert (local.harness, local.model, local.verdict, remote.harness) == ("agy", "gemini-4", "AGREE", "omnigent")
    assert "on this machine" in local.detail
    assert len(gateway.sessions) == 1


def test_a_probe_starts_no_session(gateway):
    found = probe(seat(gateway))
    assert (found.path, found.version, found.login, found.problem) == (gateway.url, "0.19.1", "yes", None)
    assert gateway.sessions == []
