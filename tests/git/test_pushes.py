import pytest

from panelkit.git import pushes
from panelkit.git.branches import policy_tip
from panelkit.model.errors import PanelError, UsageError


def paths(change):
    return [entry.path for entry in change.entries]


def test_a_stacked_branch_sends_only_its_own_work(inside, feature):
    feature.commit({"lower.py": "1\n"})
    feature.push(expect=0)
    feature.git("switch", "-c", "upper")
    own = feature.commit({"upper.py": "2\n"})
    [change] = inside.push(feature)
    assert (paths(change), change.outgoing, change.label) == (["upper.py"], (own,), "1 commit to origin/upper")


def test_work_parked_on_a_side_branch_is_new_to_main(inside, feature):
    feature.commit({"parked.py": "1\n"})
    feature.push(expect=0)
    side, main = inside.push(feature, "origin", "HEAD:refs/heads/side") + inside.push(feature, "origin", "HEAD:main")
    assert (paths(side), side.protected) == ([], False)
    assert (paths(main), main.protected, main.outgoing) == (["parked.py"], True, ())


def test_a_url_is_no_way_around_an_unusual_default_branch(inside, box, feature):
    feature.git("push", "origin", "main:trunk")
    feature.git("remote", "set-head", "origin", "trunk")
    feature.commit({"parked.py": "1\n"})
    feature.push(expect=0)
    for where in ("origin", feature.origin.path, f"file://{feature.origin.path}"):
        [change] = inside.push(feature, where, "HEAD:trunk")
        assert paths(change) == ["parked.py"], where


def test_a_root_commit_is_compared_with_nothing(inside, repo):
    repo.git("switch", "--orphan", "pages")
    repo.commit({"index.html": "<p>\n"})
    [change] = inside.push(repo)
    assert inside.edits(repo, change) == {"index.html": ["+<p>"]}


def test_a_fork_does_not_review_its_upstream_but_a_stranger_is_reviewed(inside, box, feature):
    for name in ("upstream", "stranger"):
        other = box.clone(feature.origin.path, name)
        other.commit({f"{name}.py": "1\n"})
        feature.git("remote", "add", name, other.path)
        feature.git("fetch", name)
        feature.git("merge", f"{name}/main")
    feature.commit({"mine.py": "1\n"})
    [change] = inside.push(feature)
    assert paths(change) == ["mine.py", "stranger.py"]
    assert feature.git("rev-parse", "upstream/main") in change.outgoing


def test_a_rebase_keeps_the_id_and_sends_nothing_of_main(inside, feature, land_on_main):
    feature.commit({"mine.py": "1\n"})
    [before] = inside.push(feature)
    feature.push(expect=0)
    land_on_main({"theirs.py": "1\n"})
    feature.git("rebase", "origin/main")
    [after] = inside.push(feature, "origin", "+HEAD")
    assert (paths(after), after.id) == (["mine.py"], before.id)


def test_merging_main_sends_only_what_was_hidden_in_the_merge(inside, feature, land_on_main):
    feature.commit({"mine.py": "1\n"})
    feature.push(expect=0)
    land_on_main({"theirs.py": "1\n"})
    feature.git("merge", "origin/main")
    assert paths(*inside.push(feature)) == []
    feature.stage({"theirs.py": "1\nhidden\n"})
    feature.git("commit", "--amend", "--no-edit")
    assert inside.edits(feature, *inside.push(feature)) == {"theirs.py": ["+hidden"]}


def test_a_conflict_resolution_is_sent(inside, feature, land_on_main):
    feature.commit({"app.py": "mine\n"})
    feature.push(expect=0)
    land_on_main({"app.py": "theirs\n", "other.py": "1\n"})
    feature.run("git", "merge", "origin/main", expect=1)
    feature.commit({"app.py": "neither\n"})
    [(path, lines)] = inside.edits(feature, *inside.push(feature)).items()
    assert path == "app.py"
    assert {"-mine", "-theirs", "+neither"} < set(lines)


def test_a_merge_that_discards_main_shows_what_it_discards(inside, feature, land_on_main):
    feature.commit({"mine.py": "1\n"})
    land_on_main({"fix.py": "the fix\n"})
    feature.git("merge", "-s", "ours", "origin/main")
    for refspec in ("HEAD", "HEAD:main"):
        [change] = inside.push(feature, "origin", refspec)
        assert inside.edits(feature, change) == {"fix.py": ["-the fix"], "mine.py": ["+1"]}


def test_a_merge_driver_neither_hides_what_it_dropped_nor_changes_the_id(inside, feature, land_on_main):
    feature.commit({".gitattributes": "* merge=keep\n", "app.py": "mine\n"})
    feature.push(expect=0)
    land_on_main({"app.py": "theirs\n"})
    feature.git("-c", "merge.keep.driver=true", "merge", "origin/main")
    [elsewhere] = inside.push(feature)
    feature.git("config", "merge.keep.driver", "true")
    feature.git("config", "merge.conflictStyle", "diff3")
    [here] = inside.push(feature)
    assert here.id == elsewhere.id
    assert "-theirs" in inside.edits(feature, here)["app.py"]


