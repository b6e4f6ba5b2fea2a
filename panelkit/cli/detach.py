"""Going on in a process that outlives its caller.

An agent ends a slow command by killing its process group, or all its descendants. So the command forks:

    front        stays with the caller, copies the worker's output to it, and exits with the worker's code
    supervisor   has a session of its own and no parent of ours; it reports how the worker ended
    worker       runs the rest of the command, and writes to files, so that nothing breaks when the front is gone

They talk through a pipe, in the lines "pid N" and "exit N".
"""

import os
import re
import select
import signal
import sys
from contextlib import ExitStack, suppress
from typing import NoReturn, TextIO

from panelkit.cli.errors import INTERRUPTED, tell
from panelkit.gate.command_name import program
from panelkit.model.agent import current_agent, in_codex_sandbox
from panelkit.model.errors import PanelError

POLL_SECONDS = 0.1
CHUNK = 2**16

_to_front: int | None = None  # the pipe, in a worker


def outlive_agent() -> None:
    """Under a coding agent, go on as a worker. Call this before any thread or long-lived git has been started.

    On macOS the system's libraries crash in a process that was forked from one that ever had a second thread.
    """
    owns_process = sys.stdout is sys.__stdout__  # else another program has called us as a function
    if current_agent() and owns_process and not in_codex_sandbox():  # nothing outlives a command in that sandbox
        become_worker()


def become_worker() -> None:
    """Returns in the worker only."""
    import tempfile  # slow to import, and a person's push does not come here

    global _to_front
    sys.stdout.flush()
    with ExitStack() as files:
        out, err = (files.enter_context(tempfile.TemporaryFile()).fileno() for _ in range(2))
        reading, writing = os.pipe()
        if child := os.fork():
            os.close(writing)
            os.waitpid(child, 0)
            sys.exit(_stay_in_front(reading, {err: sys.stderr, out: sys.stdout}))
        os.close(reading)
        os.setsid()
        os.dup2(out, sys.stdout.fileno())
        os.dup2(err, sys.stderr.fileno())
    if os.fork():
        os._exit(0)
    _to_front = writing
    if worker := os.fork():
        _supervise(worker)
    _send(f"pid {os.getpid()}")


def release_caller() -> None:
    """Let the caller go on with exit 0, and with what has been printed so far."""
    sys.stdout.flush()
    _send("exit 0")


def caller_has_left() -> bool:
    return _to_front is not None and not _send("")


def _send(line: str) -> bool:
    """Returns whether the front is still there."""
    assert _to_front is not None
    try:
        os.write(_to_front, f"{line}\n".encode())
    except BrokenPipeError:
        return False
    return True


def _supervise(worker: int) -> NoReturn:
    try:
        _, status = os.waitpid(worker, 0)
        if os.WIFEXITED(status):
            _send(f"exit {os.WEXITSTATUS(status)}")
    finally:
        os._exit(0)


def _stay_in_front(pipe: int, outputs: dict[int, TextIO]) -> int:
    """Returns the worker's exit code. Ctrl-C is passed on to it; any other signal ends only the front."""
    signals: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, lambda received, _: signals.append(received))
    heard, is_open, copied = b"", True, dict.fromkeys(outputs, 0)
    while is_open:
        if select.select([pipe], [], [], POLL_SECONDS)[0]:
            news = os.read(pipe, CHUNK)
            heard, is_open = heard + news, bool(news)
        for file, stream in outputs.items():
            while data := os.pread(file, CHUNK, copied[file]):
                copied[file] += len(data)
                stream.buffer.write(data)
                stream.buffer.flush()
        if ended := re.search(rb"exit (\d+)\n", heard):
            return int(ended[1])
        if signals and is_open and (worker := re.search(rb"pid (\d+)\n", heard)):
            if signals.pop(0) != signal.SIGINT:
                tell("stopped, but the review goes on.", f"The same command joins it, as does `{program()} status`.")
                return INTERRUPTED
            with suppress(ProcessLookupError):
                os.kill(int(worker[1]), signal.SIGINT)
    raise PanelError("the review was killed, so nothing was approved", "Try again.")
