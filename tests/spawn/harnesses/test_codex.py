import shutil
import threading
import tomllib

import pytest

from panelkit.spawn import Seat
from panelkit.spawn.harnesses.base import Call
from panelkit.spawn.harnesses.codex import Codex
from tests.spawn.helpers import leg_of
from tests.support.sandbox import FOUND
from tests.support.transcripts import StandIn


def settings(program):
    overrides = [word.removeprefix("--config=") for word in program.call["argv"] if word.startswith("--config=")]
    return tomllib.loads("\n".join(overrides))


def access(program):
    return settings(program)["permissions"]["panel"]["filesystem"]


@pytest.mark.parametrize("write", [False, True])
def test_the_sandbox_shows_its_npm_installation_and_the_folder(box, write):
    folder, real = box.root / 'a "quoted" földer 🙂', box.root / "lib/node_modules/@openai/codex/bin/codex.js"
    (folder / "tree").mkdir(parents=True)
    real.parent.mkdir(parents=True)
    program = StandIn(box, "codex")
    program.program.rename(real)
    program.program.symlink_to(real)

    leg_of(Seat("codex"), workspace=lambda _: folder, write=write)

    readable = dict.fromkeys([":minimal", str(box.root / "lib/node_modules"), str(folder)], "read")
    assert access(program) == readable | ({str(folder / "tree"): "write"} if write else {})


def test_the_sandbox_shows_a_native_program_but_not_the_folder_around_it(box):
    shutil.copy(FOUND["true"], box.bin / "codex")
    call = Call(Seat("codex"), "", box.root, box.root, box.env, 1, threading.Event())
    assert f'"{box.bin}/codex"="read"' in " ".join(Codex().arguments(call))


def test_behind_a_wrapper_it_may_read_anywhere_and_still_write_nowhere(box):
    program = StandIn(box, "codex")
    leg_of(Seat("codex"))
    assert access(program)[":root"] == "read"
    assert set(access(program).values()) == {"read"}


@pytest.mark.parametrize(
    ("config", "store"), [('cli_auth_credentials_store = "keyring"', "keyring"), ("[broken", None)]
)
def test_only_the_place_of_the_login_is_taken_from_the_users_config(box, config, store):
    (box.home / "work").mkdir()
    (box.home / "work/config.toml").write_text(f'sandbox_mode = "danger-full-access"\n{config}\n')
    program = StandIn(box, "codex")

    leg_of(Seat("codex", env={"CODEX_HOME": "~/work"}))

    assert settings(program).get("cli_auth_credentials_store") == store
    assert "sandbox_mode" not in settings(program)


def test_at_its_highest_effort_silence_is_no_stall(box, monkeypatch):
    monkeypatch.setattr("panelkit.spawn.harnesses.cli.STALL_SECONDS", 0.01)
    StandIn(box, "codex", stdout="", code="hang")
    assert leg_of(Seat("codex", effort="max", timeout=0.3)).detail == "no answer within 0.3 s"
