"""After a block, reviews converge."""

import subprocess

import pytest

from tests.support.sandbox import wait_for

BUG = {"a.py": "x = 'BUG'\n"}


def ids(decision):
    return {finding["path"]: finding["id"] for finding in decision["findings"]}


@pytest.mark.slow
def test_findings_keep_their_ids_and_follow_a_descendant_branch(box, gated):
    gated.commit({"b.py": "BUG\n"})
    assert ids(gated.review()) == {"b.py": "F1"}
    gated.git("switch", "-c", "child")
    gated.commit(BUG)

    decision = gated.review()

    assert (ids(decision), decision["round"]) == ({"b.py": "F1", "a.py": "F2"}, 2)
    assert "F1 at b.py:1: A defect in b.py" in box.prompts("ann")[1]
    gated.git("switch", "-c", "unrelated", "main")
    gated.commit({"c.py": "z = 1\n"})
    assert gated.review()["outcome"] == "pass"
    assert "F1" not in box.prompts("ann")[2]


@pytest.mark.slow
def test_a_finding_cannot_vanish_after_an_unrelated_edit(box, gated):
    box.board(box.seat("ann", proof=True))
    gated.commit(BUG)
    gated.push(expect=1)
    gated.commit({"b.py": "y = 1\n"})
    box.script("ann", "reply('AGREE')")
    assert "open findings as resolved: F1" in " ".join(gated.push(expect=1).stderr.split())

    box.script("ann", "reply('DISAGREE')")
    assert ids(gated.review()) == {"a.py": "F1", None: "F2"}, "its prose may be about something else"
    gated.commit({"a.py": "x = 1\n"})
    box.script("ann", "reply('AGREE', resolved=['F1', 'F2'])")
    gated.push(expect=0)
    gated.commit({"b.py": "y = 2\n"})
    box.script("ann", "reply('AGREE')")
    gated.push(expect=0)


def test_approving_another_commit_does_not_close_a_finding(box, gated):
    box.board("ann")
    gated.commit(BUG)
    gated.push(expect=1)
    box.script("ann", "reply('AGREE')")
    gated.stage({"b.py": "y = 1\n"})
    assert ids(gated.review("--staged", expect=1)) == {"a.py": "F1"}
    assert "F1 at a.py:1" in box.prompts("ann")[1]


def test_a_refusal_in_prose_is_carried(box, gated):
    box.board("ann")
    box.script("ann", "print('The lock is never released.\\nDISAGREE')")
    gated.commit(BUG)
    assert "The lock is never released." in gated.push(expect=1).stderr
    gated.commit({"b.py": "y = 1\n"})
    gated.push(expect=1)
    assert "The lock is never released." in box.prompts("ann")[1]


def test_a_one_line_fix_costs_a_reading_seat_under_a_tenth(box, gated):
    box.board(box.seat("reader", proof=True), "pipe")
    box.script("reader", "open(folder + '/whole', 'w').write(open('review-bundle.md').read()); judge()")
    big = "".join(f"value_{n} = {n}\n" for n in range(4999))
    gated.commit({"big.py": big + "last = 'BUG'\n"})
    gated.push(expect=1)
    gated.commit({"big.py": big + "last = 1\n"})
    gated.push(expect=0)

    first, second = box.prompts("reader")
    assert len(second) < len(first) / 10
    assert "-last = 'BUG'\n+last = 1\n" in second
    assert "+value_7 = 7\n" in (box.seats / "reader/whole").read_text()
    assert "+value_7 = 7\n" in box.prompts("pipe")[1]


def test_a_new_criterion_sends_the_whole_change_again(box, gated):
    box.board(box.seat("reader", proof=True))
    gated.commit({**BUG, "b.py": "y = 1\n" * 50})
    gated.push(expect=1)
    gated.commit({"a.py": "x = 1\n"}, "Fix\n\nAcceptance: y is 1")
    gated.push(expect=0)
    assert "+y = 1\n" in box.prompts("reader")[1]


def test_the_gate_stops_asking_after_max_rounds(box, gated):
    box.board("ann", max_rounds=2)
    for attempt in range(2):
        gated.commit({"a.py": f"BUG {attempt}\n"})
        assert [gated.review()["reason"] for _ in range(2)] == ["disagree"] * 2
    gated.commit({"a.py": "x = 1\n"})

    decision = gated.review()

    assert (decision["outcome"], decision["reason"], box.calls()) == ("blocked", "rounds", 2)
    assert "--fresh" in decision["next"]
    gated.panel("review", "--fresh", expect=0)
    gated.commit({"a.py": "x = 2\n"})
    gated.push(expect=0)


@pytest.mark.slow
def test_a_finding_outlives_runs_in_which_its_seat_has_no_say(box, gated):
    """Its outage, a smaller board, an older approval and somebody else's work."""
    box.board("ann", box.seat("bob", optional=True, timeout=2, proof=True))
    box.script("ann", "reply('AGREE')")
    gated.git("switch", "-c", "theirs")
    gated.commit({"t.py": "t = 1\n"})
    gated.git("switch", "feature")
    gated.commit({"c.py": "z = 1\n"})
    gated.panel("review", expect=0)
    gated.commit(BUG)
    gated.push(expect=1)

    gated.push("origin", "HEAD~1:refs/heads/feature", expect=0)
    gated.git("merge", "--no-verify", "theirs")
    assert gated.review("--seat", "ann", expect=1)["summary"] == "bob is not on this board, and has not resolved F1"
    box.script("bob", "time.sleep(60)")

    decision = gated.review()
    assert (decision["outcome"], ids(decision)) == ("incomplete", {"a.py": "F1"})


def test_a_refusal_before_an_interrupt_opens_its_finding(box, gated):
    box.script("bob", "time.sleep(60 if call == 1 else 0); reply('AGREE')")
    gated.commit(BUG)
    with subprocess.Popen(["git-panel", "review"], cwd=gated.path, env=box.env) as run:
        wait_for(lambda: gated.has_an_answer() and box.calls() == 2)
        run.terminate()
    gated.commit({"b.py": "y = 1\n"})
    gated.push(expect=1)
    assert (run.returncode, "F1 at a.py" in box.prompts("ann")[1]) == (130, True)


@pytest.mark.slow
def test_the_round_limit_ends_with_the_work_that_reached_it(box, gated):
    box.board("ann", "bob", max_rounds=1)
    gated.commit(BUG)
    gated.push(expect=1)
    gated.git("branch", "-m", "renamed")
    gated.commit({"a.py": "x = 1\n"})
    assert gated.review()["reason"] == "rounds"
    box.script("bob", "sys.exit(1) if call == 2 else judge()")
    gated.panel("review", "--fresh", expect=3)
    gated.panel("review", expect=0)
    gated.commit({"a.py": "x = 2\n"})
    gated.push(expect=0)

    gated.git("switch", "-c", "feature", "main")
    gated.commit({"b.py": "y = 1\n"})
    gated.push(expect=0)


def test_warn_mode_goes_on_reading(box, gated):
    box.board("ann", mode="warn", max_rounds=1)
    for attempt in range(2):
        gated.commit({"a.py": f"BUG {attempt}\n"})
        gated.push(expect=0)
    assert box.calls() == 2
