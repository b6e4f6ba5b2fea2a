"""Which commits a set of known changes leaves bare."""

import pytest

from panelkit.git.coverage import Approvals, History, span
from panelkit.git.history import entries_between, new_commits
from panelkit.git.repo import Repo
from panelkit.model.change import change_id


@pytest.fixture
def work(sealed, monkeypatch):
    repo = sealed.init("work")
    repo.start = repo.commit({"a": "0\n"})
    monkeypatch.chdir(repo.path)
    return repo


def bare(work, *known, floor=None):
    """What is left of floor..HEAD, given changes as pairs of commits."""
    repo = Repo.discover()
    changes = [entries_between(repo, base, head) for base, head in known]
    ids, heads = set(map(change_id, changes)), {repo.tree(head) for _, head in known}
    history = History(repo, new_commits(repo, work.git("rev-parse", "HEAD"), [floor or work.start]))
    coverage = history.cover(Approvals(set(map(span, changes)), heads, lambda commits: commits.change in ids))
    return [commit.oid for commit in coverage.uncovered]


def test_changes_that_overlap_do_not_add_up(work):
    one, two = work.commit({"x": "BUG\n"}), work.commit({"x": None, "b": "1\n"})
    three = work.commit({"x": "BUG\n"})
    assert bare(work, (work.start, two), (one, three)) != []  # neither of the two shows x
    assert bare(work, (work.start, two), (two, three)) == []


def test_a_commit_and_its_revert_need_nothing(work):
    work.commit({"a": "1\n"})
    undone = work.commit({"a": "0\n"})
    assert bare(work, (undone, work.commit({"b": "1\n"}))) == []


def test_a_merged_branch_is_covered_by_its_own_changes_or_by_that_of_the_merge(work):
    work.git("switch", "-q", "-c", "side")
    one, two = work.commit({"b": "1\n"}), work.commit({"b": "2\n"})
    work.git("switch", "-q", "main")
    own = work.commit({"a": "1\n"})
    work.git("merge", "-q", "side")
    first = (work.start, own)
    assert bare(work, first, (work.start, one), (one, two)) == []
    assert bare(work, first, (own, work.git("rev-parse", "HEAD"))) == []
    assert bare(work, first, (one, two)) == [one]


def test_a_change_that_builds_on_a_pulled_commit_is_found(work):
    work.git("switch", "-q", "-c", "theirs")
    theirs = work.commit({"b": "1\n"})
    work.git("switch", "-q", "main")
    work.commit({"c": "1\n"})
    work.git("merge", "-q", "theirs")
    tip = work.commit({"b": "2\n"})
    assert bare(work, (work.start, theirs), (theirs, tip)) == []
    assert bare(work, (theirs, tip)) == [theirs]


def test_no_attribute_or_merge_driver_can_excuse_a_resolution(work):
    work.git("switch", "-q", "-c", "feature")
    own = work.commit({"a": "mine\n", ".gitattributes": "a merge=keep\n"})
    work.git("config", "merge.keep.driver", "true")
    work.git("switch", "-q", "main")
    main = work.commit({"a": "theirs\n"})
    work.git("switch", "-q", "feature")
    work.git("merge", "-q", "main")
    assert bare(work, (work.start, own), floor=main) == [work.git("rev-parse", "HEAD")]
