"""Reviews that outlive the command that started them, and those that must not."""

import json
import os
import signal
from contextlib import suppress

import psutil
import pytest

from tests.support.processes import is_alive, started
from tests.support.sandbox import wait_for

pytestmark = pytest.mark.slow

CLAUDE = {"CLAUDECODE": "1"}
WAITS = """
open(f"{folder}/pid.tmp", "w").write(str(os.getpid()))
os.rename(f"{folder}/pid.tmp", f"{folder}/pid")
deadline = time.monotonic() + 120
while not os.path.exists(f"{folder}/go") and time.monotonic() < deadline:
    time.sleep(0.05)
judge()
"""


class SlowSeat:
    def __init__(self, box):
        box.board("ann")
        box.script("ann", WAITS)
        self.folder = box.seats / "ann"

    def pid(self):
        wait_for((self.folder / "pid").exists)
        return int((self.folder / "pid").read_text())

    def answer(self):
        (self.folder / "go").touch()


@pytest.fixture
def seat(box, gated):
    slow = SlowSeat(box)
    gated.commit({"app.py": "x = 1\n"})
    yield slow
    slow.answer()


def status(repo, *args, expect):
    return json.loads(repo.panel("status", "--format", "json", *args, expect=expect).stdout)


def kill_descendants(process):
    """As Claude Code does."""
    for each in [*psutil.Process(process.pid).children(recursive=True), psutil.Process(process.pid)]:
        with suppress(psutil.NoSuchProcess):
            each.terminate()


def kill_group(process):
    """As Codex does."""
    os.killpg(process.pid, signal.SIGKILL)


def test_a_detached_review_is_seen_at_once_and_its_answer_is_kept(box, gated, seat):
    gated.commit({"app.py": "BUG\n"})
    assert gated.review("--detach", expect=0)["outcome"] == "running"
    assert status(gated, expect=4)["outcome"] == "running"
    assert status(gated, "--wait", "0.3", expect=4)["outcome"] == "running"
    seat.answer()
    assert status(gated, "--wait", "100", expect=1)["findings"][0]["id"] == "F1"
    gated.panel("override", "--reason", "Intended", expect=0)
    gated.push(expect=0)
    assert box.calls() == 1


def test_a_detached_review_ends_with_the_process_that_status_names(gated, seat):
    gated.panel("review", "--detach", expect=0)
    reviewer = seat.pid()
    os.kill(status(gated, expect=4)["pids"][0], signal.SIGTERM)
    assert status(gated, "--wait", "100", expect=3)["reason"] == "interrupted"
    wait_for(lambda: not is_alive(reviewer))


def test_the_error_of_a_detached_review_is_not_lost(gated, seat):
    gated.panel("review", "--detach", "nowhere..HEAD", expect=2)
    gated.panel("review", "--detach", "--notes", "missing.md", expect=0)
    assert "missing.md" in status(gated, "--wait", "100", expect=3)["summary"]


@pytest.mark.parametrize("kill", [kill_descendants, kill_group])
@pytest.mark.parametrize("command", [("push", "origin", "HEAD"), ("panel", "review")])
def test_what_an_agent_kills_goes_on_and_the_next_try_joins_it(box, gated, seat, command, kill):
    box.env |= CLAUDE
    with started(gated, "git", *command) as first:
        reviewer = seat.pid()
        kill(first)
        first.communicate(timeout=60)  # nothing that goes on holds the agent's pipe
    assert status(gated, expect=4)["outcome"] == "running"
    assert is_alive(reviewer)
    with started(gated, "git", "push", "origin", "HEAD") as second:
        assert "already under way" in second.stdout.readline()
        seat.answer()
        assert second.wait(60) == 0
    assert box.calls() == 1


@pytest.mark.parametrize("env", [{}, CLAUDE])
def test_ctrl_c_ends_every_reviewer(box, gated, seat, env):
    box.env |= env
    with started(gated, "git-panel", "review") as review:
        reviewer = seat.pid()
        os.killpg(review.pid, signal.SIGINT)
        assert review.wait(60) == 130
    wait_for(lambda: not is_alive(reviewer))


def test_a_push_whose_review_is_killed_does_not_go_out(box, gated, seat):
    box.env |= CLAUDE
    with started(gated, "git", "push", "origin", "HEAD") as push:
        seat.pid()
        os.kill(status(gated, expect=4)["pids"][0], signal.SIGKILL)
        assert "nothing was approved" in push.communicate(timeout=60)[0]
        assert push.returncode == 1
    assert status(gated, expect=4)["outcome"] == "none"
