"""The three hook ids, installed from this repository by the real pre-commit and prek."""

import re
import shutil
import sysconfig
from pathlib import Path

import pytest

from tests.support import tools
from tests.support.published import publish
from tests.support.sandbox import ROOT, Sandbox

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


def test_a_push_is_blocked_until_it_is_mended(box, repo, adopt):
    adopt()
    repo.commit({"pay.py": "BUG = 1\n"})
    assert box.calls() == 0
    done = repo.push(expect=1)
    said = done.stdout + done.stderr
    assert "A defect in pay.py" in said
    assert "first ref" in said
    program = re.search(r"(/\S+/git-panel) show", said)[1]
    assert "A defect in pay.py" in repo.run(program, "show").stdout
    assert repo.run(program, "doctor", expect=0).stdout.count("run by pre") == 3
    repo.commit({"pay.py": "fine = 1\n"})
    repo.push(expect=0)
    assert repo.origin.git("rev-parse", "feature") == repo.git("rev-parse", "HEAD")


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
