import os
import re
import shlex
import shutil
import signal
import subprocess

import pytest

from tests.support.hooked import Hooked, script
from tests.support.sandbox import FIXTURES, Repo, wait_for


def diverge(repo, ours, theirs):
    repo.git("switch", "-c", "side")
    repo.commit(theirs)
    repo.git("switch", "main")
    repo.commit(ours)


def lose_program(hooked, loss):
    if loss == "deleted":
        hooked.program.unlink()
    elif loss == "interpreter":
        hooked.program.write_text("#!/gone/python\n")
    else:
        hooked.program.chmod(0o644)


def test_a_push_hands_on_its_arguments_and_every_ref(hooked):
    hooked.install()
    hooked.assert_gates()


def test_an_ordinary_commit_starts_no_program(hooked):
    hooked.install()
    hooked.repo.commit({"a": "1"})
    assert hooked.calls() == []


def test_on_commit_lasts_until_an_install_without_it(hooked):
    hooked.install("--on-commit")
    hooked.repo.commit({"a": "1"})
    assert hooked.calls() == ["panel hook pre-commit <>"]
    hooked.install()
    hooked.repo.commit({"a": "2"})
    assert hooked.calls() == []


@pytest.mark.parametrize("linked", [False, True])
def test_a_refused_merge_cannot_be_concluded_by_a_commit(hooked, linked):
    diverge(hooked.repo, {"a": "1"}, {"b": "1"})
    hooked.install()
    where = hooked.box.root / "linked" if linked else hooked.repo.path
    if linked:
        hooked.repo.git("worktree", "add", where)
    hooked.refusal.touch()
    hooked.repo.run("git", "merge", "side", cwd=where, expect=1)
    hooked.repo.run("git", "commit", "-m", "Merge", cwd=where, expect=1)
    assert hooked.calls() == ["panel hook pre-merge-commit <>", "panel hook pre-commit <>"]


def test_the_commit_of_a_squash_is_reviewed(hooked):
    diverge(hooked.repo, {"a": "1"}, {"b": "1"})
    hooked.install()
    hooked.repo.git("merge", "--squash", "side")
    hooked.repo.git("commit", "-m", "Squash")
    assert hooked.calls() == ["panel hook pre-commit <>"]


def test_the_background_hook_neither_waits_nor_speaks(hooked):
    release = hooked.box.root / "release"
    script(hooked.program, f"echo noise; until [ -e {release} ]; do sleep 0.05; done; {hooked.logger('panel')}")
    hooked.install("--background")
    try:
        done = hooked.repo.run("git", "commit", "-q", "--allow-empty", "-m", "One", expect=0)
    finally:
        release.touch()
    assert done.stdout + done.stderr == ""
    wait_for(lambda: hooked.log.exists() and hooked.log.read_text() == "panel hook post-commit <>\n")
    assert "post-commit" not in hooked.install()
    assert not (hooked.hooks / "post-commit").exists()


def test_a_bare_repository_gets_pre_receive_alone(sealed, repo, monkeypatch):
    server = Hooked(repo.origin, monkeypatch)
    script(repo.origin.path / "hooks/pre-receive", server.logger("old"))
    assert list(server.install()) == ["pre-receive"]
    old, new = repo.git("rev-parse", "HEAD"), repo.commit({"a": "1"})
    server.refusal.touch()
    repo.push(expect=1)
    refs = f"<{old} {new} refs/heads/main;>"
    assert server.calls() == [f"old  {refs}", f"panel hook pre-receive {refs}"]


@pytest.mark.parametrize("shell", ["sh", "bash"])
@pytest.mark.parametrize("loss", ["deleted", "interpreter", "mode"])
def test_a_shim_without_its_program_blocks_and_names_the_repair(hooked, shell, loss):
    hooked.install("--background")
    lose_program(hooked, loss)
    (hooked.box.bin / "git-panel").unlink()
    done = hooked.repo.run(shell, ".git/hooks/pre-push", expect=3, env={"POSIXLY_CORRECT": "1"})
    assert done.stderr.count("git panel install --background") == 1
    assert str(hooked.program) in done.stderr
    assert "no-verify" not in done.stderr
    hooked.repo.commit({"a": "1"})


