"""It never asks twice about the same content, and always asks about new content."""

import subprocess

import pytest

from tests.support.sandbox import Repo, wait_for

GOOD = {"a.py": "def f():\n    return 1\n"}
CLAUDE_AGREES = r"""#!/bin/sh
printf '{"type": "result", "is_error": false, "result": "%s\\nAGREE"}\n' "$(tail -n 2 | grep code)"
"""
HEAVY = {
    *"click pydantic rich kingfisher_sdk httpx markdown_it git unidiff gherkin json_repair logging".split(),
    *"platformdirs tempfile panelkit.spawn.invoke".split(),
}


def imported(stderr):
    """The modules that PYTHONPROFILEIMPORTTIME lists."""
    return {line.rpartition("|")[2].strip() for line in stderr.splitlines() if line.startswith("import time:")}


def advance_main(box, repo, name="other.py"):
    other = box.clone(repo.origin.path, f"clone-{name}")
    other.commit({name: "z = 1\n"})
    other.push(expect=0)
    repo.git("fetch")


def test_one_answer_serves_the_whole_life_of_a_change(box, gated):
    gated.stage(GOOD)
    gated.panel("review", expect=0)
    gated.git("commit", "-m", "First words")
    gated.git("commit", "--amend", "-m", "Other words")
    advance_main(box, gated)
    gated.git("rebase", "origin/main")
    gated.git("worktree", "add", "-b", "twin", box.root / "twin")
    gated.git("remote", "add", "second", box.clone(gated.origin.path, "second.git", "--bare").path)
    gated.git("fetch", "second")

    Repo(box, box.root / "twin").push("second", "HEAD", expect=0)
    gated.push(expect=0)

    decision = gated.last()
    assert (box.calls(), [leg["reused"] for leg in decision["legs"]]) == (2, [True, True])
    assert "return 1" in (gated.store / "runs" / decision["run"] / "bundle.md").read_text()


@pytest.mark.slow
def test_what_could_change_the_answer_asks_again(box, repo):
    def asks(*flags):
        before = box.calls()
        repo.panel("review", *flags, expect=0)
        return box.calls() > before

    box.board("ann")
    repo.stage({**GOOD, "b.py": "y = 1\n"})
    assert asks("--accept", "one")
    assert not asks(), "fewer criteria are nothing new"
    assert asks("--accept", "two")
    box.board(box.seat("ann", model="other"))
    assert asks()
    box.board("ann", exclude=["b.py"])
    assert asks()
    box.board("ann", guidelines=["app.py"])
    assert asks()
    box.board("ann")
    repo.stage({"a.py": "def f():\n\treturn 1\n"})
    assert asks()


@pytest.mark.slow
def test_a_refusal_stands_under_any_board_until_its_seat_lifts_it(box, repo):
    box.board("ann")
    box.script("ann", "reply('DISAGREE')")
    repo.stage(GOOD)
    repo.panel("review", expect=1)
    box.script("ann", "reply('AGREE')")
    repo.panel("review", "--accept", "other notes", expect=1)
    assert box.calls() == 1

    for other in ("bob", box.seat("ann", model="weaker")):
        box.board(other)
        decision = repo.review("--fresh")
        assert (decision["outcome"], "--fresh" in decision["next"]) == ("blocked", False)
    box.board("ann")
    box.script("ann", "sys.exit(1)")
    repo.panel("review", "--fresh", expect=1)
    box.script("ann", "reply('AGREE')")
    decision = repo.review("--fresh")
    assert (decision["outcome"], decision["fresh"]) == ("pass", True)
    assert repo.review()["legs"][0]["reused"]


@pytest.mark.slow
def test_the_hint_to_ask_again_means_the_refused_change(box, gated):
    box.board("ann")
    box.script("ann", "reply('DISAGREE' if call == 1 else 'AGREE')")
    gated.commit(GOOD)
    gated.git("switch", "main")
    for _ in range(2):
        gated.push("origin", "feature", expect=1)
    (command,) = (step["command"] for step in gated.last()["steps"] if "--fresh" in step["command"])
    assert "Change passed" in gated.run("sh", "-c", command, expect=0).stdout
    assert "Push passed" in gated.push("origin", "feature", expect=0).stderr


@pytest.mark.slow
def test_a_fresh_refusal_replaces_an_approval(box, repo):
    box.board("ann")
    repo.stage(GOOD)
    repo.panel("review", expect=0)
    box.script("ann", "reply('DISAGREE')")
    repo.panel("review", "--fresh", expect=1)
    repo.panel("review", expect=1)


@pytest.mark.slow
def test_commits_and_merges_that_each_passed_are_pushed_without_a_call(box, gated):
    box.board("ann")
    gated.commit(GOOD)
    gated.commit({"b.py": "y = 1\n"}, "Add b\n\nAcceptance: y is 1")
    gated.git("switch", "main")
    gated.git("merge", "--no-ff", "feature")
    gated.stage({"a.py": "x = 2\n"})
    gated.panel("review", expect=0)
    gated.git("commit", "-m", "Edit a")
    advance_main(box, gated)
    gated.git("pull", "--no-rebase")
    assert box.calls() == 2

    assert gated.review()["reason"] == "covered"
    assert (gated.review("--accept", "new")["reason"], box.calls()) == ("approved", 3)
    gated.push(expect=0)
    assert box.calls() == 3


