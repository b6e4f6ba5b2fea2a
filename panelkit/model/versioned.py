"""The base of all that is stored or printed as JSON, and three small documents. Add to them, never rename."""

from typing import Literal

from msgspec import Struct

from panelkit.model.words import count, listed


class Versioned(Struct, kw_only=True):
    """A stored document. New fields need defaults, so that older files still open."""

    format: Literal[1] = 1


class Pause(Versioned, kw_only=True):
    """Going without a seat for a while."""

    seat: str
    reason: str
    who: str
    time: str  # when it began: ISO 8601, UTC
    until: str
    agent: str | None = None  # the coding agent that did it in this person's name

    @property
    def text(self) -> str:
        return f"{self.seat} is paused until {self.until[:16].replace('T', ' ')} UTC"

    @property
    def line(self) -> str:
        by = f"{self.who}, by the agent {self.agent}" if self.agent else self.who
        return f'{self.text}: "{self.reason}" ({by})'


class Estimate(Versioned, kw_only=True):
    """What a review would cost. It counts the prompts alone: no retries, no replies, no files that a seat opens."""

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


State = Literal["blocked", "running", "unreviewed", "passed"]


class BranchState(Struct, kw_only=True):
    """A row of the overview."""

    branch: str | None  # None for a detached HEAD
    state: State
    open: int
    deferred: int
    detail: str = ""
    next: str = ""
    worktree: str | None = None  # the one that has it checked out
    current: bool = False
