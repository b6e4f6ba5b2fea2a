import shlex
import shutil
import threading
import tomllib

import pytest

from panelkit.spawn import Seat
from panelkit.spawn.harnesses import Call
from panelkit.spawn.harnesses.codex import REMEDY, Codex
from panelkit.spawn.probe import probe
from tests.spawn.helpers import install, leg_of
from tests.support.sandbox import FOUND
from tests.support.transcripts import StandIn, load


def settings(program):
    overrides = [word.removeprefix("--config=") for word in program.call["argv"] if word.startswith("--config=")]
    return tomllib.loads("\n".join(overrides))


def access(program):
    return settings(program)["permissions"]["panel"]["filesystem"]


def without_a_sandbox(box):
    """A codex that approves, and whose `sandbox` command fails."""
    approval = load("codex", "approval")["stdout"]
    install(
        box,
        "codex",
        f"""case $1 in
        --help) echo '  sandbox  Run commands in a sandbox' ;;
        sandbox) echo 'bwrap: setting up uid map: Permission denied' >&2; exit 1 ;;
        exec) printf %s {shlex.quote(approval)} ;;
        esac""",
    )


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


def test_a_wrapper_whose_installation_is_not_found_is_shown_no_more_for_that(box):
    program = StandIn(box, "codex")
    leg_of(Seat("codex"), workspace=lambda _: box.seats)
    assert access(program) == {":minimal": "read", str(box.seats): "read"}


def test_the_place_of_the_login_is_taken_from_the_users_config_and_its_permissions_are_not(box):
    (box.home / "work").mkdir()
    config = 'sandbox_mode = "danger-full-access"\ncli_auth_credentials_store = "keyring"\nmodel = "gpt-small"\n'
    (box.home / "work/config.toml").write_text(config)
    program = StandIn(box, "codex")

    leg_of(Seat("codex", env={"CODEX_HOME": "~/work"}))

    assert settings(program)["cli_auth_credentials_store"] == "keyring"
    assert not settings(program).keys() & {"sandbox_mode", "model"}


@pytest.mark.parametrize(("write", "status"), [(False, "OK"), (True, "ERROR")])
def test_a_sandbox_that_did_not_start_is_reported_and_fails_only_an_edit(box, write, status):
    without_a_sandbox(box)
    leg = leg_of(Seat("codex"), write=write)
    assert leg.status == status
    assert "cannot read tree/" in leg.detail
    assert "uid map" in leg.detail
    assert leg.remedy == REMEDY


def test_a_seat_without_its_sandbox_is_still_ready(box):
    without_a_sandbox(box)
    found = probe(Seat("codex"))
    assert (found.problem, found.remedy) == (None, REMEDY)
    assert "uid map" in found.cannot_read


def test_at_its_highest_effort_silence_is_no_stall(box, monkeypatch):
    monkeypatch.setattr("panelkit.spawn.harnesses.cli.STALL_SECONDS", 0.01)
    StandIn(box, "codex", stdout="", code="hang")
    assert leg_of(Seat("codex", effort="max", timeout=0.3)).detail == "no answer within 0.3 s"
