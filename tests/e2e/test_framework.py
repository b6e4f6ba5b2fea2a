"""The three hook ids, installed from this repository by the real pre-commit and prek."""

import re
import shutil
import sysconfig
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.fakes import token
from tests.support.published import publish
from tests.support.sandbox import PROGRAM, ROOT, Sandbox

pytestmark = pytest.mark.slow


def documented_config(source, *more_ids):
    """The snippet of the manual, pointed at our copy."""
    snippet = re.search(r"```yaml\n(.*?)```", (ROOT / "README.md").read_text(), re.S)[1]
    snippet = re.sub(r"repo: .*", f"repo: {source.path}", snippet)
    snippet = re.sub(r"rev: .*", f"rev: {source.git('rev-parse', 'HEAD')}", snippet)
    return snippet + "".join(f"      - id: {name}\n" for name in more_ids)


@pytest.fixture(scope="module", params=["pre-commit", "prek"])
def framework(request, tmp_path_factory):
    """The program, our published repository, and the settings that find the environment built from it."""
    box = Sandbox(tmp_path_factory.mktemp("framework"))
    source, project = publish(box), box.project()
    folder = tools.pip("prek==0.6.1", "uv") if request.param == "prek" else Path(sysconfig.get_path("scripts"))
    env = {"PRE_COMMIT_HOME": str(box.root / "cache"), "PREK_HOME": str(box.root / "cache")}
    project.commit({".pre-commit-config.yaml": documented_config(source, "panel-commit")})
    online = {**tools.INSTALLER_ENV, **env, "PATH": f"{folder}:{box.env['PATH']}"}
    project.run(folder / request.param, "install-hooks", env=online, expect=0, timeout=900)
    yield folder / request.param, source, env
    shutil.rmtree(box.root / "cache")


@pytest.fixture
def adopt(box, repo, framework):
    program, source, env = framework

    def adopt(*more_ids):
        box.board("ann", "bob")
        box.env |= env
        (box.bin / "git-panel").unlink()
        repo.commit({".pre-commit-config.yaml": documented_config(source, *more_ids)})
        repo.push(expect=0)
        repo.run(program, "install", expect=0)
        repo.git("switch", "-c", "feature")

    return adopt


def test_a_push_is_blocked_until_it_is_fixed(box, repo, adopt):
    adopt()
    repo.commit({"pay.py": "BUG = 1\n"})
    assert box.calls() == 0
    done = repo.push(expect=1)
    said = done.stdout + done.stderr
    assert "A defect in pay.py" in said
    assert said.count("Push blocked") == 1
    program = re.search(r"(/\S+/git-panel) triage", said)[1]
    assert "A defect in pay.py" in repo.run(program, "show").stdout
    assert repo.run(program, "doctor", expect=0).stdout.count("run by pre") == 2
    repo.commit({"pay.py": "fine = 1\n"})
    repo.push(expect=0)
    assert repo.origin.git("rev-parse", "feature") == repo.git("rev-parse", "HEAD")


def test_every_ref_of_a_push_is_judged(box, repo, adopt):
    adopt()
    repo.commit({"fine.py": "x = 1\n"})
    repo.git("switch", "-c", "refused", "main")
    repo.commit({"pay.py": "BUG = 1\n"})
    repo.push(expect=1)
    repo.git("switch", "-c", "secret", "main")
    repo.commit({"key.py": f'KEY = "{token()}"\n'})
    for second in ("refused", "secret"):
        repo.push("origin", "feature", second, expect=1)
    assert repo.origin.git("branch", "--format=%(refname:short)") == "main"
    repo.push("origin", "feature", expect=0)
    repo.push("origin", "refused", env={"SKIP": "lint,panel-push"}, expect=0)
    more_than_a_pipe_holds = "head -c 200000 /dev/zero | .git/hooks/pre-push.legacy origin url"
    repo.run("bash", "-o", "pipefail", "-c", more_than_a_pipe_holds, env={"SKIP": "panel-push"}, expect=0)


