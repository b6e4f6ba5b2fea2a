"""The real codex's sandbox, where it cannot start and where codex was installed without npm."""

import json

import pytest

from tests.support.hooked import script
from tests.support.model_server import Call, calls_then
from tests.support.vendors import reading, vendor_seat

pytestmark = pytest.mark.slow

REFUSED = "bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted"


def standalone_package(box):
    """The npm package holds the same folder that the standalone installer unpacks."""
    packages = (box.bin / "codex").resolve().parents[2]
    return next(packages.glob("codex-*/vendor/*/codex-package.json")).parent


def test_a_sandbox_that_does_not_start_is_reported_by_the_run_and_by_doctor(box, change, server):
    server.script = calls_then([reading("codex", "tree/app.py")])
    box.board(vendor_seat(box, "codex", server))
    change.panel("install", expect=0)
    change.panel("doctor", expect=0)
    real = standalone_package(box) / "codex-resources/bwrap"
    script(box.bin / "bwrap", f'case $1 in --help | --version) exec {real} "$@";; esac; echo "{REFUSED}" >&2; exit 1')

    for done in change.panel("review", expect=0), change.panel("doctor", expect=1):
        said = done.stdout + done.stderr
        assert "cannot read tree/" in said
        assert REFUSED in said
        assert "sysctl kernel.apparmor_restrict_unprivileged_userns=0" in said


def test_a_standalone_install_can_search_with_its_own_rg(box, change, server):
    box.board(vendor_seat(box, "codex", server))
    package = standalone_package(box)
    (box.bin / "codex").unlink()
    (box.bin / "codex").symlink_to(package / "bin/codex")
    options = {"cmd": "rg prices tree; command -v rg", "login": False}
    server.script = calls_then([Call("exec", f"text(await tools.exec_command({json.dumps(options)}))")])

    change.panel("review", expect=0)

    assert "sum(prices) + 1" in server.requests[-1].tool_results[0]
    assert str(package) in server.requests[-1].tool_results[0]


def test_behind_a_version_managers_shim_it_reads_the_tree_and_not_the_home_folder(box, change, server):
    box.board(vendor_seat(box, "codex", server))
    real = (box.bin / "codex").resolve()
    (box.bin / "codex").unlink()
    script(box.bin / "codex", f'exec {real} "$@"')
    (box.home / "diary").write_text("Dear diary")
    server.script = calls_then([reading("codex", "tree/app.py"), reading("codex", box.home / "diary")])

    change.panel("review", expect=0)

    tree, diary = server.requests[-1].tool_results
    assert "sum(prices) + 1" in tree
    assert "No such file" in diary
