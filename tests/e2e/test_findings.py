"""A block is answered finding by finding, and the answer is remembered."""

import json
import subprocess

import pytest

from tests.support.fakes import token
from tests.support.in_process import in_process
from tests.support.sandbox import Repo

PAD = "".join(f"v{n} = {n}\n" for n in range(20))
TWO = {"a.py": PAD + "BUG = 1\n", "b.py": "BUG = 2\n"}
WARN = "reply('PARTIALLY AGREE', findings=[dict(severity='warning', path='a.py', line=1, title='Slow start')])"
slow = pytest.mark.slow


@pytest.fixture
def work(box, repo):
    """A branch and one seat. Commands run in this process, and no hook is installed."""
    box.board(box.seat("ann", proof=True))
    repo.git("switch", "-c", "feature")
    return in_process(repo)


@pytest.fixture
def blocked(work):
    work.commit(TWO)
    work.panel("review", expect=1)
    return work


def listed(repo, *flags):
    return json.loads(repo.panel("findings", "--format", "json", *flags, expect=0).stdout)


def states(repo, *flags):
    return {finding["id"]: finding["state"] for finding in listed(repo, "--all", *flags)}


def dismiss(repo, *args, reason="It is meant"):
    return repo.panel("dismiss", *args, "--reason", reason, expect=0).stdout


def advance_main(repo, files):
    branch = repo.git("branch", "--show-current")
    repo.git("switch", "main")
    repo.commit(files)
    repo.git("-c", "core.hooksPath=/dev/null", "push", "origin", "main")
    repo.git("switch", branch)


def test_dismissing_each_finding_lets_the_push_through_with_no_call(box, gated):
    gated.commit(TWO)
    steps = [
        line.split("git panel ")[1].split()[0]
        for line in gated.push(expect=1).stderr.splitlines()
        if "git panel" in line
    ]
    assert steps == ["triage", "reply", "dismiss", "override"]
    assert "Still blocking: F2." in dismiss(gated, "f1")
    assert "dismiss F2" in gated.push(expect=1).stderr
    dismiss(gated, "F2", "--later", reason="Next week")
    gated.push(expect=0)

    decision = gated.last()
    assert (decision["reason"], box.calls()) == ("overridden", 2)
    assert [(f["state"], f["reason"], f["who"]) for f in decision["findings"]] == [
        ("dismissed", "It is meant", "Test <test@example.invalid>"),
        ("deferred", "Next week", "Test <test@example.invalid>"),
    ]
    assert [finding["id"] for finding in listed(gated)] == ["F2"]


def test_a_dismissal_follows_its_lines_until_they_change(box, blocked):
    box.board("ann")
    dismiss(blocked, "F1", "F2")
    advance_main(blocked, {"other.py": "x = 1\n"})
    blocked.git("branch", "-m", "renamed")
    blocked.stage({"a.py": "import os\n" + TWO["a.py"]})
    blocked.git("commit", "--amend", "-m", "Amended")
    blocked.git("rebase", "main")

    decision = blocked.review()

    assert (decision["reason"], [(f["id"], f["line"]) for f in decision["findings"]]) == (
        "overridden",
        [("F1", 22), ("F2", 1)],
    )
    assert "F1 at a.py:22: A defect in a.py (dismissed)\n    Their reason: It is meant" in box.prompts("ann")[1]
    blocked.commit({"b.py": "BUG = 3\n"})
    blocked.panel("review", expect=1)
    assert states(blocked) == {"F1": "dismissed", "F2": "dismissed", "F3": "open"}


def test_a_place_follows_a_renamed_file_and_a_moved_block(blocked):
    blocked.git("mv", "a.py", "new name.py")
    blocked.commit({"new name.py": "BUG = 1\n" + PAD, "b.py": None})
    assert [(f["path"], f["line"], f["located"]) for f in listed(blocked)] == [
        ("new name.py", 1, True),
        ("b.py", 1, False),
    ]


def test_an_override_is_for_that_change(box, blocked):
    box.board("ann")
    dismiss(blocked, "F1")
    printed = blocked.panel("override", "--reason", "Hotfix", expect=0).stdout
    assert ("F1" in printed, "F2" in printed, blocked.review()["reason"]) == (False, True, "overridden")
    blocked.commit({"c.py": "z = 1\n"})
    assert [f["state"] for f in blocked.review(expect=1)["findings"]] == ["dismissed", "open"]


@pytest.mark.parametrize("accept", [["dismiss", "F1", "F2"], ["override"]])
def test_undo_blocks_again(box, blocked, accept):
    blocked.panel(*accept, "--reason", "Fine", expect=0)
    blocked.panel("review", expect=0)
    blocked.panel("dismiss", "--undo", "F2", expect=0)
    assert (blocked.review()["reason"], box.calls()) == ("disagree", 1)


