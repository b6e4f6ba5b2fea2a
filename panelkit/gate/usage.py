"""What a run has spent on each seat: parts, retries, fallbacks and follow-ups, and nothing of earlier runs."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from panelkit.model.decision import Leg

if TYPE_CHECKING:
    from panelkit.spawn.results import LegResult


class Usage:
    def __init__(self) -> None:
        self._results: dict[str, list[LegResult]] = {}

    def add(self, result: "LegResult") -> None:
        self._results.setdefault(result.seat, []).append(result)

    def counted_in(self, leg: Leg) -> Leg:
        """A leg that took no call keeps the time and the tokens of the run that asked."""
        results = self._results.get(leg.seat)
        if not results:
            return replace(leg, calls=0)
        return replace(
            leg,
            calls=sum(result.calls for result in results),
            seconds=round(sum(result.seconds for result in results), 2),
            input_tokens=sum(result.input_tokens or 0 for result in results) or None,
            output_tokens=sum(result.output_tokens or 0 for result in results) or None,
            cost_usd=sum(result.cost_usd or 0 for result in results) or None,
        )
