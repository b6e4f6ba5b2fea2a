"""What is asked of reviewers, and what they answer."""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

Severity = Literal["blocking", "warning", "nit"]
Judgement = Literal["met", "unmet", "unclear"]
SEVERITIES: tuple[Severity, ...] = ("blocking", "warning", "nit")  # the worst first
State = Literal["open", "fixed", "withdrawn", "dismissed", "deferred"]
ReproStatus = Literal["reproduced", "preexisting", "not_reproduced", "inconclusive"]


class Criterion(Struct, frozen=True):
    """An acceptance criterion, and where it was written."""

    id: str
    text: str
    source: str = ""
    earlier: bool = False  # from a commit of this branch that is already pushed


class Notes(Struct, frozen=True):
    """The criteria that are judged, and the text around them that is only context."""

    criteria: tuple[Criterion, ...] = ()
    context: str = ""
    notices: tuple[str, ...] = ()  # for the user, such as that a file gave no criteria


class CodeLine(Struct, frozen=True):
    """A numbered line of the reviewed snapshot."""

    line: int
    text: str


class Remark(Struct, frozen=True):
    """Something said about a finding after it was raised: the author's reply, or a seat's answer."""

    who: str
    text: str
    from_seat: bool = False


class Repro(Struct, kw_only=True):
    """What a finding's script did on the head and on the base."""

    status: ReproStatus
    defect: str = ""  # the line that starts with "DEFECT:"
    head_output: str = ""
    base_output: str = ""
    head_ending: str = ""  # such as "exit 1" or "ran out of time after 120 s"
    base_ending: str = ""
    tree: str = ""  # the head that it ran on
    script_id: str = ""  # a digest of the script that ran
    shown: bool = False  # whether the seat has been shown the output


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
    key: str = ""  # unlike `id`, the same in every clone
    state: State = "open"
    landed: bool = False  # it stands on the protected branch too, so it is not this change's and blocks nothing
    reopens: str = ""  # in a seat's reply: the id of a settled finding whose reason no longer holds
    formerly: str = ""  # the id that it had while each branch numbered its own
    reason: str | None = None  # why it was dismissed or deferred
    who: str | None = None  # the person, or the seats, that settled it
    agent: str | None = None  # the coding agent that did so in that person's name
    remarks: list[Remark] = []
    script: str = ""
    repro: Repro | None = None

    @property
    def lines(self) -> range:
        """The numbers of those that it names."""
        if self.line is None:
            return range(0)
        return range(self.line, (self.end_line or self.line) + 1)

    @property
    def blocks(self) -> bool:
        return self.state == "open" and self.severity == "blocking" and not self.landed

    @property
    def is_reproduced(self) -> bool:
        return self.repro is not None and self.repro.status == "reproduced"


def worst_first(findings: Iterable[Finding]) -> list[Finding]:
    def order(finding: Finding) -> tuple[bool, int, int, str]:
        return finding.landed, SEVERITIES.index(finding.severity), len(finding.id), finding.id

    return sorted(findings, key=order)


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
