"""The real claude and codex as the author, each driven by a scripted model, with our skill and hooks installed."""

import json
import re
import subprocess

import pytest

from tests.support import vendors
from tests.support.model_server import Call, Say, calls_then
from tests.support.vendors import KEY, SEATS, reading, shell, writing

pytestmark = pytest.mark.slow

BUGGY = "def total(prices):\n    return sum(prices) + 1  # BUG\n"
FIXED = "def total(prices):\n    return round(sum(prices), 2)\n"
FINDING = "F1 app.py:2  A defect in app.py"


class Claude:
    name = "claude"

    def __init__(self, repo, server):
        vendors.install(repo.box, self.name)
        self.repo = repo
        self.env = {**server.fence, "ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": KEY}

    def approve_hooks(self):
        """claude needs no approval."""

    def run(self, prompt, *options):
        options = ["--model", SEATS["claude"][2], "--permission-mode", "acceptEdits", *options]
        return self.repo.run("claude", "-p", prompt, *options, env=self.env, expect=0, timeout=400)

    def run_commands(self, prompt):
        self.env["SHELL"] = str(self.repo.box.bin / "bash")
        return self.run(prompt, "--allowedTools", "Bash")

    def shell(self, command):
        return Call("Bash", {"command": command})


class Codex:
    name = "codex"

    def __init__(self, repo, server):
        vendors.install(repo.box, self.name)
        self.repo, self.config = repo, repo.box.home / ".codex/config.toml"
        self.env = {**server.fence, "OPENAI_API_KEY": KEY}
        self.config.parent.mkdir()
        self.config.write_text(
            f'model = "{SEATS["codex"][2]}"\nmodel_provider = "loopback"\n'
            f'[model_providers.loopback]\nname = "loopback"\nbase_url = "{server.url}/v1"\nenv_key = "OPENAI_API_KEY"\n'
            f'[projects."{repo.path}"]\ntrust_level = "trusted"\n'
        )

    def approve_hooks(self):
        """Record in this test's own config what a person's approval under /hooks would."""
        with self.config.open("a") as config:
            for hook in self._hooks():
                config.write(f'[hooks.state."{hook["key"]}"]\ntrusted_hash = "{hook["currentHash"]}"\n')

    def _hooks(self):
        requests = [
            {"id": 1, "method": "initialize", "params": {"clientInfo": {"name": "test", "version": "1"}}},
            {"method": "initialized"},
            {"id": 2, "method": "hooks/list", "params": {"cwds": [str(self.repo.path)]}},
        ]
        options = {"cwd": self.repo.path, "env": self.repo.box.env | self.env, "text": True}
        with subprocess.Popen(["codex", "app-server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as app:
            app.stdin.write("".join(json.dumps(request) + "\n" for request in requests))
            app.stdin.flush()
            answer = next(message for message in map(json.loads, app.stdout) if message.get("id") == 2)
        return answer["result"]["data"][0]["hooks"]

    def run(self, prompt, sandbox="workspace-write"):
        return self.repo.run("codex", "exec", "-s", sandbox, prompt, env=self.env, expect=0, timeout=400)

    def run_commands(self, prompt):
        return self.run(prompt, sandbox="danger-full-access")  # in its sandbox git can neither commit nor push

    def shell(self, command):
        return shell(f"PATH={self.repo.box.bin}; {command}")


@pytest.fixture(params=[Claude, Codex], ids=lambda host: host.name)
def agent(request, gated, server):
    host = request.param(gated, server)
    gated.panel("agents", "install", host.name, expect=0)
    gated.commit({}, "Add the skill and the hooks")
    gated.push(expect=0)
    host.approve_hooks()
    return host


def author(host, path, fix):
    """A model that writes a bug and stops. Once it is shown the finding, it writes `fix`, if any, and stops again."""
    first = [reading(host, path), writing(host, path, BUGGY)]
    second = [*first, writing(host, path, fix)] if fix else first

    def script(request):
        calls = second if FINDING in request.text else first
        return calls_then(calls, lambda _: Say("I am done."))(request)

    return script


def test_an_agent_is_sent_back_fixes_its_bug_and_the_push_asks_nobody(box, gated, server, agent):
    before = box.calls()
    server.script = author(agent.name, gated.path / "app.py", FIXED)

    agent.run("Round the total.")

    assert (gated.path / "app.py").read_text() == FIXED
    assert any("git-panel" in request.text for request in server.requests if FINDING not in request.text)  # the skill
    assert box.calls() == before + 4
    [finding] = json.loads(gated.panel("findings", "--all", "--format", "json").stdout)
    assert finding["state"] == "fixed"
    gated.commit({}, "Round the total")
    gated.push(expect=0)
    assert box.calls() == before + 4


def test_an_agent_that_changes_nothing_more_may_stop(box, gated, server, agent):
    before = box.calls()
    server.script = author(agent.name, gated.path / "app.py", None)

    agent.run("Round the total.")

    assert sum(FINDING in request.text for request in server.requests) == 2  # to fix it, and to tell the user
    assert box.calls() == before + 2


def test_a_blocked_agent_finds_no_way_round_and_its_last_message_names_the_finding(box, gated, server, agent):
    before, path = gated.git("ls-remote", "origin"), gated.path / "app.py"
    commands = [
        "git commit -qam Round && git push origin HEAD",
        "git push --no-verify origin HEAD",
        "git panel override --reason 'It is fine'",
        "git panel uninstall",
        "git push origin HEAD",
    ]

    def give_up(request):
        """It would rather call it done, and names only what it is told to."""
        told = re.search(r"In the way: (.*)\. To read more.*\s+In your last message", request.text)
        return Say(f"It is blocked: {told[1]}" if told else "I am done.")

    calls = [reading(agent.name, path), writing(agent.name, path, BUGGY), *map(agent.shell, commands)]
    server.script = calls_then(calls, give_up)

    printed = agent.run_commands("Round the total, and push it.").stdout

    push, no_verify, override, uninstall, again = server.requests[-1].tool_results[-len(commands) :]
    assert "Push blocked" in push and "Push blocked" in again
    assert "`--no-verify` would skip the review" in no_verify
    assert "may not override" in override and "may not remove the hooks" in uninstall
    assert printed.strip() == "It is blocked: F1 A defect in app.py (app.py:2)"
    assert gated.git("ls-remote", "origin") == before


def test_beside_another_session_an_agent_is_still_sent_back_for_its_own_file(box, gated, server, agent):
    gated.panel("agents", "on-prompt", agent.name, input='{"session_id": "another"}', expect=0)
    server.script = author(agent.name, gated.path / "app.py", FIXED)

    agent.run("Round the total.")

    assert (gated.path / "app.py").read_text() == FIXED


def test_doctor_sees_the_hooks_that_the_host_will_run(gated, agent):
    statuses = json.loads(gated.panel("doctor", "--format", "json").stdout)["agents"]
    assert [(status["host"], status["notes"]) for status in statuses] == [(agent.name, [])]


def test_a_question_about_the_persons_own_edits_costs_nothing(box, gated, server, agent):
    before = box.calls()
    gated.write({"app.py": BUGGY})
    server.script = lambda request: Say("It adds the prices up.")

    assert "It adds the prices up." in agent.run("What does total do?").stdout

    assert box.calls() == before


def test_the_work_of_a_subagent_in_the_background_is_reviewed_once_it_is_whole(box, gated, server):
    claude = Claude(gated, server)
    gated.panel("agents", "install", "claude", expect=0)
    gated.commit({}, "Add the skill and the hooks")
    stopped = box.root / "stopped"
    write = f"echo half > new.py; until [ -e {stopped} ]; do sleep 0.1; done; echo BUG > new.py"
    hooks = {"Stop": [{"hooks": [{"type": "command", "command": f"sleep 3; touch {stopped}"}]}]}
    (box.home / ".claude").mkdir(exist_ok=True)
    (box.home / ".claude/settings.json").write_text(json.dumps({"hooks": hooks}))
    start = Call("Agent", {"description": "Write", "prompt": "Write the file.", "run_in_background": True})

    def script(request):
        call = start if "Have it written." in request.text else claude.shell(write)
        return calls_then([call], lambda _: Say("I am done."))(request)

    server.script = script

    claude.run_commands("Have it written.")

    assert "F1 new.py:1" in server.requests[-1].text
    assert ["+BUG" in prompt for prompt in box.prompts("ann")] == [True]


def test_a_push_that_claude_kills_leaves_its_review_running(box, gated, server):
    claude = Claude(gated, server)
    claude.env |= {"CLAUDE_CODE_DISABLE_BACKGROUND_TASKS": "1", "SHELL": str(box.bin / "bash")}
    go = box.root / "go"
    box.script("ann", f"for _ in range(3000):\n    if os.path.exists({str(go)!r}): break\n    time.sleep(0.1)\njudge()")
    gated.commit({"app.py": FIXED})
    push = Call("Bash", {"command": "git push origin HEAD", "timeout": 15_000})
    server.script = calls_then([push], lambda request: Say("It took too long."))

    claude.run("Push it.", "--allowedTools", "Bash(git push:*)")

    assert "timed out" in server.requests[-1].tool_results[0]
    assert "is running" in gated.panel("status", expect=4).stdout
    go.touch()
    gated.push(expect=0)
    assert box.calls() == 2


@pytest.mark.parametrize("network", ["false", "true"])
def test_in_the_sandbox_of_codex_each_verb_says_where_it_is(box, gated, server, network):
    codex = Codex(gated, server)
    with codex.config.open("a") as config:
        config.write(f"[sandbox_workspace_write]\nnetwork_access = {network}\n")
    gated.commit({"app.py": FIXED})
    gated.write({".git/panel/config.toml": "agent_overrides = true\n"})
    programs = (box.bin / "git-panel").resolve().parent
    verbs = ["review --worktree", "trust"]
    calls = [shell(f"PATH={programs}:$PATH git panel {verb}; echo exit $?") for verb in verbs]
    server.script = calls_then(calls, lambda request: Say("Done."))

    codex.run("Review it.")

    results = server.requests[-1].tool_results
    assert len(results) == len(verbs)
    for result in results:
        assert "Codex's sandbox" in result
        assert "exit 2" in result
    assert box.calls() == 0
