"""`triage` and `override` on a real pseudo-terminal."""

import json
import os
import pty
import select
import subprocess

import pytest

from tests.support.hooked import script

pytestmark = pytest.mark.slow


def converse(repo, args, *turns, env=None):
    """Type each answer once its question has appeared. Returns the exit code and all that was printed."""
    ours, theirs = pty.openpty()
    environment = {name: value for name, value in repo.box.env.items() if name != "GIT_EDITOR"} | (env or {})
    streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs}
    process = subprocess.Popen(["git", "panel", *args], cwd=repo.path, env=environment, **streams)
    os.close(theirs)
    printed = b""

    def read():
        assert select.select([ours], [], [], 60)[0], printed.decode()
        try:
            return os.read(ours, 4096)
        except OSError:  # the other end has closed
            return b""

    for question, answer in turns:
        start = len(printed)
        while question.encode() not in printed[start:]:
            more = read()
            assert more, printed.decode()
            printed += more
        os.write(ours, f"{answer}\n".encode())
    printed += b"".join(iter(read, b""))
    os.close(ours)
    return process.wait(), printed.decode()


def states(repo):
    return [finding["state"] for finding in json.loads(repo.panel("findings", "--all", "--format", "json").stdout)]


def test_each_action(box, gated):
    box.board("ann")
    gated.commit({f"{name} $(x).py": "x = 1\nBUG\n" for name in "abcde"})
    gated.push(expect=1)
    editor = script(box.root / "my editor", f'printf "%s|" "$@" > {box.root}/opened')
    box.script("ann", "print('Quite so.'); reply('AGREE')")

    code, printed = converse(
        gated,
        ["triage"],
        ("(1/5) F1", "?"),
        ("(1/5) F1", "e"),
        ("(2/5) F2", "r"),
        ("Your reply", "It is a name"),
        ("(3/5) F3", "d"),
        ("Reason", ""),
        ("(3/5) F3", "d"),
        ("Reason", "Meant"),
        ("(4/5) F4", "l"),
        ("Reason", "Soon"),
        ("(5/5) F5", "s"),
        env={"EDITOR": f"'{editor}'", "TERM": "xterm", "NO_COLOR": "1"},
    )

    assert (code, states(gated)) == (0, ["open", "withdrawn", "dismissed", "deferred", "open"])
    assert (box.root / "opened").read_text() == f"+2|{gated.path}/a $(x).py|"
    assert all(
        words in printed for words in ("2 | BUG", "ann: Quite so.", "needs a reason", "Still blocking: F1 and F5")
    )


def test_replies_go_in_one_round_and_findings_follow_an_edit(box, gated):
    box.board("ann")
    gated.commit({"a.py": "BUG = 1\n" + "x = 0\n" * 20 + "print(BUG)\n", "b.py": "BUG\n"})
    gated.push(expect=1)
    editor = script(box.root / "editor", 'sed -i "1a inserted = True" "$2"')
    box.script("ann", "reply('DISAGREE', resolved=['F2', 'F3'])")
    turns = [("(1/3)", "e"), ("(2/3)", "r"), ("Your reply", "One"), ("(3/3)", "r"), ("Your reply", "Two")]
    _, printed = converse(gated, ["triage"], *turns, env={"EDITOR": str(editor), "NO_COLOR": "1"})
    assert ("23 | print(BUG)" in printed, "F3 is withdrawn" in printed, box.calls()) == (True, True, 2)
    assert all(text in box.prompts("ann")[1] for text in ("One", "Two"))


@pytest.mark.parametrize(("answer", "code", "state"), [("n", 2, "open"), ("y", 0, "dismissed")])
def test_override_asks_before_it_accepts_several_findings(gated, answer, code, state):
    gated.commit({"a.py": "BUG\n", "b.py": "BUG\n"})
    gated.push(expect=1)
    ended, printed = converse(gated, ["override", "--reason", "F2 is wrong"], ("Accept all of it?", answer))
    assert (ended, states(gated), "F1 A defect in a.py" in printed) == (code, [state, state], True)
