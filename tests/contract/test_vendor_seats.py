"""A seat's keys reach the real CLI, and what the CLI reports reaches the decision."""

import json
import threading

import psutil
import pytest

from panelkit.spawn import Board, Seat, invoke_board
from panelkit.spawn.probe import probe
from tests.support.model_server import Say, agree, calls_then
from tests.support.sandbox import wait_for
from tests.support.vendors import KEY, NEWEST, PINNED, SEATS, reading, vendor_seat
from tests.support.wire import INPUT_TOKENS, OUTPUT_TOKENS

pytestmark = pytest.mark.slow

# A seat's model and effort, and how that effort must look in the request.
EFFORTS = {
    "codex": ("gpt-6.2-sol", "max", '"effort": "xhigh"'),
    "claude": ("claude-sonnet-5-6", "low", '"effort": "low"'),
    "claude-tui": ("claude-sonnet-5-6", "max", '"effort": "max"'),
    "gemini": ("gemini-3.8-flash", "low", '"thinkingLevel": "LOW"'),
    "opencode": ("openai/gpt-5.5", "max", '"effort": "xhigh"'),
    "copilot": ("gpt-5.5", "max", '"reasoning_effort": "xhigh"'),
}


def test_model_effort_lens_and_a_large_diff_arrive_whole(box, repo, server, harness):
    model, effort, sign = EFFORTS[harness]
    lines = [f"@app\tdef rule_{number}(): return 'é $HOME `x` {number}'  # /help !ls" for number in range(4050)]
    lines += ["@tree.command()", "import button from '@/app'", "# ask @generalist"]
    repo.stage({"rules.py": "\n".join(lines) + "\n"})
    box.env["TEAM_KEY"] = KEY + "-team"
    seat = vendor_seat(box, harness, server, model=model, effort=effort, lens="rounding of money", key_env="TEAM_KEY")
    box.board(seat, part_bytes=300_000)

    leg = repo.review()["legs"][0]

    (request,) = server.requests
    diff = "".join(f"+{line}\n" for line in lines)
    assert len(diff.encode()) > 250_000
    assert diff in request.text
    assert "rounding of money" in request.text
    assert sign in json.dumps(request.body)
    assert (request.model, request.key) == (model.rpartition("/")[2], KEY + "-team")
    assert (leg["verdict"], leg["input_tokens"], leg["output_tokens"]) == ("AGREE", INPUT_TOKENS, OUTPUT_TOKENS)
    assert bool(leg["cost_usd"]) == (harness in ("claude", "claude-tui", "opencode"))


@pytest.mark.parametrize("harness", ["claude", "gemini"])
def test_another_model_than_the_one_asked_for_is_shown(box, change, server, harness):
    server.script = lambda request: Say(agree(request).text, model=f"{harness}-smaller")
    box.board(vendor_seat(box, harness, server))

    leg = change.review()["legs"][0]

    assert (leg["answered_model"], leg["model_mismatch"]) == (f"{harness}-smaller", True)


def test_all_seats_share_one_folder_run_after_run(box, change, server):
    by_model = {model.rpartition("/")[2]: harness for harness, (_, _, model) in SEATS.items()}
    server.script = lambda request: calls_then([reading(by_model[request.model], "tree/app.py")])(request)
    box.board(*(vendor_seat(box, harness, server) for harness in (*SEATS, "gemini")))

    for version in ("first", "second"):
        change.stage({"app.py": f"VERSION = '{version}'\n"})
        server.requests.clear()

        legs = change.review()["legs"]

        assert [leg["verdict"] for leg in legs] == ["AGREE"] * 7
        assert sum(version in "".join(request.tool_results) for request in server.requests) == 7


def test_the_probe_finds_version_and_login_without_a_call(sealed, server, harness, monkeypatch):
    seat = Seat(**vendor_seat(sealed, harness, server))
    monkeypatch.setenv(SEATS[harness][0], KEY)

    found = probe(seat)

    assert (found.problem, found.login, found.confined) == (None, "yes", True)
    assert found.version == PINNED[harness.removesuffix("-tui")][1] or (NEWEST and found.version)
    assert server.requests == []


@pytest.mark.parametrize("harness", ["codex", "claude", "claude-tui"])
def test_a_stored_login_is_used_from_the_folder_that_the_seat_names(box, change, server, harness):
    folder, token = box.root / "second-account", KEY + "-stored"
    login = {"accessToken": token, "expiresAt": 2**42, "scopes": ["user:inference"], "subscriptionType": "max"}
    files = {
        "auth.json": {"OPENAI_API_KEY": token},
        ".credentials.json": {"claudeAiOauth": login},
        ".claude.json": {"hasCompletedOnboarding": True},
    }
    folder.mkdir()
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    variable = "CODEX_HOME" if harness == "codex" else "CLAUDE_CONFIG_DIR"
    box.board(vendor_seat(box, harness, server, auth="subscription", env={variable: str(folder)}))

    change.panel("review", expect=0)

    assert [request.key for request in server.requests] == [token]


def test_a_cancelled_seat_ends_its_program(sealed, server, harness, monkeypatch):
    cancel, released = threading.Event(), threading.Event()

    def hang(request):
        cancel.set()
        released.wait()
        return agree(request)

    server.script = hang
    seat = Seat(**vendor_seat(sealed, harness, server))
    monkeypatch.setenv(SEATS[harness][0], KEY)
    try:
        (leg,) = invoke_board(Board("one", [seat]), "A change.", cancel=cancel).legs
    finally:
        released.set()

    assert leg.cause == "cancelled"
    wait_for(lambda: not any(str(sealed.root) in str(found.info) for found in psutil.process_iter(["cmdline"])))
