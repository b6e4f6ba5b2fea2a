"""Machines and tools on which the first try could fail without saying why."""

import os
import pty
import re
import shutil
import subprocess
import sys

import pytest

from tests.support import tools
from tests.support.published import publish
from tests.support.sandbox import ROOT, Repo

slow = pytest.mark.slow


def test_on_windows_every_command_names_wsl(box):
    imitation = "import signal; del signal.SIGHUP; from panelkit.cli import main; raise SystemExit(main())"
    assert "WSL" in box.run(sys.executable, "-c", imitation, "doctor", expect=2).stderr


@slow
def test_on_an_old_python_the_readmes_demo_command_names_the_way_out(box):
    old = tools.conda("python=3.9") / "python3"
    (box.bin / "python3").unlink()
    (box.bin / "python3").symlink_to(old)
    source = publish(box)
    command = re.search(r"^python3 .* demo$", (ROOT / "README.md").read_text(), re.M)[0]
    online = {**tools.INSTALLER_ENV, **box.env}
    for done in source.run("sh", "-c", command, env=online, timeout=600), source.run(old, "-m", "panelkit"):
        assert done.returncode
        assert "needs Python 3.11 or later, and this is Python 3.9" in done.stderr
        assert "uv tool install" in done.stderr


@slow
def test_under_jj_the_printed_steps_gate_the_push(box, repo):
    (box.bin / "jj").symlink_to(tools.conda("jujutsu") / "jj")
    (box.bin / "git").unlink()
    (box.bin / "git").symlink_to(tools.conda("git=2.56.0") / "git")  # jj needs 2.41
    box.env |= {"JJ_USER": "Test", "JJ_EMAIL": "test@example.invalid"}
    box.board("ann")
    box.script("ann", "print('DISAGREE')")
    box.run("jj", "git", "clone", "--no-colocate", repo.origin.path, "jj", expect=0)
    clone = Repo(box, box.root / "jj")
    step = re.search(r"`(jj git colocation .*?)`", clone.panel("install", expect=2).stderr)[1]
    clone.run(*step.split(), expect=0)
    assert "`jj git push` is not reviewed" in clone.panel("install", expect=0).stdout
    clone.run("sh", "-c", re.search(r"jj config set .*", clone.panel("doctor").stdout)[0], expect=0)
    clone.write({"new.py": "x = 1\n"})
    clone.run("jj", "commit", "-m", "New", expect=0)
    clone.run("jj", "bookmark", "create", "topic", "-r", "@-", expect=0)
    assert "Push blocked" in clone.run("jj", "push", "origin", "topic", expect=1).stderr


@slow
def test_what_git_crypt_encrypts_is_named_and_not_sent(box, gated):
    (box.bin / "git-crypt").symlink_to(shutil.which("git-crypt"))
    gated.run("git-crypt", "init", expect=0)
    gated.commit({".gitattributes": "prod.py filter=git-crypt diff=git-crypt\n", "prod.py": "DEBUG = False\n"})
    assert "prod.py (encrypted)" in gated.push(expect=0).stderr
    assert "GITCRYPT" not in box.prompts("ann")[0]


@slow
@pytest.mark.parametrize(("answer", "code"), [(b"y\n", 0), (b"n\n", 2)])
def test_on_a_terminal_install_offers_to_edit_huskys_scripts(box, repo, answer, code):
    if tuple(map(int, repo.git("version").split()[2].split(".")[:2])) >= (2, 54):
        pytest.skip("this git runs hooks from its config, and needs no edit")
    (box.bin / "node").symlink_to(shutil.which("node"))
    repo.run(tools.npm("husky@9.1.7", "lefthook@2.3.3") / "husky", expect=0)
    repo.commit({".husky/pre-push": "echo husky ran >&2\n"})
    box.board("ann")
    keyboard, terminal = pty.openpty()
    os.write(keyboard, answer)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), terminal)
    assert subprocess.run(["git", "panel", "install"], cwd=repo.path, env=box.env, **streams).returncode == code
    os.close(keyboard)
    os.close(terminal)
    assert "husky ran" in repo.push(expect=0).stderr
    assert box.calls() == (1 if code == 0 else 0)
    repo.panel("uninstall", expect=0)
    assert repo.git("status", "--porcelain") == ""


def test_a_projects_pythonpath_reaches_its_checks_and_replaces_no_module_of_ours(box, gated):
    box.board("ann", checks=[{"name": "path", "run": ["sh", "-c", 'test -f "${PYTHONPATH#*:}/queue.py"']}])
    gated.commit({f"src/{name}.py": "raise SystemExit(9)\n" for name in ("queue", "signal", "json", "msgspec")})
    gated.push(expect=0, env={"PYTHONPATH": str(gated.path / "src")})
    assert box.calls() == 1


def test_no_thread_is_started_before_an_agents_push_forks(box, gated):
    """On macOS the child of such a fork crashes in the system's libraries."""
    watched = (
        "import os, sys; from panelkit.cli import main; threads = []\n"
        "sys.addaudithook(lambda event, _: event.startswith('_thread.start') and threads.append(event))\n"
        "os.register_at_fork(before=lambda: print('threads:', len(threads), flush=True))\n"
        "sys.exit(main())"
    )
    done = gated.run(sys.executable, "-c", watched, "hook", "pre-push", "origin", "url", env={"CLAUDECODE": "1"})
    assert set(done.stdout.splitlines()) == {"threads: 0"}


def test_a_closed_stderr_changes_no_exit_code(gated):
    gated.run("sh", "-c", "git-panel findings 2>&-", expect=0)
