import sys

import pytest

from tests.support.processes import is_alive
from tests.support.sandbox import Repo
from tests.support.traces import decisions, gate, refs, ruling


def shell(name, line, **keys):
    return {"name": name, "run": ["sh", "-c", line], **keys}


def test_a_check_runs_once_on_the_pushed_tree_and_its_result_goes_into_the_bundle(box, repo):
    log = box.root / "runs.log"
    line = f"echo run >> {log}; cat new.py .venv/tool; echo $OWN; env | grep ^GIT_; ls"
    gate(repo, checks=[shell("tests", line, link=[".venv", "absent"])])
    repo.commit({".gitignore": ".venv\n", "new.py": "committed\n"})
    repo.write({"new.py": "edited since\n", "untracked.py": "", ".venv/tool": "borrowed\n"})
    repo.panel("review", env={"OWN": "the user's"}, expect=0)
    repo.push(expect=0)
    [prompt] = box.prompts("ann")
    assert "## Check tests: passed\n\n```text\ncommitted\nborrowed\nthe user's\napp.py\nnew.py\n```" in prompt
    assert (log.read_text(), (repo.path / ".venv/tool").read_text()) == ("run\n", "borrowed\n")
    assert list((box.root / "tmp").iterdir()) == []


@pytest.mark.slow
def test_every_way_of_failing_blocks_and_costs_no_call(box, repo):
    pid = box.root / "pid"
    checks = [
        shell("fails", "echo 2 tests failed >&2; exit 7"),
        shell("hangs", f"sleep 600 & echo $! > {pid}; wait", timeout=1),
        {"name": "missing", "run": ["no-such-program"]},
        shell("passes", "true"),
    ]
    before = refs(repo.origin)
    gate(repo, checks=checks).commit({"new.py": "fine\n"})
    assert "2 tests failed" in repo.push(expect=1).stderr
    assert [(check["passed"], check["detail"]) for check in decisions(repo)[0]["checks"]] == [
        (False, "exit 7"),
        (False, "ran out of time after 1 s"),
        (False, "cannot run no-such-program: No such file or directory"),
        (True, "exit 0"),
    ]
    assert (ruling(repo), box.calls(), refs(repo.origin)) == (("blocked", "check"), 0, before)
    assert not is_alive(int(pid.read_text()))


def test_checks_run_where_nothing_is_shown_and_a_failure_is_not_kept(box, repo):
    gate(repo, checks=[shell("lock", f"cat {box.root}/mended")]).commit({"uv.lock": "1\n"})
    repo.push(expect=1)
    (box.root / "mended").touch()
    repo.push(expect=0)
    assert [decision["reason"] for decision in decisions(repo)] == ["check", "nothing_to_review"]


def test_a_worktree_borrows_from_the_main_one_what_git_does_not_track_there(box, repo):
    gate(repo, checks=[shell("tests", "cat .venv/tool tracked/file", link=[".venv", "tracked"])])
    repo.git("worktree", "add", "../side")
    repo.commit({".gitignore": ".venv\n", ".venv/tool": "borrowed\n", "tracked/file": "not of this branch\n"})
    side = Repo(box, box.root / "side")
    side.commit({"new.py": "fine\n"})
    [check] = side.review(expect=1)["checks"]
    assert check["output"].startswith("borrowed\n")
    assert check["detail"] == "exit 1; this work tree lacks tracked, which `link` names"


EDITABLE_FINDER = """
import sys, importlib.util
class Finder:
    def find_spec(self, name, path, target=None):
        return importlib.util.spec_from_file_location(name, {!r}) if name == "flat" else None
sys.meta_path.append(Finder())
"""


def test_editable_installs_and_workspace_packages_lead_to_the_change_and_not_to_the_work_tree(box, repo):
    line = ".venv/bin/python -Pc 'import shop, flat'; cat node_modules/@shop/ui/a.js node_modules/other/a.js"
    gate(repo, checks=[shell("tests", line, link=[".venv", "node_modules"])])
    files = ["src/shop.py", "flat/__init__.py", "packages/ui/a.js"]
    repo.commit({".gitignore": ".venv\nnode_modules\n", **dict.fromkeys(files, "print('committed')\n")})
    repo.write({"node_modules/other/a.js": "borrowed\n", **dict.fromkeys(files, "print('edited since')\n")})
    (repo.path / "node_modules/@shop").mkdir()
    (repo.path / "node_modules/@shop/ui").symlink_to("../../packages/ui")
    repo.run(sys.executable, "-m", "venv", "--without-pip", ".venv", expect=0)
    [packages] = repo.path.glob(".venv/lib/*/site-packages")
    (packages / "shop.pth").write_text(f"{repo.path}/src\nimport __editable___flat\n")
    (packages / "__editable___flat.py").write_text(EDITABLE_FINDER.format(f"{repo.path}/flat/__init__.py"))
    repo.write({"own/sitecustomize.py": "import sys\nif sys.argv == ['-c']: print('their own')"})
    [check] = repo.review(env={"PYTHONPATH": str(repo.path / "own")}, expect=0)["checks"]
    assert check["output"] == "their own\ncommitted\ncommitted\nprint('committed')\nborrowed\n"


def test_uv_is_told_to_leave_a_borrowed_environment_as_it_is(repo):
    gate(repo, checks=[shell("with", "echo $UV_NO_SYNC", link=[".venv"]), shell("without", "echo $UV_NO_SYNC")])
    repo.commit({".gitignore": ".venv\n", ".venv/pyvenv.cfg": ""})
    assert [check["output"] for check in repo.review(expect=0)["checks"]] == ["1\n", "\n"]


def test_a_link_may_not_leave_the_repository(box, repo):
    box.board("ann", checks=[shell("tests", "true", link=["../home"])])
    repo.commit({"new.py": "fine\n"})
    assert "cannot link '../home'" in repo.panel("review", expect=2).stderr
