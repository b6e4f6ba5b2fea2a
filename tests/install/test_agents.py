"""Placing the skill and the hooks of coding agents, and taking them out."""

import json

import pytest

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
