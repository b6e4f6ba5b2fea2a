"""What a receipt says. Signed receipts are kept for ever: add fields with defaults, and never change one.

A digest here is the first 32 hex digits of the SHA-256 of `[value]` as compact JSON.
"""

import os
from collections.abc import Iterable
from typing import Literal, NamedTuple
from urllib.parse import quote, unquote_to_bytes

import msgspec
from msgspec import Struct

from panelkit.git.receipts import Envelope, open_envelope
from panelkit.git.repo import Repo
from panelkit.model.change import Entry, Side, change_id
from panelkit.model.decision import Leg
from panelkit.model.review import Severity, State
from panelkit.model.versioned import Versioned
from panelkit.spawn.seats import Seat, needs_proof, vendor_of
from panelkit.store.files import digest

SUBJECT = b"git panel receipt\n\n"  # so that no other commit that a key has signed is taken for one
MAX_FILE_LINES_BYTES = 120_000  # about half of what a receipt may hold


class Seated(Struct, kw_only=True):
    """A seat and its answer. `verdict` is null where it gave none."""

    name: str
    harness: str
    vendor: str  # of the model that answered
    model: str | None
    effort: str
    proof: bool
    setup: dict[str, str]  # digests of the keys that may hold private text; see `seated`
    verdict: str | None = None
    refuses: bool = False
    outage: bool = False
    fallback: str | None = None  # the one that answered in its place
    seated_as: str = ""  # the vendor that it was set up for, where another's model answered


class Accepted(Struct, kw_only=True):
    """An obstacle that was overridden."""

    obstacle: str  # a run's `reason`, or "pause"
    about: str | None  # the name of the seat or the check
    text: str
    reason: str
    who: str
    agent: str | None = None  # the coding agent that did it in that person's name
    key: str = ""  # by which it is known again. Older receipts have it only for a secret

    @property
    def known_by(self) -> str:
        return self.key or ":".join(filter(None, [self.obstacle, self.about]))


class Dismissal(Struct, kw_only=True):
    """A finding that a person has dismissed or deferred, with enough of it to know it again."""

    id: str
    key: str
    state: Literal["dismissed", "deferred"]
    reason: str
    who: str
    agent: str | None
    by_override: bool
    severity: Severity
    title: str
    scenario: str
    seats: list[str]
    path: str | None
    line: int | None
    end_line: int | None
    blob: str  # the id of the file in which those lines count; empty where the finding has no place
    time: str = ""
    signer: str = ""  # where it came from another receipt, the key that signed that one


class Raised(Struct, kw_only=True):
    """What became of a finding, for a team's figures."""

    key: str
    state: State
    seats: list[str]


class Waiver(Struct):
    """A dismissal, deferral, override or pause, as people are told of it."""

    key: str  # of the finding or the obstacle
    kind: str
    what: str
    reason: str
    who: str
    agent: str | None = None
    confirmed_by: str = ""  # a person other than the author

    @property
    def in_words(self) -> str:
        by = self.who
        if self.agent:
            by += f", by the agent {self.agent}"
        if self.confirmed_by not in ("", self.who):
            by += f"; confirmed by {self.confirmed_by}"
        return f'{self.what}: "{self.reason}" ({by})'


def finding_in_brief(name: str, path: str | None, line: int | None, title: str) -> str:
    return " ".join(filter(None, [name, f"{path}:{line}" if path and line else path, title]))


