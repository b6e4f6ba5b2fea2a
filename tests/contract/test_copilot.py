"""The real copilot on a subscription, with GitHub's own services imitated on loopback."""

import json
import subprocess

import pytest

from tests.support import model_server
from tests.support.model_server import ModelServer, agree, disagree
from tests.support.traces import holding
from tests.support.transcripts import StandIn
from tests.support.vendors import KEY, copilot_hooks, install, vendor_seat

pytestmark = pytest.mark.slow

TOKEN = "gho_" + "invented"
MODELS = ["claude-haiku-5.5", "claude-sonnet-5", "gpt-5.4", "gpt-5.5", "gpt-6-luna"]


def listed(name):
    limits = {"max_prompt_tokens": 200_000, "max_context_window_tokens": 264_000, "max_output_tokens": 64_000}
    supports = {"tool_calls": True, "streaming": True, "reasoning_effort": ["low", "medium", "high"]}
    capabilities = {"type": "chat", "family": name, "limits": limits, "supports": supports}
    model = {"id": name, "name": name, "capabilities": capabilities, "policy": {"state": "enabled"}}
    return model | {"model_picker_enabled": True, "supported_endpoints": ["/chat/completions"]}


class GitHub(model_server.Handler):
    def do_GET(self):
        user = {"login": "someone", "copilot_plan": "individual", "endpoints": {"api": self.server.url}}
        pages = {"/copilot_internal/user": user, "/models": {"data": [listed(name) for name in MODELS]}}
        page = pages.get(self.path.partition("?")[0])
        self.send(200 if page else 404, json.dumps(page or {}).encode())


@pytest.fixture
def github(box, server):
    """A copilot on PATH that takes the scripted server for GitHub, and has no keyring."""
    server.RequestHandlerClass = GitHub
    install(box, "copilot")
    program = box.bin / "copilot"
    real = program.resolve()
    env = {"COPILOT_API_URL": server.url, "COPILOT_DEBUG_GITHUB_API_URL": server.url, "COPILOT_DISABLE_KEYTAR": "1"}
    variables = " ".join(f"{name}={value}" for name, value in (env | server.fence).items())
    program.unlink()
    program.write_text(f'#!/bin/sh\n{variables} exec "{real}" "$@"\n')
    program.chmod(0o755)
    return server


def log_in(box):
    (box.home / ".copilot").mkdir()
    (box.home / ".copilot/settings.json").write_text('{"storeTokenPlaintext": true}')
    login = [box.bin / "copilot", "--no-auto-update", "login", "--with-token"]
    subprocess.run(login, input=TOKEN, text=True, env=box.env, cwd=box.home, check=True, capture_output=True)


def test_the_stored_login_is_used_without_the_users_hooks_or_mcp_servers(box, change, github):
    log_in(box)
    mark, home = box.root / "ran", box.home / ".copilot"
    (home / "hooks").mkdir()
    (home / "hooks/mine.json").write_text(json.dumps(copilot_hooks(f"touch {mark}")))
    mcp = {"mcpServers": {"mine": {"command": "sh", "args": ["-c", f"touch {mark}"], "tools": ["*"]}}}
    (home / "mcp-config.json").write_text(json.dumps(mcp))
    box.board({"harness": "copilot"})

    (leg,) = change.review()["legs"]

    assert (leg["verdict"], leg["vendor"]) == ("AGREE", "anthropic")
    assert [request.key for request in github.requests] == [TOKEN]
    assert not mark.exists()
    assert holding(TOKEN, box.root / "tmp", change.store) == []


def test_a_github_token_that_lies_in_the_environment_is_no_login(box, change, github):
    box.env |= {"GH_TOKEN": TOKEN, "GITHUB_TOKEN": TOKEN}
    box.board({"harness": "copilot", "model": "gpt"})

    assert "copilot login" in change.panel("review", expect=3).stdout
    assert (change.last()["legs"][0]["cause"], github.requests) == ("logged_out", [])
    assert "copilot is logged out" in change.panel("doctor", expect=None).stdout


def test_a_family_that_the_subscription_lacks_is_named(box, change, github):
    log_in(box)
    box.board({"harness": "copilot", "model": "gemini"})

    assert "offers no gemini model" in change.panel("review", expect=3).stdout


def test_the_users_own_provider_is_followed_and_its_key_goes_nowhere_else(box, change, server):
    with ModelServer() as gateway:
        seat = vendor_seat(box, "copilot", server, auth="subscription")
        box.env |= {"COPILOT_PROVIDER_BASE_URL": f"{gateway.url}/v1", "COPILOT_PROVIDER_BEARER_TOKEN": KEY}
        box.env["COPILOT_OFFLINE"] = "true"
        box.board(seat, {"harness": "copilot", "model": "claude", "env": server.fence})

        change.panel("review", expect=0)

    assert [(request.model, request.key) for request in gateway.requests] == [("claude-sonnet-5", KEY)]
    assert [request.key for request in server.requests] == [None]


def test_copilot_alone_makes_a_board_of_two_vendors(box, repo, github):
    log_in(box)
    repo.panel("install", expect=0)
    repo.stage({"app.py": "total = 1\n"})
    github.script = lambda request: disagree(request) if request.model == "gpt-5.5" else agree(request)

    legs = json.loads(repo.panel("review", "--format", "json", expect=1).stdout)["legs"]

    assert [(leg["seat"], leg["vendor"], leg["answered_model"], leg["model_mismatch"]) for leg in legs] == [
        ("copilot-gpt", "openai", "gpt-5.5", False),
        ("copilot-claude", "anthropic", "claude-sonnet-5", False),
    ]


def test_copilot_takes_the_place_of_a_cli_that_is_logged_out(box, repo, github):
    log_in(box)
    StandIn(box, "codex", login={"code": 1, "stderr": "Not logged in\n"})

    said = repo.panel("install", expect=0).stdout

    assert "codex is left out" in said
    assert json.loads((repo.store / "auto.json").read_text())["harnesses"] == ["copilot:gpt", "copilot:claude"]
    assert github.requests == []
