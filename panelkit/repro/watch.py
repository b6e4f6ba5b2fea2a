"""Holding a script to its caps on memory and processes, and ending all that it started.

The kernel's own limits will not do alone: they count memory for each process apart, and processes not at all for root.
"""

import time
from contextlib import suppress

import psutil

from panelkit.config.schema import ReproTable

INTERVAL = 0.05  # seconds between two counts
EXIT_WAIT = 5.0  # seconds; only spent on a process that the kernel is slow to end


class Watch:
    def __init__(self, table: ReproTable) -> None:
        self._table = table
        self._sandbox: psutil.Process | None = None
        self._processes: set[psutil.Process] = set()
        self._next_count = 0.0
        self.exceeded = ""  # which cap, in words

    def start(self, pid: int) -> None:
        with suppress(psutil.NoSuchProcess):
            self._sandbox = psutil.Process(pid)

    def is_over_a_cap(self) -> bool:
        if self._sandbox is None or time.monotonic() < self._next_count:
            return False
        self._processes = set(filter(_is_alive, self._processes))
        with suppress(psutil.NoSuchProcess):
            self._processes.update(filter(_is_alive, self._sandbox.children(recursive=True)))
        if len(self._processes) > self._table.max_processes:
            self.exceeded = f"started more than {self._table.max_processes} processes"
        elif sum(map(_memory, [self._sandbox, *self._processes])) > self._table.max_memory_mb * 2**20:
            self.exceeded = f"used more than {self._table.max_memory_mb} MB of memory"
        self._next_count = time.monotonic() + INTERVAL
        return bool(self.exceeded)

    def end_all(self) -> None:
        """Kill every process that was seen, and wait until they are gone."""
        for process in self._processes:
            with suppress(psutil.Error):
                process.kill()
        deadline = time.monotonic() + EXIT_WAIT
        while any(map(_is_alive, self._processes)) and time.monotonic() < deadline:
            time.sleep(0.01)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False


def _memory(process: psutil.Process) -> int:
    try:
        return process.memory_info().rss
    except psutil.Error:
        return 0