class Receipt(Versioned, kw_only=True):
    # SHA-256 over `<old mode> <old blob> <new mode> <new blob> <path>\0` for each changed path, in byte order of the
    # paths. An absent side is all zeros.
    change: str
    span: str  # see git/coverage.py. In hexadecimal, as JSON readers round large numbers
    base: str  # the trees that were reviewed. After a rebase they differ, and `change` does not
    head: str
    run: str  # in the signer's store
    board: str
    seats: list[Seated]
    readable: bool  # whether any file was left to show
    criteria: int  # how many were judged
    exclude: list[str]  # these three are the patterns that were in force
    private: list[str]
    guidelines: list[str]
    checks: dict[str, str]  # those that passed: name to a digest of the command
    overrides: list[Accepted]
    artifacts: dict[str, str]  # path in the run's folder to SHA-256, by which a signer can show which run it was
    files: list[str] = []  # see `file_lines`
    dismissals: list[Dismissal] = []
    findings: list[Raised] = []
    carried_from: list[str] = []  # the changes whose approval was carried over a rebase to this one
    attributes: dict[str, str] = {}  # where files were hidden as generated: each .gitattributes, with its blob id
    strict: bool = False  # whether `refuses` was judged under `strict`
    pull_request: str = ""  # where a job of `ci` signed it, the request on whose page `who` has answered
    confirmed_by: str = ""  # those who, as that job found, stand behind its waivers beside the author

    @property
    def waived(self) -> list[Dismissal | Accepted]:
        return [*self.dismissals, *self.overrides]

    def accepts(self, obstacle: str, about: str | None = None) -> bool:
        return any((each.obstacle, each.about) == (obstacle, about) for each in self.overrides)

    @property
    def true_overrides(self) -> list[Accepted]:
        """Less the refusals that were settled finding by finding, which `dismissals` has."""
        settled: set[str] = set()
        for dismissal in self.dismissals:
            settled.update(dismissal.seats)
        return [each for each in self.overrides if each.obstacle != "disagree" or each.about not in settled]

    def waivers(self, signer: str, second: str = "") -> list[Waiver]:
        """`second` is another person who stands behind this receipt."""
        waivers = []
        for each in self.dismissals:
            kind: str = "overridden" if each.by_override else each.state
            what = finding_in_brief(each.id, each.path, each.line, each.title)
            who = each.signer or self._named(each.who, signer)
            waivers.append(Waiver(each.key, kind, what, each.reason, who, each.agent, second))
            if not second and each.signer not in ("", signer):
                waivers[-1].confirmed_by = signer
        for accepted in self.true_overrides:
            kind = "paused" if accepted.obstacle == "pause" else "overridden"
            who = self._named(accepted.who, signer)
            waivers.append(Waiver(accepted.known_by, kind, accepted.text, accepted.reason, who, accepted.agent, second))
        return waivers

    def _named(self, who: str, signer: str) -> str:
        return f"{who}, signed for by {signer}" if self.pull_request and who else signer

    def entries(self) -> list[Entry]:
        """The files of its change; none where it lists none, or lists others."""
        entries = []
        for line in self.files:
            fields = line.split(" ")
            if len(fields) != 5:
                return []
            entries.append(Entry(unquote_to_bytes(fields[4]), Side(*fields[:2]), Side(*fields[2:4])))
        return entries if change_id(entries) == self.change else []

    def message(self) -> bytes:
        return SUBJECT + msgspec.json.format(msgspec.json.encode(self)) + b"\n"


class Signed(NamedTuple):
    envelope: Envelope
    receipt: Receipt


def file_lines(entries: Iterable[Entry]) -> list[str]:
    """A line for each file, by which a squash is later seen to be the sum of its parts. Empty for a huge change."""
    lines = [" ".join([*entry.old, *entry.new, quote(entry.raw_path)]) for entry in sorted(entries)]
    return lines if sum(map(len, lines)) <= MAX_FILE_LINES_BYTES else []


def read_receipts(repo: Repo, oids: Iterable[str]) -> list[Signed]:
    """Those of these objects that are receipts. Like any damaged record, the others count as absent."""
    found = []
    for oid in dict.fromkeys(oids):
        envelope = open_envelope(repo, oid)
        if envelope and envelope.message.startswith(SUBJECT):
            try:
                receipt = msgspec.json.decode(envelope.message.removeprefix(SUBJECT), type=Receipt)
                int(receipt.span, 16)
            except (msgspec.DecodeError, ValueError, RecursionError):
                continue
            found.append(Signed(envelope, receipt))
    return found


def seated(seat: Seat, root: str = "", legs: Iterable[Leg] = ()) -> Seated:
    """A seat in terms that are the same in every clone. `root` is where its relative paths were made to start."""
    command = [os.path.normpath(word.removeprefix(root)) for word in seat.command]
    private = {"lens": seat.lens, "url": seat.url, "command": command, "args": seat.args}
    held = Seated(
        name=seat.name,
        harness=seat.harness,
        vendor=vendor_of(seat),
        model=seat.model,
        effort=seat.effort,
        proof=needs_proof(seat),
        setup={key: digest(value) for key, value in private.items() if value},
    )
    for leg in legs:
        if leg.seat == seat.name:
            held.verdict, held.refuses, held.outage, held.fallback = leg.verdict, leg.refuses, leg.outage, leg.fallback
            if leg.vendor != held.vendor:
                held.vendor, held.seated_as = leg.vendor, held.vendor
    return held
