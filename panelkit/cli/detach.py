"""Going on in a process that outlives its caller.

An agent ends a slow command by killing its process group, or all its descendants. So the command forks:

    front        stays with the caller, copies the worker's output to it, and exits with the worker's code
    supervisor   has a session of its own and no parent of ours; it reports how the worker ended
    worker       runs the rest of the command, and writes to files, so that nothing breaks when the front is gone

They talk through a pipe, in the lines "pid N" and "exit N".
"""

import os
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
            sys.exit(_Front(reading, [_Relay(err, sys.stderr), _Relay(out, sys.stdout)]).wait())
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


class _Relay:
    """Copies a growing file to a stream."""

    def __init__(self, file: int, stream: TextIO) -> None:
        self._file, self._stream, self._copied = file, stream, 0

    def catch_up(self) -> None:
        while data := os.pread(self._file, CHUNK, self._copied):
            self._copied += len(data)
            self._stream.buffer.write(data)
            self._stream.buffer.flush()


class _Front:
    def __init__(self, pipe: int, relays: list[_Relay]) -> None:
        self._pipe, self._relays = pipe, relays
        self._received = b""
        self._signals: list[int] = []

    def wait(self) -> int:
        """The worker's exit code. Ctrl-C is passed on to it; any other signal ends only the front."""
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if signal.getsignal(number) is not signal.SIG_IGN:
                signal.signal(number, lambda received, _: self._signals.append(received))
        while True:
            is_open = self._listen()
            for relay in self._relays:
                relay.catch_up()
            if (code := self._value(b"exit")) is not None:
                return code
            if not is_open:
                raise PanelError("the review was killed, so nothing was approved", "Try again.")
            worker = self._value(b"pid")
            if not worker or not self._signals:
                continue
            if self._signals.pop(0) != signal.SIGINT:
                tell("stopped, but the review goes on.", f"The same command joins it, as does `{program()} status`.")
                return INTERRUPTED
            with suppress(ProcessLookupError):
                os.kill(worker, signal.SIGINT)

    def _listen(self) -> bool:
        """Wait a moment for news. Returns whether more can come."""
        if not select.select([self._pipe], [], [], POLL_SECONDS)[0]:
            return True
        news = os.read(self._pipe, CHUNK)
        self._received += news
        return bool(news)

    def _value(self, word: bytes) -> int | None:
        words = self._received.split()
        return int(words[words.index(word) + 1]) if word in words else None