def test_bad_input_changes_nothing(box, blocked):
    dismiss(blocked, "F1")
    for line, said in {
        "dismiss F2 F9 --reason x": "no finding F9",
        "dismiss F2 F1 --reason x": "F1 is already dismissed, by Test",
        "dismiss F2": "needs a reason",
        "dismiss F2 --reason ...": "needs a reason",
        "dismiss --undo F2": "nothing to undo",
        "dismiss --run nosuch F2 --reason x": "no finished run",
        "dismiss --run= F2 --reason x": "id is empty",
        "dismiss F2,F9 --reason x": "no finding F9",
        "dismiss , --reason x": "id is empty",
        "reply F1 wrong": "F1 is already dismissed",
        "reply F2 .": "empty",
        "triage": "needs a terminal",
    }.items():
        assert said in blocked.panel(*line.split(), expect=2).stderr
    assert (states(blocked), box.calls()) == ({"F1": "dismissed", "F2": "open"}, 1)


@slow
def test_of_two_people_at_once_one_is_told(box, blocked):
    run = blocked.last()["run"]
    blocked.git("worktree", "add", "--detach", box.root / "twin")
    argv = ["git-panel", "dismiss", "--run", run, "F1", "--reason"]
    both = [subprocess.Popen([*argv, str(cwd)], cwd=cwd, env=box.env) for cwd in (blocked.path, box.root / "twin")]
    codes = [process.wait() for process in both]
    assert sorted(codes) == [0, 2]
    assert listed(Repo(box, box.root / "twin"), "--all", "--run", run)[0]["reason"] == both[codes.index(0)].args[-1]


def test_remember_adds_a_rule_to_the_nearest_file_in_its_own_line_ends(work):
    work.commit({"shop/pay/a.py": "BUG\n", "shop/review.md": b"\xef\xbb\xbf# Rules\r\n- One", "z.py": "BUG\n"})
    work.panel("review", expect=1)
    dismiss(work, "F1", "F2", "--remember", reason="Callers hold\nthe lock")
    assert (
        (work.path / "shop/review.md").read_bytes().endswith(b"One\r\n- Callers hold the lock (in shop/pay/a.py)\r\n")
    )
    assert (work.path / "REVIEW.md").read_text() == "# Review rules\n\n- Callers hold the lock (in z.py)\n"


def test_a_warning_stays_until_its_seat_names_it(box, work):
    box.script("ann", WARN)
    work.commit({"a.py": "x = 1\n"})
    work.panel("review", expect=0)
    box.script("ann", "reply('AGREE')")
    work.commit({"b.py": "y = 1\n"})
    assert "panel: F1 warning  a.py:1  Slow start  (ann)\n" in work.panel("review", expect=0).stdout
    assert "Slow start" not in box.prompts("ann")[1], "its file has not changed"
    box.script("ann", "reply('AGREE', resolved=['F1'])")
    work.commit({"a.py": "x = 2\n"})
    assert "F1" not in work.panel("review", expect=0).stdout
    assert "F1 at a.py:1: Slow start (warning, raised by ann)" in box.prompts("ann")[2]
    assert states(work) == {"F1": "fixed"}


@pytest.mark.parametrize("squash", [False, True])
def test_a_deferred_finding_outlives_its_branch(blocked, squash):
    dismiss(blocked, "F1")
    dismiss(blocked, "F2", "--later")
    advance_main(blocked, {"other.py": "x = 1\n"})
    blocked.git("switch", "main")
    assert listed(blocked, "--all") == []
    blocked.git("merge", "--squash" if squash else "--no-commit", "feature")
    blocked.git("commit", "-m", "Merged elsewhere")
    blocked.git("push", "origin", "main")
    blocked.git("branch", "-D", "feature")
    assert [(f["id"], f["state"], f["landed"]) for f in listed(blocked)] == [("F2", "deferred", True)]


def test_only_the_seat_that_raised_it_gets_the_reply_and_withdraws(box, work):
    box.board(box.seat("ann", proof=True), "bob")
    box.script("bob", "reply('AGREE')")
    work.commit(TWO)
    work.panel("review", "--accept", "It works", expect=1)
    box.script("ann", "print('No caller holds it.'); reply('DISAGREE')")
    for _ in range(2):
        kept = work.panel("reply", "F1", "The caller holds the lock", expect=1).stdout
    assert ("ann says: No caller holds it." in kept, states(work)) == (True, {"F1": "open", "F2": "open"})
    assert "The author replied: The caller holds the lock" in box.prompts("ann")[1]

    box.script("ann", "print('You are right.'); reply('AGREE', resolved=['F1', 'F2'])")
    work.panel("reply", "F1", "See api.py", expect=1)
    assert states(work) == {"F1": "withdrawn", "F2": "open"}
    assert "F2 is withdrawn. ann says: You are right." in work.panel("reply", "F2", "Same", expect=0).stdout
    assert work.review("--accept", "It works")["reason"] == "approved"
    assert (len(box.prompts("ann")), len(box.prompts("bob"))) == (4, 1)


def test_a_reply_to_a_seat_that_is_down_waits_for_the_next_run(box, blocked):
    box.script("ann", "sys.exit(1)")
    assert "The next run asks again" in blocked.panel("reply", "F1", "Wrong", expect=1).stdout
    box.script("ann", "reply('AGREE', resolved=['F1'])")
    blocked.panel("review", expect=1)
    assert states(blocked) == {"F1": "withdrawn", "F2": "open"}