@pytest.mark.parametrize("args", ["", "        args: [--board, other]\n"], ids=["plain", "with args"])
def test_a_push_that_our_own_hook_has_not_seen_is_stopped_once(box, repo, adopt, framework, args):
    adopt()
    box.board(boards={"test": {"seats": [box.seat("ann")]}, "other": {"seats": [box.seat("bob")]}})
    config = documented_config(framework[1]).replace("id: panel-push\n", f"id: panel-push\n{args}")
    repo.commit({".pre-commit-config.yaml": config, "fine.py": "x = 1\n"})
    repo.run(framework[0], "install", "-f", expect=0)
    done = repo.push(expect=1)
    assert "Push again" in done.stdout + done.stderr
    repo.push(expect=0)
    assert (box.calls(), len(box.prompts("bob" if args else "ann"))) == (1, 1)


def test_a_merge_is_blocked_and_so_is_the_commit_that_would_conclude_it(box, repo, adopt):
    adopt()
    repo.commit({"pay.py": "BUG = 1\n"})
    repo.git("switch", "main")
    before = repo.git("rev-parse", "HEAD")
    repo.run("git", "merge", "--no-ff", "feature", expect=1)
    repo.run("git", "commit", "-m", "Merge", expect=1)
    assert repo.git("rev-parse", "HEAD") == before
    assert box.calls() == 2
    repo.commit({"pay.py": "fine = 1\n"}, "Merge")
    assert repo.git("rev-parse", "HEAD^2") == repo.git("rev-parse", "feature")


def test_a_commit_is_judged_by_what_is_staged(box, repo, adopt):
    adopt("panel-commit")
    repo.stage({"pay.py": "BUG = 1\n"})
    repo.write({"pay.py": "fine = 1\n"})
    repo.run("git", "commit", "-m", "Pay", expect=1)
    repo.run("git", "commit", "-am", "Pay", expect=0)
    assert box.calls() == 4


def other_hooks(box):
    """Two hooks that log their runs. The manifest of `eager` names pre-push, as some in pre-commit-hooks do."""
    hook = "- {{id: {0}, name: {0}, entry: sh -c 'echo {0} >>{1}', language: system, always_run: true{2}}}\n"
    log = box.root / "ran"
    manifest = hook.format("plain", log, "") + hook.format("eager", log, ", stages: [pre-commit, pre-push]")
    source = box.init("other-hooks")
    revision = source.commit({".pre-commit-hooks.yaml": manifest})
    return log, f"  - repo: {source.path}\n    rev: {revision}\n    hooks:\n      - id: plain\n      - id: eager\n"


@pytest.mark.parametrize(
    ("stages", "at_the_push"), [("        stages: [pre-commit]\n", []), ("", ["eager"])], ids=["as advised", "without"]
)
def test_the_snippet_keeps_other_hooks_away_from_the_push(box, repo, adopt, framework, stages, at_the_push):
    adopt()
    log, others = other_hooks(box)
    repo.commit({".pre-commit-config.yaml": documented_config(framework[1]) + others + stages})
    assert sorted(log.read_text().split()) == ["eager", "plain"]
    log.write_text("")
    repo.push(expect=0)
    assert box.calls() == 2
    assert log.read_text().split() == at_the_push


def test_our_own_hooks_start_none_of_the_frameworks_at_the_push(box, repo, framework):
    program, _, env = framework
    box.env |= env
    box.board("ann", "bob")
    log, others = other_hooks(box)
    repo.run(program, "install", expect=0)
    repo.panel("install", expect=0)
    repo.commit({".pre-commit-config.yaml": "repos:\n" + others})
    assert sorted(log.read_text().split()) == ["eager", "plain"]
    log.write_text("")
    repo.push(expect=0)
    assert box.calls() == 2
    assert log.read_text() == ""


def test_a_block_names_the_git_panel_that_the_readme_has_you_install(box, repo, adopt):
    adopt()
    (box.bin / "git-panel").symlink_to(PROGRAM)
    repo.commit({"pay.py": "BUG = 1\n"})
    done = repo.push(expect=1)
    assert "git panel dismiss F1" in done.stdout + done.stderr
    repo.panel("dismiss", "F1", "--reason", "It is intended", expect=0)
    repo.push(expect=0)
