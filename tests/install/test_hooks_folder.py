import shutil
import sys

import pytest

from panelkit.model.errors import PanelError
from tests.support.hooked import contents, script


def plain_script(hooked):
    script(hooked.hooks / "pre-push", hooked.logger("old"), 0o750)


def without_shebang(hooked):
    script(hooked.hooks / "pre-push", "").write_bytes(hooked.logger("old").encode() + b" # \xff\r\n")


def relative_link(hooked):
    script(hooked.repo.path / "tools/check", hooked.logger("old"))
    (hooked.hooks / "pre-push").symlink_to("../../tools/check")


def link_to_a_dispatcher(hooked):
    script(hooked.hooks / "dispatch", 'exec "$(dirname "$0")/$(basename "$0").d/one" "$@"')
    script(hooked.hooks / "pre-push.d/one", hooked.logger("old"))
    (hooked.hooks / "pre-push").symlink_to("dispatch")


def link_to_another_hook(hooked):
    script(hooked.hooks / "pre-commit", f'[ "${{0##*/}}" = pre-push ] || exit 0\n{hooked.logger("old")}')
    (hooked.hooks / "pre-push").symlink_to("pre-commit")


def python_that_goes_by_its_path(hooked):
    script(hooked.repo.path / "tools/pre-push", hooked.logger("old"))
    script(hooked.hooks / "pre-push", "").write_text(
        f"#!{sys.executable} -IS\nimport os, sys\nfolder, name = os.path.split(os.path.abspath(__file__))\n"
        "os.execv(os.path.normpath(f'{folder}/../../tools/{name}'), sys.argv)\n"
    )


def not_executable(hooked):
    script(hooked.hooks / "pre-push", hooked.logger("old"), 0o644)


def dangling_link(hooked):
    (hooked.hooks / "pre-push").symlink_to("gone")


RUNNING = [
    plain_script,
    without_shebang,
    relative_link,
    link_to_a_dispatcher,
    link_to_another_hook,
    python_that_goes_by_its_path,
]


@pytest.mark.parametrize("make", [*RUNNING, not_executable, dangling_link])
def test_an_existing_hook_runs_as_before_and_comes_back_byte_for_byte(hooked, make):
    make(hooked)
    before, beside = contents(hooked.hooks), {path.name for path in hooked.hooks.parent.iterdir()}
    hooked.install()
    assert all(status.fires for status in hooked.install().values())
    hooked.assert_gates(*["old"] * (make in RUNNING))
    assert hooked.uninstall() == ["pre-push", "pre-merge-commit", "pre-commit"]
    assert hooked.uninstall() == []
    assert contents(hooked.hooks) == before
    assert {path.name for path in hooked.hooks.parent.iterdir()} == beside


def test_a_failing_hook_still_blocks_and_costs_no_review(hooked):
    script(hooked.hooks / "pre-push", "exit 1")
    script(hooked.hooks / "pre-commit", "exit 1")
    hooked.install("--on-commit")
    hooked.push(expect=1)
    hooked.repo.run("git", "commit", "--allow-empty", "-m", "No", expect=1)
    assert hooked.calls() == []


def test_a_kept_hook_sees_neighbours_that_came_later(hooked):
    script(hooked.hooks / "pre-push", '"${0%/*}/.later" "$@"')
    hooked.install()
    script(hooked.hooks / ".later", hooked.logger("later"))
    hooked.assert_gates("later")


def test_a_hook_that_others_link_to_is_left_alone(hooked):
    script(hooked.hooks / "pre-push", "true")
    (hooked.hooks / "commit-msg").symlink_to("pre-push")
    status = hooked.install()["pre-push"]
    assert not status.fires
    assert "commit-msg is a link" in status.detail
    hooked.repo.commit({"a": "1"})
    assert hooked.calls("panel hook") == []


def test_writing_over_a_shim_is_noticed_and_repaired_and_loses_no_hook(hooked):
    first = script(hooked.hooks / "pre-push", hooked.logger("first")).read_bytes()
    hooked.install("--on-commit")
    script(hooked.hooks / "pre-push", hooked.logger("second"))
    status = hooked.status()["pre-push"]
    assert (status.fires, status.remedy) == (False, "git panel install --on-commit")
    hooked.install()
    hooked.assert_gates("second")
    hooked.uninstall()
    assert (hooked.hooks.parent / "hooks.before-panel/pre-push.replaced-1").read_bytes() == first


def test_a_shim_that_was_deleted_by_hand_does_not_strand_the_kept_hook(hooked):
    plain_script(hooked)
    before = contents(hooked.hooks)
    hooked.install()
    (hooked.hooks / "pre-push").unlink()
    hooked.install()
    hooked.assert_gates("old")
    (hooked.hooks / "pre-push").unlink()
    hooked.uninstall()
    assert contents(hooked.hooks) == before


def test_a_shim_that_cannot_be_written_leaves_the_hook_in_place(hooked, monkeypatch):
    def full_disk(*_):
        raise OSError(28, "No space left on device")

    plain_script(hooked)
    before = contents(hooked.hooks)
    monkeypatch.setattr("pathlib.Path.write_bytes", full_disk)
    with pytest.raises(PanelError, match="No space left"):
        hooked.install()
    assert contents(hooked.hooks) == before


def test_the_gate_survives_a_missing_hooks_folder_a_move_and_a_cleared_store(hooked):
    shutil.rmtree(hooked.hooks)
    hooked.install()
    shutil.rmtree(hooked.repo.store, ignore_errors=True)
    hooked.repo.path = hooked.repo.path.rename(hooked.box.root / "moved")
    hooked.assert_gates()


def test_a_shim_that_lost_its_mode_is_reported_and_repaired(hooked):
    hooked.install()
    (hooked.hooks / "pre-push").chmod(0o644)
    assert "not executable" in hooked.status()["pre-push"].detail
    assert hooked.install()["pre-push"].fires
