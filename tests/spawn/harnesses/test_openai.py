import json
import socketserver
import threading
import time
from email.utils import formatdate

import httpx
import pytest

from panelkit.spawn import Seat
from panelkit.spawn.harnesses import Failure
from panelkit.spawn.harnesses.http import proxy_for, refusal
from panelkit.spawn.harnesses.openai import _sleep
from panelkit.spawn.probe import probe
from tests.contract.scenarios import SCENARIOS
from tests.spawn.helpers import leg_of
from tests.spawn.servers import Handler, free_port, serving
from tests.support.model_server import Fail, ModelServer, Say


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    """The seconds that would have been waited before each retry."""
    waited = []
    monkeypatch.setattr("panelkit.spawn.harnesses.openai._sleep", lambda seconds, cancel: waited.append(seconds))
    return waited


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
    assert len(server.requests) == {"empty": 2, "500": 3, "usage-limit": 3}.get(name, 1)


def test_usage_and_the_model_that_answered_are_recorded():
    with ModelServer(lambda request: Say("AGREE", model="qwen3:0.6b")) as server:
        leg = leg_of(seat(server.url, effort="low"))
    assert (leg.input_tokens, leg.output_tokens, leg.model_mismatch) == (1200, 34, True)
    assert server.requests[0].body["reasoning_effort"] == "low"
    with ModelServer(lambda request: Say("AGREE", model="gpt-5.5")) as server:
        assert leg_of(seat(server.url)).vendor == "openai"


def test_content_that_comes_as_a_list_is_read_without_its_thinking():
    def answer(request):
        request.start()
        request.event(chunk([{"type": "thinking", "thinking": [{"type": "text", "text": "Maybe\nAGREE"}]}]))
        request.event(chunk([{"type": "text", "text": "It leaks.\n"}, {"type": "text", "text": "DIS"}]))
        request.event(chunk("AGREE", "stop"))

    assert answered_by(answer).text == "It leaks.\nDISAGREE"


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


def approval(**fields):
    return {"choices": [{"message": {"content": "AGREE"}, "finish_reason": "stop"}], **fields}


def busy_once(status, retry_after):
    refusals = [retry_after]

    def answer(request):
        if not refusals:
            return request.json(approval())
        request.send_response(status)
        request.send_header("Retry-After", refusals.pop())
        return request.end_headers()

    return answer


@pytest.mark.parametrize(("status", "header", "pause"), [(429, "7", 7), (503, "0", 1), (500, "soon", 1)])
def test_a_busy_server_is_asked_again_when_it_says(pauses, status, header, pause):
    assert (answered_by(busy_once(status, header)).verdict, pauses) == ("AGREE", [pause])


def test_retry_after_may_be_a_date(pauses, monkeypatch):
    monkeypatch.setattr(time, "time", lambda: 1_000_000)
    assert (answered_by(busy_once(429, formatdate(1_000_030, usegmt=True))).verdict, pauses) == ("AGREE", [30])


@pytest.mark.parametrize(("header", "timeout"), [("3600", None), ("50", 40)])
def test_a_long_wait_is_an_outage_that_says_how_long(pauses, header, timeout):
    leg = answered_by(busy_once(429, header), timeout=timeout)
    assert (leg.detail, leg.outage, pauses) == (f"HTTP 429; try again in {header} s", True, [])


def test_a_wait_can_be_cancelled():
    cancel = threading.Event()
    cancel.set()
    with pytest.raises(Failure, match="cancelled"):
        _sleep(600, cancel)


@pytest.mark.parametrize(
    ("prompt", "tokens", "cause"),
    [
        ("word " * 8000, 4096, "context_too_long"),
        ("word " * 8000, 6000, None),
        ("word " * 8000, 0, None),
        ("word " * 3000, 100, None),
        ("word" + " " * 40_000, 500, None),
    ],
    ids=["cut", "dense tokens", "not counted", "small", "indented"],
)
def test_a_prompt_that_the_server_cut_gives_no_approval(prompt, tokens, cause):
    with serving(lambda request: request.json(approval(usage={"prompt_tokens": tokens}))) as url:
        leg = leg_of(seat(url), prompt)
    assert (leg.cause, leg.verdict) == (cause, None if cause else "AGREE")


