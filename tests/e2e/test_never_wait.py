"""`git panel push`, `skip_branches`, `notify` and the overview."""

import json
import os
import shutil
import signal
import sys

import pytest

from tests.support.fakes import token
from tests.support.processes import started
from tests.support.sandbox import toml_file, wait_for

HELD = """
while not os.path.exists(folder + "/go"):
    time.sleep(0.01)
judge()
"""
SECRET = 'password = "' + "x7Kq92LmZp4Rv8Tb" + '"\n'
NOTIFIER = "import os, sys, time; name = f'{sys.argv[1]}/{time.time_ns()}'; open(name, 'w').write(sys.stdin.read()); os.rename(name, name + '.json')"  # noqa: E501


class Desk:
    """A gated clone with one seat, and all that `notify` has been told."""

    def __init__(self, repo):
        self.repo, self.box, self.inbox = repo, repo.box, repo.box.root / "inbox"
        self.inbox.mkdir()
        self.configure()

    def configure(self, **settings):
        self.box.board("ann", **{"notify": [sys.executable, "-c", NOTIFIER, self.inbox], **settings})

    def told(self, number=1):
        """The decision of that notification, once its worker has let go."""
        wait_for(lambda: len(list(self.inbox.glob("*.json"))) >= number)
        wait_for(lambda: not list(self.repo.store.glob("running/*-*")))
        return json.loads(sorted(self.inbox.glob("*.json"))[number - 1].read_text())

    def hold(self):
        self.box.script("ann", HELD)

    def release(self):
        (self.box.seats / "ann/go").touch()

    def remote(self, ref="feature"):
        return self.repo.origin.run("git", "rev-parse", "-q", "--verify", ref).stdout.strip()

    def overview(self):
        rows = json.loads(self.repo.panel("status", "--all", "--format", "json", expect=0).stdout)
        return {row["branch"]: (row["state"], row["open"], row["deferred"]) for row in rows}


@pytest.fixture
def desk(gated):
    return Desk(gated)


def test_it_returns_at_once_and_pushes_only_what_was_there(desk, gated):
    desk.hold()
    typed = gated.commit({"a.py": "x = 1\n"})
    gated.panel("push", "-u", "origin", "HEAD", expect=0)
    assert "running" in gated.panel("status", expect=4).stdout
    gated.commit({"a.py": "BUG\n"})
    gated.git("switch", "main")
    desk.release()

    assert (desk.told()["outcome"], desk.remote(), desk.box.calls()) == ("pass", typed, 1)
    assert gated.git("rev-parse", "--abbrev-ref", "feature@{upstream}") == "origin/feature"
    assert "panel: feature: Pushed feature" in gated.panel("log").stderr
    assert "Pushed" not in gated.panel("log").stderr


@pytest.mark.slow
def test_a_block_is_told_at_the_next_commit_and_a_second_push_replaces_the_first(desk, gated):
    gated.commit({"a.py": "BUG\n"})
    gated.panel("push", "origin", "feature", expect=0)
    assert (desk.told()["reason"], desk.remote()) == ("disagree", "")

    desk.hold()
    gated.stage({"a.py": "x = 1\n"})
    assert "feature: Push blocked: ann disagrees." in gated.run("git", "commit", "-m", "Fix", expect=0).stderr
    gated.panel("push", "origin", "feature", expect=0)
    wait_for(lambda: desk.box.calls() == 2)
    last = gated.commit({"a.py": "x = 2\n"})
    gated.panel("push", "origin", "feature", expect=0)
    wait_for(lambda: desk.box.calls() == 3)
    desk.release()
    assert (desk.told(2)["change"]["commit"], desk.remote()) == (last, last)
    assert gated.git("reflog", "--format=%H", "origin/feature") == last


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "is_fetched"),
    [
        ("", True),
        ("--force-with-lease", True),
        ("--force-with-lease=feature", True),
        ("--force-with-lease=feature:origin/feature", True),
        ("-f", False),
    ],
)
def test_a_remote_that_has_moved_is_never_overwritten_and_shows_as_a_block(desk, gated, flags, is_fetched):
    gated.commit({"a.py": "x = 1\n"})
    gated.push(expect=0)
    other = desk.box.clone(gated.origin.path, "other", "-b", "feature")
    desk.hold()
    gated.commit({"a.py": "x = 2\n"})
    gated.panel("push", *flags.split(), "origin", "feature", expect=0)
    wait_for(lambda: desk.box.calls() == 2)
    theirs = other.commit({"b.py": "y = 1\n"})
    other.push(expect=0)
    if is_fetched:
        gated.git("fetch")
    desk.release()

    assert (desk.told()["reason"], desk.remote()) == ("not_pushed", theirs)
    shown = gated.panel("status", expect=1).stdout
    assert "[rejected]" in shown
    assert "passed" not in shown
    assert desk.overview() == {"feature": ("blocked", 0, 0)}


