import pytest

from tests.support.traces import decisions, edits, gate, refs, ruling


def branch(repo, name, files):
    repo.git("switch", "-c", name, "main")
    head = repo.commit(files)
    repo.git("switch", "main")
    return head


@pytest.fixture
def main(repo):
    return gate(repo)


def test_a_refused_merge_cannot_be_finished_in_another_way(box, main):
    branch(main, "bad", {"bad.py": "BUG\n"})
    start = main.commit({"own.py": "1\n"})
    main.run("git", "merge", "bad", expect=1)
    main.run("git", "commit", "--no-edit", expect=1)
    main.run("git", "merge", "--continue", expect=1)
    main.git("merge", "--abort")
    main.git("merge", "--squash", "bad")
    main.run("git", "commit", "--no-edit", expect=1)
    assert [decision["reason"] for decision in decisions(main)] == ["disagree"] * 4
    assert (edits(*box.prompts("ann")), main.git("rev-parse", "HEAD")) == (["+BUG"], start)


def test_a_clean_merge_is_made_and_not_reviewed_again_at_the_push(box, main):
    good = branch(main, "good", {"good.py": "fine\n"})
    main.git("merge", "--no-ff", "good")
    main.push(expect=0)
    assert (edits(*box.prompts("ann")), main.origin.git("rev-parse", "main^2")) == (["+fine"], good)


def test_a_conflicted_merge_is_judged_by_its_resolution(box, main):
    branch(main, "other", {"app.py": "theirs\n"})
    start = main.commit({"app.py": "ours\n"})
    main.run("git", "merge", "other", expect=1)
    main.write({"app.py": "BUG\n"})
    main.run("git", "commit", "-a", "--no-edit", expect=1)
    assert (edits(*box.prompts("ann")), main.git("rev-parse", "HEAD")) == (["-ours", "+BUG"], start)


def test_an_octopus_is_reviewed_with_all_its_arms(box, main):
    branch(main, "one", {"one.py": "fine\n"})
    branch(main, "two", {"two.py": "BUG\n"})
    start = main.commit({"own.py": "1\n"})
    main.run("git", "merge", "one", "two", expect=1)
    assert (edits(*box.prompts("ann")), main.git("rev-parse", "HEAD")) == (["+fine", "+BUG"], start)


def test_a_plain_pull_asks_nobody_and_what_is_slipped_into_one_is_caught_at_the_push(box, main):
    other = box.clone(main.origin.path, "other")
    other.commit({"theirs.py": "BUG of theirs\n"})
    other.push(expect=0)
    main.commit({"own.py": "fine\n"})
    main.git("pull", "--no-rebase")
    assert (ruling(main), box.calls()) == (("pass", "nothing_to_review"), 0)

    theirs = other.commit({"more.py": "1\n"})
    other.push(expect=0)
    main.git("pull", "--no-rebase", "--no-commit")
    main.commit({"slipped.py": "BUG\n"})
    main.push(expect=1)
    assert (edits(*box.prompts("ann")), refs(main.origin)["refs/heads/main"]) == (["+fine", "+BUG"], theirs)


def test_panel_merge_gates_a_fast_forward(box, main):
    start, good = main.git("rev-parse", "HEAD"), branch(main, "good", {"good.py": "fine\n"})
    branch(main, "bad", {"bad.py": "BUG\n"})
    main.panel("merge", "bad", expect=1)
    assert "one branch at a time" in main.panel("merge", "main", "--", "--ff-only", "bad", expect=2).stderr
    assert (main.git("rev-parse", "HEAD"), main.git("status", "--short")) == (start, "")
    main.panel("merge", "good", "--", "--ff-only", "-m", "Some words", expect=0)
    assert main.git("rev-parse", "HEAD") == good
    assert [edits(prompt) for prompt in box.prompts("ann")] == [["+BUG"], ["+fine"]]


def test_panel_merge_does_not_merge_what_was_committed_during_the_review(box, main):
    start, late = main.git("rev-parse", "HEAD"), branch(main, "late", {"bad.py": "BUG\n"})
    branch(main, "good", {"good.py": "fine\n"})
    box.script("ann", f"os.system('git -C {main.path} branch -f good {late}'); judge()")
    assert "moved during the review" in main.panel("merge", "good", expect=3).stderr
    assert main.git("rev-parse", "HEAD") == start
