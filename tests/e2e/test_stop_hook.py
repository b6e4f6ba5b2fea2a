"""The hooks that `agents install` writes, called as a host calls them."""

import json

import pytest

pytestmark = pytest.mark.slow

BUG, FIX = {"app.py": "BUG\n"}, {"app.py": "fixed\n"}


class Host:
    def __init__(self, repo, file):
        self.repo, self.hooks, self.sent_back = repo, json.loads(file.read_text())["hooks"], False

    def call(self, event, **options):
        given = {"cwd": str(self.repo.path), "session_id": "one", "stop_hook_active": self.sent_back}
        command = self.hooks[event][-1]["hooks"][0]["command"]
        done = self.repo.run("sh", "-c", command, **{"input": json.dumps(given), "expect": 0, **options})
        assert done.stderr == ""
        return json.loads(done.stdout or "{}")

    def prompt(self):
        assert self.call("UserPromptSubmit") == {}

    def stop(self, **options):
        reply = self.call("Stop", **options)
        self.sent_back = reply.get("decision") == "block"
        return reply


@pytest.fixture
def host(box, gated):
    box.board("ann")
    gated.panel("agents", "install", "--user", "codex", expect=0)
    return Host(gated, box.home / ".codex/hooks.json")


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


def test_a_round_that_changed_nothing_lets_it_stop_and_is_told_once(box, gated, host):
    gated.write(BUG)
    assert host.stop()["decision"] == "block"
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
    for attempt in range(3):
        gated.write({"app.py": f"BUG {attempt}\n"})
        replies.append(host.stop())
    assert [reply.get("decision") for reply in replies] == ["block", "block", None]
    assert "max_rounds" in replies[-1]["systemMessage"]


def test_without_an_answer_it_lets_the_agent_stop_and_says_why(box, gated, host):
    box.script("ann", "sys.exit(1)")
    gated.write(FIX)
    assert "incomplete" in host.stop()["systemMessage"]
    gated.write(BUG)
    box.board("ann", no_such_key=1)
    assert "no_such_key" in host.stop()["systemMessage"]
    assert "not reviewed" in host.stop(input="not JSON")["systemMessage"]


def test_it_never_fires_inside_a_reviewer(box, gated, host):
    command, given = host.hooks["Stop"][0]["hooks"][0]["command"], json.dumps({"cwd": str(gated.path)})
    nested = f"subprocess.run({command!r}, shell=True, input={given!r}, text=True, capture_output=True, timeout=60)"
    box.script("ann", f"import subprocess\nassert {nested}.stdout == ''\njudge()")
    gated.write(BUG)
    gated.panel("review", "--worktree", expect=1)
    assert box.calls() == 1


def test_it_does_nothing_in_other_folders_or_without_git_panel(box, gated, host):
    other = box.project("other")
    other.write(BUG)
    for folder in (other.path, box.home):
        assert host.stop(input=json.dumps({"cwd": str(folder)})) == {}
    assert not other.store.exists()
    gated.write(BUG)
    (box.bin / "git-panel").unlink()
    assert host.stop() == {}
    assert box.calls() == 0
