"""Pushes through the hook. tests/git/test_pushes.py has more of what counts as the change."""

import pytest

from tests.support.traces import decisions, edits, gate, refs, ruling


@pytest.fixture
def feature(repo):
    repo.git("switch", "-c", "feature")
    return gate(repo)


def test_every_ref_is_reviewed_whatever_is_checked_out(box, feature):
    for name, text in (("good", "fine"), ("worse", "BUG")):
        feature.git("switch", "-c", name, "main")
        feature.commit({f"{name}.py": f"{text}\n"})
    feature.git("switch", "main")
    feature.write({"worse.py": "mended, but only in the work tree\n"})
    before = refs(feature.origin)

    done = feature.push("--porcelain", "origin", "good", "worse", expect=1)
    assert sorted(map(edits, box.prompts("ann"))) == [["+BUG"], ["+fine"]]  # they are read at the same time
    assert [decision["outcome"] for decision in decisions(feature)] == ["pass", "blocked"]
    assert "worse.py:1" in done.stderr
    assert "no-verify" not in done.stderr
    assert (done.stdout, refs(feature.origin)) == ("", before)

    feature.push("origin", "good", expect=0)
    assert refs(feature.origin) == {**before, "refs/heads/good": feature.git("rev-parse", "good")}
    assert box.calls() == 2


def test_a_refused_change_does_not_leave_by_another_door(box, feature):
    head, empty = feature.commit({"new.py": "BUG\n"}), box.init("empty.git", "--bare")
    feature.git("tag", "-am", "Release", "v1")
    before = refs(feature.origin)
    for door in (
        ("origin", "v1"),
        ("origin", "HEAD:main"),
        ("origin", f"{head}:refs/for/main"),
        (f"file://{empty.path}", "feature"),
    ):
        feature.push(*door, expect=1)
        assert ruling(feature) == ("blocked", "disagree"), door
    assert (len(decisions(feature)), box.calls()) == (4, 1)
    assert (refs(feature.origin), refs(empty)) == (before, {})


def test_the_first_push_of_a_new_project_is_reviewed(box):
    repo, origin = box.init("new"), box.init("new.git", "--bare")
    repo.git("remote", "add", "origin", origin.path)
    gate(repo).commit({"app.py": "BUG\n"})
    repo.push(expect=1)
    assert (edits(*box.prompts("ann")), refs(origin)) == (["+BUG"], {})


def test_work_that_was_parked_unread_is_reviewed_when_it_lands(box, repo):
    start = repo.git("rev-parse", "main")
    repo.commit({"new.py": "BUG\n"})
    repo.push("origin", "HEAD:side", expect=0)
    gate(repo).push("origin", "main", expect=1)
    assert (edits(*box.prompts("ann")), refs(repo.origin)["refs/heads/main"]) == (["+BUG"], start)


def test_a_forced_push_to_main_is_judged_by_what_it_undoes(box, repo):
    repo.commit({"app.py": "BUG\n"})
    fixed = repo.commit({"app.py": "fixed\n"})
    repo.push(expect=0)
    gate(repo).push("origin", "+main~:main", expect=1)
    assert (edits(*box.prompts("ann")), refs(repo.origin)["refs/heads/main"]) == (["-fixed", "+BUG"], fixed)


def test_a_deletion_passes_with_a_line_and_lets_nothing_ride_along(box, repo):
    repo.push("origin", "main:one", "main:two", expect=0)
    done = gate(repo).push("origin", ":one", expect=0)
    assert "deletion of origin/one" in done.stderr
    assert box.calls() == 0
    repo.commit({"new.py": "BUG\n"})
    repo.push("origin", ":two", "main:three", expect=1)
    assert list(refs(repo.origin)) == ["refs/heads/main", "refs/heads/two"]


def test_a_ref_that_cannot_be_compared_stops_the_push(box, feature):
    other = box.clone(feature.origin.path, "other")
    theirs = other.commit({"theirs.py": "1\n"})
    other.push("origin", "main", "main~:refs/heads/copy", expect=0)
    before = refs(feature.origin)
    feature.commit({"mine.py": "1\n"})
    done = feature.push("origin", "+main", "feature:copy", expect=1)
    assert "git fetch" in done.stderr
    assert refs(feature.origin) == before
    told = f"main {feature.git('rev-parse', 'main')} refs/heads/main {theirs}\n"
    feature.panel("hook", "pre-push", "origin", feature.origin.path, input=told, expect=3)
