"""Calls that share a stored login take turns to refresh it. tests/contract has this with the real programs."""

import json
import shlex
from types import SimpleNamespace

import pytest

from panelkit.spawn import Board, Seat, invoke_board
from panelkit.spawn.probe import probe
from tests.spawn.helpers import install, leg_of


def login(expires, token="invented"):
    return json.dumps({"claudeAiOauth": {"accessToken": token, "refreshToken": token, "expiresAt": expires}})


@pytest.fixture
def credentials(box):
    (box.home / ".claude").mkdir()
    return box.home / ".claude/.credentials.json"


def test_one_call_refreshes_and_then_all_run_at_once(box, credentials):
    credentials.write_text(login(1000))
    approval = json.dumps({"type": "result", "is_error": False, "result": "AGREE"})
    install(
        box,
        "claude",
        f"""if grep -q ': 1000' {credentials}; then
            echo refresh >> {box.root}/refreshes; sleep 0.3; echo {shlex.quote(login(2**42))} > {credentials}
        fi
        touch {box.seats}/$$; until [ $(ls {box.seats} | wc -l) = 3 ]; do sleep 0.02; done; echo '{approval}'""",
    )

    legs = invoke_board(Board("b", [Seat("claude", timeout=20)] * 3), "A change.").legs

    assert [leg.verdict for leg in legs] == ["AGREE"] * 3
    assert (box.root / "refreshes").read_text() == "refresh\n"


@pytest.mark.parametrize("store", ["file", "keychain"])
def test_a_cancelled_call_lives_to_save_the_login(box, credentials, store):
    if store == "file":
        credentials.write_text(login(1000))
    else:
        (box.home / ".claude.json").write_text('{"oauthAccount": {}}')
    install(
        box, "claude", f"touch {box.root}/sent; sleep 0.3; echo {shlex.quote(login(2**42))} > {credentials}; sleep 600"
    )

    leg = leg_of(Seat("claude"), cancel=SimpleNamespace(is_set=(box.root / "sent").exists))

    assert (leg.cause, credentials.read_text()) == ("cancelled", login(2**42) + "\n")


def test_with_its_login_in_a_keyring_one_codex_gets_a_head_start(box):
    (box.home / ".codex").mkdir()
    (box.home / ".codex/config.toml").write_text('cli_auth_credentials_store = "keyring"\n')
    order = box.root / "order"
    install(box, "codex", f'[ "$1 $2" = "exec --json" ] || exit; echo start >> {order}; sleep 0.3; echo end >> {order}')

    invoke_board(Board("b", [Seat("codex")] * 2), "A change.")

    assert order.read_text().split() == ["start", "end"] * 2


@pytest.mark.parametrize(("token", "found"), [("invented", "yes"), ("", "no")])
def test_claude_is_never_asked_about_its_login(box, credentials, token, found):
    credentials.write_text(login(1000, token))
    install(box, "claude", f'echo "$*" >> {box.root}/calls')

    assert probe(Seat("claude")).login == found
    leg_of(Seat("claude"))

    assert "--print" in (box.root / "calls").read_text()
    assert "auth" not in (box.root / "calls").read_text()
