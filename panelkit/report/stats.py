"""How each seat has behaved, to find the one that cries wolf. These records are public JSON."""

from collections import Counter
from collections.abc import Iterable, Mapping
from statistics import median
from typing import NamedTuple, TextIO

from msgspec import Struct
from msgspec.structs import astuple

from panelkit.model.decision import EXIT_CODES, Decision, Leg, Override
from panelkit.model.review import State
from panelkit.model.versioned import Versioned
from panelkit.model.words import count
from panelkit.report import phrases
from panelkit.report.screen import Part, Screen


class FindingStats(Struct, frozen=True):
    """What became of a seat's findings."""

    fixed: int = 0
    withdrawn: int = 0
    dismissed: int = 0
    deferred: int = 0
    open: int = 0


class SeatStats(Struct, kw_only=True):
    """Counts of the times that a seat was asked. An answer counts once, however often it is `reused`."""

    seat: str
    asked: int
    calls: int = 0  # to be asked once may take several: parts, retries and follow-ups
    blocked: int
    blocked_alone: int  # where other seats answered, and none of them blocked
    overridden: int
    failed: int
    reused: int
    median_seconds: float | None
    seconds: float
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    findings: FindingStats = FindingStats()


class Stats(Versioned, kw_only=True):
    runs: int
    outcomes: dict[str, int]
    questions: int  # advice has no verdict, so these are in no other figure
    calls: int
    calls_saved: int
    seats: list[SeatStats]


class _CountedLeg(NamedTuple):
    leg: Leg
    alone: bool
    overridden: bool


def compute(
    decisions: Iterable[Decision], overrides: Iterable[Override], findings: Mapping[str, Counter[State]] | None = None
) -> Stats:
    """The figures of these runs, with the seats in order of name. `findings` has each seat's, by their state."""
    findings = findings or {}
    everything = list(decisions)
    reviews = [decision for decision in everything if decision.change.kind != "question"]
    accepted = {(override.change, obstacle.key) for override in overrides for obstacle in override.accepted}
    by_seat: dict[str, list[_CountedLeg]] = {seat: [] for seat in findings}
    for decision in reviews:
        for leg in decision.legs:
            if leg.cause != "cancelled" or leg.calls:
                by_seat.setdefault(leg.seat, []).append(_count_leg(decision, leg, accepted))
    seats = [_seat_stats(seat, counted, findings.get(seat, Counter())) for seat, counted in sorted(by_seat.items())]
    return Stats(
        runs=len(reviews),
        outcomes={outcome: sum(decision.outcome == outcome for decision in reviews) for outcome in EXIT_CODES},
        questions=len(everything) - len(reviews),
        calls=sum(seat.calls for seat in seats),
        calls_saved=sum(seat.reused for seat in seats),
        seats=seats,
    )


def _count_leg(decision: Decision, leg: Leg, accepted: set[tuple[str, str]]) -> _CountedLeg:
    others = [other for other in decision.legs if other.seat != leg.seat]
    alone = any(other.status == "OK" for other in others) and not any(other.refuses for other in others)
    refusals = (found for found in decision.obstacles if found.seat == leg.seat and found.reason == "disagree")
    overridden = any((decision.change.id, found.key) in accepted for found in refusals)
    return _CountedLeg(leg, leg.refuses and alone, leg.refuses and overridden)


def _calls(leg: Leg) -> int:
    """Older runs did not count them."""
    if leg.calls is None:
        return 0 if leg.reused else 1
    return leg.calls


def _seat_stats(seat: str, counted: list[_CountedLeg], states: Counter[State]) -> SeatStats:
    # A leg that we cancelled says nothing about its seat, but its calls were made.
    asked = [each for each in counted if not each.leg.reused and each.leg.cause != "cancelled"]
    paid = [each.leg for each in counted if _calls(each.leg)]
    legs = [each.leg for each in asked]
    answered = [leg.seconds for leg in legs if leg.status == "OK"]
    inputs = [leg.input_tokens for leg in paid if leg.input_tokens is not None]
    outputs = [leg.output_tokens for leg in paid if leg.output_tokens is not None]
    costs = [leg.cost_usd for leg in paid if leg.cost_usd is not None]
    return SeatStats(
        seat=seat,
        asked=len(asked),
        calls=sum(_calls(leg) for leg in paid),
        blocked=sum(leg.refuses for leg in legs),
        blocked_alone=sum(each.alone for each in asked),
        overridden=sum(each.overridden for each in asked),
        failed=len(legs) - len(answered),
        reused=sum(each.leg.reused for each in counted),
        median_seconds=round(median(answered), 3) if answered else None,
        seconds=round(sum(leg.seconds for leg in legs), 3),
        input_tokens=sum(inputs) if inputs else None,
        output_tokens=sum(outputs) if outputs else None,
        cost_usd=round(sum(costs), 6) if costs else None,
        findings=FindingStats(**{str(state): number for state, number in states.items()}),
    )


# Many runs at a terminal: the overview, the log, and the seats' figures.


_NAMED_IN_LOG = 3
_FINDING_COLUMNS = ("findings of", "fixed", "withdrawn", "dismissed", "deferred", "open")
_COLUMNS = ("seat", "asked", "blocked", "alone", "overridden", "failed", "time", "tokens")


def print_stats(stats: Stats, stream: TextIO) -> None:
    screen = Screen(stream)
    outcomes = ", ".join(f"{number:,} {outcome}" for outcome, number in stats.outcomes.items() if number)
    screen.prose((count(stats.runs, "run"), "strong"), f": {outcomes}" if outcomes else "")
    if stats.seats:
        priced = any(seat.cost_usd is not None for seat in stats.seats)
        head: list[Part] = [(name, "quiet") for name in (*_COLUMNS, *["cost"] * priced)]
        screen.gap()
        screen.table([head, *(_row(seat)[: len(head)] for seat in stats.seats)], indent="", wrap=False)
        screen.gap()
        screen.prose(f"{count(stats.calls, 'call')} made, {stats.calls_saved:,} saved by reuse.")
        screen.prose(("Shares are of the times asked; time is the median of an answer.", "quiet"))
    if rows := [_findings_row(seat) for seat in stats.seats if any(astuple(seat.findings))]:
        screen.gap()
        screen.table([[(name, "quiet") for name in _FINDING_COLUMNS], *rows], indent="", wrap=False)
        screen.gap()
    if stats.questions:
        screen.prose((f"Not counted: {count(stats.questions, 'run')} that only asked for advice.", "quiet"))


def _row(seat: SeatStats) -> list[Part]:
    counts = (seat.blocked, seat.blocked_alone, seat.overridden, seat.failed)
    return [
        (seat.seat, "strong"),
        f"{seat.asked:,}",
        *(f"{number:,} ({number / seat.asked:.0%})" if number else ("0", "quiet") for number in counts),
        "-" if seat.median_seconds is None else phrases.duration(seat.median_seconds),
        _short((seat.input_tokens or 0) + (seat.output_tokens or 0)),
        "-" if seat.cost_usd is None else f"${seat.cost_usd:,.2f}",
    ]


def _findings_row(seat: SeatStats) -> list[Part]:
    counts = astuple(seat.findings)
    shares: list[Part] = [f"{n:,} ({n / sum(counts):.0%})" if n else ("0", "quiet") for n in counts]
    return [(seat.seat, "strong"), *shares]


def _short(number: int) -> str:
    if number >= 999_500:
        return f"{number / 1e6:.1f}M"
    return f"{number / 1e3:.0f}k" if number >= 10_000 else str(number or "-")
