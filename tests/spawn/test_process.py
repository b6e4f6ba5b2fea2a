import os
import signal
import sys
import threading

import pytest

from panelkit.spawn.process import OUTPUT_LIMIT, TAIL_BYTES, run_process
from tests.support.processes import is_alive
from tests.support.sandbox import wait_for


def run(script, timeout=60, **options):
    return run_process(["sh", "-c", script], cwd=None, env=dict(os.environ), timeout=timeout, **options)


def test_streams_and_exit_code_come_back():
    done = run(r"cat; printf '\377' >&2; exit 7", stdin=b"in")
    assert (done.ended, done.returncode, done.stdout, done.stderr, done.ok) == ("exit", 7, "in", "\ufffd", False)


def test_large_input_cannot_block_whether_it_is_read_or_not():
    data = b"x" * 2**21
    assert run("cat", stdin=data).stdout == data.decode()
    assert run("echo done", stdin=data).stdout == "done\n"


def test_a_child_that_is_left_behind_is_ended():
    done = run("sleep 600 & echo $!")
    assert done.ok
    wait_for(lambda: not is_alive(int(done.stdout)))


def test_a_child_that_left_the_group_cannot_hold_us_by_the_pipe():
    source = "import subprocess; print(subprocess.Popen(['sleep', '600'], start_new_session=True).pid)"
    done = run(f'"{sys.executable}" -IS -c "{source}"')
    os.kill(int(done.stdout), signal.SIGKILL)
    assert done.ok


def test_a_program_that_ignores_sigterm_is_killed():
    done = run("trap '' TERM; echo ready; sleep 600", until=lambda out, err: b"ready" in out)
    assert (done.ended, done.returncode, done.stdout) == ("abandoned", -signal.SIGKILL, "ready\n")


def test_the_time_limit_holds_for_a_program_that_closed_its_output():
    assert run("exec >&- 2>&-; sleep 600", timeout=0.1).ended == "timeout"


def test_only_stdout_counts_as_progress():
    assert run("while :; do echo retrying >&2; sleep 0.05; done", stall=0.2).ended == "stalled"
    assert run("while :; do echo work; sleep 0.05; done", stall=1, timeout=1.3).ended == "timeout"


def test_cancel():
    cancel = threading.Event()
    threading.Timer(0.05, cancel.set).start()
    assert run("sleep 600", cancel=cancel).ended == "cancelled"


@pytest.mark.parametrize("script", ["yes", "yes >&2", f"head -c {OUTPUT_LIMIT + 1} /dev/zero"])
def test_a_flood_is_ended_and_only_its_tail_kept(script):
    done = run(script)
    assert (done.ended, len(done.stdout + done.stderr)) == ("flooded", TAIL_BYTES)


def test_tail_only_merges_the_streams_and_allows_any_amount():
    done = run(f"head -c {2 * OUTPUT_LIMIT} /dev/zero; echo out; echo err >&2", tail_only=True)
    assert done.ok
    assert done.stdout.endswith("out\nerr\n")
    assert len(done.stdout) == TAIL_BYTES


def test_no_descriptor_leaks_even_where_the_program_cannot_start():
    before = len(os.listdir("/dev/fd"))
    run("true")
    with pytest.raises(FileNotFoundError):
        run_process(["no-such-program"], cwd=None, env=dict(os.environ), timeout=1)
    assert len(os.listdir("/dev/fd")) <= before
