"""`install`, `uninstall`, `init` and `boards`, as typed."""

import json
import subprocess
import tomllib

import pytest

from tests.support.hooked import contents, script, stand_in_cli
from tests.support.sandbox import toml_file
from tests.support.transcripts import StandIn


def seats_in_force(repo):
    listing = json.loads(repo.panel("boards", "--format", "json", expect=0).stdout)
    assert listing["boards"][0]["name"] == listing["board"]
    return [seat["name"] for seat in listing["boards"][0]["seats"]]


def test_a_push_is_gated_from_install_to_uninstall(box, repo):
    box.board("ann")
    script(repo.path / ".git/hooks/pre-push", f"cat > {box.root}/refs")
    before = contents(repo.path / ".git/hooks")
    (repo.path / "sub").mkdir()
    repo.panel("install", cwd=repo.path / "sub", expect=0)
    head = repo.commit({"pay.py": "BUG\n"})
    assert "A defect in pay.py" in repo.push(expect=1).stderr
    assert head in (box.root / "refs").read_text()
    assert "Removed pre-push" in repo.panel("uninstall", expect=0).stdout
    assert "No panel hooks" in repo.panel("uninstall", expect=0).stdout
    assert contents(repo.path / ".git/hooks") == before
    repo.push(expect=0)


def test_the_next_commit_puts_back_a_hook_that_another_tool_has_overwritten(box, gated):
    script(gated.path / ".git/hooks/pre-push", f"touch {box.root}/theirs")
    gated.stage({"pay.py": "BUG\n"})
    assert "pre-push hook had been replaced, and is back" in gated.run("git", "commit", "-m", "Pay", expect=0).stderr
    assert "A defect in pay.py" in gated.push(expect=1).stderr
    assert (box.root / "theirs").exists()


@pytest.mark.slow
def test_a_script_of_the_users_that_lost_our_line_is_named_and_not_edited(box, repo):
    repo.git("config", "core.hooksPath", ".githooks")
    repo.panel("install", "--edit-hooks", expect=0)
    theirs = script(repo.path / ".githooks/pre-push", "true").read_text()
    assert "panel: the pre-push hook" in repo.run("git", "commit", "--allow-empty", "-m", "One", expect=0).stderr
    assert (repo.path / ".githooks/pre-push").read_text() == theirs


def test_an_ide_with_a_bare_path_finds_us_and_the_reviewers(box, repo):
    own = box.home / "bin"
    script(own / "reviewer", "echo DISAGREE")
    (box.bin / "git-panel").rename(own / "git-panel")
    box.board({"harness": "command", "command": ["reviewer"]})
    repo.panel("install", env={"PATH": f"{own}:{box.bin}"}, expect=0)
    repo.commit({"a": "1\n"})
    assert "command disagrees" in repo.push(expect=1).stderr


def test_an_ide_without_the_shells_gateway_sends_nothing_straight_to_the_vendor(box, repo):
    stand_in_cli(box, "claude")
    gateway = {"ANTHROPIC_BASE_URL": "http://127.0.0.1:1"}
    repo.panel("install", env=gateway, expect=0)
    repo.commit({"a": "1\n"})
    assert "sent it to a gateway" in repo.push(expect=1).stderr
    assert not (box.root / "asked").exists()
    repo.panel("doctor", env=gateway, expect=0)
    repo.panel("install", expect=0)
    repo.panel("doctor", expect=0)


def test_without_a_reviewer_it_installs_and_says_how_to_get_one(repo):
    assert "npm install -g @openai/codex" in repo.panel("install", expect=0).stdout
    repo.commit({"a": "1\n"})
    repo.push(expect=1)


def test_auto_is_pinned_to_what_is_logged_in_until_the_next_install(box, repo):
    stand_in_cli(box, "codex")
    stand_in_cli(box, "claude", logged_in=False)
    said = repo.panel("install", expect=0).stdout
    assert "`auto` now means codex, a single vendor" in said
    assert "claude auth login" in said
    assert "No CLI of google" in said
    stand_in_cli(box, "claude")
    assert seats_in_force(repo) == ["codex"]
    assert "claude is not seated" in repo.panel("doctor", expect=0).stdout
    repo.panel("install", expect=0)
    assert seats_in_force(repo) == ["codex", "claude"]
    box.board("ann")
    assert seats_in_force(repo) == ["ann"]
    assert not (box.root / "asked").exists()


