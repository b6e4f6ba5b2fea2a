"""An override covers what it printed, and nothing else."""

import subprocess

import pytest

from tests.support.sandbox import Repo, wait_for

BUG = {"a.py": "x = 'BUG'\n"}
FILL = "".join(f"value_{n} = {n}\n" for n in range(50))
TWO_BAD_PARTS = {"a.py": FILL + "BUG\n", "b.py": FILL.replace("value", "other") + "BUG\n"}


def override(repo):
    return repo.panel("override", "--reason", "known", expect=0).stdout


@pytest.mark.slow
def test_parts_that_fail_fast_left_unread_are_still_read(box, gated):
    box.board("ann", fail_fast=True, part_bytes=1000, parallel_parts=1)
    gated.commit(TWO_BAD_PARTS)
    gated.push(expect=1)
    assert "b.py" not in override(gated)
    assert "A defect in b.py" in gated.push(expect=1).stderr
    override(gated)
    gated.push(expect=0)
    assert box.calls() == 2


@pytest.mark.slow
def test_the_refusal_of_another_part_is_a_new_reason(box, gated):
    box.board("ann", part_bytes=1000, parallel_parts=1)
    box.script("ann", "time.sleep(60 if call == 2 else 0); judge()")
    gated.commit(TWO_BAD_PARTS)
    with subprocess.Popen(["git-panel", "review"], cwd=gated.path, env=box.env) as run:
        wait_for(lambda: box.calls() == 2)
        run.terminate()
    gated.push(expect=1)
    assert "b.py" not in override(gated)
    assert "A defect in b.py" in gated.push(expect=1).stderr


def test_one_seats_refusal_does_not_excuse_the_rest_of_the_board(box, gated):
    gated.commit(BUG)
    gated.panel("review", "--seat", "ann", expect=1)
    override(gated)
    assert "bob disagree" in gated.push(expect=1).stderr


@pytest.mark.slow
def test_a_failed_seats_open_finding_is_printed(box, gated):
    box.script("ann", "reply('AGREE')")
    gated.commit(BUG)
    gated.push(expect=1)
    gated.commit({"b.py": "y = 1\n"})
    box.script("bob", "sys.exit(1)")
    gated.push(expect=1)
    assert "F1 A defect in a.py" in override(gated)


@pytest.mark.slow
def test_a_finding_that_was_not_printed_stays_open(box, gated):
    box.script("ann", "reply('AGREE')")
    gated.commit(BUG)
    gated.push(expect=1)
    box.board("ann", "bob", checks=[{"name": "tests", "run": ["false"]}])
    gated.push(expect=1)
    assert "F1" not in override(gated)
    assert "bob disagrees" in gated.push(expect=1).stderr


def test_an_override_covers_that_change_and_those_reasons(box, gated):
    box.script("bob", "sys.exit(1)")
    gated.commit(BUG)
    gated.push(expect=1)

    printed = gated.panel("override", "--reason", "known, and fixed next", expect=0).stdout

    assert all(words in printed for words in ("ann disagrees", "bob gave no usable answer", "F1 A defect in a.py"))
    assert (gated.review()["reason"], box.calls()) == ("overridden", 2)
    box.script("bob", "judge()")
    gated.push(expect=0)
    gated.commit({"b.py": "y = 1\n"})
    assert "F1" in gated.push(expect=1).stderr


def test_an_override_is_for_this_worktree_and_for_every_refused_ref(box, gated):
    for branch in ("one", "two"):
        gated.git("switch", "-c", branch, "main")
        gated.commit({f"{branch}.py": "BUG\n"})
    gated.push("origin", "one", "two", expect=1)
    gated.git("worktree", "add", "--detach", box.root / "twin")
    Repo(box, box.root / "twin").panel("override", "--reason", "not mine", expect=2)
    gated.panel("override", "--reason", "both are known", expect=0)
    gated.push("origin", "one", "two", expect=0)


def test_a_change_accepted_unread_says_so(box, repo):
    repo.stage({"a.py": "x = 1\n"})
    repo.panel("review", expect=3)
    repo.panel("override", "--reason", "no reviewer on this machine", expect=0)
    decision = repo.review()
    assert (decision["reason"], decision["change"]["files"][0]["reviewed"]) == ("overridden", False)
