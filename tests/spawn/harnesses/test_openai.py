import json
import threading

import pytest

from panelkit.spawn import Seat
from panelkit.spawn.probe import probe
from tests.contract.scenarios import SCENARIOS
from tests.spawn.helpers import leg_of
from tests.spawn.servers import free_port, serving
from tests.support.model_server import Fail, ModelServer, Say


def seat(url, **keys):
    return Seat("openai", "qwen3:8b", url=f"{url}/v1", **keys)


def chunk(text, finish=None):
    return {"choices": [{"delta": {"content": text}, "finish_reason": finish}]}


def answered_by(answer, **keys):
    with serving(answer) as url:
        return leg_of(seat(url, **keys))


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenarios(name):
    scenario = SCENARIOS[name]
    with ModelServer(scenario.script) as server:
        leg = leg_of(seat(server.url))
    assert (leg.status, leg.cause, leg.verdict) == (scenario.status, scenario.cause, scenario.verdict)
    assert len(server.requests) == (2 if name == "empty" else 1)


def test_usage_and_the_model_that_answered_are_recorded():
    with ModelServer(lambda request: Say("AGREE", model="qwen3:0.6b")) as server:
        leg = leg_of(seat(server.url, effort="low"))
    assert (leg.input_tokens, leg.output_tokens, leg.model_mismatch) == (1200, 34, True)
    assert server.requests[0].body["reasoning_effort"] == "low"


def test_a_key_is_sent_only_when_the_seat_asks(monkeypatch):
    monkeypatch.setenv("ROUTER_KEY", "invented-value\n")
    with ModelServer(lambda request: Say("AGREE") if request.key else Fail("key")) as server:
        assert 'auth = "api_key"' in leg_of(seat(server.url, key_env="ROUTER_KEY")).remedy
        assert leg_of(seat(server.url, key_env="ROUTER_KEY", auth="api_key")).usable
        assert leg_of(seat(server.url, key_env="OTHER_KEY", auth="api_key")).detail == "OTHER_KEY is not set"
    assert [request.key for request in server.requests] == [None, "invented-value"]


def test_a_model_that_does_not_reason_is_asked_again_without_an_effort():
    def answer(request):
        if "reasoning_effort" in json.loads(request.payload):
            return request.json({"error": {"message": "this model does not support thinking"}}, 400)
        return request.json({"choices": [{"message": {"content": "AGREE"}, "finish_reason": "stop"}]})

    assert answered_by(answer).verdict == "AGREE"


def test_a_server_that_is_down_is_an_outage_and_its_password_is_not_shown():
    down = seat(f"http://me:open-sesame@127.0.0.1:{free_port()}")
    leg, found = leg_of(down), probe(down)
    assert (leg.status, leg.cause, leg.outage) == ("UNAVAILABLE", "no_gateway", True)
    assert "cannot reach http://127.0.0.1" in found.problem
    assert "open-sesame" not in f"{leg}{found}"


def test_a_local_server_is_not_reached_through_the_proxy(monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{free_port()}")
    with ModelServer() as server:
        assert leg_of(seat(server.url)).usable


@pytest.mark.parametrize("status", [200, 302, 404])
def test_something_else_at_the_url_is_an_error_that_says_so(status):
    def answer(request):
        request.start(status, "text/html")
        request.wfile.write(b"<html>")

    leg = answered_by(answer)
    assert (leg.status, leg.remedy) == ("ERROR", "check the seat's url")


def test_an_error_in_mid_stream_keeps_the_objection():
    def answer(request):
        request.start()
        request.event(chunk("DISAGREE\u2028it leaks"))
        request.event({"error": {"code": 429, "message": "Rate limit reached"}})

    leg = answered_by(answer)
    assert (leg.cause, leg.text, leg.outage) == ("out_of_quota", "DISAGREE\u2028it leaks", False)


@pytest.mark.parametrize("piece", [b"x" * 2**20, f"data: {json.dumps(chunk('x' * 2**20))}\n\n".encode()], ids=len)
def test_an_endless_reply_is_ended(piece):
    def answer(request):
        request.start()
        while True:
            request.wfile.write(piece)

    assert answered_by(answer).cause == "flooded"


def test_a_silent_server_is_left_at_the_time_limit_or_on_cancel():
    cancel, over = threading.Event(), threading.Event()
    assert answered_by(lambda request: over.wait(60), timeout=0.1).status == "TIMEOUT"
    with serving(lambda request: (cancel.set(), over.wait(60))) as url:
        assert leg_of(seat(url), cancel=cancel).cause == "cancelled"
    over.set()


def test_a_probe_asks_no_model():
    with ModelServer() as server:
        assert (probe(seat(server.url)).problem, server.requests) == (None, [])
    with serving(lambda request: request.json({}, 401)) as url:
        assert probe(seat(url)).login == "no"
