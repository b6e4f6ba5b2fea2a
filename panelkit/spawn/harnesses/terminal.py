"""Run a program that wants a terminal and never exits by itself."""

import os
import re
import selectors
import sys
import tempfile
import termios
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO

from ..process import TAIL_BYTES, Ending, Finished, process_group
from ..waiting import TICK
from .base import Call

_SIZE = (50, 200)

# With the prompt on stdin the program opens /dev/tty, so the terminal must be its controlling one.
# A launcher sees to that, because `preexec_fn` is not safe among threads.
_LAUNCHER = "import fcntl, os, sys, termios; fcntl.ioctl(1, termios.TIOCSCTTY, 0); os.execv(sys.argv[1], sys.argv[1:])"
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*|[(-/]?.)|[\x00-\x09\x0b-\x1f]")


def run_in_terminal(argv: Sequence[str], env: Mapping[str, str], call: Call, over: Callable[[], bool]) -> Finished:
    """Run it on the call's prompt until `over`, which counts as a clean exit. `stderr` is the last that it drew."""
    started, drawn = time.monotonic(), b""
    ours, theirs = os.openpty()
    with (
        open(ours, "rb", buffering=0) as screen,
        open(theirs, "wb", buffering=0) as terminal,
        tempfile.TemporaryFile() as prompt,
        selectors.SelectSelector() as selector,  # macOS can watch a terminal in no other way
    ):
        termios.tcsetwinsize(terminal, _SIZE)
        prompt.write(call.prompt.encode())
        prompt.seek(0)
        launcher = [sys.executable, "-IS", "-c", _LAUNCHER, *argv]
        with process_group(launcher, cwd=call.folder, env=env, stdin=prompt, stdout=terminal, stderr=terminal) as group:
            selector.register(screen, selectors.EVENT_READ)
            ended: Ending | None = None
            while not ended:
                exited = group.process.returncode is not None  # looked at first, so that its last words are read
                chunk = _read(screen) if selector.select(TICK) else b""
                drawn = (drawn + chunk)[-TAIL_BYTES:]
                ended = "exit" if (exited and not chunk) or over() else _overrun(call, started)
            returncode = group.process.returncode or 0
            screen.close()  # a program can hang on its way out while its terminal holds unread output
    return Finished(ended, returncode, "", _plain(drawn), time.monotonic() - started)


def _read(screen: IO[bytes]) -> bytes:
    with suppress(OSError):  # the terminal was hung up
        return screen.read(TAIL_BYTES)
    return b""


def _overrun(call: Call, started: float) -> Ending | None:
    if call.cancel.is_set():
        return "cancelled"
    return "timeout" if time.monotonic() - started > call.timeout else None


def _plain(drawn: bytes) -> str:
    lines = _ESCAPES.sub(" ", drawn.decode(errors="replace")).split("\n")
    return "\n".join(" ".join(line.split()) for line in lines if line.strip())
