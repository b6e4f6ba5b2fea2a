"""Wait in ways that can be called off, and run a program so that it cannot hang us, flood us or outlive us."""

import os
import selectors
import signal
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import IO, Any, Literal, Protocol, TypeVar

from .debug import debug

T = TypeVar("T")

TICK = 0.02  # seconds between looks at a cancel flag; results themselves are never polled for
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


def within(work: Callable[[], T], timeout: float, cancel: Cancel) -> T:
    """Do blocking work, or leave it behind with TimeoutError or CancelledError."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    if cancel.is_set():
        raise CancelledError
    threading.Thread(target=run, daemon=True).start()
    deadline = time.monotonic() + timeout
    while not wait([future], TICK).done:
        if cancel.is_set():
            raise CancelledError
        if time.monotonic() > deadline:
            raise TimeoutError
    return future.result()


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


class Group:
    """A program in a process group of its own. `exited` is a descriptor that turns readable when the program ends."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self.process = process
        self.exited, self._on_exit = os.pipe()
        self._reaped = threading.Event()
        self._ended = False
        threading.Thread(target=self._reap, daemon=True).start()

    def _reap(self) -> None:
        self.process.wait()
        os.close(self._on_exit)
        self._reaped.set()

    def end(self) -> None:
        """End the program and all that it started."""
        if self._ended:
            return
        try:
            if not self._reaped.is_set():
                self._signal(signal.SIGTERM)
                self._reaped.wait(_GRACE)
        finally:
            self._signal(signal.SIGKILL)
            self._reaped.wait()
            self._ended = True

    def _signal(self, number: int) -> None:
        with suppress(ProcessLookupError, PermissionError):  # macOS says EPERM for a group of zombies
            os.killpg(self.process.pid, number)


@contextmanager
def process_group(argv: Sequence[str], **options: Any) -> Iterator[Group]:
    """Start a program with these options of Popen. Its whole group ends with the block, or with our own death."""
    with _guard() as watch, subprocess.Popen(argv, start_new_session=True, **options) as process:
        try:
            watch(process.pid)
            debug("launch", "started %r as process %d", os.path.basename(argv[0]), process.pid)
            group = Group(process)
        except BaseException:
            os.killpg(process.pid, signal.SIGKILL)
            raise
        try:
            yield group
        finally:
            group.end()
            os.close(group.exited)
            debug("launch", "process %d ended with %s", process.pid, process.returncode)


@contextmanager
def _guard() -> Iterator[Callable[[int], object]]:
    """It starts before the program does, to shorten the time in which the program runs unwatched."""
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        ["/bin/sh", "-c", _GUARD], stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env={}, start_new_session=True
    ) as guard:
        assert guard.stdin
        pipe = guard.stdin.fileno()
        try:
            yield lambda group: os.write(pipe, b"%d\n" % group)
        finally:
            guard.kill()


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
        process_group(argv, cwd=cwd, env=env, stdin=source, stdout=subprocess.PIPE, stderr=errors) as group,
        selectors.DefaultSelector() as selector,
    ):
        if on_start:
            on_start(group.process.pid)
        for pipe, capture in ((group.process.stdout, out), (group.process.stderr, err)):
            if pipe:
                selector.register(pipe, selectors.EVENT_READ, capture)
        selector.register(group.exited, selectors.EVENT_READ)
        ended = None
        while group.exited in selector.get_map() and not (ended := overrun()):
            _pump(selector)
        group.end()
        _drain(selector)
    ended = ended or ("flooded" if is_flooded() else "exit")
    stdout, stderr = out.kept.decode(errors="replace"), err.kept.decode(errors="replace")
    return Finished(ended, group.process.returncode, stdout, stderr, time.monotonic() - started)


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


def _drain(selector: selectors.BaseSelector) -> None:
    deadline = time.monotonic() + _DRAIN
    while selector.get_map():
        _pump(selector)
        if time.monotonic() > deadline:
            break
