import json
import re
import shutil
import sys

import pytest

from tests.support.bubblewrap import add_bubblewrap
from tests.support.hooked import contents, script
from tests.support.sandbox import FIXTURES, Repo

DEMO = FIXTURES / "demo"


def scratch_repo(box):
    (path,) = box.root.glob("tmp/git-panel-demo-*/shop")
    return Repo(box, path)


def test_the_demo_blocks_then_passes_whatever_the_user_has_set_up(box, repo):
    box.board("ann", mode="warn", stricct=True)
    script(box.home / "hooks/pre-commit", "exit 1")
    (box.home / ".gitconfig").write_text("[core]\nhooksPath = ~/hooks\n[commit]\ngpgSign = true\n")
    script(box.home / ".config/git/ignore", "*.py")
    (box.bin / "python3").unlink()
    before = contents(box.home / ".config"), contents(repo.path), (box.home / ".gitconfig").read_text()
    said = repo.panel("demo", env={"GIT_DIR": str(repo.path / ".git"), "PANEL_CONFIG": "gone"}, expect=0).stdout
    assert "not models" in said
    assert said.index("shop/refund.py:6") < said.index("Push blocked") < said.index("[new branch]")
    assert (
        said.index("shop/text.py:1") < said.index("$ git panel dismiss F2") < said.index("Push passed: 1 finding dis")
    )
    assert (contents(box.home / ".config"), contents(repo.path), (box.home / ".gitconfig").read_text()) == before
    runs = sorted(scratch_repo(box).path.glob(".git/panel/runs/*/decision.json"))
    assert sorted(json.loads(run.read_text())["outcome"] for run in runs) == ["blocked", "pass"]
    assert all(run.parent.name in said for run in runs)


@pytest.mark.slow
def test_where_a_sandbox_works_the_finding_is_reproduced(box):
    add_bubblewrap(box)
    said = box.run("git", "panel", "demo", expect=0).stdout
    assert "F1 blocking, reproduced" in said
    assert "DEFECT: expected that refund(100, [40, 40], 40) raises ValueError; it gives 40" in said


@pytest.mark.slow
def test_a_board_of_the_users_takes_the_place_of_the_scripts(box):
    box.script("ann", "reply('DISAGREE' if 'max(earlier' in open('tree/shop/refund.py').read() else 'AGREE')")
    box.board("ann", mode="warn")
    said = box.run("git", "panel", "demo", "--board", "test", expect=0).stdout
    assert "ann disagrees" in said
    assert "not models" not in said


def test_a_board_that_misses_the_bug_is_not_passed_off_as_a_success(box):
    box.board("ann")
    assert "let the bug through" in box.run("git", "panel", "demo", "--board", "test", expect=3).stderr


def test_auto_without_a_reviewer_says_how_to_get_one(box):
    done = box.run("git", "panel", "demo", "--board", "auto", expect=3)
    assert "npm install -g" in done.stdout
    assert "git panel doctor" in done.stderr


@pytest.mark.parametrize(
    ("seat", "source", "title"),
    [
        ("examples", (DEMO / "3-fix/shop/refund.py").read_text(), None),
        ("examples", "def refund(charged, earlier, amount):\n    raise ValueError\n", "An example fails here"),
        ("syntax", (DEMO / "2-bug/shop/refund.py").read_text(), None),
        ("syntax", "def refund(charged, earlier=[]): ...\n", "A mutable default"),
        ("syntax", "try: pay()\nexcept: pass\n", "A bare `except`"),
        ("syntax", "def refund(:\n", "Not valid Python"),
    ],
)
def test_the_offline_reviewers_work_their_verdict_out_from_the_snapshot(box, seat, source, title):
    shutil.copytree(DEMO / "2-bug", box.root / "tree", ignore=shutil.ignore_patterns("text.py"))
    (box.root / "tree/shop/refund.py").write_text(source)
    reply = box.run(sys.executable, DEMO / f"1-start/reviewers/{seat}.py", expect=0).stdout
    findings = json.loads(re.search(r"```json\n(.*)\n```", reply)[1])["findings"]
    assert reply.split()[-1] == ("DISAGREE" if title else "AGREE")
    assert [(found["path"], found["title"][: len(title)]) for found in findings] == [("shop/refund.py", title)] * bool(
        title
    )
