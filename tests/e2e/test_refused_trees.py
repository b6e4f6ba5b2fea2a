"""Ordinary steps by which refused or unread code must not reach the remote."""

import subprocess

import pytest

from tests.support.marked_lines import SCRIPT
from tests.support.sandbox import wait_for

pytestmark = pytest.mark.slow

PAD = "".join(f"p{n} = {n}\n" for n in range(30))


@pytest.fixture
def one(box, gated):
    box.board(box.seat("ann", proof=True), protected=["main", "release/*"])
    box.script("ann", SCRIPT)
    return gated


def past_the_hook(repo, *refs):
    repo.git("-c", "core.hooksPath=/dev/null", "push", "origin", *refs)


def test_a_later_round_shows_a_refusal_whose_finding_was_mild(box, one):
    box.script("ann", "reply('DISAGREE', findings=[dict(severity='medium', path='b.py', line=31, title='BUG1')])")
    one.commit({"b.py": PAD + "BUG1\n"})
    one.push(expect=1)
    box.script("ann", SCRIPT)
    one.commit({"README": "typo\n"})
    one.push(expect=1)


def test_the_edit_is_taken_from_the_tree_that_the_seat_last_read(box, gated):
    box.board(box.seat("ann", proof=True), box.seat("bob", proof=True))
    box.script("ann", SCRIPT)
    box.script("bob", "sys.exit(1) if call == 2 else reply('DISAGREE' if call == 1 else 'AGREE', resolved=['F2'])")
    gated.commit({"b.py": PAD + "BUG1\n"})
    gated.push(expect=1)
    gated.commit({"b.py": PAD + "x = 2\n"})
    gated.push(expect=1)
    gated.commit({"b.py": PAD + "BUG1\n", "c.py": "y = 1\n"})
    assert "ann disagrees" in gated.push(expect=1).stderr
    assert "-x = 2\n+BUG1" in box.prompts("ann")[2]


def test_a_refused_commit_is_no_tag_or_protected_tip_until_it_is_settled(box, one):
    one.git("switch", "main")
    refused = one.commit({"b.py": "BUG1\n"})
    one.push(expect=1)
    one.commit({"b.py": "x = 2\n"})
    one.push(expect=0)
    for ref in ("refs/heads/release/1", "refs/tags/v1"):
        one.push("origin", f"{refused}:{ref}", expect=1)
    run = one.last()["run"]
    assert box.calls() == 2
    one.git("switch", "-c", "hotfix", refused)
    one.commit({"c.py": "y = 1\n"})
    one.push(expect=0)  # main had the line where this branch left it
    assert "with 2 earlier commits" in one.push("origin", "HEAD:refs/tags/v2", expect=1).stderr

    one.panel("dismiss", "--run", run, "F1", "--reason", "Meant", expect=0)
    one.push("origin", f"{refused}:refs/tags/v1", expect=0)
    assert box.calls() == 4


def test_a_refused_commit_that_skipped_the_hook_is_read_with_the_next_push(one):
    one.commit({"b.py": "BUG1\n"})
    one.push(expect=1)
    past_the_hook(one, "feature")
    one.commit({"c.py": "y = 1\n"})
    one.push(expect=1)
    one.commit({"b.py": "x = 1\n"})
    one.push(expect=0)


def test_the_middle_of_a_push_is_read_when_it_becomes_a_tip(box, one):
    harmless = one.commit({"a.py": "x = 1\n"})
    marked = one.commit({"a.py": "x = 1\nBUG1\n"})
    one.commit({"a.py": "x = 1\ny = 2\n"})
    one.push(expect=0)
    one.push("origin", f"{harmless}:refs/tags/v1", expect=0)
    assert box.calls() == 2
    one.push("--force", "origin", f"{marked}:feature", expect=1)


def test_commits_that_each_passed_do_not_cover_their_refusal_together(box, one):
    for name in "bc":
        one.commit({f"{name}.py": "x = 1\n"})
        one.push(expect=0)
    box.script("ann", "reply('DISAGREE')")
    one.panel("review", "--fresh", "main..feature", expect=1)
    one.git("switch", "main")
    one.commit({"m.py": "m = 1\n"})
    past_the_hook(one, "main")
    one.git("cherry-pick", "main..feature")
    one.commit({"yarn.lock": "x\n"})
    one.push(expect=1)


def test_an_old_approval_does_not_outlast_a_finding_about_its_code(box, one):
    box.script("ann", "reply('AGREE')")
    one.commit({"b.py": "BUG1\n"})
    one.panel("review", expect=0)
    one.commit({"c.py": "y = 1\n"})
    box.script("ann", "reply('DISAGREE', findings=[dict(severity='blocking', path='b.py', line=1, title='BUG1')])")
    one.push(expect=1)
    one.git("reset", "--hard", "HEAD~1")
    box.script("ann", SCRIPT)
    one.push(expect=1)
    assert "may stand here too" in box.prompts("ann")[2]


def test_override_and_show_never_mean_an_older_run_or_another_branchs(box, one):
    one.commit({"b.py": "BUG1\n"})
    one.push(expect=1)
    one.git("switch", "-c", "other", "main")
    one.panel("override", "--reason", "x", expect=2)
    one.commit({"ok.py": "BUG2\n"})
    one.push(expect=1)
    one.commit({"ACCEPTANCE.md": "- x\n" * 60000})
    one.push(expect=1)
    for verb in (["override", "--reason", "Long notes are fine"], ["show"]):
        assert "without a result" in one.panel(*verb, expect=2).stderr
    one.git("switch", "feature")
    assert one.last()["findings"][0]["title"] == "BUG1"


def test_an_interrupted_run_is_on_record(box, one):
    box.script("ann", "time.sleep(60)")
    one.commit({"b.py": "x = 1\n"})
    with subprocess.Popen(["git-panel", "review"], cwd=one.path, env=box.env) as run:
        wait_for(box.calls)
        run.terminate()
    assert (run.returncode, one.last()["outcome"], one.last()["reason"]) == (130, "incomplete", "interrupted")


def test_a_tip_that_was_refused_with_earlier_commits_does_not_pass_for_its_last_commit_alone(box, one):
    one.git("switch", "-c", "work")
    one.commit({"b.py": "BUG1\n"})
    past_the_hook(one, "work")
    one.commit({"yarn.lock": "1\n"})
    one.panel("review", "main..work", expect=1)

    assert "with 1 earlier commit" in one.push(expect=1).stderr
    one.panel("dismiss", "F1", "--reason", "Meant", expect=0)
    one.push(expect=0)
    assert box.calls() == 1