def test_odd_paths_stay_text_and_the_printed_removal_works(sealed, monkeypatch):
    odd = """it's $(touch pwned) "é" \\ `x`"""
    hooked = Hooked(sealed.init(odd), monkeypatch, program=f"{odd}\nbin/git-panel")
    hooked.repo.git("remote", "add", "origin", sealed.init("origin", "--bare").path)
    hooked.repo.commit({"a": "1"})
    old = script(hooked.hooks / "pre-push", hooked.logger("old")).read_bytes()
    assert hooked.install()["pre-push"].fires
    hooked.assert_gates("old")
    hooked.program.unlink()
    (sealed.bin / "git-panel").unlink()
    hooked.push(expect=1)
    assert "has gone" in hooked.status()["pre-push"].detail
    sealed.run("sh", "-c", re.search(r"to remove the hook: +(.*)", hooked.pushed.stderr)[1], expect=0)
    assert (hooked.hooks / "pre-push").read_bytes() == old
    assert not list(sealed.root.rglob("pwned"))


def test_a_signal_to_the_hook_reaches_the_review(hooked):
    script(hooked.hooks / "pre-push", "true")
    script(hooked.program, f"echo $$ > {hooked.log}; exec sleep 60")
    hooked.install()
    shim = subprocess.Popen([hooked.hooks / "pre-push"], stdin=subprocess.DEVNULL)
    reviewer = wait_for(lambda: hooked.log.exists() and hooked.log.read_text())
    os.kill(shim.pid, signal.SIGTERM)
    shim.wait()
    assert int(reviewer) == shim.pid


@pytest.mark.parametrize("count", [0, 5000])
def test_no_refs_and_many_refs_arrive_whole_though_the_kept_hook_reads_none(hooked, count):
    script(hooked.hooks / "pre-push", "true")
    script(hooked.program, "cat")
    hooked.install()
    refs = "".join(f"@{{1 day ago}} $HOME \\n `x` refs/tags/v{number}\n" for number in range(count))
    assert hooked.repo.run(hooked.hooks / "pre-push", input=refs, expect=0).stdout == refs


@pytest.mark.parametrize("release", ["format-1", "format-2-pre-push", "format-2-post-commit"])
def test_a_released_shim_works_and_is_upgraded_and_removed_with_nothing_left_over(hooked, release):
    hook = hooked.hooks / ("post-commit" if "post-commit" in release else "pre-push")
    hooked.install("--background")
    current = hook.read_text()
    released = (FIXTURES / "shims" / release).read_text().replace("PROGRAM", shlex.quote(str(hooked.program)))
    hook.write_text(released)
    assert hooked.status()["pre-push"].fires
    hooked.assert_gates()
    hooked.install("--background")
    assert hook.read_text() == current
    hook.write_text(released)
    hooked.uninstall()
    assert not hook.exists()


@pytest.mark.parametrize("loss", ["deleted", "interpreter", "mode"])
def test_a_shim_whose_program_has_gone_uses_the_one_on_path(hooked, loss):
    hooked.install()
    (hooked.box.bin / "git-panel").unlink()
    shutil.copy(hooked.program, hooked.box.bin)
    lose_program(hooked, loss)
    hooked.assert_gates()
    status = hooked.status()["pre-push"]
    assert status.fires
    assert "on PATH" in status.warning


def test_a_shim_of_the_first_format_is_not_said_to_look_on_path(hooked):
    script(hooked.hooks / "pre-push", "").write_text((FIXTURES / "shims/format-1").read_text())
    hooked.push(expect=1)
    assert not hooked.status()["pre-push"].fires


@pytest.mark.parametrize("layout", ["work tree first", "git file"])
def test_a_bare_clone_gates_the_pushes_of_its_work_trees(sealed, repo, monkeypatch, layout):
    bare = sealed.clone(repo.origin.path, "project/.bare", "--bare")
    topic = Repo(sealed, sealed.root / "project/topic")
    if layout == "git file":
        bare = Repo(sealed, sealed.root / "project")
        bare.write({".git": "gitdir: ./.bare\n"})
    else:
        bare.git("worktree", "add", topic.path)
    assert all(status.fires for status in Hooked(bare, monkeypatch).install("--on-commit").values())
    if layout == "git file":
        bare.git("worktree", "add", topic.path)
    Hooked(topic, monkeypatch).assert_gates()
    assert Hooked(bare, monkeypatch).uninstall() == ["pre-push", "pre-merge-commit", "pre-commit", "pre-receive"]


def test_a_bare_clone_says_what_its_work_trees_need(sealed, repo, monkeypatch):
    bare = Hooked(sealed.clone(repo.origin.path, "bare", "--bare"), monkeypatch)
    assert "git worktree add" in bare.install()["pre-receive"].warning
    bare.uninstall()
    bare.repo.git("worktree", "add", "../topic")
    Hooked(Repo(sealed, sealed.root / "topic"), monkeypatch).install()
    assert [status.fires for status in bare.status().values()] == [True] * 3
    bare.repo.git("config", "core.hooksPath", ".githooks")
    assert "in a work tree" in bare.install()["pre-push"].remedy
