"""`budget_tokens`: an estimate before any call, a count between parts and retries."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass, field

from panelkit.spawn.results import LegResult

BYTES_PER_TOKEN = 4


def estimate(texts: Iterable[str]) -> int:
    return sum(len(text.encode()) for text in texts) // BYTES_PER_TOKEN


@dataclass
class Budget:
    limit: int | None
    spent: int = 0
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def allows(self, tokens: int) -> bool:
        return self.limit is None or self.spent + tokens <= self.limit

    def charge(self, result: LegResult, prompt: str) -> None:
        """A harness that reports no tokens is charged by estimate."""
        reported = (result.input_tokens or 0) + (result.output_tokens or 0)
        with self._lock:
            self.spent += reported or estimate([prompt, result.text])
