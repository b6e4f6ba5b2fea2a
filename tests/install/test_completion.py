"""Completion in the real shells."""

import os
import pty
import select
import subprocess

import pytest

from tests.support import tools
from tests.support.sandbox import wait_for

CASES = {"panel uninst": "uninstall", "panel install --backg": "--background", "panel doctor --format j": "json"}


@pytest.mark.parametrize(
    ("words", "offered"),
    [("git-panel uninst", "uninstall"), ("git -C . panel install --backg", "--background")],
)
def test_bash_is_offered_the_verbs_and_their_options(box, words, offered):
    press_tab = f"COMP_WORDS=({words}); COMP_CWORD={words.count(' ')}; _git_panel; echo ${{COMPREPLY[*]}}"
    assert box.run("bash", "-c", f'eval "$(git panel completion bash)"; {press_tab}').stdout.split() == [offered]


def start_up(shell):
    """The shell's command line, and what its user's start-up file would hold."""
    if shell == "bash":
        git = tools.conda("git=2.56.0").parent / "share/bash-completion/completions/git"
        return ["bash", "--norc"], f'. {git}; eval "$(git panel completion bash)"'
    zsh = tools.conda("zsh", "fish") / "zsh"
    return [zsh, "-f"], 'autoload compinit; compinit -u -D; eval "$(git panel completion zsh)"'


@pytest.mark.slow
@pytest.mark.parametrize("program", ["git ", "git-"])
def test_fish_completes_both_spellings(box, repo, program):
    folder = box.home / ".config/fish/completions"
    folder.mkdir(parents=True)
    (folder / "git-panel.fish").write_text(repo.panel("completion", "fish", expect=0).stdout)
    for typed, whole in CASES.items():
        offered = repo.run(tools.conda("zsh", "fish") / "fish", "-c", f"complete -C '{program}{typed}'").stdout
        assert [line.split("\t")[0] for line in offered.splitlines()] == [whole]


@pytest.mark.slow
@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_tab_completes_both_spellings(box, repo, shell):
    argv, setting = start_up(shell)
    ours, theirs = pty.openpty()
    terminal = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "start_new_session": True}
    process = subprocess.Popen(argv, cwd=repo.path, env={**box.env, "TERM": "dumb"}, **terminal)
    screen = bytearray()

    def shows(text):
        while select.select([ours], [], [], 0)[0]:
            screen.extend(os.read(ours, 4096))
        return text.encode() in screen

    try:
        os.write(ours, f"{setting}; expr 1000 + 234\n".encode())
        wait_for(lambda: shows("1234"))
        for typed, whole in CASES.items():
            for program in "git ", "git-":
                screen.clear()
                os.write(ours, f"{program}{typed}\t".encode())
                wait_for(lambda whole=whole: shows(whole), 20)
                os.write(ours, b"\x15expr 1000 + 234\n")
                wait_for(lambda: shows("1234"))
    finally:
        process.kill()
        process.wait()
        os.close(ours)
        os.close(theirs)
