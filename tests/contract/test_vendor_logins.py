"""A login that has expired is refreshed once and saved, where a refresh token works only once."""

import json
import socket
from types import SimpleNamespace

import pytest

from panelkit.spawn import Board, Seat, invoke_board
from tests.support.login_server import LoginServer, access_token
from tests.support.sandbox import toml_file
from tests.support.vendors import SEATS, install, vendor_seat

pytestmark = pytest.mark.slow


@pytest.fixture
def server(box):
    with LoginServer(box.root) as running:
        yield running


def expired_login(box, harness, server):
    """Save one as that program does, and return its file."""
    access, refresh = access_token("old", 1000), server.refresh_token
    claude = {"accessToken": access, "refreshToken": refresh, "expiresAt": 1000, "scopes": ["user:inference"]}
    codex = {"id_token": access, "access_token": access, "refresh_token": refresh, "account_id": "account"}
    opencode = {"type": "oauth", "access": access, "refresh": refresh, "expires": 1000}
    name, login = {
        "claude": (".claude/.credentials.json", {"claudeAiOauth": claude}),
        "codex": (".codex/auth.json", {"tokens": codex, "last_refresh": "2020-01-01T00:00:00Z"}),
        "opencode": (".local/share/opencode/auth.json", {"openai": opencode}),
    }[harness.removesuffix("-tui")]
    path = box.home / name
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(login))
    if harness == "codex":
        path.with_name("config.toml").write_text(toml_file({"chatgpt_base_url": server.url}))
    return path


@pytest.mark.parametrize("harness", ["claude", "codex", "opencode"])
def test_install_and_doctor_leave_an_expired_login_alone(box, repo, server, harness):
    install(box, harness)
    login = expired_login(box, harness, server)
    before = login.read_text()
    box.env |= server.fence
    if harness == "opencode":
        box.board({"harness": harness, "model": "openai/gpt-5.5", "env": {"OPENCODE_DISABLE_MODELS_FETCH": "1"}})

    for verb in "install", "doctor":
        assert "logged in" in repo.panel(verb, expect=0).stdout

    assert (server.refreshes, login.read_text()) == ([], before)


@pytest.mark.parametrize("harness", ["claude", "claude-tui", "codex", "opencode"])
def test_parts_that_are_read_at_once_refresh_a_login_once(box, repo, server, harness):
    seat = vendor_seat(box, harness, server, auth="subscription")
    if harness == "opencode":
        seat["model"] = "openai/gpt-5.5"
    if harness == "codex":  # with a ChatGPT login it would send zstd, which the server cannot read
        seat["args"] = ["--config=features.enable_request_compression=false"]
    login = expired_login(box, harness, server)
    box.board(seat, part_bytes=10_000)
    repo.stage({f"part{number}.py": f"x = {number}\n" * 1000 for number in range(4)})

    repo.panel("review", expect=0)

    assert server.refreshes == [True]
    assert server.refresh_token in login.read_text()
    assert len(server.requests) >= 4


def test_a_seat_with_a_key_does_not_lose_the_login_beside_it(box, change, server):
    box.board(vendor_seat(box, "claude", server))
    login = expired_login(box, "claude", server)
    server.seconds = 15

    change.panel("review", expect=0)

    assert server.refresh_token in login.read_text()


def test_codex_with_a_chatgpt_login_and_no_network_is_an_outage(box, change, server):
    install(box, "codex")
    login = expired_login(box, "codex", server)
    login.write_text(login.read_text().replace(access_token("old", 1000), access_token("valid", 2**32)))
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{deaf.getsockname()[1]}"
        login.with_name("config.toml").write_text(toml_file({"chatgpt_base_url": url}))
        box.board({"harness": "codex", "model": SEATS["codex"][2], "env": server.fence})
        (leg,) = change.review(expect=3)["legs"]

    assert (leg["cause"], leg["outage"]) == ("no_network", True)
    assert "workspace routing" in leg["detail"]


@pytest.mark.parametrize("harness", ["claude", "codex", "opencode"])
def test_a_call_that_is_cancelled_while_it_refreshes_saves_the_login_first(sealed, server, harness):
    seat = vendor_seat(sealed, harness, server, auth="subscription")
    if harness == "opencode":
        seat["model"] = "openai/gpt-5.5"
    login = expired_login(sealed, harness, server)
    server.seconds = 4
    once_it_refreshes = SimpleNamespace(is_set=lambda: bool(server.refreshes))

    invoke_board(Board("one", [Seat(**seat)]), "A change.", cancel=once_it_refreshes)

    assert server.refreshes == [True]
    assert server.refresh_token in login.read_text()
