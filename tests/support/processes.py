"""Commands that a test starts and then interrupts."""

import os
import signal
import subprocess
from contextlib import contextmanager, suppress

import psutil


def is_alive(pid):
    """A zombie is not: in a container, nobody may be there to reap it."""
    try:
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _as_in_a_terminal():
    for number in (signal.SIGINT, signal.SIGHUP):  # a test run in the background would hand them on ignored
        signal.signal(number, signal.SIG_DFL)


@contextmanager
def started(repo, *argv):
    """A command in a process group of its own, as a shell would start it. `stdout` has both streams."""
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    options = {"cwd": repo.path, "env": repo.box.env, "start_new_session": True, "preexec_fn": _as_in_a_terminal}
    with subprocess.Popen(argv, **options, **pipes) as process:
        try:
            yield process
        finally:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
