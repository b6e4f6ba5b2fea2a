import json
import subprocess

import pytest

from tests.support.processes import is_alive
from tests.support.sandbox import wait_for

HELD = """
open(f"{folder}/pid{call}", "w").write(str(os.getpid()))
while not os.path.exists(folder + "/go"):
    time.sleep(0.01)
judge()
"""


@pytest.fixture
def busy(box, gated):
    box.board(box.seat("ann", timeout=60))
    gated.panel("install", "--background", expect=0)
    return gated


def runs(repo):
    return [json.loads(path.read_text()) for path in sorted(repo.store.glob("runs/*/decision.json"))]


@pytest.mark.slow
def test_a_rebase_of_many_commits_starts_one_review_and_the_push_finds_it(box, gated):
    box.board("ann")
    for number in range(3):
        gated.commit({f"{number}.py": "x = 1\n"})
    gated.panel("install", "--background", expect=0)
    gated.git("rebase", "--force-rebase", "main")

    (run,) = wait_for(lambda: runs(gated))
    gated.push(expect=0)

    assert (run["background"], run["outcome"], len(run["change"]["files"])) == (True, "pass", 3)
    assert (box.calls(), len(runs(gated))) == (1, 2)


@pytest.mark.slow
def test_a_superseded_review_is_ended_and_the_push_joins_the_next(box, busy):
    box.script("ann", HELD)
    busy.commit({"a.py": "x = 1\n"})  # returns though the reviewer never will
    pid = box.seats / "ann/pid1"
    first = int(wait_for(lambda: pid.exists() and pid.read_text()))
    busy.commit({"a.py": "BUG\n"})
    wait_for(lambda: not is_alive(first) and box.calls() == 2)

    with subprocess.Popen(
        ["git", "push", "origin", "HEAD"], cwd=busy.path, env=box.env, stderr=subprocess.PIPE
    ) as push:
        assert b"already under way" in push.stderr.readline()
        (box.seats / "ann/go").touch()
        assert b"ann disagrees" in push.stderr.read()

    assert (push.returncode, box.calls()) == (1, 2)


@pytest.mark.slow
def test_a_failure_leaves_the_commit_alone_and_shows_in_the_log(busy):
    (busy.store / "config.toml").write_text("strikt = true")
    busy.stage({"a.py": "x = 1\n"})
    assert busy.run("git", "commit", "-qm", "Add", expect=0).stderr == ""
    wait_for(lambda: runs(busy))
    assert "strikt" in busy.panel("log", expect=0).stdout
