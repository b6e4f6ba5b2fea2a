"""The parts of a large change are asked side by side, within limits. Seats wait for each other, so nothing is timed."""

import json
import subprocess

import pytest

from tests.support.in_process import in_process
from tests.support.sandbox import wait_for

FOUR_PARTS = {f"part{number}.py": f"value = '{'x' * 800}'\n" for number in range(4)}
# Each call notes its folder and how many calls are under way, and goes on once WANTED of them have begun.
MEETS = """
running = f"{folder}/../running"
os.makedirs(running, exist_ok=True)
open(f"{running}/{os.getpid()}", "w").close()
with open(f"{folder}/../seen", "a") as seen:
    seen.write(f"{len(os.listdir(running))} {os.getcwd()}\\n")
deadline = time.monotonic() + 60
while len(open(f"{folder}/../seen").readlines()) < WANTED:
    assert time.monotonic() < deadline
    time.sleep(0.02)
judge()
os.remove(f"{running}/{os.getpid()}")
"""


@pytest.fixture
def repo(repo):
    repo.commit(FOUR_PARTS)
    return in_process(repo)


def seen(box):
    rows = [line.split(" ", 1) for line in (box.seats / "seen").read_text().splitlines()]
    return max(int(running) for running, _ in rows), {folder for _, folder in rows}


@pytest.mark.parametrize(
    ("seats", "settings", "options", "at_once"),
    [
        (["ann"], {}, [], 4),
        (["ann"], {"parallel_parts": 2}, [], 2),
        pytest.param(["ann", "bob"], {}, ["--jobs", "3"], 3, marks=pytest.mark.slow),
        pytest.param(["ann"], {"budget_tokens": 100_000}, [], 1, marks=pytest.mark.slow),
    ],
)
def test_parts_are_asked_at_once_and_in_folders_of_their_own(box, repo, seats, settings, options, at_once):
    box.board(*seats, part_bytes=1000, **settings)
    for seat in seats:
        box.script(seat, f"WANTED = {at_once}\n{MEETS}")
    repo.review(*options, expect=0)
    most, folders = seen(box)
    assert (most, box.calls()) == (at_once, 4 * len(seats))
    assert len(folders) >= at_once


def test_only_the_part_that_failed_is_asked_again(box, repo):
    box.board("ann", part_bytes=1000)
    box.script("ann", "sys.exit(1) if 'part 3 of' in prompt else judge()")
    repo.review(expect=3)
    box.script("ann", "judge()")
    repo.review(expect=0)
    assert box.calls() == 5
    assert "part 3 of" in box.prompts("ann")[-1]


@pytest.mark.slow
def test_with_fail_fast_a_refusal_ends_the_other_parts(box, repo):
    box.board("ann", part_bytes=1000, fail_fast=True)
    box.script("ann", "reply('DISAGREE') if 'part 4 of' in prompt else time.sleep(600)")
    assert repo.review(expect=1)["reason"] == "disagree"


@pytest.mark.slow
def test_an_interrupt_ends_every_part_and_keeps_those_that_were_answered(box, repo):
    box.board("ann", part_bytes=1000)
    box.script("ann", "judge() if 'part 1 of' in prompt else time.sleep(600)")
    with subprocess.Popen(["git-panel", "review"], cwd=repo.path, env=box.env, stderr=subprocess.DEVNULL) as review:
        wait_for(lambda: box.calls() == 4 and repo.has_an_answer())
        review.terminate()  # not SIGINT, which a test run in the background hands on ignored
        assert review.wait(60) != 0
    box.script("ann", "judge()")
    repo.review(expect=0)
    assert box.calls() == 7


def test_a_snapshot_that_has_vanished_is_made_again_for_the_next_call(box, repo):
    box.board("ann", part_bytes=1000, parallel_parts=1)
    script = """
import shutil
assert os.path.exists("tree/app.py")
if call != 2:  # the second reply is empty, so it is asked for again
    judge()
shutil.rmtree(os.path.expanduser("~/.cache/git-panel/snapshots") if call == 1 else "tree")
"""
    box.script("ann", script.replace("~", str(box.home)))
    repo.review(expect=0)
    assert box.calls() == 5


def test_an_approval_does_not_count_where_the_snapshot_vanished_under_the_seat(box, repo):
    box.board(box.seat("ann", reads_files=True))
    box.script("ann", "import shutil; shutil.rmtree('tree'); judge()")
    [leg] = repo.review(expect=3)["legs"]
    assert (leg["status"], leg["detail"]) == ("ERROR", "its copy of the project was deleted while it read")


def test_the_estimate_and_the_figures_count_real_calls(box, repo):
    def figures(*args):
        return json.loads(repo.panel(*args, "--format", "json", expect=0).stdout)

    box.board("ann", part_bytes=1000)
    estimate = figures("review", "--estimate")
    assert (estimate["calls"], box.calls()) == (4, 0)
    box.script("ann", "print('Hm') if 'part 3 of' in prompt else judge()")
    assert f"4 calls and about {estimate['tokens']:,} tokens" in repo.panel("review", expect=3).stderr
    first_tries = [prompt for prompt in box.prompts("ann") if "Your earlier reply" not in prompt]
    assert estimate["tokens"] == pytest.approx(len("".join(first_tries)) / 4, rel=0.01)
    assert figures("review", "--estimate")["calls"] == 1
    box.script("ann", "judge()")
    assert [leg["calls"] for leg in repo.review(expect=0)["legs"]] == [1]
    assert figures("review", "--estimate")["calls"] == 0
    assert figures("stats")["calls"] == box.calls() == 6
