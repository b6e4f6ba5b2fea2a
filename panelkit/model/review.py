"""What is asked of reviewers, and what they answer."""

from typing import Literal

from msgspec import Struct

Severity = Literal["blocking", "warning", "nit"]
Judgement = Literal["met", "unmet", "unclear"]


class Criterion(Struct, frozen=True):
    """An acceptance criterion, and where it was written."""

    id: str
    text: str
    source: str = ""


class Notes(Struct, frozen=True):
    """The criteria that are judged, and the text around them that is only context."""

    criteria: tuple[Criterion, ...] = ()
    context: str = ""


class CodeLine(Struct, frozen=True):
    """A numbered line of the reviewed snapshot."""

    line: int
    text: str


class Finding(Struct, kw_only=True):
    """A defect that seats raised. `located` is false where its place is not in the snapshot; it still counts."""

    id: str = ""
    severity: Severity
    path: str | None = None
    line: int | None = None
    title: str
    seats: list[str] = []
    scenario: str = ""
    end_line: int | None = None
    criteria: list[str] = []
    located: bool = True
    excerpt: list[CodeLine] = []


class ParsedReply(Struct, kw_only=True):
    """A reply, taken apart."""

    prose: str = ""  # the reply less its JSON blocks, verdict line and bundle code
    findings: list[Finding] = []
    criteria: dict[str, Judgement] = {}
    resolved: list[str] = []

    @property
    def objects(self) -> bool:
        """Whether it holds something that no verdict can approve."""
        return "unmet" in self.criteria.values() or any(f.severity == "blocking" for f in self.findings)
