"""`budget_tokens`: an estimate before any call, a count between parts and retries."""

import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from panelkit.spawn.results import LegResult

BYTES_PER_TOKEN = 4


def estimate(texts: Iterable[str]) -> int:
    return sum(len(text.encode()) for text in texts) // BYTES_PER_TOKEN


class Budget:
    def __init__(self, limit: int | None) -> None:
        self.limit = limit
        self.spent = 0
        self._reserved = 0
        self._lock = threading.Lock()

    def allows(self, tokens: int) -> bool:
        return self.limit is None or self.spent + tokens <= self.limit

    @contextmanager
    def reserve(self, tokens: int) -> Iterator[bool]:
        """Set tokens aside for a call, as others may start before it is charged. Yields whether they were left."""
        with self._lock:
            is_allowed = self.allows(self._reserved + tokens)
            held = tokens if is_allowed else 0
            self._reserved += held
        try:
            yield is_allowed
        finally:
            with self._lock:
                self._reserved -= held

    def charge(self, result: "LegResult", prompt: str) -> None:
        """A harness that reports no tokens is charged by estimate."""
        reported = (result.input_tokens or 0) + (result.output_tokens or 0)
        with self._lock:
            self.spent += reported or estimate([prompt, result.text])
