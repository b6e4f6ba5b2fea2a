"""With the real Git LFS: whichever is set up first, a push that goes through takes its files along."""

import json
import shutil
import sysconfig
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.fakes import token
from tests.support.hooked import script
from tests.support.sandbox import FIXTURES, PROGRAM

pytestmark = pytest.mark.slow
SOUND = bytes(range(256)) * 8


@pytest.fixture(autouse=True)
def _with_lfs(box):
    (box.bin / "git-lfs").symlink_to(tools.conda("git-lfs") / "git-lfs")
    box.board("ann")


def commit_sound(repo, **files):
    repo.run("git", "lfs", "install")  # fails where the hook's place is taken
    repo.git("lfs", "track", "*.wav")
    repo.commit({"beep.wav": SOUND, **files})


def uploaded(repo):
    return [path.read_bytes() for path in repo.origin.path.glob("lfs/objects/*/*/*")]


def plain(repo):
    repo.panel("install", expect=0)


def after_another_hook(repo):
    script(repo.path / ".git/hooks/pre-push", "cat >/dev/null")
    plain(repo)


def after_a_disabled_lfs_hook(repo):
    repo.git("lfs", "install")
    (repo.path / ".git/hooks/pre-push").chmod(0o644)
    plain(repo)


def behind_pre_commit(repo):
    plain(repo)
    repo.commit({".pre-commit-config.yaml": "repos: []\n"})
    repo.run(Path(sysconfig.get_path("scripts"), "pre-commit"), "install", "-t", "pre-push", expect=0)


def by_a_line(repo):
    repo.git("config", "core.hooksPath", "tracked-hooks")
    line = 'panel="$(git rev-parse --git-common-dir)/panel-hooks/pre-push"; [ ! -f "$panel" ] || . "$panel.sh"'
    script(repo.path / "tracked-hooks/pre-push", line)
    repo.panel("install")


def by_gits_config(repo):
    (repo.box.bin / "git").unlink()
    (repo.box.bin / "git").symlink_to(tools.conda("git=2.56.0") / "git")
    repo.git("config", "core.hooksPath", "tracked-hooks")
    script(repo.path / "tracked-hooks/pre-push", "true")
    plain(repo)


def by_the_first_shim_format(repo):
    hook = repo.path / ".git/hooks/pre-push"
    hook.write_text((FIXTURES / "shims/format-1").read_text().replace("PROGRAM", str(PROGRAM)))
    hook.chmod(0o755)


@pytest.mark.parametrize(
    "install",
    [
        plain,
        after_another_hook,
        after_a_disabled_lfs_hook,
        behind_pre_commit,
        by_a_line,
        by_gits_config,
        by_the_first_shim_format,
    ],
)
def test_lfs_taken_up_after_us_reaches_a_fresh_clone(box, repo, install):
    install(repo)
    commit_sound(repo, code="x = 1\n")
    repo.push(expect=0)
    assert box.calls() == 1
    assert (box.clone(repo.origin.path, "fresh").path / "beep.wav").read_bytes() == SOUND


def test_a_refused_push_uploads_nothing_and_its_fix_does(box, repo):
    plain(repo)
    box.script("ann", "print('DISAGREE')")
    commit_sound(repo, code="x = 1\n")
    repo.push(expect=1)
    assert uploaded(repo) == []
    repo.panel("override", "--reason", "It is meant so", expect=0)
    done = repo.push("--porcelain", "origin", "main", expect=0)
    assert uploaded(repo) == [SOUND]
    assert "LFS" not in done.stdout


def test_warn_mode_uploads_whatever_the_review_says(box, repo):
    box.board("ann", mode="warn")
    box.script("ann", "raise SystemExit(1)")
    plain(repo)
    commit_sound(repo, code="x = 1\n")
    repo.push(expect=0)
    assert uploaded(repo) == [SOUND]


def after_its_hook(repo):
    repo.git("lfs", "install")
    plain(repo)


def after_a_hook_that_calls_it(repo):
    script(repo.path / ".git/hooks/pre-push", 'echo Pushing >&2; git lfs pre-push "$@"')
    plain(repo)


def by_gits_config_beside_its_hook(repo):
    (repo.box.bin / "git").unlink()
    (repo.box.bin / "git").symlink_to(tools.conda("git=2.56.0") / "git")
    repo.git("config", "core.hooksPath", "tracked-hooks")
    repo.git("lfs", "install")
    plain(repo)


@pytest.mark.parametrize("install", [plain, after_its_hook, after_a_hook_that_calls_it, by_gits_config_beside_its_hook])
def test_a_file_with_a_secret_is_not_uploaded_whichever_hook_was_first(repo, install):
    install(repo)
    commit_sound(repo, **{"key.wav": token()})
    blocked = repo.push()
    assert blocked.returncode and "key.wav:1" in blocked.stderr
    assert uploaded(repo) == []
    repo.git("rm", "key.wav")
    repo.git("commit", "--amend", "--no-edit")
    repo.push(expect=0)
    assert uploaded(repo) == [SOUND]


def test_files_committed_before_an_uninstall_still_arrive(repo):
    plain(repo)
    commit_sound(repo)
    repo.panel("uninstall", expect=0)
    repo.push(expect=0)
    assert uploaded(repo) == [SOUND]


@pytest.mark.parametrize("mode", ["block", "warn"])
def test_a_failed_upload_stops_the_push(box, repo, mode):
    box.board("ann", mode=mode)
    plain(repo)
    commit_sound(repo)
    shutil.rmtree(repo.path / ".git/lfs/objects")
    (repo.path / "beep.wav").unlink()
    assert "did not upload" in repo.push(expect=1).stderr


def test_without_the_program_only_a_push_of_lfs_files_stops(box, repo):
    plain(repo)
    repo.commit({"code": "x = 1\n"})
    commit_sound(repo)
    (box.bin / "git-lfs").unlink()
    repo.push("origin", "HEAD~1:main", expect=0)
    assert "git-lfs is not on PATH" in repo.push(expect=1).stderr


def test_doctor_sees_the_line_that_lfs_tells_people_to_add(repo):
    plain(repo)
    hook = repo.path / ".git/hooks/pre-push"
    hook.write_text(hook.read_text().replace("hook=pre-push\n", 'git lfs pre-push "$@"\nhook=pre-push\n'))
    assert "takes the pushed refs" in repo.panel("doctor", expect=1).stdout
    plain(repo)
    repo.panel("doctor", expect=0)


def test_doctor_sees_that_lfs_has_replaced_our_hook_and_install_keeps_both(box, repo):
    plain(repo)
    repo.git("lfs", "install", "--force")
    said = repo.panel("doctor", expect=1).stdout
    assert "pre-push" in said and "git panel install" in said
    plain(repo)
    commit_sound(repo, code="x = 1\n")
    repo.push(expect=0)
    assert (box.calls(), uploaded(repo)) == (1, [SOUND])


def test_the_hook_id_of_the_pre_commit_framework_uploads(box, repo):
    hook = {"id": "panel-push", "name": "panel", "language": "system", "stages": ["pre-push"], "always_run": True}
    hook |= {"entry": "git-panel hook panel-push", "pass_filenames": False}
    repo.commit({".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]})})
    repo.run(Path(sysconfig.get_path("scripts"), "pre-commit"), "install", "-t", "pre-push", expect=0)
    commit_sound(repo, code="x = 1\n")
    assert "Push again" in repo.push(expect=1).stdout
    repo.push(expect=0)
    assert (box.calls(), uploaded(repo)) == (1, [SOUND])
