"""What a coding agent may do in its user's name, and how that goes on record."""

import json

import pytest

from tests.support.in_process import in_process
from tests.teams.team import Team

CLAUDE = {"CLAUDECODE": "1"}
CHECK = '[[checks]]\nname = "tests"\nrun = ["true"]\n'


@pytest.fixture
def blocked(box, repo):
    box.board("ann")
    repo.git("switch", "-c", "feature")
    repo.commit({"app.py": "BUG\n"})
    in_process(repo).panel("review", expect=1)
    return repo


def test_a_restricted_agent_is_refused_and_a_person_is_not(box, blocked):
    box.board("ann", agent_overrides=False)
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
    ):
        assert "`agent_overrides` is false" in blocked.panel(*args, expect=2).stderr
    assert box.calls() == 1
    del box.env["CLAUDECODE"]
    blocked.panel("override", "--reason", "It is fine", expect=0)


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
    team = Team(box, attest=True)
    team.work.panel("install", expect=0)
    team.work.commit({"app.py": "BUG\n"})
    box.env |= CLAUDE
    team.work.push(expect=1)
    team.work.panel(*verb, "--reason", "It is fine", expect=0)
    team.work.push(expect=0)
    del box.env["CLAUDECODE"]
    assert "by the agent claude" in team.verify(expect=0)
