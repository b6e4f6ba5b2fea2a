"""Waiting that can be called off: by a caller, by a time limit or by a signal."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager
from types import FrameType
from typing import Protocol, TypeVar

T = TypeVar("T")

TICK = 0.02  # seconds between looks at a cancel flag; results themselves are never polled for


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
    ours = [n for n in (signal.SIGTERM, signal.SIGHUP) if is_main and signal.getsignal(n) is signal.SIG_DFL]
    try:
        for number in ours:
            signal.signal(number, unwind)
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)
        if caught:
            signal.raise_signal(caught[0])
