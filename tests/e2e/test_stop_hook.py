"""The hooks that `agents install` writes, called as a host calls them."""

import json

import pytest

from tests.support.sandbox import Repo

pytestmark = pytest.mark.slow

BUG, FIX = {"app.py": "BUG\n"}, {"app.py": "fixed\n"}


class Host:
    def __init__(self, repo, session="one"):
        self.repo, self.hooks = repo, json.loads((repo.box.home / ".codex/hooks.json").read_text())["hooks"]
        self.transcript = repo.box.root / f"{session}.jsonl"
        self.given = {"cwd": repo.path, "session_id": session, "transcript_path": self.transcript}

    def call(self, event, input=None, **fields):
        command = self.hooks[event][-1]["hooks"][0]["command"]
        done = self.repo.run("sh", "-c", command, input=input or json.dumps(self.given | fields, default=str), expect=0)
        assert done.stderr == ""
        return json.loads(done.stdout or "{}")

    def prompt(self, **fields):
        assert self.call("UserPromptSubmit", **fields) == {}

    def stop(self, **fields):
        return self.call("Stop", **fields)

    def say(self, text):
        with self.transcript.open("a") as log:
            log.write(f"{text}\n")

    def write(self, repo, files):
        """As the agent's own tool does, which the transcript shows."""
        repo.write(files)
        for name in files:
            self.say(f"Write {repo.path / name}")


@pytest.fixture
def host(box, gated):
    box.board("ann")
    gated.panel("agents", "install", "--user", "codex", expect=0)
    return Host(gated)


def test_it_costs_nothing_where_the_agent_changed_nothing(box, gated, host):
    assert host.stop() == {}
    gated.commit({"mine.py": "BUG\n"})
    gated.write(BUG)
    host.prompt()
    assert host.stop() == {}
    assert box.calls() == 0


@pytest.mark.parametrize("commits", [False, True])
def test_the_fix_is_reviewed_too_and_the_push_asks_nobody(box, gated, host, commits):
    gated.commit({"earlier.py": "x = 1\n"})
    host.prompt()
    (gated.commit if commits else gated.write)(BUG)
    reason = host.stop()["reason"]
    assert "F1 app.py:1" in reason
    assert "git panel reply F1" in reason
    assert not [word for word in ("dismiss", "override", "--fresh", "triage") if word in reason]
    gated.write(FIX)
    assert host.stop() == {}
    gated.commit({})
    gated.push(expect=0)
    assert box.calls() == 2


def test_commits_that_have_passed_are_not_read_again(box, gated, host):
    for name in ("one.py", "two.py", "three.py"):
        gated.write({name: "x = 1\n"})
        assert host.stop() == {}
        assert box.prompts("ann")[-1].count("+++ b/") == 1
        gated.commit({})
    gated.push(expect=0)
    assert box.calls() == 3


def test_a_round_that_changed_nothing_is_followed_by_one_to_tell_the_user(box, gated, host):
    gated.write(BUG)
    assert host.stop()["decision"] == "block"
    last_round = host.stop()["reason"]
    assert "tell your user" in last_round
    assert "F1 A defect in app.py" in last_round
    reply = host.stop()
    assert list(reply) == ["systemMessage"]
    assert "changed nothing" in reply["systemMessage"]
    assert "F1" in reply["systemMessage"]
    assert host.stop() == {}
    assert box.calls() == 1


def test_a_reply_that_persuades_the_reviewer_lets_it_stop(box, gated, host):
    gated.commit({"earlier.py": "x = 1\n"})
    gated.write(BUG)
    assert host.stop()["decision"] == "block"
    box.script("ann", 'reply("AGREE", findings=[], resolved=["F1"])')
    gated.panel("reply", "F1", "It is a constant", env={"CODEX_THREAD_ID": "1"}, expect=0)
    assert host.stop() == {}
    assert box.calls() == 2


@pytest.mark.parametrize("checks", [[], [{"name": "tests", "run": ["false"]}]])
def test_it_lets_the_agent_stop_at_max_rounds(box, gated, host, checks):
    box.board("ann", max_rounds=2, checks=checks)
    replies = []
    for attempt in range(4):
        gated.write({"app.py": f"BUG {attempt}\n"})
        replies.append(host.stop())
    assert [reply.get("decision") for reply in replies] == ["block", "block", "block", None]
    assert "Change nothing more" in replies[2]["reason"]
    assert "max_rounds" in replies[-1]["systemMessage"]