@pytest.mark.slow
@pytest.mark.parametrize("words", ["-f origin feature", "--force-with-lease origin feature", "origin +feature"])
def test_it_forces_when_it_is_asked_to_and_takes_tags_and_deletions(desk, gated, words):
    gated.commit({"a.py": "x = 1\n"})
    gated.push("origin", "feature", "feature:old", expect=0)
    gated.git("commit", "--amend", "-m", "Reworded")
    gated.git("tag", "-am", "One", "v1")
    gated.panel("push", "--follow-tags", *words.split(), ":old", expect=0)
    assert desk.told()["outcome"] == "pass"
    assert [desk.remote(ref) for ref in ("feature", "v1", "old")] == [*gated.git("rev-parse", "@", "v1").split(), ""]


@pytest.mark.slow
@pytest.mark.parametrize(
    "words",
    [
        "-f --follow-tags origin feature",
        "-f --no-force origin feature",
        "-omerge_request.target=hotfix origin +feature +v1",
        "--delete origin v1",
        "",
    ],
)
def test_it_moves_the_refs_that_git_push_moves(desk, gated, words):
    """The remote has another commit under both names. A bare push is for a fork that is only a URL."""
    gated.commit({"a.py": "x = 1\n"})
    gated.git("tag", "-am", "One", "v1")
    gated.push("--no-verify", "origin", "feature", "v1", expect=0)
    gated.git("commit", "--amend", "-m", "Reworded")
    for name in ("v1", "v2"):
        gated.git("tag", "-fam", "Again", name)
    gated.origin.git("config", "receive.advertisePushOptions", "true")
    fork = desk.box.init("fork.git", "--bare")
    gated.git("config", "branch.feature.pushRemote", str(fork.path))
    root, copy = desk.box.root, desk.box.root / "before"
    changing = [gated.path, gated.origin.path, fork.path]
    for folder in changing:
        shutil.copytree(folder, copy / folder.relative_to(root), symlinks=True)

    gated.panel("push", *words.split(), expect=0)
    desk.told()
    ours = [remote.git("for-each-ref") for remote in (gated.origin, fork)]
    for folder in changing:
        folder.rename(folder.with_suffix(".after"))
        (copy / folder.relative_to(root)).rename(folder)
    gated.push("--no-verify", *words.split())
    assert ours == [remote.git("for-each-ref") for remote in (gated.origin, fork)]


@pytest.mark.slow
def test_a_secret_that_the_remote_has_purged_is_not_sent_again_where_no_hook_runs(repo):
    desk = Desk(repo)
    repo.git("switch", "-c", "feature")
    repo.commit({"c.py": f"key = {token()!r}\n"})
    repo.commit({"c.py": None})
    repo.push(expect=0)
    repo.origin.git("branch", "-f", "feature", "main")
    repo.commit({"a.py": "x = 1\n"})
    repo.panel("push", "origin", "HEAD", expect=0)
    assert (desk.told()["reason"], desk.remote()) == ("secret", desk.remote("main"))