def test_a_cli_that_cannot_tell_its_login_is_seated_only_if_it_answers(box, repo):
    stand_in_cli(box, "codex")
    ended = "This client is no longer supported for Gemini Code Assist for individuals."
    StandIn(box, "gemini", stdout="", stderr=ended, code=1)

    said = repo.panel("install", expect=0).stdout

    assert "gemini cannot tell whether it is logged in, so it gets one tiny live review" in said
    assert "gemini is left out: Gemini CLI's Google login has ended" in said
    assert seats_in_force(repo) == ["codex"]
    assert not (box.root / "asked").exists()


def test_a_vendors_second_cli_is_seated_where_the_first_does_not_work(box, repo):
    script(box.bin / "agy", "exit 1")
    StandIn(box, "gemini", "refusal")
    repo.panel("install", expect=0)
    assert seats_in_force(repo) == ["gemini"]
    assert "not seated" not in repo.panel("doctor", expect=0).stdout


def test_install_prints_and_accepts_the_policys_programs(box, repo):
    repo.commit({".panel.toml": toml_file({"board": "team", "boards": {"team": {"seats": [box.seat("ann")]}}})})
    repo.push(expect=0)
    assert "reviewer.py" in repo.panel("install", expect=0).stdout
    repo.panel("doctor", expect=0)


def test_a_broken_policy_leaves_the_hooks_in_place(repo):
    repo.commit({".panel.toml": "board = \n"})
    assert ".panel.toml" in repo.panel("install", expect=2).stderr
    repo.push(expect=1)


def test_a_hook_that_will_not_fire_fails_the_install(box, repo):
    box.board("ann")
    repo.git("config", "core.hooksPath", ".githooks")
    repo.git("config", "hook.git-panel-pre-push.enabled", "false")  # for a git that has hooks in its config
    done = repo.panel("install", expect=2)
    assert "will not fire" in done.stdout
    assert "pre-push" in done.stderr


def test_it_installs_before_the_first_commit_and_in_a_bare_repository(box):
    box.board("ann")
    assert "pre-push" in box.init("empty").panel("install", expect=0).stdout
    assert "pre-receive" in box.init("server", "--bare").panel("install", expect=0).stdout


def test_installs_at_once_keep_the_users_hook(box, repo):
    script(repo.path / ".git/hooks/pre-push", "true")
    before = contents(repo.path / ".git/hooks")
    command = {"args": ["git", "panel", "install"], "cwd": repo.path, "env": box.env, "stdout": subprocess.DEVNULL}
    assert [run.wait() for run in [subprocess.Popen(**command) for _ in range(3)]] == [0, 0, 0]
    repo.panel("uninstall", expect=0)
    assert contents(repo.path / ".git/hooks") == before


@pytest.mark.parametrize("verb", ["install", "doctor"])
def test_outside_a_repository_it_says_so(box, verb):
    assert "inside a git repository" in box.run("git", "panel", verb, expect=2).stderr


def test_init_seats_what_it_finds_and_never_overwrites(box, repo):
    stand_in_cli(box, "codex")
    StandIn(box, "gemini", "refusal")
    assert "one tiny live review" in repo.panel("init", expect=0).stdout
    written = (repo.path / ".panel.toml").read_text()
    assert tomllib.loads(written)["min_vendors"] == 2
    assert seats_in_force(repo) == ["codex", "gemini"]
    repo.write({".panel.toml": "# mine\n"})
    assert "left as it is" in repo.panel("init", expect=2).stderr
    assert (repo.path / ".panel.toml").read_text() == "# mine\n"


def test_init_leaves_out_a_cli_that_fails_its_live_review(box, repo):
    stand_in_cli(box, "codex")
    script(box.bin / "agy", "exit 1")
    stand_in_cli(box, "gemini")
    repo.panel("init", expect=0)
    assert seats_in_force(repo) == ["codex"]


def test_init_does_not_shadow_the_policy_from_an_older_branch(repo):
    repo.commit({".panel.toml": "strict = true\n"})
    repo.push(expect=0)
    repo.git("switch", "-c", "older", "HEAD^")
    assert "origin/main" in repo.panel("init", expect=2).stderr
    assert not (repo.path / ".panel.toml").exists()


def test_boards_lists_a_broken_board_and_shows_no_value_of_a_variable(box, repo):
    box.board({"harness": "codx", "lens": "a\x1b[2Jb", "env": {"TOKEN": "hush"}})
    for format in "text", "json":
        said = repo.panel("boards", "--format", format, expect=0).stdout
        assert "did you mean 'codex'" in said
        assert "code-review" in said
        assert "hush" not in said
        assert "\x1b" not in said