def test_without_an_answer_it_lets_the_agent_stop_and_says_why(box, gated, host):
    box.script("ann", "sys.exit(1)")
    gated.write(FIX)
    assert "incomplete" in host.stop()["systemMessage"]
    gated.write(BUG)
    box.board("ann", no_such_key=1)
    assert "no_such_key" in host.stop()["systemMessage"]


def test_input_that_it_does_not_understand_gets_silence(box, gated, host):
    gated.write(BUG)
    for text in ("not JSON", "[]", '{"conversation_id": "1"}', '{"session_id": "1", "cwd": ""}'):
        assert host.stop(input=text) == {}
    assert host.stop(input='\ufeff{"session_id": "1"}')["decision"] == "block"


def test_it_never_fires_inside_a_reviewer(box, gated, host):
    command, given = host.hooks["Stop"][0]["hooks"][0]["command"], json.dumps(host.given, default=str)
    nested = f"subprocess.run({command!r}, shell=True, input={given!r}, text=True, capture_output=True, timeout=60)"
    box.script("ann", f"import subprocess\nassert {nested}.stdout == ''\njudge()")
    gated.write(BUG)
    gated.panel("review", "--worktree", expect=1)
    assert box.calls() == 1


def test_it_does_nothing_in_other_folders_or_without_git_panel(box, gated, host):
    other = box.project("other")
    other.write(BUG)
    for folder in (other.path, box.home):
        assert host.stop(cwd=folder) == {}
    assert not other.store.exists()
    gated.write(BUG)
    (box.bin / "git-panel").unlink()
    assert host.stop() == {}
    assert box.calls() == 0


def add_worktree(repo, folder):
    repo.git("worktree", "add", "-q", folder)
    return Repo(repo.box, (repo.path / folder).resolve())


@pytest.mark.parametrize("ref", ["feature", "main"])
def test_what_was_pushed_without_a_review_is_reviewed_and_so_is_its_fix(box, gated, host, ref):
    host.prompt()
    commit = gated.commit(BUG)
    gated.push("--no-verify", "origin", f"HEAD:{ref}", expect=0)
    assert "F1 app.py:1" in host.stop()["reason"]
    gated.write(FIX)
    told = f"git panel: The agent's commit {commit[:12]} is on a remote, and has not passed."
    assert host.stop() == {"systemMessage": told}
    assert box.calls() == 2


def test_what_passed_at_its_push_is_not_read_again(box, gated, host):
    gated.commit({"earlier.py": "x = 1\n"})
    host.prompt()
    gated.commit(FIX)
    gated.push(expect=0)
    assert host.stop() == {}
    assert box.calls() == 1


def test_a_branch_that_the_agent_has_left_is_reviewed(gated, host):
    host.prompt()
    gated.commit(BUG)
    gated.git("switch", "main")
    assert "1 commit on feature" in host.stop()["reason"]


def test_a_strangers_commit_is_not_the_agents_to_fix(box, gated, host):
    gated.commit(BUG)
    gated.git("switch", "main")
    host.prompt()
    gated.git("switch", "feature")
    assert (host.stop(), box.calls()) == ({}, 0)
    host.prompt()
    gated.write({"own.py": "x = 1\n"})
    assert "not this agent's to fix" in host.stop()["systemMessage"]


def test_work_in_a_new_worktree_is_reviewed_there(gated, host):
    host.prompt()
    side = add_worktree(gated, ".claude/worktrees/side")
    host.write(side, BUG)
    assert f"your work in {side.path}" in host.stop()["reason"]
    host.write(side, FIX)
    assert host.stop() == {}


@pytest.mark.parametrize("merged", [False, True])
def test_what_was_committed_in_a_worktree_that_has_gone_is_reviewed(box, gated, host, merged):
    other = Host(gated, "two")
    host.prompt()
    other.prompt()
    other.say("It adds the prices up.")
    side = add_worktree(gated, "../side")
    host.write(side, BUG)
    side.commit({})
    gated.git("worktree", "remove", side.path)
    if merged:
        gated.git("merge", "side")
        gated.git("branch", "-d", "side")
    assert "app.py (a worktree that has gone) was not reviewed" in other.stop()["systemMessage"]
    assert "F1 app.py:1" in host.stop()["reason"]