@pytest.mark.parametrize(("room", "cause"), [(512, "context_too_long"), (1024, None)])
def test_ollama_is_caught_at_the_smallest_cut(room, cause):
    def answer(request):
        words = len(json.loads(request.payload)["messages"][0]["content"].split())
        request.json(approval(system_fingerprint="fp_ollama", usage={"prompt_tokens": min(words, room)}))

    with serving(answer) as url:
        assert leg_of(seat(url), "word " * 513, instructions="").cause == cause


class SocksProxy(socketserver.StreamRequestHandler):
    """Takes a SOCKS5 connection to a host name, and answers the request itself."""

    def handle(self):
        self.rfile.read(3)
        self.wfile.write(b"\5\0")
        self.server.hosts.append(self.rfile.read(self.rfile.read(5)[4] + 2)[:-2].decode())
        self.wfile.write(b"\5\0\0\1" + bytes(6))
        Handler(self.request, self.client_address, self.server)


@pytest.mark.parametrize("scheme", ["socks5", "socks5h", "socks"])
def test_a_socks_proxy_is_used_whatever_ranges_no_proxy_has(sealed, monkeypatch, scheme):
    with socketserver.TCPServer(("127.0.0.1", 0), SocksProxy) as proxy:
        proxy.hosts, proxy.answer = [], lambda request: request.json(approval())
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        monkeypatch.setenv("all_proxy", f"{scheme}://127.0.0.1:{proxy.server_address[1]}")
        monkeypatch.setenv("NO_PROXY", "fd00::/8,10.0.0.0/8")
        assert (leg_of(seat("http://model.localhost")).verdict, proxy.hosts) == ("AGREE", ["model.localhost"])


@pytest.mark.parametrize(("scheme", "cause"), [("http", "no_network"), ("socks4", "crashed")])
def test_a_proxy_that_does_not_work_is_named_as_the_cause(sealed, monkeypatch, scheme, cause):
    monkeypatch.setenv("HTTP_PROXY", f"{scheme}://me:open-sesame@127.0.0.1:{free_port()}")
    leg = leg_of(seat("http://model.localhost"))
    assert (leg.cause, "proxy" in leg.detail, "open-sesame" in str(leg)) == (cause, True, False)


@pytest.mark.parametrize(
    ("entry", "covered", "other"),
    [
        ("fd00::/8", "[fd12::1]:8080", "[2001:db8::1]"),
        ("10.0.0.0/8", "10.1.2.3", "192.0.2.1"),
        ("[fd12::1]:8080", "[fd12::1]:8080", "[fd12::1]:81"),
        (".Corp.test", "llm.corp.test", "notcorp.test"),
        ("*.corp.test", "llm.corp.test", "corp.test.example"),
        ("llm.test:80", "llm.test", "llm.test:81"),
    ],
)
def test_no_proxy(sealed, monkeypatch, entry, covered, other):
    monkeypatch.setenv("HTTP_PROXY", "127.0.0.1:3128")
    monkeypatch.setenv("NO_PROXY", f"elsewhere.test, {entry},")
    assert [proxy_for(httpx.URL(f"http://{host}/v1")) for host in (covered, other)] == [None, "http://127.0.0.1:3128"]


@pytest.mark.parametrize(
    ("status", "message", "cause"),
    [(503, "The engine is currently overloaded", "overloaded"), (529, "", "overloaded"), (503, "", "server_error")],
)
def test_an_overloaded_model_is_told_from_other_server_errors(status, message, cause):
    response = httpx.Response(status, json={"error": {"message": message}})
    assert refusal(response).cause == cause
