"""Placing the skill and the hooks of coding agents, and taking them out."""

import json
import re
from pathlib import Path

import pytest

from panelkit.install.agent_guard import SUSPECT, skipped_hooks
from tests.support.in_process import in_process

THEIRS = {"env": {"NAME": "Zoë"}, "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "make lint"}]}]}}
SETTINGS, SKILL = ".claude/settings.json", ".claude/skills/git-panel/SKILL.md"


@pytest.fixture
def project(box):
    return in_process(box.init("project"))


def contents(folder):
    paths = [path for path in folder.rglob("*") if ".git" not in path.parts]
    return {str(path.relative_to(folder)): path.is_file() and path.read_bytes() for path in paths}


@pytest.mark.parametrize(("indent", "line_end"), [(2, "\n"), ("\t", "\r\n")])
def test_it_can_be_repeated_and_undone_and_keeps_what_was_there(project, indent, line_end):
    project.write({SETTINGS: (json.dumps(THEIRS, indent=indent, ensure_ascii=False) + "\n").replace("\n", line_end)})
    before = contents(project.path)

    assert "approve" in project.panel("agents", "install", expect=0).stdout

    installed = contents(project.path)
    assert {SKILL, ".agents/skills/git-panel/SKILL.md", ".codex/hooks.json"} < installed.keys()
    theirs, ours = json.loads(installed[SETTINGS])["hooks"]["Stop"]
    assert theirs == THEIRS["hooks"]["Stop"][0]
    assert "git-panel agents on-stop claude" in ours["hooks"][0]["command"]
    assert "Wrote" not in project.panel("agents", "install", expect=0).stdout
    assert contents(project.path) == installed
    project.panel("agents", "uninstall", expect=0)
    assert contents(project.path) == before


def test_user_settings_follow_the_hosts_own_variable_and_a_link(box, project):
    real = box.home / "dotfiles.json"
    real.write_bytes(b"\xef\xbb\xbf{}")
    real.chmod(0o600)
    (box.home / "work").mkdir()
    (box.home / "work/settings.json").symlink_to(real)
    box.env["CLAUDE_CONFIG_DIR"] = str(box.home / "work")

    project.panel("agents", "install", "Claude", "--user", expect=0)

    assert "Stop" in json.loads(real.read_text())["hooks"]
    assert real.stat().st_mode & 0o777 == 0o600
    assert (box.home / "work/skills/git-panel/SKILL.md").exists()
    assert contents(project.path) == {}


@pytest.mark.parametrize("text", ["{ // a comment\n}", "[]", '{"hooks": []}', '{"hooks": {"Stop": ["make"]}}'])
def test_a_file_that_cannot_be_read_stops_it_before_anything_is_written(project, text):
    project.write({".codex/hooks.json": text})
    before = contents(project.path)
    assert "hooks.json" in project.panel("agents", "install", expect=2).stderr
    assert contents(project.path) == before


def test_a_link_out_of_the_project_is_not_followed(box, project):
    (project.path / ".claude").symlink_to(box.home)
    project.panel("agents", "install", expect=2)
    assert not (box.home / "settings.json").exists()


def test_an_edited_skill_is_kept(project):
    project.panel("agents", "install", "claude", expect=0)
    edited = (project.path / SKILL).read_text() + "Run the tests first.\n"
    project.write({SKILL: edited})
    for verb in ("install", "uninstall"):
        assert "edited" in project.panel("agents", verb, "claude", expect=0).stdout
        assert (project.path / SKILL).read_text() == edited


def test_doctor_says_why_a_hook_would_not_fire(project):
    project.panel("agents", "install", expect=0)
    said = project.panel("doctor").stdout
    assert f"claude: our hooks are in {project.path / SETTINGS}" in said
    assert "until you approve them" in said
    settings = json.loads((project.path / SETTINGS).read_text())
    del settings["hooks"]["PreToolUse"]
    project.write({SETTINGS: json.dumps(settings)})
    assert "lacks our PreToolUse hook; run `git panel agents install claude`" in project.panel("doctor").stdout


def test_doctor_finds_claudes_switch_in_another_of_its_files(project):
    project.panel("agents", "install", "claude", expect=0)
    project.write({".claude/settings.local.json": '{"disableAllHooks": true}'})
    assert "settings.local.json sets `disableAllHooks`" in project.panel("doctor").stdout


def test_an_agent_may_not_take_out_its_own_hooks(box, project):
    box.env["CLAUDECODE"] = "1"
    project.panel("agents", "install", "claude", expect=0)
    project.panel("agents", "uninstall", expect=2)
    assert (project.path / SETTINGS).exists()


@pytest.mark.parametrize(
    "command",
    [
        "git push --no-verify",
        "git add -A && git commit -m 'It is done' && /usr/bin/git push origin HEAD --no-verif 2>&1 | tail",
        "# it's quicker\ngit push \\\n  '--no-verify'",
        "git commit -anm Done",
        "git commit -m \"$(cat <<'EOF'\nIt's \"done\nEOF\n)\" -n",
        "if true; then timeout 60 git -C . merge --no-verify side; fi",
        "bash -lc 'git push --no-verify'",
        "echo $(git pull --no-verify)",
        "git -c core.hooksPath=/dev/null push",
        "git -c hook.git-panel-pre-push.enabled=false push",
        "git config --local core.hooksPath /dev/null",
        "git config --unset core.hookspath",
        "GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.hooksPath GIT_CONFIG_VALUE_0=/ git push",
        "export HUSKY=0; git push",
        "env SKIP=lint,panel-push git push",
        "git panel merge side -- --no-verify",
        "git send-pack ../origin.git main",
        "uv run git commit --no-verify",
        "jj git push",
        "rm -f .git/hooks/pre-push",
        "rm .git/hooks/pre-push.legacy",
        "rm -r .git/panel-hooks",
        "git -c hook.pre-push.enabled=false push",
    ],
)
def test_a_command_that_skips_the_hooks_is_known(command):
    assert list(skipped_hooks(command, Path()))
    assert re.search(SUSPECT, json.dumps(command), re.IGNORECASE)


@pytest.mark.parametrize(
    "command",
    [
        "git push -n",
        "git merge -n --no-verify-signatures side",
        "git grep -e --no-verify; echo git push --no-verify",
        "git commit -m --no-verify -uno && git log -n 1",
        "git commit -am 'Never use git push --no-verify; git commit -n'",
        "cat > notes.md <<EOF\ngit push --no-verify\nEOF\ngit push  # not --no-verify",
        "git config --get core.hooksPath 2>/dev/null",
        "HUSKY=0 npm ci && git push",
        "cat .git/hooks/pre-push; rm .git/hooks/pre-push.sample",
        "git commit -m 'unclosed",
        "git",
    ],
)
def test_other_commands_are_let_through(command):
    assert not list(skipped_hooks(command, Path()))
