"""What seats have said about a change, under changes/<change id>/."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from msgspec import Struct

from panelkit.model.decision import Leg
from panelkit.model.record import Record
from panelkit.model.review import Finding
from panelkit.store.files import Store


class PartAnswer(Struct, kw_only=True):
    leg: Leg
    findings: list[Finding]
    resolved: list[str]


class Answer(Record, kw_only=True):
    """One seat's conforming replies to one question about a change, saved after each part."""

    change: str
    seat: str  # a digest of the seat's settings
    question: str  # a digest of all else that an approval depends on
    run: str
    time: str
    split: str  # a digest of how the diff was divided
    count: int
    parts: dict[int, PartAnswer]

    @property
    def complete(self) -> bool:
        return self.count > 0 and self.parts.keys() == set(range(self.count))

    @property
    def refuses(self) -> bool:
        return any(part.leg.refuses for part in self.parts.values())


class Unsettled(Record, kw_only=True):
    """Replies that did not conform, by part. They are handed back until they do."""

    seat: str
    replies: dict[int, str]


class Answers:
    def __init__(self, store: Store, change: str) -> None:
        self.store = store
        self.change = change
        self.folder = f"changes/{change}"

    def lock(self, wait: Callable[[], None] | None = None) -> AbstractContextManager[bool]:
        return self.store.lock(f"{self.folder}/lock", wait)

    def all(self) -> list[Answer]:
        """Oldest first."""
        found = self.store.load_all(self.folder, Answer, "answer-")
        return sorted((answer for answer in found if answer.change == self.change), key=lambda answer: answer.time)

    def _name(self, answer: Answer) -> str:
        return f"{self.folder}/answer-{answer.seat}-{answer.run}.json"

    def save(self, answer: Answer) -> None:
        self.store.save(self._name(answer), answer)

    def delete(self, answer: Answer) -> None:
        self.store.delete(self._name(answer))

    def unsettled(self) -> dict[str, dict[int, str]]:
        return {record.seat: record.replies for record in self.store.load_all(self.folder, Unsettled, "unsettled-")}

    def set_unsettled(self, seat: str, replies: dict[int, str]) -> None:
        name = f"{self.folder}/unsettled-{seat}.json"
        if replies:
            self.store.save(name, Unsettled(seat=seat, replies=replies))
        else:
            self.store.delete(name)
