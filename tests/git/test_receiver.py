"""What the receiver already has is not new, also where no tracking ref says so."""

import pytest

from panelkit.git import pushes
from panelkit.git.branches import policy_tip
from panelkit.git.history import earlier_commits
from panelkit.git.receiver import Receiver
from panelkit.git.repo import Repo as Opened
from tests.support.fakes import token
from tests.support.hooked import script
from tests.support.sandbox import Repo


def paths(change):
    return [entry.path for entry in change.entries]


@pytest.fixture
def connections(monkeypatch):
    """The git commands with which we went to a remote."""
    made, call = [], Opened.call

    def logged(self, *args, **options):
        made.extend({"ls-remote", "fetch"} & {args[0]})
        return call(self, *args, **options)

    monkeypatch.setattr(Opened, "call", logged)
    return made


def test_only_the_first_push_of_a_branch_asks(inside, feature, land_on_main, connections):
    feature.git("config", f"url.file://{feature.origin.path}.pushInsteadOf", str(feature.origin.path))
    feature.commit({"mine.py": "1\n"})
    assert paths(pushes.change_for_next_push(inside.land(feature))) == ["mine.py"]
    assert connections == []
    assert paths(*inside.push(feature)) == ["mine.py"]
    assert connections == ["ls-remote"]
    feature.push(expect=0)
    own = feature.commit({"mine.py": "2\n"})
    assert inside.push(feature)[0].outgoing == (own,)
    land_on_main({"theirs.py": "1\n"})
    feature.git("rebase", "origin/main")
    assert len(inside.push(feature, "origin", "+HEAD")[0].outgoing) == 2
    assert connections == ["ls-remote"]


@pytest.mark.parametrize("exists", [False, True])
def test_a_secret_goes_unscanned_only_while_the_remote_still_has_it(inside, feature, exists):
    if exists:
        feature.push(expect=0)
    leak = feature.commit({"leak": token()})
    feature.push("origin", "HEAD:bob", expect=0)
    own = feature.commit({"mine.py": "1\n"})
    assert inside.push(feature)[0].outgoing == (own,)
    feature.origin.git("branch", "-D", "bob")
    assert inside.push(feature)[0].outgoing == (leak, own)


def test_a_main_that_has_moved_is_fetched_to_tell_growth_from_a_purge(inside, box, repo, connections):
    leak = repo.commit({"leak": token()})
    repo.push(expect=0)
    repo.git("switch", "-c", "feature")
    own = repo.commit({"mine.py": "1\n"})
    other = box.clone(repo.origin.path, "colleague")
    other.commit({"theirs.py": "1\n"})
    other.push(expect=0)
    assert inside.push(repo)[0].outgoing == (own,)
    assert connections == ["ls-remote", "fetch"]
    other.git("rebase", "--onto", f"{leak}~", leak)
    other.git("push", "--force")
    assert inside.push(repo)[0].outgoing == (leak, own)


def test_gerrits_open_changes_are_those_that_the_clone_has(inside, box, feature):
    uploaded = feature.commit({"mine.py": "1\n"})
    feature.git("push", "origin", "HEAD:refs/changes/01/1/1")
    feature.commit({"mine.py": "2\n"})
    other = box.clone(feature.origin.path, "colleague")
    other.commit({"theirs.py": "1\n"})
    other.git("push", "origin", "HEAD:refs/changes/02/2/1")
    assert Receiver(inside.land(feature), "origin").open_changes == [uploaded]


