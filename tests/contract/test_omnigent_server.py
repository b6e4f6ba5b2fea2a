"""The real Omnigent server and one host, through `git panel review`, in front of the scripted model."""

import json
import signal
import subprocess
import threading
from contextlib import ExitStack, suppress
from types import SimpleNamespace

import httpx
import pytest

from panelkit.spawn.process import process_group
from tests.contract.scenarios import SCENARIOS
from tests.spawn.servers import free_port
from tests.support import tools
from tests.support.model_server import Call, ModelServer, agree, calls_then
from tests.support.sandbox import Sandbox, wait_for
from tests.support.vendors import KEY, NEWEST

pytestmark = pytest.mark.slow

HOST_KEY = f"{KEY}-host"
OFFLINE = (
    "DO_NOT_TRACK OMNIGENT_DISABLE_TELEMETRY OMNIGENT_NO_UPDATE_CHECK OMNIGENT_DISABLE_CATALOG_LOOKUP "
    "OMNIGENT_DISABLE_KEYRING OPENAI_AGENTS_DISABLE_TRACING"
)


def listed(url, path, key):
    with suppress(httpx.TransportError):
        return httpx.get(f"{url}/v1/{path}", trust_env=False).json()[key]


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    package = "omnigent" if NEWEST else "omnigent==0.19.1"
    program = tools.pip(package, python=tools.conda("python=3.12") / "python") / "omnigent"
    machine, port = Sandbox(tmp_path_factory.mktemp("omnigent")), free_port()
    url = f"http://127.0.0.1:{port}"
    with ExitStack() as stack:
        model = stack.enter_context(ModelServer())
        log = stack.enter_context((machine.root / "log.txt").open("w"))
        env = {**machine.env, **model.fence, **dict.fromkeys(OFFLINE.split(), "1")}
        env |= {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": HOST_KEY}

        def start(*arguments):
            options = {"cwd": machine.root, "env": env, "stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            stack.enter_context(process_group([program, *arguments, "--no-open"], **options))

        start("server", "--host", "127.0.0.1", "--port", str(port))
        wait_for(lambda: listed(url, "hosts", "hosts") is not None, 180)
        start("host", "--server", url, "--non-interactive")
        wait_for(lambda: any(host["configured_harnesses"] for host in listed(url, "hosts", "hosts")), 180)
        seat = {"harness": "omnigent", "model": "openai-agents/gpt-test", "url": url}
        yield SimpleNamespace(url=url, model=model, seat=seat)


@pytest.fixture
def omnigent(running, box):
    running.model.script, running.model.requests = agree, []
    box.env["OPENAI_API_KEY"] = KEY
    box.board(running.seat)
    yield running
    assert listed(running.url, "sessions", "data") == []


def review(change, expect):
    return json.loads(change.panel("review", "--format", "json", expect=expect, timeout=300).stdout)["legs"][0]


@pytest.mark.parametrize("name", SCENARIOS)
def test_scenario(omnigent, change, name):
    scenario = SCENARIOS[name]
    omnigent.model.script = scenario.script
    leg = review(change, scenario.exit_code)
    assert (leg["status"], leg["cause"], leg["verdict"]) == (scenario.status, scenario.cause, scenario.verdict)
    assert bool(leg["remedy"]) == bool(scenario.cause)
    assert {request.key for request in omnigent.model.requests} == {HOST_KEY}


def test_a_seats_key_reaches_the_model_and_usage_comes_back(omnigent, box, change):
    box.board({**omnigent.seat, "auth": "api_key", "effort": "low"})
    leg, (request,) = review(change, 0), omnigent.model.requests
    assert (request.key, request.model, request.body["reasoning"]["effort"]) == (KEY, "gpt-test", "low")
    assert (leg["input_tokens"], leg["output_tokens"], leg["answered_model"]) == (1200, 34, "gpt-test")


def test_the_tools_that_it_offers_anyway_are_denied(omnigent, change):
    omnigent.model.script = calls_then([Call("sys_session_list", {})])
    review(change, 0)
    assert "Denied by policy" in omnigent.model.requests[-1].tool_results[0]


@pytest.mark.parametrize(
    ("model", "status", "cause"), [("pi/any", "UNAVAILABLE", "not_offered"), ("opus", "DEGRADED", "logged_out")]
)
def test_a_harness_that_the_host_cannot_run(omnigent, box, change, model, status, cause):
    box.board({**omnigent.seat, "model": model})
    leg = review(change, 3)
    assert (leg["status"], leg["cause"], omnigent.model.requests) == (status, cause, [])


def test_an_interrupted_review_deletes_its_session(omnigent, box, change):
    over = threading.Event()
    omnigent.model.script = lambda request: over.wait(120) and agree(request)
    with subprocess.Popen([box.bin / "git-panel", "review"], cwd=change.path, env=box.env) as process:
        wait_for(lambda: omnigent.model.requests)
        assert len(listed(omnigent.url, "sessions", "data")) == 1
        process.send_signal(signal.SIGTERM)
    over.set()
    assert process.returncode == 130
