"""What a board hands back, and what it reports on the way."""

from dataclasses import dataclass
from typing import Literal

from .causes import CAUSES, Cause, Status
from .seats import is_other_model
from .verdict import Verdict, holds_refusal, terminal_verdict

__all__ = ["BoardResult", "Cause", "Event", "EventKind", "LegResult", "Status", "Verdict"]

EventKind = Literal[
    "board_started", "seat_queued", "seat_started", "seat_retry", "seat_fallback", "seat_finished", "board_finished"
]

_PREAMBLE = 200  # characters; what an agent says before it starts, or a CLI's own error message, is shorter


@dataclass(frozen=True)
class LegResult:
    """One seat's answer. `vendor` made the model that answered. With `fallback`, harness and model are its own."""

    seat: str
    vendor: str
    harness: str
    status: Status
    verdict: Verdict | None = None
    text: str = ""
    detail: str | None = None
    cause: Cause | None = None
    remedy: str | None = None
    log: str = ""
    seconds: float = 0.0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    model: str | None = None
    answered_model: str | None = None
    fallback: str | None = None
    calls: int = 0  # how often a prompt was sent, with retries and fallbacks
    overloaded: bool = False  # whether a `server_error` is the vendor's word that the model has no capacity

    @property
    def usable(self) -> bool:
        """Whether it finished cleanly with a conforming reply, which may be a refusal."""
        return self.status == "OK"

    @property
    def outage(self) -> bool:
        """Whether the reviewer could not be had. One that has begun to answer may have begun to object."""
        if self.cause is None or not (CAUSES[self.cause].outage or self.overloaded):
            return False
        said = self.text.strip()
        if self.cause == "timeout":
            return not said
        return len(said) <= _PREAMBLE and not holds_refusal(said) and not terminal_verdict(said)

    @property
    def model_mismatch(self) -> bool:
        """Whether another model answered than the one asked for."""
        return is_other_model(self.model, self.answered_model)


@dataclass(frozen=True)
class BoardResult:
    """The legs, in seat order."""

    legs: tuple[LegResult, ...]

    @property
    def usable_legs(self) -> tuple[LegResult, ...]:
        """Those that are OK."""
        return tuple(leg for leg in self.legs if leg.usable)


@dataclass(frozen=True)
class Event:
    """Something that happened to a board or to one of its seats. `leg` comes with `seat_finished`."""

    kind: EventKind
    seat: str | None = None
    detail: str | None = None
    leg: LegResult | None = None
