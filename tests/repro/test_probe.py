"""A sandbox that is missing, broken or leaky runs nothing."""

import json
import sys

import pytest

from panelkit.repro.sandbox import NoSandbox, try_sandbox
from tests.support.bubblewrap import add_bubblewrap
from tests.support.in_process import in_process


class NoWalls:
    """Runs the trial, and only the trial, with no sandbox at all."""

    name, stdin = "nothing", b""

    def command(self, access):
        return [], access.environment(access.checkout, access.temp)


def test_without_a_sandbox_nothing_is_run(without_sandbox, box):
    with pytest.raises(NoSandbox):
        without_sandbox.run(f"touch {box.root}/ran")
    assert not (box.root / "ran").exists()


def test_a_sandbox_that_does_not_hold_is_refused(sealed):
    with pytest.raises(NoSandbox) as refused:
        try_sandbox(NoWalls())
    leaks = "read a file outside, write to a linked folder, connect to a Unix socket, use the network"
    assert refused.value.problem == f"nothing does not hold here: it lets a script {leaks}"


@pytest.mark.slow
def test_bubblewrap_that_cannot_start_is_told_with_its_own_words(without_sandbox, box):
    (box.bin / "bwrap").write_text("#!/bin/sh\necho 'bwrap: setting up uid map: Permission denied' >&2; exit 1\n")
    (box.bin / "bwrap").chmod(0o755)
    with pytest.raises(NoSandbox, match="uid map") as refused:
        without_sandbox.run("true")
    assert "user namespaces" in refused.value.remedy


@pytest.mark.slow
def test_bubblewrap_without_the_filter_would_not_hold_unix_sockets(scripts, monkeypatch):
    monkeypatch.setattr("panelkit.repro.access.PRIVATE_FAMILIES", (1, 2, 10, 16))
    with pytest.raises(NoSandbox, match=r"it lets a script connect to a Unix socket$"):
        scripts.run("true")


def diagnosis(repo, expect):
    return json.loads(in_process(repo).panel("doctor", "--format", "json", expect=expect).stdout)["repro"]


@pytest.mark.skipif(sys.platform == "darwin", reason="macOS always has its sandbox")
def test_doctor_says_what_to_install_and_fails_only_where_scripts_are_on(box, gated):
    assert "Install the package `bubblewrap`" in diagnosis(gated, expect=0)["notes"][-1]
    box.board("ann", "bob", repro={"enabled": True, "link": [".venv"]})
    found = diagnosis(gated, expect=1)
    assert "Install the package `bubblewrap`" in found["problems"][0]["remedy"]
    assert found["notes"] == [".venv is not linked: the work tree lacks it, or git tracks it."]


@pytest.mark.slow
def test_doctor_tries_the_sandbox(box, gated):
    add_bubblewrap(box)
    box.board("ann", "bob", repro={"enabled": True})
    assert "bubblewrap was tried" in gated.panel("doctor", expect=0).stdout
