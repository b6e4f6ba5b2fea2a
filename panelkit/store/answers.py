"""What seats have said about a change, under changes/<change id>/."""

from collections.abc import Callable
from contextlib import AbstractContextManager

from msgspec import Struct, field

from panelkit.model.decision import Leg
from panelkit.model.record import Record
from panelkit.model.review import Finding, Remark
from panelkit.store.files import Store


class PartAnswer(Struct, kw_only=True):
    """A seat's reply to one prompt."""

    leg: Leg
    findings: list[Finding] = []
    resolved: list[str] = []  # ids, as the seat gave them
    resolved_keys: list[str] = []
    shown_keys: list[str] = []  # of the open findings in the prompt

    def as_remark(self) -> Remark:
        text = self.leg.prose or " ".join(finding.scenario for finding in self.findings) or "It gave no reason."
        return Remark(self.leg.seat, text, from_seat=True)


class Answer(Record, kw_only=True):
    """One seat's conforming replies about a change, saved after each part."""

    change: str
    seat: str  # a digest of the seat's settings
    answer_key: str = field(name="question")  # a digest of all else that an approval depends on
    run: str
    time: str
    split: str  # a digest of how the diff was divided
    count: int
    parts: dict[int, PartAnswer]
    follow_ups: list[PartAnswer] = []  # what it said when it was asked again about its findings

    @property
    def complete(self) -> bool:
        return self.count > 0 and self.parts.keys() == set(range(self.count))

    @property
    def refuses(self) -> bool:
        """Whether it has ever refused. It may have withdrawn that in a follow-up."""
        return any(part.leg.refuses for part in (*self.parts.values(), *self.follow_ups))

    @property
    def fallbacks(self) -> set[str | None]:
        """Who answered: None for the seat itself."""
        return {part.leg.fallback for part in (*self.parts.values(), *self.follow_ups)}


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
