"""What a coding agent may do in its user's name, and how that goes on record."""

import json
import pty
import subprocess

import pytest

from tests.support.in_process import in_process
from tests.support.sandbox import toml_file
from tests.teams.team import Team

CLAUDE = {"CLAUDECODE": "1"}
CHECK = '[[checks]]\nname = "tests"\nrun = ["true"]\n'


@pytest.fixture
def blocked(box, repo):
    box.board("ann", agent_overrides=True)
    repo.git("switch", "-c", "feature")
    repo.commit({"app.py": "BUG\n"})
    in_process(repo).panel("review", expect=1)
    return repo


def test_a_restricted_agent_is_refused_and_a_person_is_not(box, blocked):
    box.board("ann")
    (box.root / "loose.toml").write_text("agent_overrides = true\n")
    box.env |= CLAUDE
    for args in (
        ["dismiss", "F1", "--reason", "It is fine"],
        ["override", "--reason", "It is fine"],
        ["review", "--fresh"],
        ["review", "--fresh", "--config", box.root / "loose.toml"],
        ["fix", "--fresh"],
        ["calibrate", "--fresh"],
        ["trust"],
        ["init"],
        ["uninstall"],
    ):
        assert "`agent_overrides` is false" in blocked.panel(*args, expect=2).stderr
    assert box.calls() == 1
    del box.env["CLAUDECODE"]
    blocked.panel("override", "--reason", "It is fine", expect=0)


def test_no_other_file_lifts_what_the_policy_forbids(box, repo):
    box.board("ann", agent_overrides=True)
    repo.commit({".panel.toml": "agent_overrides = false\n"})
    repo.push(expect=0)
    repo.write({".git/panel/config.toml": "agent_overrides = true\n"})
    box.env |= CLAUDE
    assert "`agent_overrides` is false" in in_process(repo).panel("uninstall", expect=2).stderr


@pytest.mark.parametrize(
    ("markers", "code"), [(CLAUDE, 0), ({**CLAUDE, "CLAUDE_CODE_CHILD_SESSION": "1"}, 2), ({"CODEX_CI": "1"}, 2)]
)
def test_a_person_in_an_editors_terminal_is_a_person(box, repo, markers, code):
    screen, terminal = pty.openpty()
    with open(screen), open(terminal):
        done = subprocess.run(["git", "panel", "uninstall"], cwd=repo.path, env=box.env | markers, stdin=terminal)
    assert done.returncode == code


@pytest.fixture
def guarded(box, gated):
    """An agent has committed a file that needs a person, although it may override."""
    box.board("ann", rules=[{"paths": ["auth/"], "needs_person": True}, {"paths": ["*.py"]}], agent_overrides=True)
    gated.commit({"auth/keys.py": "x = 1\n"})
    return gated


@pytest.mark.slow
def test_needs_person_holds_for_commits_that_have_passed_until_a_person_overrides(box, guarded):
    guarded.panel("review", env=CLAUDE, expect=0)
    guarded.commit({"other.py": "y = 1\n"})
    told = guarded.push(env=CLAUDE, expect=1).stderr
    assert "only a person may push a change to auth/keys.py" in told
    assert "override" not in told
    assert (guarded.last()["reason"], box.calls()) == ("needs_person", 1)
    guarded.panel("override", "--reason", "It is fine", env=CLAUDE, expect=2)
    guarded.panel("override", "--reason", "I have read it", expect=0)
    guarded.push(env=CLAUDE, expect=0)
    assert box.calls() == 2


@pytest.mark.slow
def test_needs_person_stops_a_merge_and_a_push_but_not_a_person(box, guarded):
    guarded.panel("review", expect=0)
    guarded.push(env=CLAUDE, expect=1)
    guarded.push(expect=0)
    guarded.commit({"other.py": "y = 1\n"})
    guarded.push(env=CLAUDE, expect=0)
    guarded.push("origin", "HEAD:main", env=CLAUDE, expect=1)
    guarded.git("switch", "main")
    assert "only a person may merge" in guarded.panel("merge", "feature", env=CLAUDE, expect=1).stdout
    assert "only a person may merge" in guarded.run("git", "merge", "--no-ff", "feature", env=CLAUDE, expect=1).stderr
    guarded.run("git", "commit", "-m", "Merge", env=CLAUDE, expect=1)
    guarded.git("commit", "-m", "Merge")


def test_needs_person_by_itself_leaves_a_file_to_the_board_of_an_earlier_rule(box, repo):
    box.board("ann")
    rules = [{"paths": ["auth/"], "board": "strong"}, {"paths": ["auth/keys.py"], "needs_person": True}]
    repo.write(
        {".git/panel/config.toml": toml_file({"rules": rules, "boards": {"strong": {"seats": [box.seat("bob")]}}})}
    )
    repo.commit({"auth/keys.py": "x = 1\n"})
    assert [leg["seat"] for leg in in_process(repo).review(expect=0)["legs"]] == ["bob"]


def test_a_restricted_agent_cannot_put_its_own_edit_of_a_new_policy_in_force(box, repo):
    box.board("ann")
    in_process(repo).panel("init", expect=0)
    box.env |= CLAUDE
    repo.panel("install", expect=0)
    repo.write({".panel.toml": "agent_overrides = true\n" + CHECK})
    repo.panel("trust", expect=2)
    repo.panel("install", expect=2)
    del box.env["CLAUDECODE"]
    repo.panel("install", expect=0)
    box.env |= CLAUDE
    repo.panel("trust", expect=0)


@pytest.mark.parametrize(("marker", "name"), [("CLAUDECODE", "claude"), ("CODEX_THREAD_ID", "codex")])
@pytest.mark.parametrize("verb", [["dismiss", "F1"], ["override"]])
def test_what_an_agent_settles_is_recorded_under_its_name(box, blocked, verb, marker, name):
    box.env[marker] = "1"
    blocked.panel(*verb, "--reason", "It is fine", expect=0)
    [finding] = json.loads(blocked.panel("findings", "--all", "--format", "json").stdout)
    assert (finding["state"], finding["agent"]) == ("dismissed", name)


def test_an_agent_is_told_to_fix_or_reply_and_its_user_has_all_the_ways(box, blocked):
    box.env |= CLAUDE
    for args in (["show"], ["show", "--format", "markdown"], ["status"]):
        told = blocked.panel(*args).stdout
        assert "git panel reply F1" in told
        assert not [word for word in ("dismiss", "override", "--fresh", "triage") if word in told]
    blocked.run("git", "panel", "review", expect=1)
    del box.env["CLAUDECODE"]
    decision = blocked.last()
    assert decision["agent"] == "claude"
    assert "git panel dismiss F1" in decision["next"]


def test_inside_the_sandbox_of_codex_it_says_so(box, blocked):
    box.env["CODEX_SANDBOX_NETWORK_DISABLED"] = "1"
    for args in (["review"], ["review", "--detach"], ["reply", "F1", "It is fine"]):
        assert "outside the sandbox" in blocked.panel(*args, expect=2).stderr
    assert box.calls() == 1


@pytest.mark.slow
@pytest.mark.parametrize("verb", [["dismiss", "F1"], ["override"]])
def test_the_receipt_names_the_agent(box, verb):
    team = Team(box, attest=True, agent_overrides=True)
    team.work.panel("install", expect=0)
    team.work.commit({"app.py": "BUG\n"})
    box.env |= CLAUDE
    team.work.push(expect=1)
    team.work.panel(*verb, "--reason", "It is fine", expect=0)
    team.work.push(expect=0)
    del box.env["CLAUDECODE"]
    assert "by the agent claude" in team.verify(expect=0)
