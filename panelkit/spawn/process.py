"""Wait in ways that can be called off, and run a program so that it cannot hang us, flood us or outlive us."""

import os
import selectors
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import IO, Any, Literal, Protocol

from .debug import debug

TICK = 0.02  # seconds between looks at a cancel flag
OUTPUT_LIMIT = 16 * 2**20
TAIL_BYTES = 64 * 2**10
_GRACE = 1.0  # seconds between SIGTERM and SIGKILL, for a CLI to end helpers that left its group
_DRAIN = 0.2  # seconds; only spent where a process that left the group still holds the pipe

# Reads a pipe that only we hold. However we die, SIGKILL included, the pipe closes and the group is killed.
_GUARD = 'read group && { read _; kill -s KILL -- "-$group"; }'

Ending = Literal["exit", "timeout", "stalled", "cancelled", "flooded", "abandoned"]


class Cancel(Protocol):
    """A flag such as threading.Event."""

    def is_set(self) -> bool: ...


class Stop(threading.Event):
    """Our own flag, which also follows the caller's but never sets it."""

    def __init__(self, outer: Cancel | None) -> None:
        super().__init__()
        self._outer = outer

    def is_set(self) -> bool:
        return super().is_set() or (self._outer is not None and self._outer.is_set())


class _Terminated(BaseException):
    """Unwinds the stack for a signal that would have ended the process on the spot."""


@contextmanager
def unwinding_on_signals() -> Iterator[None]:
    """Let the block clean up before SIGTERM or SIGHUP take their default course. A caller's own handlers stay."""
    caught = []

    def unwind(number: int, _: FrameType | None) -> None:
        caught.append(number)
        raise _Terminated

    is_main = threading.current_thread() is threading.main_thread()
    ours = []
    try:
        for number in (signal.SIGTERM, signal.SIGHUP):
            if is_main and signal.getsignal(number) is signal.SIG_DFL:
                ours.append(number)
                signal.signal(number, unwind)
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)
        if caught:
            signal.raise_signal(caught[0])


@dataclass(frozen=True)
class Finished:
    """How a program ended. `stderr` is only the tail; so is `stdout` after a flood or with `tail_only`."""

    ended: Ending
    returncode: int
    stdout: str
    stderr: str
    seconds: float

    @property
    def ok(self) -> bool:
        """Whether it ended by itself, with exit code 0."""
        return self.ended == "exit" and self.returncode == 0


@contextmanager
def process_group(argv: Sequence[str], **options: Any) -> Iterator[subprocess.Popen[bytes]]:
    """Start a program with these options of Popen. Its whole group ends with the block, or with our own death."""
    quiet: dict[str, Any] = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "env": {}}
    with ExitStack() as stack:
        # The guard starts first, to shorten the time in which the program runs unwatched.
        guard = subprocess.Popen(["/bin/sh", "-c", _GUARD], stdin=subprocess.PIPE, start_new_session=True, **quiet)
        stack.enter_context(guard)
        stack.callback(guard.kill)
        assert guard.stdin
        process = stack.enter_context(subprocess.Popen(argv, start_new_session=True, **options))
        try:
            os.write(guard.stdin.fileno(), b"%d\n" % process.pid)
            debug("launch", "started %r as process %d", os.path.basename(argv[0]), process.pid)
            yield process
        finally:
            _end_group(process)
            debug("launch", "process %d ended with %s", process.pid, process.returncode)


def _end_group(process: subprocess.Popen[bytes]) -> None:
    """End the program and all that it started."""
    is_gone = (ProcessLookupError, PermissionError)  # macOS says EPERM for a group of zombies
    try:
        if process.poll() is None:
            with suppress(*is_gone, subprocess.TimeoutExpired):
                os.killpg(process.pid, signal.SIGTERM)
                process.wait(_GRACE)
    finally:
        with suppress(*is_gone):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


class _Capture:
    """One stream: all of it up to a limit, and past that only its tail."""

    def __init__(self, limit: int) -> None:
        self.limit = limit
        self.kept = bytearray()
        self.size = 0
        self.heard = time.monotonic()

    def add(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self.heard = time.monotonic()
        if self.size > self.limit:
            self.limit = TAIL_BYTES
        self.kept += chunk
        del self.kept[: -self.limit]

    def tail(self) -> bytes:
        return bytes(self.kept[-TAIL_BYTES:])


def run_process(
    argv: Sequence[str],
    *,
    cwd: str | Path | None,
    env: Mapping[str, str],
    timeout: float,
    stdin: bytes = b"",
    stall: float | None = None,
    cancel: Cancel | None = None,
    tail_only: bool = False,
    until: Callable[[bytes, bytes], bool] | None = None,
    on_start: Callable[[int], None] | None = None,
) -> Finished:
    """Run a program to its end. Raises OSError where it cannot start.

    `stall` ends it after that many seconds with nothing on stdout. Past OUTPUT_LIMIT it is ended as `flooded`,
    unless `tail_only`: then it may print any amount, and `stdout` holds the tail of both streams, merged.
    `until` sees the tails of stdout and stderr as they grow; once it holds, the program is `abandoned`.
    `on_start` is given its process id.
    """
    started = time.monotonic()
    out, err = _Capture(TAIL_BYTES if tail_only else OUTPUT_LIMIT), _Capture(TAIL_BYTES)

    def is_flooded() -> bool:
        return not tail_only and out.size + err.size > OUTPUT_LIMIT

    def overrun() -> Ending | None:
        now = time.monotonic()
        if cancel and cancel.is_set():
            return "cancelled"
        if is_flooded():
            return "flooded"
        if now - started > timeout:
            return "timeout"
        if until and until(out.tail(), err.tail()):
            return "abandoned"
        return "stalled" if stall and now - out.heard > stall else None

    errors = subprocess.STDOUT if tail_only else subprocess.PIPE
    with (
        input_file(stdin) as source,
        process_group(argv, cwd=cwd, env=env, stdin=source, stdout=subprocess.PIPE, stderr=errors) as process,
        selectors.DefaultSelector() as selector,
    ):
        if on_start:
            on_start(process.pid)
        for pipe, capture in ((process.stdout, out), (process.stderr, err)):
            if pipe:
                selector.register(pipe, selectors.EVENT_READ, capture)
        ended = None
        while process.poll() is None and not (ended := overrun()):
            if selector.get_map():
                _pump(selector)
            else:
                with suppress(subprocess.TimeoutExpired):
                    process.wait(TICK)
        _end_group(process)
        deadline = time.monotonic() + _DRAIN
        while selector.get_map():
            _pump(selector)
            if time.monotonic() > deadline:
                break
    ended = ended or ("flooded" if is_flooded() else "exit")
    stdout, stderr = out.kept.decode(errors="replace"), err.kept.decode(errors="replace")
    return Finished(ended, process.returncode, stdout, stderr, time.monotonic() - started)


@contextmanager
def input_file(content: bytes) -> Iterator[IO[bytes]]:
    """A file, unlike a pipe, cannot block us when the program does not read it."""
    with tempfile.TemporaryFile() as file:
        file.write(content)
        file.seek(0)
        yield file


def _pump(selector: selectors.BaseSelector) -> None:
    for key, _ in selector.select(TICK):
        if chunk := os.read(key.fd, 2**20):  # no pipe holds more, so one read takes all that was written
            key.data.add(chunk)
        else:
            selector.unregister(key.fileobj)
