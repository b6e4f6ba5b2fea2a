"""What a run spends: an estimate before any call, and a count of each call, within `budget_tokens`."""

import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from panelkit.model.decision import Leg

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


def with_usage(leg: Leg, results: "Sequence[LegResult]") -> Leg:
    """With what this run has spent on the seat. A leg that took no call keeps the figures of the run that asked."""
    if not results:
        return replace(leg, calls=0)
    return replace(with_totals(leg, results), calls=sum(result.calls for result in results))


def with_totals(leg: Leg, parts: "Sequence[Leg | LegResult]") -> Leg:
    return replace(
        leg,
        seconds=round(sum(part.seconds for part in parts), 2),
        input_tokens=sum(part.input_tokens or 0 for part in parts) or None,
        output_tokens=sum(part.output_tokens or 0 for part in parts) or None,
        cost_usd=sum(part.cost_usd or 0 for part in parts) or None,
    )
