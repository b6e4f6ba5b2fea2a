import pytest

from panelkit.git import changes, merges
from panelkit.model.errors import UsageError


@pytest.fixture
def diverged(feature):
    """On main, which has moved on since `feature` left it."""
    feature.commit({"new.py": "1\n"})
    feature.git("switch", "main")
    feature.commit({"own.py": "1\n"})
    return feature


@pytest.mark.parametrize("how", ["--no-commit", "--squash"])
def test_a_merge_is_the_same_change_when_planned_under_way_and_committed(inside, diverged, how):
    planned = merges.change_for_planned_merge(inside.land(diverged), diverged.git("rev-parse", "feature"))
    diverged.git("merge", how, "feature")
    under_way = merges.change_for_index(inside.land(diverged))
    diverged.git("commit", "-m", "Merge")
    assert planned.id == under_way.id == changes.change_for_range(inside.open(diverged), "HEAD~..HEAD").id
    assert (under_way.label, under_way.protected) == ("merge of feature into main", True)
    assert inside.edits(diverged, under_way) == {"new.py": ["+1"]}
    assert len(under_way.outgoing) == (0 if how == "--squash" else 1)


def test_the_notes_are_those_of_the_branch_and_not_of_its_backups(inside, diverged):
    diverged.git("config", "branch.feature.description", "- It works")
    diverged.git("branch", "backup", "feature")
    diverged.git("branch", "wip", "feature")
    diverged.git("merge", "--no-commit", "feature")
    assert merges.change_for_index(inside.land(diverged)).branch == "feature"


def test_only_upstream_and_protected_work_is_let_in(inside, feature, land_on_main):
    land_on_main({"theirs.py": "1\n"})
    for name in ("feature", "side"):
        feature.git("switch", "-C", name, "main")
        feature.commit({f"{name}.py": "1\n"})
        feature.push("-u", "origin", name, expect=0)
    feature.git("switch", "-C", "feature", "main")
    feature.commit({"own.py": "1\n"})

    def merged(*names):
        feature.git("merge", "--no-commit", *names)
        change = merges.change_for_index(inside.land(feature))
        feature.git("merge", "--abort")
        return [entry.path for entry in change.entries]

    assert merged("origin/main") == merged("origin/feature") == merged("origin/main", "origin/feature") == []
    assert merged("origin/side") == ["side.py"]
    assert merged("origin/main", "origin/side") == ["side.py", "theirs.py"]
    feature.git("branch", "--set-upstream-to", "side")
    assert merged("side") == ["side.py"]


def test_a_conflict_is_planned_as_the_incoming_work_and_cannot_be_reviewed_unresolved(inside, diverged):
    diverged.commit({"new.py": "2\n"})
    planned = merges.change_for_planned_merge(inside.land(diverged), diverged.git("rev-parse", "feature"))
    assert inside.edits(diverged, planned) == {"new.py": ["+1"]}
    diverged.run("git", "merge", "feature", expect=1)
    with pytest.raises(UsageError, match="unresolved conflicts"):
        merges.change_for_index(inside.land(diverged))


@pytest.mark.parametrize("form", ["--index-version=2", "--index-version=4", "--split-index"])
def test_the_index_is_read_as_it_would_be_committed_and_left_alone(inside, repo, form):
    repo.stage({"app.py": "staged\n"})
    repo.write({"app.py": "not staged\n", "later.py": "1\n"})
    repo.git("add", "--intent-to-add", "later.py")
    repo.git("update-index", *form.split("="))
    before = (repo.path / ".git/index").read_bytes()
    change = changes.staged(inside.open(repo), protected=False)
    assert (repo.path / ".git/index").read_bytes() == before
    repo.git("commit", "-m", "Staged")
    assert change.head == repo.git("rev-parse", "HEAD^{tree}")
    assert [entry.path for entry in change.entries] == ["app.py"]
