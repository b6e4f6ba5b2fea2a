import pytest

from panelkit.model.errors import UsageError
from tests.support.hooked import Hooked, contents, script
from tests.support.sandbox import Repo


@pytest.fixture(autouse=True)
def git_without_config_hooks(monkeypatch):
    """What these tests describe is the same on a newer git, once that way is shut."""
    monkeypatch.setattr("panelkit.install.routes.CONFIG_HOOKS_SINCE", (99,))


def line_of(status):
    return status.remedy.split("\n")[-1]


def global_folder(hooked):
    hooked.repo.git("config", "--global", "core.hooksPath", "~/hooks")
    return hooked.box.home / "hooks"


def shared_folder(hooked):
    hooked.repo.git("config", "core.hooksPath", hooked.box.root / "company")
    return hooked.box.root / "company"


def tracked_folder(hooked):
    hooked.repo.git("config", "core.hooksPath", ".githooks")
    return hooked.repo.path / ".githooks"


def linked_folder(hooked):
    hooked.hooks.rename(hooked.repo.path / "githooks")
    hooked.hooks.symlink_to("../githooks")
    return hooked.repo.path / "githooks"


@pytest.mark.parametrize("choose", [global_folder, shared_folder, tracked_folder, linked_folder])
def test_a_folder_that_is_not_ours_is_untouched_and_the_printed_line_works(hooked, choose):
    folder = choose(hooked)
    script(folder / "pre-push", hooked.logger("old"))
    before = contents(folder)
    statuses = hooked.install()
    assert contents(folder) == before
    assert not any(status.fires for status in statuses.values())
    assert str(folder / "pre-push") in statuses["pre-push"].remedy

    script(folder / "pre-push", f"set -eu\n{line_of(statuses['pre-push'])}\n{hooked.logger('old')}")
    assert hooked.status()["pre-push"].fires
    assert hooked.install()["pre-push"].fires
    hooked.assert_gates("old")

    hooked.uninstall()
    told = hooked.push()
    assert hooked.calls() == [f"old {told}"]
    assert not (hooked.repo.path / ".git/panel-hooks").exists()


@pytest.mark.parametrize(
    ("text", "mode", "remedy"),
    [
        ("#!/bin/sh\n# {line}\n", 0o755, "first command"),
        ("#!/bin/sh\nexit 0\n{line}\n", 0o755, "first command"),
        ("#!/bin/sh\ncat >/dev/null\n{line}\n", 0o755, "first command"),
        ("#!/bin/sh\r\n{line}\r\n", 0o755, "CRLF"),
        ("#!/usr/bin/env python3\n{line}\n", 0o755, "no shell script"),
        ("#!/usr/bin/env bash\n{line}\n", 0o644, "chmod +x"),
    ],
)
def test_a_line_that_would_not_work_does_not_count(hooked, text, mode, remedy):
    hook = tracked_folder(hooked) / "pre-push"
    line = line_of(hooked.install()["pre-push"])
    script(hook, "", mode).write_bytes(text.format(line=line).encode())
    status = hooked.status()["pre-push"]
    assert not status.fires
    assert remedy in status.remedy


def test_the_printed_new_file_gates_commits(hooked):
    hook = tracked_folder(hooked) / "pre-commit"
    _, shebang, line = hooked.install("--on-commit")["pre-commit"].remedy.split("\n")
    script(hook, "").write_text(f"{shebang}\n{line}\n")
    hooked.refusal.touch()
    hooked.repo.run("git", "commit", "--allow-empty", "-m", "No", expect=1)
    assert hooked.calls() == ["panel hook pre-commit <>"]


@pytest.mark.parametrize("value", [".git/hooks", ".git/my hooks"])
def test_a_hooks_path_inside_the_git_directory_gets_the_shims(hooked, value):
    global_folder(hooked)
    hooked.repo.git("config", "core.hooksPath", value)
    script(hooked.repo.path / value / "pre-push", hooked.logger("old"))
    assert hooked.install()["pre-push"].fires
    hooked.assert_gates("old")


