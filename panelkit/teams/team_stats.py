"""A team's figures for a range, from its receipts. The records are public JSON."""

from collections import Counter
from collections.abc import Sequence
from typing import TextIO

from msgspec import Struct

from panelkit.model.versioned import Versioned
from panelkit.model.words import count, listed
from panelkit.report.screen import Part, Screen
from panelkit.teams.receipt import Raised, Receipt
from panelkit.teams.verify import Verification

COLUMNS = ("asked", "overridden", "failed", "fixed", "withdrawn", "dismissed", "deferred")


class TeamSeatStats(Struct, kw_only=True):
    """The first three count receipts, and the others the seat's findings by what became of them."""

    seat: str
    asked: int
    overridden: int
    failed: int
    fixed: int
    withdrawn: int
    dismissed: int
    deferred: int


class TeamStats(Versioned, kw_only=True):
    commits: int
    uncovered: int
    nothing_to_review: int
    receipts: int
    overridden: int  # receipts with an override or a pause
    signers: dict[str, int]  # how many receipts each has signed
    seats: list[TeamSeatStats]


def team_stats(verification: Verification, receipts: Sequence[Receipt]) -> TeamStats:
    """`receipts` are those that count, oldest first. A finding that several of them name counts once, as it ended."""
    findings: dict[str, Raised] = {}
    names: set[str] = set()
    for receipt in receipts:
        findings |= {finding.key: finding for finding in receipt.findings}
        for dismissal in receipt.dismissals:
            if dismissal.by_override:
                findings.pop(dismissal.key, None)
        names.update(seat.name for seat in receipt.seats)
    for finding in findings.values():
        names.update(finding.seats)
    signers = {counted.receipt: counted.signer for counted in verification.receipts}
    return TeamStats(
        commits=verification.commits,
        uncovered=len(verification.uncovered),
        nothing_to_review=len({exempt.commit for exempt in verification.nothing_to_review}),
        receipts=len(receipts),
        overridden=sum(bool(receipt.true_overrides or _overridden_seats(receipt)) for receipt in receipts),
        signers=dict(Counter(signers.values()).most_common()),
        seats=[_seat_stats(name, receipts, list(findings.values())) for name in sorted(names)],
    )


def _overridden_seats(receipt: Receipt) -> set[str | None]:
    """A refusal that dismissals have lifted counts as those, and not as an override too."""
    seats = {accepted.about for accepted in receipt.true_overrides if accepted.obstacle == "disagree"}
    return seats.union(*(dismissal.seats for dismissal in receipt.dismissals if dismissal.by_override))


def _seat_stats(name: str, receipts: Sequence[Receipt], findings: Sequence[Raised]) -> TeamSeatStats:
    answers = []
    for receipt in receipts:
        if receipt.readable:
            answers += [seat for seat in receipt.seats if seat.name == name]
    states = Counter(finding.state for finding in findings if name in finding.seats)
    return TeamSeatStats(
        seat=name,
        asked=len(answers),
        overridden=sum(name in _overridden_seats(receipt) for receipt in receipts),
        failed=sum(seat.verdict is None for seat in answers),
        fixed=states["fixed"],
        withdrawn=states["withdrawn"],
        dismissed=states["dismissed"],
        deferred=states["deferred"],
    )


def print_team_stats(stats: TeamStats, stream: TextIO) -> None:
    screen = Screen(stream)
    totals = f", {count(stats.receipts, 'receipt')}, {stats.overridden:,} overridden"
    screen.prose((count(stats.commits, "commit"), "strong"), totals)
    if stats.seats:
        rows: list[list[Part]] = [[(name, "quiet") for name in ("seat", *COLUMNS)]]
        for seat in stats.seats:
            rows.append([(seat.seat, "strong"), *(f"{getattr(seat, name):,}" for name in COLUMNS)])
        screen.gap()
        screen.table(rows, indent="", wrap=False)
        screen.gap()
        screen.prose(("The first three columns count receipts, and the others findings.", "quiet"))
    if stats.signers:
        screen.prose(f"Signed by {listed(f'{signer} ({number:,})' for signer, number in stats.signers.items())}.")
    if stats.nothing_to_review:
        screen.prose(f"{count(stats.nothing_to_review, 'commit')} with nothing to review.")
    if stats.uncovered:
        screen.prose((f"Not counted: {count(stats.uncovered, 'commit')} without a receipt that counts.", "warn"))
