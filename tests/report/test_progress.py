import io
import os
import pty
import select
import subprocess
import sys
import threading
from contextlib import suppress

import pytest

from panelkit.report import progress
from panelkit.report.progress import Progress
from panelkit.spawn import Event, invoke_panel
from tests.support.sandbox import wait_for

pytestmark = pytest.mark.usefixtures("sealed")

ON_A_TERMINAL = """
import fcntl, signal, termios
from panelkit.report.progress import Progress
from panelkit.spawn import invoke_panel
signal.alarm(60)  # ends a test that would hang
fcntl.ioctl(0, termios.TIOCSCTTY, 0)
with Progress() as progress:
    def answer(seat, text):
        progress.say("a lasting line")
        input()
        return "OK", "DISAGREE"
    invoke_panel("x", ["codex"], spawn=answer, sink=progress.event)
"""


def sit(reporter, spawn=lambda seat, text: ("OK", "AGREE")):
    invoke_panel("x", ["codex", "claude"], spawn=spawn, sink=reporter.event)


def test_without_a_terminal_each_quick_board_is_one_plain_line(capsys):
    with Progress() as reporter:
        sit(reporter)
        reporter.say("part 2 of \x1b[2J")
        sit(reporter)
    asking = "panel: asking codex, claude\n"
    assert capsys.readouterr() == ("", f"{asking}panel: part 2 of \\x1b[2J\n{asking}")


def test_heartbeats_say_who_is_still_at_work_and_end_with_the_board(monkeypatch):
    monkeypatch.setattr(progress, "HEARTBEAT_SECONDS", 0.01)
    monkeypatch.setattr(sys, "stderr", stream := io.StringIO())
    threads = threading.active_count()

    def answer(seat, text):
        wait_for(lambda: seat == "codex" or "; claude reading" in stream.getvalue().partition("codex AGREE")[2])
        return "OK", "AGREE"

    with Progress() as reporter:
        sit(reporter, answer)
        wait_for(lambda: threading.active_count() <= threads)
    assert "panel: codex AGREE" in stream.getvalue()


def test_a_retry_is_said_with_its_reason(capsys):
    with Progress() as reporter:
        reporter.event(Event("board_started"))
        reporter.event(Event("seat_retry", "codex", "the reply was empty"))
    assert capsys.readouterr().err == "panel: codex asked again (the reply was empty)\n"


def test_it_can_be_entered_again_and_ignores_stragglers_between(capsys):
    reporter = Progress()
    with reporter:
        reporter.event(Event("board_started"))
    reporter.event(Event("seat_started", "late"))
    with reporter:
        sit(reporter)
    assert capsys.readouterr().err == "panel: asking codex, claude\n"


def test_quiet_says_nothing(capsys):
    with Progress(quiet=True) as reporter:
        reporter.say("x")
        sit(reporter)
    assert capsys.readouterr() == ("", "")


def on_a_terminal(sealed, *, held_back, **env):
    """What a terminal and stderr receive from a board whose seat answers once it has been seen at work."""
    (ours, theirs), (held, holder) = pty.openpty(), pty.openpty()
    child = subprocess.Popen(
        [sys.executable, "-c", ON_A_TERMINAL],
        stdin=theirs,
        stderr=holder if held_back else theirs,
        env={**sealed.env, "TERM": "xterm", **env},
        start_new_session=True,
    )
    os.close(theirs)
    seen = b""
    with suppress(OSError):
        while chunk := os.read(ours, 4096):
            if b"reading" not in seen and b"reading" in seen + chunk:
                os.write(ours, b"\n")
            seen += chunk
    child.wait()
    errors = os.read(held, 65536) if select.select([held], [], [], 0)[0] else b""
    for descriptor in (ours, held, holder):
        os.close(descriptor)
    assert child.returncode == 0, (seen, errors)
    return seen.decode(), errors.decode()


def test_a_terminal_gets_a_live_line_that_is_erased(sealed):
    seen, _ = on_a_terminal(sealed, held_back=False)
    assert "panel: a lasting line" in seen and "\x1b[1;31mDISAGREE" in seen
    assert seen.endswith("\x1b[2K")


def test_inside_pre_commit_the_live_line_goes_to_the_terminal_and_no_color_holds(sealed):
    seen, errors = on_a_terminal(sealed, held_back=True, PRE_COMMIT="1", NO_COLOR="1")
    assert "codex   DISAGREE" in seen and "\x1b[0m" not in seen
    assert errors == "panel: a lasting line\r\n"