@pytest.mark.parametrize("flag", ["--single-branch", "--depth=1", "--filter=blob:none"])
def test_a_narrow_clone_builds_on_a_branch_that_has_since_moved(inside, box, feature, flag):
    feature.commit({"theirs.py": "1\n"})
    feature.push("origin", "HEAD:stable", expect=0)
    feature.origin.git("config", "uploadpack.allowFilter", "true")
    clone = box.clone(f"file://{feature.origin.path}", "narrow", "--single-branch", flag)
    clone.git("fetch", "origin", "stable")
    clone.git("switch", "-c", "fix", "FETCH_HEAD")
    own = clone.commit({"mine.py": "1\n"})
    feature.commit({"later.py": "1\n"})
    feature.push("origin", "HEAD:stable", expect=0)
    unrelated = feature.commit({"unrelated.py": "1\n"})
    feature.push(expect=0)
    refs = clone.git("for-each-ref")
    [change] = inside.push(clone)
    assert (paths(change), change.outgoing) == (["mine.py"], (own,))
    assert pushes.change_for_next_push(inside.land(clone)) == change
    assert paths(*inside.push(clone, "origin", "HEAD:main")) == ["mine.py", "theirs.py"]
    assert clone.git("for-each-ref") == refs
    assert unrelated not in clone.git("cat-file", "--batch-all-objects", "--batch-check")


def test_a_bare_clone_knows_its_sources_default_branch(inside, box, repo):
    repo.git("switch", "-c", "develop")
    repo.commit({"theirs.py": "1\n"}, "Acceptance: long since met")
    repo.push(expect=0)
    repo.origin.git("symbolic-ref", "HEAD", "refs/heads/develop")
    box.clone(repo.origin.path, "bare", "--bare").git("worktree", "add", "../topic")
    topic = Repo(box, box.root / "topic")
    topic.commit({"mine.py": "1\n"})
    topic.push(expect=0)
    assert policy_tip(inside.open(topic)).name == "develop"
    [landing] = inside.push(topic, "origin", "HEAD:develop")
    assert (paths(landing), landing.protected) == (["mine.py"], True)
    repo.commit({"later.py": "1\n"})
    repo.push(expect=0)
    topic.git("switch", "-c", "second", "develop")
    topic.commit({"second.py": "1\n"})
    [change] = inside.push(topic)
    assert paths(change) == ["second.py"]
    assert earlier_commits(inside.land(topic), change, mentioning="acceptance") == []


@pytest.mark.parametrize("way", ["remote", "url", "pushurl", "second url"])
@pytest.mark.parametrize("has_history", [True, False])
def test_only_what_a_fork_lacks_goes_out(inside, box, feature, connections, way, has_history):
    fork = box.clone(feature.origin.path, "fork", "--bare") if has_history else box.init("fork", "--bare")
    feature.commit({"mine.py": "1\n"})
    if way == "remote":
        feature.git("remote", "add", "mine", fork.path)
    elif way != "url":
        feature.git("remote", "set-url", "--push" if way == "pushurl" else "--add", "origin", fork.path)
    target = {"remote": "mine", "url": fork.path}.get(way, "origin")
    change, _ = inside.push(feature, target, "HEAD", "HEAD:refs/heads/copy")
    assert (paths(change), len(change.outgoing)) == (["mine.py"], 1 if has_history else 2)
    assert connections == ["ls-remote"]


@pytest.mark.parametrize("failure", ["exit 1", "exec sleep 5"])
def test_a_receiver_that_does_not_answer_is_taken_to_have_nothing(inside, box, feature, monkeypatch, failure):
    monkeypatch.setattr("panelkit.git.receiver.TIMEOUT", 0.3)
    feature.git("remote", "add", "mine", feature.origin.path)
    feature.git("config", "remote.mine.uploadpack", script(box.root / "upload-pack", failure))
    receiver = Receiver(inside.land(feature), "mine")
    update = pushes.Update("HEAD", feature.commit({"mine.py": "1\n"}), "refs/heads/feature", None)
    assert len(pushes.layers_of(receiver.repo, [pushes.pushed_ref(receiver, update)])[0].outgoing) == 2
    assert receiver.did_not_answer


def test_syncing_a_fork_whose_default_is_develop_sends_nothing(inside, box, repo):
    repo.git("switch", "-c", "develop")
    repo.push(expect=0)
    repo.git("remote", "set-head", "origin", "develop")
    upstream = box.clone(repo.origin.path, "upstream", "--branch=develop")
    upstream.git("branch", "main")
    upstream.commit({"theirs.py": "1\n"})
    repo.git("remote", "add", "upstream", upstream.path)
    repo.git("fetch", "upstream")
    repo.git("merge", "upstream/develop")
    assert paths(*inside.push(repo)) == []