@pytest.mark.parametrize("flag", ["--filter=blob:none", "--depth=2"])
def test_a_merge_of_main_in_a_clone_that_lacks_history(inside, box, feature, land_on_main, flag):
    body = "".join(f"{number}\n" for number in range(20))
    land_on_main({"app.py": body})
    feature.git("merge", "origin/main")
    feature.commit({"app.py": f"mine\n{body}"})
    feature.push(expect=0)
    land_on_main({"app.py": f"{body}theirs\n"})
    feature.origin.git("config", "uploadpack.allowFilter", "true")
    clone = box.clone(f"file://{feature.origin.path}", "clone", flag, "--no-single-branch", "--branch=feature")
    clone.git("merge", "-s", "ours", "origin/main")
    assert inside.edits(clone, *inside.push(clone)) == {"app.py": ["-theirs"]}


def test_a_server_takes_its_policy_from_its_own_branch(inside, feature):
    feature.commit({".panel.toml": 'mode = "warn"\n'})
    feature.push("origin", "HEAD:refs/remotes/origin/main", expect=0)
    assert policy_tip(inside.open(feature.origin)) == ("main", feature.git("rev-parse", "main"))


def test_an_edit_in_an_octopus_of_known_branches_is_sent(inside, repo):
    for name in "abc":
        repo.git("switch", "-c", name, "main")
        repo.commit({name: "1\n"})
        repo.push(expect=0)
    repo.git("merge", "--no-commit", "a", "b")
    repo.commit({"a": "2\n"})
    assert inside.edits(repo, *inside.push(repo)) == {"a": ["-1", "+2"]}


def test_a_rewind_of_main_shows_what_is_lost_and_of_a_side_branch_passes(inside, repo):
    repo.commit({"fix.py": "the fix\n"})
    repo.push("origin", "main", "main:side", expect=0)
    main, side = inside.push(repo, "origin", "+main~:main", "+main~:side")
    assert (main.label, inside.edits(repo, main)) == ("forced push to origin/main", {"fix.py": ["-the fix"]})
    assert (side.label, paths(side)) == ("no new commits to origin/side", [])


def test_a_forced_push_over_unknown_work_on_main_needs_a_fetch(inside, box, repo):
    other = box.clone(repo.origin.path, "other")
    other.commit({"theirs.py": "1\n"})
    other.push("origin", "main", "main:side", expect=0)
    repo.commit({"mine.py": "1\n"})
    with pytest.raises(PanelError) as raised:
        inside.push(repo, "origin", "+HEAD:main")
    assert (raised.value.exit_code, raised.value.hint) == (3, "Run `git fetch` first, then push again.")
    assert paths(*inside.push(repo, "origin", "+HEAD:side")) == ["mine.py"]


def test_tags_of_every_kind(inside, feature):
    commit = feature.commit({"new.py": "1\n"})
    feature.git("tag", "light")
    feature.git("tag", "-am", "Notes", "annotated")
    feature.git("tag", "-am", "Notes", "nested", "annotated")
    feature.git("tag", "old", "main")
    feature.git("tag", "tree", "HEAD^{tree}")
    feature.git("tag", "blob", "HEAD:new.py")
    changes = {change.label: change for change in inside.push(feature, "origin", "--tags")}
    assert {label: paths(change) for label, change in changes.items()} == {
        "no new commits to origin/tags/light": [],
        "1 commit to origin/tags/annotated": ["new.py"],
        "no new commits to origin/tags/nested": [],
        "no new commits to origin/tags/old": [],
        "origin/tags/tree, which holds no code": [],
        "origin/tags/blob, which holds no code": [],
    }
    tags = feature.git("rev-parse", "nested", "annotated").split()
    assert changes["no new commits to origin/tags/nested"].outgoing == (*tags, commit)


def test_a_source_may_be_any_expression(inside, feature):
    feature.commit({"one.py": "1\n"}, "The first one")
    feature.commit({"two.py": "1\n"})
    [change] = inside.push(feature, "origin", "HEAD^{/The first one}:refs/heads/x")
    assert (paths(change), change.branch) == (["one.py"], "x")


def test_a_replace_ref_does_not_stand_in_for_what_is_sent(inside, feature):
    good = feature.commit({"new.py": "good\n"})
    feature.git("reset", "--hard", "main")
    feature.git("replace", feature.commit({"new.py": "bad\n"}), good)
    assert inside.edits(feature, *inside.push(feature)) == {"new.py": ["+bad"]}


def test_a_plain_review_is_what_the_push_would_send(inside, feature, land_on_main):
    feature.commit({"sent.py": "1\n"})
    feature.push(expect=0)
    land_on_main({"theirs.py": "1\n"})
    feature.git("merge", "origin/main")
    feature.commit({"new.py": "1\n"})
    change = pushes.change_for_next_push(inside.land(feature))
    assert (paths(change), [change]) == (["new.py"], inside.push(feature))


@pytest.mark.parametrize("line", ["nonsense", "a b c d", f"HEAD {'1' * 40} refs/heads/x "])
def test_a_line_that_is_not_gits_is_refused(line):
    with pytest.raises(UsageError, match="cannot read the pushed ref"):
        pushes.read_updates(f"{line}\n")