def test_what_the_user_pushed_from_another_clone_is_not_the_agents(box, gated, host):
    host.prompt()
    laptop = box.clone(gated.origin.path, "laptop")
    laptop.commit(BUG)
    laptop.push(expect=0)
    gated.git("pull", "origin", "main")
    assert (host.stop(), box.calls()) == ({}, 0)


def test_other_peoples_work_in_other_worktrees_is_left_to_them(box, gated, host):
    persons, agents = add_worktree(gated, "../persons"), add_worktree(gated, "../agents")
    other = Host(agents, "two")
    host.prompt()
    other.prompt()
    host.write(gated, FIX)
    other.write(agents, BUG)
    persons.write(BUG)
    told = host.stop()["systemMessage"]
    assert f"app.py ({persons.path}) was not reviewed" in told
    assert str(agents.path) not in told
    assert box.calls() == 1
    assert other.stop()["decision"] == "block"


def test_of_two_sessions_in_one_work_tree_the_one_that_wrote_it_is_sent_back(gated, host):
    other, idle = Host(gated, "two"), Host(gated, "three")
    for session in (host, other, idle):
        session.prompt()
    idle.say("It adds the prices up.")
    host.write(gated, {"own.py": "x = 1\n"})
    other.write(gated, BUG)
    assert "somebody else's" in idle.stop()["systemMessage"]
    assert "not this agent's to fix" in host.stop()["systemMessage"]
    assert other.stop()["decision"] == "block"


def test_without_transcripts_only_the_first_session_is_sent_back(gated, host):
    other = Host(gated, "two")
    host.prompt()
    other.prompt()
    gated.write(BUG)
    assert host.stop()["decision"] == "block"
    assert "decision" not in other.stop()
    assert host.stop()["decision"] == "block"


def test_a_turn_whose_start_was_not_seen_is_reviewed_whatever_other_sessions_did(gated, host):
    Host(gated, "two").prompt()
    gated.commit(BUG)
    assert host.stop()["decision"] == "block"


def test_it_waits_for_background_tasks_and_leaves_a_planner_alone(box, gated, host):
    host.prompt(permission_mode="plan")
    gated.write({"persons.py": "x = 1\n"})
    assert host.stop(permission_mode="plan") == {}
    host.prompt()
    gated.write(BUG)
    assert "1 task" in host.stop(background_tasks=[{"type": "subagent", "status": "running"}])["systemMessage"]
    assert "plan mode" in host.stop(permission_mode="plan")["systemMessage"]
    assert box.calls() == 0
    assert host.stop(background_tasks=[{"status": "completed"}])["decision"] == "block"


def test_from_inside_a_submodule_it_reviews_the_project_and_names_the_submodule(box, gated, host):
    gated.git("-c", "protocol.file.allow=always", "submodule", "add", box.project("library").path, "lib")
    gated.commit({"lib/app.py": "x = 1\n"})
    host.prompt()
    gated.write({"lib/app.py": "x = 22\n", **BUG})
    assert host.stop(cwd=gated.path / "lib")["decision"] == "block"
    gated.write(FIX)
    assert "What changed in lib" in host.stop(cwd=gated.path / "lib")["systemMessage"]
    host.prompt()
    assert host.stop() == {}


@pytest.mark.parametrize("own", [{}, {"own.py": "x = 1\n"}])
def test_an_agent_whose_push_was_blocked_must_say_so(box, gated, host, own):
    gated.commit(BUG)
    host.prompt()
    gated.write(own)
    gated.push(env={"CODEX_THREAD_ID": "1"}, expect=1)
    assert "F1 A defect in app.py" in host.stop()["reason"]
    assert "decision" not in host.stop()
    host.prompt()
    assert host.stop() == {}


def test_a_command_that_skips_the_hooks_is_turned_back_where_there_are_hooks(box, gated, host):
    def answer(command):
        return host.call("PreToolUse", tool_input={"command": command}).get("hookSpecificOutput")

    denial = answer("git push --no-verify")
    assert denial["permissionDecision"] == "deny"
    assert "let its hooks run" in denial["permissionDecisionReason"]
    assert answer("grep -r -- --no-verify .") is None
    assert answer(f"git -C {box.project('other').path} push --no-verify") is None
    (box.bin / "git-panel").unlink()
    (box.bin / "git-panel").write_text("#!/bin/sh\necho started >&2\n")
    (box.bin / "git-panel").chmod(0o755)
    assert answer("git commit -m 'Round the total' && git push") is None