@pytest.mark.parametrize("value", ["/dev/null", ""])
def test_hooks_that_are_switched_off_are_not_reported_as_installed(hooked, value):
    hooked.repo.git("config", "core.hooksPath", value)
    status = hooked.install()["pre-push"]
    assert not status.fires
    assert "unset core.hooksPath" in status.remedy


def test_a_later_hooks_path_is_noticed(hooked):
    hooked.install()
    tracked_folder(hooked)
    assert "displaced" in hooked.status()["pre-push"].detail
    hooked.uninstall()
    assert not (hooked.hooks / "pre-push").exists()


def test_one_install_serves_every_linked_worktree(hooked, monkeypatch):
    hooked.repo.git("worktree", "add", "../linked")
    linked = Hooked(Repo(hooked.box, hooked.box.root / "linked"), monkeypatch)
    linked.install()
    linked.assert_gates()
    hooked.assert_gates()


def test_a_submodule_has_hooks_of_its_own(hooked, monkeypatch):
    hooked.repo.git(
        "-c", "protocol.file.allow=always", "submodule", "add", hooked.box.project("lib").origin.path, "lib"
    )
    inner = Hooked(Repo(hooked.box, hooked.repo.path / "lib"), monkeypatch)
    inner.install()
    inner.assert_gates()
    assert not hooked.status()["pre-push"].fires


def test_options_for_commits_are_refused_in_a_bare_repository(sealed, repo, monkeypatch):
    with pytest.raises(UsageError, match="bare"):
        Hooked(repo.origin, monkeypatch).install("--on-commit")


@pytest.mark.parametrize("choose", [global_folder, shared_folder, tracked_folder, linked_folder])
def test_edit_hooks_adds_the_line_once_and_uninstall_restores_every_byte(hooked, choose):
    folder = choose(hooked)
    script(folder / "pre-push", f"# café\nset -eu\n\n# Log it.\n{hooked.logger('old')}", mode=0o750)
    script(folder / "pre-commit", "").write_bytes(b"#!/bin/sh")
    before = contents(folder)
    assert "--edit-hooks" in hooked.install()["pre-push"].remedy
    assert all(status.fires for status in hooked.install(edit_hooks=True).values())
    edited = contents(folder)
    hooked.install("--background", edit_hooks=True)
    assert all(status.fires for status in hooked.install().values())
    assert contents(folder) == edited
    hooked.assert_gates("old")
    hooked.uninstall()
    assert contents(folder) == before
    assert not (hooked.repo.path / ".git/panel-hooks").exists()


def test_uninstall_keeps_what_was_added_since_and_a_line_of_somebody_else(hooked):
    folder = tracked_folder(hooked)
    theirs = script(folder / "pre-commit", line_of(hooked.install()["pre-commit"])).read_text()
    hooked.install(edit_hooks=True)
    with (folder / "pre-push").open("a") as file:
        file.write("make test\n")
    hooked.repo.path = hooked.repo.path.rename(hooked.box.root / "moved")
    hooked.uninstall()
    left = {path.name: path.read_text() for path in (hooked.repo.path / ".githooks").iterdir()}
    assert left == {"pre-commit": theirs, "pre-push": "#!/bin/sh\nmake test\n"}


@pytest.mark.parametrize("text", [b"#!/usr/bin/env python3\npass\n", b"#!/bin/sh\r\ntrue\r\n", b"\x7fELF\0", None])
def test_edit_hooks_leaves_a_script_that_the_line_would_break(hooked, text):
    hook = script(tracked_folder(hooked) / "pre-push", "true")
    if text:
        hook.write_bytes(text)
    else:
        hook.with_name("post-checkout").symlink_to("pre-push")
    before = hook.read_bytes()
    status = hooked.install(edit_hooks=True)["pre-push"]
    assert (status.fires, hook.read_bytes()) == (False, before)
    assert "--edit-hooks" not in status.remedy


def test_the_gate_follows_a_hooks_path_that_is_pointed_back_and_forth(hooked):
    script(tracked_folder(hooked) / "pre-push", hooked.logger("old"))
    hooked.install(edit_hooks=True)
    hooked.repo.git("config", "core.hooksPath", hooked.hooks)
    hooked.assert_gates()
    hooked.install()
    tracked_folder(hooked)
    hooked.assert_gates("old")
