"""Commits under `install --on-commit`."""

import pytest

from tests.support.traces import edits, gate, refs


@pytest.fixture
def work(repo):
    repo.commit({"a.py": "a\n", "b.py": "b\n"})
    return gate(repo, "--on-commit")


def test_of_a_partly_staged_file_only_the_staged_part_counts(box, work):
    work.stage({"a.py": "a\nBUG\n"})
    work.write({"a.py": "a\nmended\n"})
    before = refs(work)
    work.run("git", "commit", "-m", "Change", expect=1)
    assert (edits(*box.prompts("ann")), refs(work)) == (["+BUG"], before)
    assert (work.git("show", ":a.py"), (work.path / "a.py").read_text()) == ("a\nBUG", "a\nmended\n")


def test_commit_all_and_commit_of_a_path_are_judged_by_what_git_commits(box, work):
    work.stage({"a.py": "a\nstaged\n"})
    work.write({"b.py": "b\nBUG\n"})
    work.run("git", "commit", "-am", "All", expect=1)
    work.stage({})
    work.git("commit", "-m", "One", "a.py")
    assert [edits(prompt) for prompt in box.prompts("ann")] == [["+staged", "+BUG"], ["+staged"]]
    assert (work.git("show", "--format=%s", "--name-only"), work.git("status", "--short")) == ("One\n\na.py", "M  b.py")


def test_an_amend_is_judged_by_what_it_adds(box, work):
    work.git("commit", "--amend", "-m", "Reworded")
    before = refs(work)
    work.stage({"a.py": "a\nBUG\n"})
    work.run("git", "commit", "--amend", "--no-edit", expect=1)
    assert (edits(*box.prompts("ann")), refs(work)) == (["+BUG"], before)


def test_the_first_commit(box):
    repo = gate(box.init("new"), "--on-commit")
    repo.stage({"a.py": "BUG\n"})
    repo.run("git", "commit", "-m", "Start", expect=1)
    assert (edits(*box.prompts("ann")), refs(repo)) == (["+BUG"], {})
