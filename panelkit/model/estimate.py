"""What a review would cost. This record is public JSON: add to it, never rename."""

from panelkit.model.record import Record
from panelkit.model.words import count, listed


class Estimate(Record, kw_only=True):
    """It counts the prompts alone: no retries, no replies, and no files that a seat opens."""

    calls: int = 0
    tokens: int = 0
    parts: int = 0
    seats: list[str] = []

    @property
    def text(self) -> str:
        if not self.calls:
            return "no calls and 0 tokens: no seat needs to be asked"
        parts = f"{self.parts} parts for " if self.parts > 1 else ""
        return f"{count(self.calls, 'call')} and about {self.tokens:,} tokens ({parts}{listed(self.seats)})"
