"""`verify` of a range that has landed: each change is judged by the policy and the signers of its time."""

import pytest

from tests.support.in_process import in_process
from tests.support.sandbox import toml_file
from tests.teams.team import Team, earn

LINES = "".join(f"line {number}\n" for number in range(40))


@pytest.fixture
def team(box):
    team = Team(box, {"shared.txt": LINES})
    in_process(team.work).git("tag", "v1")
    return team


def signed(team, signer, *commits):
    """Commits under one receipt."""
    team.sign_as(team.work, signer)
    for files in commits:
        last = team.work.commit(files)
    earn(team.work, f"HEAD~{len(commits)}..HEAD")
    return last


def land(team):
    team.work.push("origin", "HEAD:main", expect=0)


@pytest.mark.slow
def test_a_key_counts_from_the_commit_that_adds_it_to_the_one_that_removes_it(team):
    early = signed(team, "joe", {"a.py": "one = 1\n"})
    signed(team, "alice", {".panel-signers": team.key("alice") + team.key("joe")})
    joined = signed(team, "joe", {"b.py": "two = 2\n"})
    assert list(team.uncovered("v1..HEAD")) == [early, joined]  # a branch cannot add its own key
    signed(team, "joe", {".panel-signers": team.key("joe")})
    late = signed(team, "alice", {"c.py": "three = 3\n"})
    land(team)
    assert list(team.uncovered("v1..HEAD")) == [early, late]

    earn(team.work, "v1..HEAD")  # nor can a removed key sign for a range that began in its time
    assert list(team.uncovered("v1..HEAD")) == [early, late]


@pytest.mark.slow
def test_a_branch_is_judged_where_it_was_merged_and_not_where_it_began(box, team):
    work = team.work
    old = signed(team, "alice", {"a.py": "one = 1\n"})
    work.git("switch", "-q", "--detach", "v1")
    signed(team, "carol", {"b.py": "two = 2\n"})
    signed(team, "carol", {".panel.toml": toml_file({**team.policy, "require_notes": True})})
    work.git("merge", "-q", "--no-edit", old)
    land(team)
    [(commit, why)] = team.uncovered("v1..HEAD").items()
    assert commit == old and "without acceptance criteria" in why


@pytest.mark.slow
@pytest.mark.parametrize("edit", [None, "a line more", "an undone line of main"])
def test_a_forges_rebase_over_the_same_file_verifies_once_the_branch_is_gone(box, team, edit):
    work = team.work
    first = LINES.replace("line 1\n", "first\n")
    second = first.replace("line 2\n", "second\n")
    signed(team, "alice", {"shared.txt": first}, {"a.py": "one = 1\n"})
    signed(team, "alice", {"shared.txt": second})
    work.git("switch", "-q", "--detach", "v1")
    signed(team, "carol", {"shared.txt": LINES.replace("line 38\n", "theirs\n")})
    work.git("cherry-pick", "v1..feature")
    if edit:
        merged = (work.path / "shared.txt").read_text()
        work.stage({"shared.txt": merged + "more\n" if edit == "a line more" else second})
        work.git("commit", "--amend", "--no-edit")
    work.push("origin", "HEAD:main", "v1", "refs/panel/receipts/*", expect=0)
    fresh = in_process(box.clone(team.origin.path.as_uri(), "fresh"))
    printed = team.verify("v1..main", "--fetch", repo=fresh, expect=1 if edit else 0)
    assert printed.count("not covered") == bool(edit)


@pytest.mark.slow
def test_what_a_branch_has_merged_from_main_is_judged_where_it_landed(team):
    work = team.work
    signed(team, "alice", {".panel-signers": team.key("alice") + team.key("joe")})
    signed(team, "joe", {"b.py": "two = 2\n"})
    land(team)
    work.git("switch", "-q", "-c", "side", "v1")
    signed(team, "alice", {"a.py": "one = 1\n"})
    work.git("merge", "-q", "--no-edit", "origin/main")
    assert not team.uncovered("v1..HEAD")


@pytest.mark.slow
def test_a_release_under_a_policy_for_a_newer_version_says_to_upgrade(team):
    team.work.commit({".panel.toml": toml_file({"requires": ">=99", **team.policy})})
    signed(team, "alice", {"a.py": "one = 1\n"})
    land(team)
    assert "upgrade" in team.work.panel("verify", "v1..HEAD", expect=2).stderr
