"""Going without a seat for a while."""

from panelkit.model.record import Record


class Pause(Record, kw_only=True):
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