def test_replies_count_as_rounds_and_a_secret_is_not_sent(box, blocked):
    box.board(box.seat("ann", proof=True), max_rounds=2)
    assert "holds a secret" in blocked.panel("reply", "F1", f"Try {token()}", expect=2).stderr
    blocked.panel("reply", "F1", "Wrong", expect=1)
    assert "2 rounds in a row" in blocked.panel("reply", "F1", "Very wrong", expect=1).stdout
    assert box.calls() == 2


@slow
def test_a_tags_findings_are_answered_with_the_commands_that_the_block_prints(box, gated):
    gated.commit({"a.py": "BUG\n"})
    gated.git("tag", "v1")
    gated.git("switch", "main")
    gated.push("origin", "v1", expect=1)
    [command] = [step["command"] for step in gated.last()["steps"] if " dismiss " in step["command"]]
    gated.run("sh", "-c", command.replace("...", "Meant"), expect=0)
    gated.push("origin", "v1", expect=0)
    gated.push("origin", "feature", expect=0)
    assert box.calls() == 2


def test_dismissing_the_finding_of_an_earlier_criterion_retires_it(box, work):
    work.commit({"a.py": "x = 1\n"}, "Add x\n\nAcceptance: x is 1")
    work.git("push", "origin", "feature")
    work.commit({"a.py": "x = 2\n"})
    box.script("ann", "reply('AGREE', criteria={'A1': 'unmet'} if 'A1: x is 1' in prompt else {})")
    assert work.review()["findings"][0]["title"] == "Not met: x is 1"
    dismiss(work, "F1")
    assert (work.review()["reason"], box.calls()) == ("overridden", 1)
    work.commit({"a.py": "x = 3\n"})
    assert work.review(expect=0)["criteria"] == []


@pytest.mark.parametrize(
    ("seat", "judged", "code", "said"),
    [
        ({"proof": True}, {}, 3, "without judging A1"),
        ({"proof": True}, {"A1": "implemented incorrectly"}, 3, "without judging A1"),
        ({"proof": True}, {"A1": "unclear"}, 0, "A1 is unclear to ann: x is 1"),
        ({}, {}, 0, "A1 was judged by no seat: x is 1"),
    ],
)
def test_a_criterion_is_judged_or_named(box, work, seat, judged, code, said):
    box.board(box.seat("ann", **seat))
    box.script("ann", f"reply('AGREE', criteria={judged})")
    work.commit({"a.py": "x = 1\n"})
    assert said in work.panel("review", "--accept", "x is 1", expect=code).stdout


@slow
def test_a_finding_can_be_dismissed_for_its_tag_after_another_tag_has_resolved_it(box, gated):
    for tag, files in (("bad", {"a.py": "BUG\n"}), ("good", {"b.py": "fine\n"})):
        gated.git("switch", "--detach", "main")
        gated.commit(files)
        gated.git("tag", tag)
    gated.push("origin", "bad", "good", expect=1)

    assert "F1 dismissed" in dismiss(gated, "--run", gated.last()["run"], "F1")
    gated.push("origin", "bad", "good", expect=0)


@slow
def test_a_new_objection_in_answer_to_a_reply_does_not_hide_behind_a_dismissal(box, blocked):
    dismiss(blocked, "F2")
    box.script("ann", "print('But the token is logged.'); reply('DISAGREE', resolved=['F1'])")
    assert "the token is logged" in blocked.panel("reply", "F1", "It is tested", expect=1).stdout
    assert states(blocked) == {"F1": "withdrawn", "F2": "dismissed", "F3": "open"}


@slow
def test_findings_can_be_answered_in_the_middle_of_a_rebase(blocked):
    blocked.git("-c", "sequence.editor=echo break >>", "rebase", "--interactive", "main")
    assert blocked.git("branch", "--show-current") == ""
    dismiss(blocked, "F1")
    blocked.git("rebase", "--continue")
    assert states(blocked) == {"F1": "dismissed", "F2": "open"}


@slow
def test_a_reply_to_a_warning_reaches_its_seat_after_a_run_that_asked_nobody(box, work):
    box.script("ann", WARN)
    for name in ("a.py", "b.py"):
        work.commit({name: "x = 1\n"})
        work.panel("review", "HEAD~1..HEAD", expect=0)
    assert work.review("main..feature")["reason"] == "covered"
    box.script("ann", "reply('AGREE', resolved=['F1'])")
    work.panel("reply", "F1", "It starts once", expect=0)
    assert "It starts once" in box.prompts("ann")[2]
    assert listed(work) == []


@slow
def test_a_reply_about_a_large_file_comes_with_the_part_that_holds_the_finding(box, work):
    box.board("ann", part_bytes=1000)
    work.commit({"a.py": PAD * 6 + "BUG = 1\n" + PAD * 6})
    work.panel("review", expect=1)
    assert box.calls() > 2
    work.panel("reply", "F1", "It is tested", expect=1)
    assert "\n+BUG = 1\n" in box.prompts("ann")[-1]