@pytest.mark.slow
def test_no_commit_from_the_middle_of_a_passed_range_is_read_again(box, gated):
    box.board("ann")
    gated.commit(GOOD, "First of two")
    gated.commit({"b.py": "y = 1\n"}, "Second of two")
    gated.panel("review", expect=0)
    gated.stage({"c.py": "z = 1\n"})
    assert [file["path"] for file in gated.review()["change"]["files"]] == ["c.py"]
    assert "of two" not in box.prompts("ann")[-1]


@pytest.mark.slow
def test_one_unread_or_refused_commit_spoils_a_range(box, gated):
    box.board("ann")
    for name in "ab":
        gated.stage({f"{name}.py": "x = 1\n"})
        gated.panel("review", expect=0)
        gated.git("commit", "-m", "Add")
    gated.commit({"c.py": "BUG\n"})
    gated.push(expect=1)

    gated.git("switch", "-c", "second", "HEAD~1")
    box.script("ann", "reply('DISAGREE')")
    gated.panel("review", "--fresh", "main..HEAD~1", expect=1)
    gated.git("switch", "-c", "third")
    gated.push(expect=1)


def start_review(box, repo, log):
    with log.open("w") as output:
        return subprocess.Popen(["git-panel", "review"], cwd=repo.path, env=box.env, stdout=output, stderr=output)


def test_two_runs_share_their_legs_and_a_dead_holder_blocks_nobody(box, repo):
    box.board("ann")
    box.script("ann", "while not os.path.exists(folder + '/go'): time.sleep(0.01)\njudge()")
    repo.stage(GOOD)
    doomed = start_review(box, repo, box.root / "0.log")
    wait_for(box.calls)
    logs = [box.root / "1.log", box.root / "2.log"]
    runs = [start_review(box, repo, log) for log in logs]
    wait_for(lambda: all("already under way" in log.read_text() for log in logs))

    doomed.kill()
    doomed.wait()
    (box.seats / "ann/go").touch()

    assert ([run.wait(60) for run in runs], box.calls()) == ([0, 0], 2)


def test_an_approved_push_loads_nothing_heavy(box, gated):
    gated.commit({**GOOD, "ACCEPTANCE.md": "- f is 1\n"}, "Add f\n\nAcceptance: f is pure")
    gated.panel("review", expect=0)
    imports = gated.push(env={"PYTHONPROFILEIMPORTTIME": "1"}, expect=0).stderr
    assert "panelkit.gate.pipeline" in imports
    assert [criterion["text"] for criterion in gated.last()["criteria"]] == ["f is 1", "f is pure"]
    assert HEAVY & imported(imports) == set()

    gated.git("commit", "--amend", "-m", "Add f to a.py\n\nSigned-off-by: Test <test@example.invalid>")
    imports = gated.push("--force", "origin", "HEAD:other", env={"PYTHONPROFILEIMPORTTIME": "1"}, expect=0).stderr
    assert "panelkit.gate.pipeline" in imported(imports)
    assert HEAVY & imported(imports) == set()


def test_a_review_without_findings_loads_no_parser_of_findings(box, gated):
    gated.commit(GOOD)
    modules = imported(gated.push(env={"PYTHONPROFILEIMPORTTIME": "1"}, expect=0).stderr)
    assert "panelkit.reply" in modules
    assert modules.isdisjoint({"pydantic", "json_repair", "rich", "click", "httpx"})


@pytest.mark.slow
def test_a_second_look_under_fewer_criteria_forgets_none(box, gated):
    box.board("ann")
    gated.git("config", "branch.feature.description", "- it works")
    for name in "ab":
        gated.stage({f"{name}.py": "x = 1\n"})
        gated.panel("review", expect=0)
        gated.git("commit", "-m", "Add")
    for span in ("HEAD~2..HEAD~1", "HEAD~1..HEAD~0"):
        gated.panel("review", span, expect=0)
    gated.push(expect=0)
    assert box.calls() == 2


@pytest.mark.slow
def test_a_fallbacks_approval_is_not_the_seats_own(box, repo):
    (box.bin / "claude").write_text(CLAUDE_AGREES)
    (box.bin / "claude").chmod(0o755)
    box.script("bob", "time.sleep(60)")
    repo.stage(GOOD)
    box.board(box.seat("bob", fallback="claude", timeout=2))
    assert "approved by claude (for bob)" in repo.panel("review", expect=0).stdout
    box.board("bob")
    box.script("bob", "sys.exit(1)")
    repo.panel("review", expect=3)

    box.script("bob", "judge()")
    box.board(box.seat("ann", vendor="anthropic"), box.seat("bob", fallback="claude"), min_vendors=2)
    legs = repo.review(expect=0)["legs"]
    assert [(leg["fallback"], leg["reused"]) for leg in legs] == [(None, False), (None, False)]