@pytest.mark.slow
def test_each_end_is_told_though_another_follows_or_the_push_is_killed(desk, gated):
    desk.hold()
    gated.commit({"a.py": "x = 1\n"})
    gated.panel("push", "origin", "HEAD", expect=0)
    wait_for(desk.box.calls)
    [pid] = json.loads(gated.panel("status", "--format", "json", expect=4).stdout)["pids"]
    gated.panel("push", desk.box.init("backup.git", "--bare").path, "HEAD", expect=0)
    os.kill(pid, signal.SIGTERM)
    wait_for(lambda: list(desk.inbox.glob("*.json")))
    desk.release()
    desk.told(2)
    news = gated.panel("log").stderr
    assert ("interrupted" in news, "Pushed feature" in news, desk.remote()) == (True, True, "")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--frobnicate", "unknown option `frobnicate'"),
        ("nowhere", "no remote called nowhere"),
        ("origin nothing", "nothing does not match"),
        ("--now origin", "needs a reason"),
        pytest.param("origin HEAD:v1", "a tag or a branch", marks=pytest.mark.slow),
    ],
)
def test_bad_arguments_are_refused_at_once(gated, words, message):
    gated.git("tag", "v1")
    assert message in gated.panel("push", *words.split(), expect=2).stderr


@pytest.mark.parametrize("branch", ["main", pytest.param("feature", marks=pytest.mark.slow)])
def test_now_pushes_first_and_then_has_it_read(desk, gated, branch):
    desk.hold()
    desk.configure(require_notes=True, checks=[{"name": "slow", "run": ["sleep", "600"]}])
    gated.git("switch", branch)
    hotfix = gated.commit({"a.py": "BUG\n"})
    gated.panel("push", "--now", "--reason", "Checkout is down", "origin", branch, expect=0)
    assert desk.remote(branch) == hotfix
    assert desk.overview()[branch][0] == "running"
    desk.release()

    assert [finding["path"] for finding in desk.told()["findings"]] == ["a.py"]
    assert "Checkout is down" in gated.panel("log", "--overridden").stdout
    assert desk.overview() == {branch: ("passed" if branch == "main" else "blocked", 1, 0)}
    if branch == "feature":
        assert gated.last()["reason"] == "disagree"  # so a bare `override` means this run
        gated.push("origin", "feature:main", expect=1)


@pytest.mark.slow
def test_now_takes_over_from_a_review_under_way_and_passes_no_finding_or_secret(desk, gated):
    gated.commit({"a.py": "BUG\n"})
    gated.push(expect=1)
    gated.commit({"b.py": "x = 1\n"})
    now = ["push", "--now", "--reason", "Urgent", "origin", "HEAD"]
    assert "does not pass F1" in gated.panel(*now, expect=1).stderr
    assert desk.overview()["feature"][1] == 1

    gated.git("switch", "-c", "secret", "main")
    gated.commit({"c.py": SECRET})
    assert "a new secret" in gated.panel(*now, expect=1).stderr
    assert (desk.remote(), desk.remote("secret"), desk.box.calls()) == ("", "", 1)

    desk.hold()
    gated.git("switch", "-c", "urgent", "main")
    tip = gated.commit({"d.py": "x = 2\n"})
    gated.panel("push", "origin", "HEAD", expect=0)
    wait_for(lambda: desk.box.calls() == 2)
    gated.panel(*now, expect=0)
    assert desk.remote("urgent") == tip
    desk.release()
    assert desk.told()["outcome"] == "pass"


@pytest.mark.slow
def test_now_needs_no_reviewer_and_is_kept_from_agents(repo):
    repo.panel("install")
    tip = repo.commit({"a.py": "x = 1\n"})
    assert "may not" in repo.panel("push", "--now", "--reason", "Down", env={"CLAUDECODE": "1"}, expect=2).stderr
    repo.panel("push", "--now", "--reason", "Down", expect=0)
    assert repo.origin.git("rev-parse", "main") == tip
    assert "no reviewer" in wait_for(lambda: repo.panel("log").stderr)


@pytest.mark.slow
def test_a_waiting_push_mentions_it_once_and_ends_with_the_findings(desk, gated):
    desk.box.script("ann", "time.sleep(5); judge()")
    gated.commit({"a.py": "BUG\n", "b.py": "BUG\n"})
    said = gated.push(expect=1).stderr
    assert said.count("git panel push") == 1
    assert said.splitlines()[-3:-1] == ["panel: F1  a.py:1  A defect in a.py", "panel: F2  b.py:1  A defect in b.py"]


@pytest.mark.slow
def test_a_reply_reaches_the_seats_of_findings_on_two_branches(desk, gated):
    for name in "ab":
        gated.git("switch", "-c", name, "main")
        gated.commit({f"{name}.py": f"BUG_{name} = 1\n"})
        gated.push(expect=1)
    gated.panel("reply", "F1", "F2", "It is a name", expect=1)
    assert ["It is a name" in prompt for prompt in desk.box.prompts("ann")] == [False, False, True, True]


@pytest.mark.slow
def test_a_push_that_was_ended_with_ctrl_c_can_be_overridden(desk, gated):
    desk.hold()
    gated.commit({"a.py": "x = 1\n"})
    with started(gated, "git", "push", "origin", "HEAD") as push:
        wait_for(desk.box.calls)
        os.killpg(push.pid, signal.SIGINT)
        assert "interrupted" in push.stdout.read()
    gated.panel("override", "--reason", "Checkout is down", expect=0)
    gated.push(expect=0)


@pytest.mark.slow
def test_a_remote_that_cannot_be_reached_costs_no_review(desk, gated):
    gated.commit({"a.py": "x = 1\n"})
    gated.git("remote", "set-url", "origin", desk.box.root / "gone.git")
    gated.panel("push", "origin", "HEAD", expect=0)
    assert "gone.git" in desk.told()["summary"]
    gated.git("remote", "set-url", "origin", gated.origin.path)
    gated.push(expect=0)
    assert (desk.box.calls(), desk.overview()) == (1, {"feature": ("passed", 0, 0)})


@pytest.mark.slow
def test_a_hotfix_whose_review_fails_does_not_show_as_passed(desk, gated):
    desk.box.script("ann", "sys.exit(1)")
    gated.commit({"a.py": "x = 1\n"})
    gated.panel("push", "--now", "--reason", "Checkout is down", "origin", "HEAD", expect=0)
    [step] = desk.told()["steps"]
    gated.panel("status", expect=3)
    assert desk.overview() == {"feature": ("blocked", 0, 0)}
    desk.box.script("ann", "judge()")
    assert "approved by ann" in gated.run(*step["command"].split(), expect=0).stdout
    assert desk.overview() == {"feature": ("passed", 0, 0)}


@pytest.mark.slow
def test_a_skipped_branch_vouches_for_nothing(desk, gated):
    desk.configure(skip_branches=["wip/*", "main"])
    gated.git("switch", "-c", "wip/a")
    for files in {"a.py": "BUG\n"}, {"b.py": "x = 1\n"}:  # the first becomes a former tip
        gated.commit(files)
        gated.push(expect=0)
    assert desk.box.calls() == 0
    gated.panel("status", expect=4)

    gated.commit({"c.py": "x = 2\n"})
    gated.push("origin", "HEAD~1:refs/heads/wip/b", "HEAD:feature", expect=1)
    assert [file["path"] for file in gated.last()["change"]["files"]] == ["a.py", "b.py", "c.py"]
    gated.push("origin", "HEAD:main", expect=1)


@pytest.mark.slow
def test_the_first_branch_of_a_remote_is_never_skipped(box):
    box.board("ann", skip_branches=["*"])
    repo = box.init("new", "-b", "trunk")
    repo.commit({"a.py": "BUG\n"})
    repo.git("remote", "add", "origin", box.init("empty.git", "--bare", "-b", "trunk").path)
    repo.panel("install", expect=0)
    assert "ann disagrees" in repo.push(expect=1).stderr


@pytest.mark.slow
def test_an_override_means_the_command_that_was_typed_last(desk, gated):
    desk.hold()
    gated.commit({"a.py": "BUG\n"})
    gated.panel("push", "origin", "HEAD", expect=0)
    wait_for(desk.box.calls)
    gated.stage({"k.py": f"key = {token()!r}\n"})
    gated.panel("review", "--staged", expect=1)
    desk.release()
    assert (desk.told()["reason"], gated.last()["reason"]) == ("disagree", "secret")


@pytest.mark.slow
def test_a_server_skips_the_same_branches(box, repo):
    box.board("ann", skip_branches=["wip/*"])
    repo.origin.panel("install", expect=0)
    repo.commit({"a.py": "BUG\n"})
    repo.push("origin", "HEAD:refs/heads/wip/a", expect=0)
    assert box.calls() == 0
    assert "a.py" in repo.push("origin", "HEAD:refs/heads/feature", expect=1).stderr


@pytest.mark.slow
@pytest.mark.parametrize(("notify", "message"), [(["false"], "exit code 1"), (["sleep", "600"], "was stopped")])
def test_a_notifier_that_fails_loses_no_result(desk, gated, notify, message):
    desk.configure(notify=notify)
    tip = gated.commit({"a.py": "x = 1\n"})
    gated.panel("push", "origin", "HEAD", expect=0)
    wait_for(lambda: len(list(gated.store.glob("news/*.txt"))) == 2)
    news = gated.panel().stderr
    assert (desk.remote(), message in news, "Pushed feature" in news) == (tip, True, True)


@pytest.mark.slow
def test_a_notifier_in_the_policy_needs_trust(desk, gated):
    gated.commit({".panel.toml": toml_file({"notify": ["touch", desk.box.root / "ran"]})})
    gated.push("--no-verify", "origin", "HEAD:main", expect=0)
    gated.commit({"a.py": "x = 1\n"})
    assert "notify" in gated.panel("push", "origin", "HEAD", expect=2).stderr
    gated.panel("trust", expect=0)
    gated.panel("push", "origin", "HEAD", expect=0)
    wait_for((desk.box.root / "ran").exists)


@pytest.mark.slow
@pytest.mark.parametrize("way", ["review", "now"])
def test_a_first_push_of_several_parts_is_not_started_unasked(box, way):
    box.board("ann", part_bytes=1000)
    repo = box.init("old")
    repo.commit({f"{name}.py": f"{name} = 1\n" * 100 for name in "abc"})
    repo.git("remote", "add", "origin", box.init("empty.git", "--bare").path)
    repo.panel("install", expect=0)
    said = repo.push(expect=1).stderr
    assert all(words in said for words in ("3 calls and about", "git panel review", "git panel override"))
    assert box.calls() == 0
    if way == "review":
        repo.panel("review", expect=0)
        repo.push(expect=0)
    else:
        assert "follows" not in repo.panel("push", "--now", "--reason", "Import", "origin", "main", expect=0).stderr
    assert box.calls() == (3 if way == "review" else 0)


@pytest.mark.slow
def test_the_overview_agrees_with_status(desk, gated):
    def branch(name, files):
        gated.git("switch", "-c", name, "main")
        gated.commit(files)

    branch("refused", {"a.py": "BUG\n"})
    gated.push(expect=1)
    branch("deferred", {"b.py": "BUG = 2\n"})
    gated.push(expect=1)
    gated.panel("dismiss", "F2", "--later", "--reason", "Soon", expect=0)
    branch("pushed", {"c.py": "x = 1\n"})
    gated.push(expect=0)
    branch("sneaked", {"d.py": "x = 2\n"})
    gated.push("--no-verify", "origin", "HEAD", expect=0)
    branch("lock", {"poetry.lock": "x\n"})
    branch("new", {"e.py": "x = 3\n"})
    gated.git("switch", "main")
    calls, rows = desk.box.calls(), desk.overview()

    assert rows == {
        "refused": ("blocked", 1, 0),
        "deferred": ("passed", 0, 1),
        "pushed": ("passed", 0, 0),
        "sneaked": ("unreviewed", 0, 0),
        "lock": ("passed", 0, 0),
        "new": ("unreviewed", 0, 0),
    }
    for name, (state, _, _) in rows.items():
        gated.git("switch", name)
        gated.panel("status", expect={"blocked": 1, "passed": 0, "unreviewed": 4}[state])
    gated.git("switch", "main")
    gated.git("worktree", "add", desk.box.root / "second", "pushed")
    second = type(gated)(desk.box, desk.box.root / "second")
    second.stage({"f.py": "x = 4\n"})
    second.panel("status", expect=4)
    [line] = [line for line in gated.panel(expect=0).stdout.splitlines() if line.startswith("+")]
    assert ("unreviewed" in line, "second" in line, desk.box.calls()) == (True, True, calls)
