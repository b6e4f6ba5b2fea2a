"""Reviews of work that is not committed, and `status`."""

import json

import pytest

from tests.support.in_process import in_process

GOOD = {"app.py": "def total(prices):\n    return sum(prices) + 0\n", "new/file.py": "x = 1\n"}


@pytest.fixture
def work(box, repo):
    box.board("ann")
    repo.git("switch", "-c", "feature")
    return in_process(repo)


def status(repo, *args, expect):
    return json.loads(repo.panel("status", "--format", "json", *args, expect=expect).stdout)


def test_it_reads_all_that_is_uncommitted_leaves_the_index_alone_and_is_reused(box, work):
    work.stage({".gitignore": "ignored\n"})
    work.write({**GOOD, "ignored": "BUG\n"})
    index = (work.path / ".git/index").read_bytes()

    decision = work.review("--worktree", expect=0)

    assert [file["path"] for file in decision["change"]["files"]] == [".gitignore", "app.py", "new/file.py"]
    assert (work.path / ".git/index").read_bytes() == index
    work.commit({})
    assert work.review(expect=0)["change"]["kind"] == "push"
    assert box.calls() == 1


def test_it_works_before_the_first_commit(box):
    box.board("ann")
    repo = in_process(box.init("new"))
    repo.write({"app.py": "BUG\n"})
    assert repo.review("--worktree", expect=1)["findings"][0]["path"] == "app.py"


def test_a_plain_review_names_the_edits_that_it_leaves_unread(work):
    work.write(GOOD)
    assert "2 files (app.py, new/file.py) were not reviewed" in work.panel("review", expect=0).stdout
    work.git("add", "app.py")
    [notice] = work.review(expect=0)["notices"]
    assert "1 file (new/file.py)" in notice
    assert "review --worktree" in notice
    work.git("add", "-A")
    assert work.review(expect=0)["notices"] == []


def test_submodules_and_nested_repositories_are_skipped_and_named(box, work):
    library = box.project("library")
    work.git("-c", "protocol.file.allow=always", "submodule", "add", library.path, "lib")
    work.commit({})
    work.push(expect=0)
    work.git("init", "scratch [1]")
    work.git("worktree", "add", ".claude/worktrees/other")
    work.write({"lib/app.py": "BUG\n", "scratch [1]/app.py": "BUG\n", "scratch 1/new.py": "x = 1\n"})

    decision = work.review("--worktree", expect=0)

    assert [file["path"] for file in decision["change"]["files"]] == ["scratch 1/new.py"]
    [notice] = decision["notices"]
    assert "lib, .claude/worktrees/other and scratch [1] were not reviewed" in notice
    assert notice in work.review(expect=0)["notices"]


def test_status_follows_a_change_from_no_answer_to_a_dismissal(box, work):
    assert status(work, expect=0)["reason"] == "nothing_to_review"
    work.commit({"app.py": "BUG\n"})
    assert status(work, expect=4)["outcome"] == "none"
    run = work.review(expect=1)["run"]
    assert status(work, expect=1)["run"] == run
    work.panel("dismiss", "F1", "--reason", "Intended", expect=0)
    assert status(work, expect=0)["reason"] == "overridden"
    work.commit({"app.py": "other\n"})
    assert status(work, expect=4)["outcome"] == "none"
    assert box.calls() == 1


def test_with_nothing_else_to_review_status_tells_of_the_work_tree(work):
    work.write({"app.py": "BUG\n"})
    assert status(work, "--worktree", expect=4)["next"].endswith("review --worktree")
    work.review("--worktree", expect=1)
    assert status(work, expect=1)["change"]["label"] == "uncommitted changes"


@pytest.mark.parametrize(
    "args",
    [
        ["review", "--worktree", "--staged", "--format", "json"],
        ["review", "--no-such-flag", "--format=JSON"],
        ["status", "nowhere..HEAD", "--format", "json"],
    ],
)
def test_exit_2_ends_with_a_json_error_where_json_was_asked_for(work, args):
    done = work.panel(*args, expect=2)
    error = json.loads(done.stderr.splitlines()[-1])
    assert (done.stdout, error["outcome"], error["exit_code"]) == ("", "error", 2)
    assert error["error"] in done.stderr.splitlines()[-2] + done.stderr.splitlines()[0]
    assert "{" not in work.panel("review", "--worktree", "--staged", expect=2).stderr
