import signal
import subprocess
import sys

import pytest

from tests.spawn.helpers import pid_in
from tests.support.processes import is_alive
from tests.support.sandbox import wait_for

CALLER = """
import pathlib, signal
from panelkit.spawn import Board
from panelkit.spawn import Seat
from panelkit.spawn import invoke_board
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
slow = Seat("command", name="slow", command=["sh", "-c", f"sleep 600 & echo $! >'{pathlib.Path.cwd()}/pid'; wait"])
quick = Seat("command", name="quick", command=["printf", "AGREE"])
invoke_board(Board("b", [slow, quick]), "x", on_leg=lambda leg: pathlib.Path(leg.seat).write_text(leg.cause or "OK"))
"""


def interrupted(folder, number):
    with subprocess.Popen([sys.executable, "-c", CALLER], cwd=folder, stderr=subprocess.DEVNULL) as caller:
        wait_for(lambda: pid_in(folder / "pid") and (folder / "quick").exists())
        caller.send_signal(number)
    return caller.returncode


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_ends_the_reviewers_keeps_the_legs_and_then_takes_its_course(tmp_path, number):
    assert interrupted(tmp_path, number) == -number
    assert not is_alive(pid_in(tmp_path / "pid"))
    assert [(tmp_path / name).read_text() for name in ("quick", "slow")] == ["OK", "cancelled"]
    assert list((tmp_path / "tmp").iterdir()) == []


def test_reviewers_die_with_a_caller_that_is_killed(tmp_path):
    assert interrupted(tmp_path, signal.SIGKILL) == -signal.SIGKILL
    wait_for(lambda: not is_alive(pid_in(tmp_path / "pid")))
