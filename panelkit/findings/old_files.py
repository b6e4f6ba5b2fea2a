"""The files that releases before the record kept. Only the fields that still matter are read."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, Literal

import msgspec
from msgspec import Struct

from panelkit.model.decision import Decision, Leg, Override
from panelkit.model.review import Finding, Severity


class Place(Struct):
    tree: str
    path: str | None = None
    line: int | None = None
    end_line: int | None = None


class Settlement(Struct, frozen=True, kw_only=True):
    state: Literal["dismissed", "deferred", "open"]
    reason: str
    who: str
    time: str
    agent: str | None = None
    change: str = ""
    this_change_only: bool = False


class Resolution(Struct):
    state: Literal["fixed", "withdrawn"]
    step: int


class Tracked(Struct, kw_only=True):
    """A finding in a ledger. `origin`, `change`, `base` and `run` say where it was last raised."""

    finding: Finding
    keys: list[str]  # of every copy of it in the seats' answers; the first is its own
    raised_by: dict[str, Severity]
    resolved_by: dict[str, Resolution] = {}
    settlements: list[Settlement] = []
    origin: Place
    change: str
    base: str
    run: str
    criteria: tuple[str, ...] = ()


class Seen(Struct):
    head: str
    round_key: str


class Ledger(Struct):
    """The findings of one branch, which numbered them by itself."""

    key: str  # a digest of the branch's name
    findings: list[Tracked] = []
    versions: dict[str, int] = {}  # the ids of the changes and trees that were reviewed, each with its latest step
    seen: dict[str, Seen] = {}  # by seat key, what it last read in full


class Round(Struct):
    """What was open on a branch, before there were ledgers."""

    key: str
    change: str = ""
    base: str = ""
    heads: list[str] = []
    findings: list[Finding] = []
    prose: dict[str, str] = {}  # by seat, for refusals without a blocking finding


class Part(Struct):
    leg: Leg
    findings: list[Finding] = []  # before there were ledgers, these had no keys
    resolved_keys: list[str] = []


class StoredAnswer(Struct):
    change: str
    seat: str  # its key
    question: str
    run: str
    time: str
    split: str
    count: int
    parts: dict[int, Part]
    follow_ups: list[Part] = []


class Unsettled(Struct):
    seat: str
    replies: dict[int, str]


class Pass(Struct):
    change: str
    rules: str
    run: str
    criteria: list[str]


class Approval(Struct):
    change: str
    base: str
    head: str
    pass_key: str
    criteria: dict[str, str]
    shown: tuple[str, ...]


class Approvals(Struct):
    newest_first: list[Approval] = []


class RefusedTree(Struct):
    change: str
    builds_on: tuple[str, ...]


class StoredOverride(Override, kw_only=True):
    findings: list[str] | None = None  # the keys of those that it dismisses; None before there were ledgers


class CommentState(Struct):
    """What a pull request's comment held."""

    ledger: Ledger | None = None
    records: dict[str, msgspec.Raw] = {}  # by their names in the store
    approvals: list[Approval] = []


@dataclass
class OldRecords:
    """Each by the name of its file."""

    ledgers: dict[str, Ledger] = field(default_factory=dict)
    rounds: dict[str, Round] = field(default_factory=dict)
    answers: dict[str, StoredAnswer] = field(default_factory=dict)
    unsettled: dict[str, Unsettled] = field(default_factory=dict)
    passes: dict[str, Pass] = field(default_factory=dict)
    approvals: dict[str, Approvals] = field(default_factory=dict)
    refused: dict[str, RefusedTree] = field(default_factory=dict)
    overrides: dict[str, StoredOverride] = field(default_factory=dict)
    runs: dict[str, Decision] = field(default_factory=dict)
    spans: list[int] = field(default_factory=list)
    damaged: list[str] = field(default_factory=list)


def read_files(files: Mapping[str, bytes]) -> OldRecords:
    """`files` are by their names in the store."""
    old = OldRecords()
    kinds: list[tuple[str, type, dict[str, Any]]] = [
        ("ledgers/*.json", Ledger, old.ledgers),
        ("rounds/*.json", Round, old.rounds),
        ("changes/*/answer-*.json", StoredAnswer, old.answers),
        ("changes/*/unsettled-*.json", Unsettled, old.unsettled),
        ("changes/*/pass-*.json", Pass, old.passes),
        ("approvals.json", Approvals, old.approvals),
        ("refused/trees/*/*.json", RefusedTree, old.refused),
        ("overrides/*/*.json", StoredOverride, old.overrides),
        ("runs/*/decision.json", Decision, old.runs),
    ]
    for name, data in sorted(files.items()):
        folder, file = os.path.split(name)
        if folder == "spans" and file.isdecimal():
            old.spans.append(int(file))
        for pattern, kind, found in kinds:
            if fnmatchcase(name, pattern):
                try:
                    found[name] = msgspec.json.decode(data, type=kind)
                except (msgspec.DecodeError, UnicodeError):
                    old.damaged.append(name)
    if "rounds-migrated" in files:  # the ledgers have taken them over
        old.rounds.clear()
    return old


def read_comment(state: bytes) -> OldRecords:
    """From the JSON in a pull request's comment. Raises `msgspec.DecodeError` where that is something else."""
    held = msgspec.json.decode(state, type=CommentState)
    old = read_files({name: bytes(data) for name, data in held.records.items() if name.startswith("changes/")})
    old.approvals["approvals.json"] = Approvals(held.approvals)
    if held.ledger:
        old.ledgers["ledger"] = held.ledger
    return old
