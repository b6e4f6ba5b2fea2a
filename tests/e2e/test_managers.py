"""Beside the real hook managers and a new git, installed before or after us."""

import json
import os
import shutil
import sysconfig
import time
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.hooked import Hooked, contents, script
from tests.support.sandbox import Repo

slow = pytest.mark.slow
ORDERS = pytest.mark.parametrize("first", ["panel", "manager"])


@pytest.fixture
def hooked(sealed, repo, monkeypatch):
    return Hooked(repo, monkeypatch)


@pytest.fixture
def old_git(monkeypatch):
    monkeypatch.setattr("panelkit.install.routes.CONFIG_HOOKS_SINCE", (99,))


@pytest.fixture
def new_git(box):
    box.env["PATH"] = f"{box.root / 'new-git'}:{box.env['PATH']}"
    (box.root / "new-git").mkdir()
    (box.root / "new-git/git").symlink_to(tools.conda("git=2.56.0") / "git")


def node_program(box, name):
    (box.bin / "node").symlink_to(shutil.which("node", path=tools.INSTALLER_ENV["PATH"]))
    (box.bin / name).symlink_to(tools.npm("husky@9.1.7", "lefthook@2.3.3") / name)


def set_up_husky(hooked):
    node_program(hooked.box, "husky")
    hooked.repo.write({".husky/pre-push": hooked.logger("husky") + "\n"})
    hooked.repo.run("husky", expect=0)


def set_up_lefthook(hooked):
    node_program(hooked.box, "lefthook")
    script(hooked.repo.path / ".lefthook/pre-push/log", hooked.logger("lefthook"))
    hooked.repo.commit({"lefthook.yml": "pre-push:\n  scripts:\n    log:\n      runner: sh\n      use_stdin: true\n"})
    hooked.repo.run("lefthook", "install", expect=0)


@ORDERS
@pytest.mark.parametrize("name", ["pre-commit", pytest.param("prek", marks=slow)])
def test_the_framework_runs_us_and_the_oldest_hook_with_every_ref(hooked, name, first):
    program = (tools.pip("prek==0.6.1") if name == "prek" else Path(sysconfig.get_path("scripts"))) / name
    own = script(hooked.box.root / "own", f"touch {hooked.box.root}/framework-ran")
    entry = f"{{id: own, name: own, entry: {own}, language: system, always_run: true}}"
    hooked.repo.commit({".pre-commit-config.yaml": f"repos: [{{repo: local, hooks: [{entry}]}}]\n"})
    script(hooked.hooks / "pre-push", hooked.logger("old"))
    before = contents(hooked.hooks)
    if first == "panel":
        hooked.install()
    hooked.repo.run(program, "install", "-t", "pre-push", expect=0)
    status = (hooked.status if first == "panel" else hooked.install)()["pre-push"]
    assert status.fires
    assert f"before {name}" in status.detail
    hooked.assert_gates("old")
    assert (hooked.box.root / "framework-ran").exists()

    if first == "panel":
        hooked.uninstall()
    hooked.repo.run(program, "uninstall", "-t", "pre-push", expect=0)
    assert hooked.status()["pre-push"].fires == (first == "manager")
    hooked.uninstall()
    assert contents(hooked.hooks) == before


@pytest.mark.slow
def test_the_frameworks_id_passes_a_push_only_once_our_own_hook_has_seen_every_ref(box, repo):
    box.board("ann")
    hook = {"id": "panel-push", "name": "panel", "entry": "git-panel hook panel-push", "language": "system"}
    hook |= {"always_run": True, "pass_filenames": False}
    repo.commit({".pre-commit-config.yaml": json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]})})
    repo.git("branch", "fine")
    repo.commit({"pay.py": "BUG\n"})
    repo.run(Path(sysconfig.get_path("scripts"), "pre-commit"), "install", "-t", "pre-push", expect=0)
    refs = ["origin", "fine:a", "main:b"]
    assert "Push again" in repo.push(*refs, expect=1).stdout
    assert "A defect in pay.py" in repo.push(*refs, expect=1).stderr
    repo.push("origin", "fine:a", expect=0)

    framework = repo.path / ".git/hooks/pre-push"  # as one that runs no earlier hook
    framework.write_text(framework.read_text().replace('--hook-dir "$HERE"', "--hook-dir /nowhere"))
    assert "upgrade the framework" in repo.push("origin", "main:b", expect=1).stdout


def test_a_forced_framework_install_is_noticed_and_repaired(hooked):
    hooked.repo.commit({".pre-commit-config.yaml": "repos: []\n"})
    hooked.install()
    hooked.repo.run(Path(sysconfig.get_path("scripts"), "pre-commit"), "install", "-f", "-t", "pre-push", expect=0)
    assert not hooked.status()["pre-push"].fires
    hooked.install()
    hooked.assert_gates()


@slow
@ORDERS
def test_husky_gets_a_line_that_outlives_its_next_install(hooked, old_git, first):
    if first == "panel":
        hooked.install()
    set_up_husky(hooked)
    assert not hooked.status()["pre-push"].fires
    remedy = hooked.install()["pre-push"].remedy
    assert ".husky/pre-push" in remedy
    hooked.repo.commit({".husky/pre-push": f"{remedy.splitlines()[-1]}\n{hooked.logger('husky')}\n"})
    hooked.repo.run("husky", expect=0)
    assert hooked.status()["pre-push"].fires
    hooked.assert_gates("husky")

    hooked.repo.git("worktree", "add", "../fresh")
    hooked.repo = Repo(hooked.box, hooked.box.root / "fresh")
    assert "npx husky" in hooked.status()["pre-push"].remedy


