"""The rows of the record. Each says what happened once, and is never changed. New fields need defaults.

A row is found again by its labels. Nothing here holds a file's text, which may have a secret in it: only digests.
"""

from collections.abc import Iterable
from typing import Literal

from msgspec import Struct

from panelkit.model.change import Kind
from panelkit.model.decision import Leg, Override, Reason
from panelkit.model.review import Finding, Remark, Repro

Round = Literal["counts", "resets", ""]  # what a run does to the number of refusals in a row


class Code(Struct, frozen=True, array_like=True):
    """Some lines of a file, known by a digest of their text. findings/code.py makes them and finds them again."""

    path: str
    digest: str  # with no size, the id of the whole file; empty where the file must be absent
    size: int = 0
    exact: bool = False  # whether white space counts. With no size: the digest is a mode, or a submodule's commit
    anchor: str = ""  # the digest of a line that was new to the project. Such code is known in any file

    def labels(self) -> list[str]:
        return [path_label(self.path), self.anchor] if self.anchor else [path_label(self.path)]


def path_label(path: str) -> str:
    return f"path:{path}"


class Version(Struct, frozen=True, kw_only=True):
    """The state of somebody's work that a run looked at."""

    run: str
    change: str
    base: str  # tree ids
    head: str
    marks: tuple[str, ...] = ()  # by which its later versions know it; see git/versions.py
    builds_on: tuple[str, ...] = ()  # the commits that its change starts from


class Row(Struct, frozen=True, kw_only=True, tag=True, omit_defaults=True):
    def labels(self) -> Iterable[str]:
        raise NotImplementedError


class Reviewed(Row, frozen=True, kw_only=True):
    """A run has ended."""

    version: Version
    kind: Kind
    reason: Reason
    passed: bool
    rules: str  # a digest of the board, and of all but the criteria that it judged by
    criteria: dict[str, str]  # the digest of each, with the id that it had
    span: int  # see git/coverage.py
    shown: tuple[str, ...] = ()  # digests of the paths that reviewers were shown
    ids: tuple[str, ...] = ()  # by which an override of this run knows its change again
    round: Round = ""

    def labels(self) -> Iterable[str]:
        labels = [self.version.change, self.version.head, self.version.run, f"span:{self.span}", *self.version.marks]
        return [*labels, f"passed:{self.rules}"] if self.passed else labels


class Answer(Row, frozen=True, kw_only=True):
    """A seat's reply to one prompt. What it objects to is in the findings that it raised."""

    version: Version
    seat_key: str  # a digest of the seat's settings
    question: str  # a digest of all else that the answer depends on
    round_key: str = ""  # the same less the paths shown, which differ from round to round
    split: str = ""  # a digest of how the diff was divided
    part: int | None = 0  # None for a question about findings alone
    parts: int = 1
    leg: Leg
    handback: str = ""  # a reply that did not conform. It is no answer, and is sent back until it is one

    def labels(self) -> Iterable[str]:
        return [self.version.change, self.version.head]


class Overridden(Row, frozen=True, kw_only=True):
    """A person has accepted what stood in a run's way. Its findings are `Settled` beside this."""

    override: Override

    def labels(self) -> Iterable[str]:
        secrets = [obstacle.key for obstacle in self.override.accepted if obstacle.reason == "secret"]
        return [self.override.change, *secrets]


class Raised(Row, frozen=True, kw_only=True):
    """A seat has raised a finding, or has kept it."""

    finding: str  # its key
    seat: str
    seat_key: str = ""
    version: Version
    words: Finding  # with its place in the version's head
    code: tuple[Code, ...]  # it stands against whatever holds one of these
    lines: Code | None = None  # the lines that it names, whoever wrote them
    blob: str = ""  # the file in which they have those numbers
    undoes: tuple[str, ...] = ()  # the ids of the resolutions that it was raised in spite of
    criteria: tuple[str, ...] = ()  # digests of the texts of those that it is about

    def labels(self) -> Iterable[str]:
        labels = [self.finding, self.version.head, *self.version.marks]
        if self.words.path:
            labels.append(path_label(self.words.path))
        for code in self.code:
            labels += code.labels()
        return labels


class Resolved(Row, frozen=True, kw_only=True):
    """A seat says that some of its findings do not stand against this version."""

    id: str
    findings: dict[str, Literal["fixed", "withdrawn"]]  # by key
    seat: str
    version: Version
    work: tuple[Code, ...] = ()  # the hunks of the work that it read
    fix: tuple[Code, ...] = ()  # the hunks since it last raised them
    remaining: tuple[str, ...] = ()  # the digests of their code that was still there

    def takes_back(self, raised: Raised) -> bool:
        return raised.seat == self.seat and self.id not in raised.undoes

    def labels(self) -> Iterable[str]:
        labels = [*self.findings, *self.version.marks]
        if self.remaining:
            labels += [path_label(code.path) for code in self.fix]
        return labels


class Settled(Row, frozen=True, kw_only=True):
    """A person's decision about a finding. The state "open" takes the earlier ones back, which a seat may do too."""

    finding: str
    state: Literal["dismissed", "deferred", "open"]
    reason: str = ""
    who: str
    time: str
    agent: str | None = None
    change: str = ""  # the id of the change that the person was looking at
    # An override holds only for what its seats had said, about one change: these are its ids and its head.
    only_for: tuple[str, ...] = ()
    seats: tuple[str, ...] = ()
    signer: str = ""  # where it comes from a receipt, the listed key that signed for it

    def labels(self) -> Iterable[str]:
        return [self.finding]


class Remarked(Row, frozen=True, kw_only=True):
    """The author has replied to a finding, or a seat has answered that."""

    finding: str
    remark: Remark
    time: str

    def labels(self) -> Iterable[str]:
        return [self.finding]


class Scripted(Row, frozen=True, kw_only=True):
    """More is known about a finding's script. That never settles the finding."""

    finding: str
    script: str = ""
    repro: Repro | None = None
    time: str

    def labels(self) -> Iterable[str]:
        return [self.finding]


Statement = Raised | Resolved | Settled | Remarked | Scripted  # all that can be said about a finding
AnyRow = Reviewed | Answer | Overridden | Statement


def finding_keys(statement: Statement) -> Iterable[str]:
    return statement.findings if isinstance(statement, Resolved) else [statement.finding]