@slow
@ORDERS
def test_lefthook_runs_first_and_each_displacement_is_repaired(hooked, old_git, first):
    if first == "panel":
        hooked.install()
    set_up_lefthook(hooked)
    for _ in range(2):
        assert not hooked.status()["pre-push"].fires
        assert "lefthook install" in hooked.install()["pre-push"].warning
        hooked.assert_gates("lefthook")
        hooked.repo.run("lefthook", "install", expect=0)
        assert hooked.status()["pre-push"].detail == "displaced by lefthook"
        assert hooked.status()["pre-merge-commit"].fires
    hooked.uninstall()
    assert [path.name for path in hooked.hooks.glob("pre-push*") if path.suffix != ".sample"] == ["pre-push"]
    told = hooked.push()
    assert hooked.calls() == [f"lefthook {told}"]


@slow
def test_an_edit_of_lefthooks_configuration_does_not_displace_us(hooked, old_git):
    set_up_lefthook(hooked)
    hooked.install()
    config = hooked.repo.path / "lefthook.yml"
    config.write_text(config.read_text() + "post-merge:\n  commands:\n    new:\n      run: 'true'\n")
    os.utime(config, (time.time() + 5,) * 2)  # lefthook compares whole seconds first
    hooked.assert_gates("lefthook")
    assert hooked.status()["pre-push"].fires


@slow
@ORDERS
@pytest.mark.parametrize("name", ["husky", "lefthook"])
def test_on_a_new_git_the_config_gates_once_whatever_the_manager_does(hooked, new_git, name, first):
    if first == "panel":
        hooked.install()
    {"husky": set_up_husky, "lefthook": set_up_lefthook}[name](hooked)
    hooked.install()
    assert {hook: status.detail for hook, status in hooked.install().items()} == {
        "pre-push": "in git's config",
        "pre-merge-commit": "in git's config",
        "pre-commit": "in git's config, for merges only",
    }
    hooked.repo.run(*{"husky": ["husky"], "lefthook": ["lefthook", "install"]}[name], expect=0)
    hooked.assert_gates(name)
    hooked.uninstall()
    assert "git-panel" not in (hooked.repo.path / ".git/config").read_text()
    assert not (hooked.repo.path / ".git/panel-hooks").exists()


@slow
def test_moving_between_the_config_and_the_folder_never_reviews_twice(hooked, new_git):
    hooked.install()
    script(hooked.box.home / "hooks/pre-push", '[ ! -x .git/hooks/pre-push ] || exec .git/hooks/pre-push "$@"')
    hooked.repo.git("config", "--global", "core.hooksPath", "~/hooks")
    assert hooked.install()["pre-push"].detail == "in git's config"
    hooked.assert_gates()
    hooked.repo.git("config", "--global", "--unset", "core.hooksPath")
    hooked.assert_gates()
    assert hooked.install()["pre-push"].detail == "installed"
    hooked.assert_gates()


@slow
def test_a_config_hook_that_git_will_not_run_is_reported(hooked, new_git, monkeypatch):
    hooked.repo.git("config", "core.hooksPath", ".githooks")
    hooked.install()
    for key in "hook.git-panel-pre-push.enabled", "hook.pre-push.enabled":
        hooked.repo.git("config", "--global", key, "false")
        assert "switches it off" in hooked.install()["pre-push"].detail
        hooked.push()
        assert hooked.calls() == []
        hooked.repo.git("config", "--global", "--unset", key)
    monkeypatch.setattr("panelkit.install.routes.CONFIG_HOOKS_SINCE", (99,))
    assert "too old" in hooked.status()["pre-push"].detail


@slow
def test_a_config_hook_without_its_program_blocks_and_can_be_removed(hooked, new_git):
    hooked.repo.git("config", "core.hooksPath", ".githooks")
    hooked.install()
    hooked.program.unlink()
    (hooked.box.bin / "git-panel").unlink()
    hooked.push(expect=1)
    hooked.repo.run("sh", "-c", hooked.pushed.stderr.split("to remove the hook:")[1].split("\n")[0], expect=0)
    hooked.push()


@slow
@pytest.mark.parametrize("route", ["file", "config"])
def test_a_reftable_repository_gates_pushes_and_merges_in_a_linked_worktree(sealed, new_git, monkeypatch, route):
    repo = sealed.project("work", "--ref-format=reftable")
    if route == "config":
        repo.git("config", "core.hooksPath", ".githooks")
    repo.git("worktree", "add", "../linked")
    repo.commit({"a": "1"})
    hooked = Hooked(repo, monkeypatch)
    hooked.install()
    hooked.repo = Repo(sealed, sealed.root / "linked")
    hooked.repo.commit({"b": "1"})
    hooked.repo.git("merge", "--no-commit", "main")
    hooked.repo.git("commit", "-m", "Merge")
    assert hooked.calls() == ["panel hook pre-commit <>"]
    hooked.assert_gates()
