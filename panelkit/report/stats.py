"""How each seat has behaved, to find the one that cries wolf. These records are public JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from statistics import median
from typing import TextIO

from msgspec import Struct, convert
from msgspec.structs import astuple

from panelkit.model.decision import EXIT_CODES, Decision, Leg, Override
from panelkit.model.review import State
from panelkit.model.versioned import Versioned
from panelkit.model.words import count
from panelkit.report.phrases import duration, optional
from panelkit.report.screen import Part, Screen, heads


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
    asked: int = 0
    calls: int = 0  # to be asked once may take several: parts, retries and follow-ups
    blocked: int = 0
    blocked_alone: int = 0  # where other seats answered, and none of them blocked
    overridden: int = 0
    failed: int = 0
    reused: int = 0
    median_seconds: float | None = None
    seconds: float = 0
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    findings: FindingStats = FindingStats()


class Stats(Versioned, kw_only=True):
    runs: int = 0
    outcomes: dict[str, int]
    questions: int = 0  # advice has no verdict, so these are in no other figure
    calls: int = 0
    calls_saved: int = 0
    seats: list[SeatStats] = []


def compute(
    decisions: Iterable[Decision], overrides: Iterable[Override], findings: Mapping[str, Counter[State]] | None = None
) -> Stats:
    """The figures of these runs, with the seats in order of name. `findings` has each seat's, by their state."""
    findings = findings or {}
    accepted = {(override.change, obstacle.key) for override in overrides for obstacle in override.accepted}
    stats = Stats(outcomes=dict.fromkeys(EXIT_CODES, 0))
    legs: dict[str, list[tuple[Leg, Decision]]] = defaultdict(list)
    for decision in decisions:
        if decision.change.kind == "question":
            stats.questions += 1
            continue
        stats.runs += 1
        stats.outcomes[decision.outcome] += 1
        for leg in decision.legs:
            if leg.cause != "cancelled" or leg.calls:
                legs[leg.seat].append((leg, decision))
    for name in sorted({*legs, *findings}):
        seat = _seat_stats(name, legs[name], accepted)
        seat.findings = convert(findings.get(name, {}), FindingStats)
        stats.seats.append(seat)
        stats.calls += seat.calls
        stats.calls_saved += seat.reused
    return stats


def _seat_stats(name: str, legs: list[tuple[Leg, Decision]], accepted: set[tuple[str, str]]) -> SeatStats:
    seat, times = SeatStats(seat=name), []
    for leg, decision in legs:
        _add_usage(seat, leg)
        seat.reused += leg.reused
        if leg.reused or leg.cause == "cancelled":  # one that we cancelled says nothing about its seat
            continue
        seat.asked += 1
        seat.seconds = round(seat.seconds + leg.seconds, 3)
        if leg.status == "OK":
            times.append(leg.seconds)
        else:
            seat.failed += 1
        if leg.refuses:
            others = [other for other in decision.legs if other.seat != name and other.status == "OK"]
            keys = [each.key for each in decision.obstacles if (each.seat, each.reason) == (name, "disagree")]
            seat.blocked += 1
            seat.blocked_alone += bool(others) and not any(other.refuses for other in others)
            seat.overridden += any((decision.change.id, key) in accepted for key in keys)
    if times:
        seat.median_seconds = round(median(times), 3)
    return seat


def _add_usage(seat: SeatStats, leg: Leg) -> None:
    calls = int(not leg.reused) if leg.calls is None else leg.calls  # the first stored runs did not count them
    seat.calls += calls
    for field in ("input_tokens", "output_tokens", "cost_usd"):
        if calls and (spent := getattr(leg, field)) is not None:
            setattr(seat, field, round((getattr(seat, field) or 0) + spent, 6))


def print_stats(stats: Stats, stream: TextIO) -> None:
    screen = Screen(stream)
    outcomes = ", ".join(f"{number:,} {outcome}" for outcome, number in stats.outcomes.items() if number)
    screen.prose((count(stats.runs, "run"), "strong"), optional(": {}", outcomes))
    if stats.seats:
        screen.gap()
        screen.table(_table_of_answers(stats.seats), indent="", wrap=False)
        screen.gap()
        screen.prose(f"{count(stats.calls, 'call')} made, {stats.calls_saved:,} saved by reuse.")
        screen.prose(("Shares are of the times asked; time is the median of an answer.", "quiet"))
    rows: list[list[Part]] = []
    for seat in stats.seats:
        if total := sum(astuple(seat.findings)):
            rows.append([(seat.seat, "strong"), *_shares(astuple(seat.findings), total)])
    if rows:
        screen.gap()
        screen.table([heads("findings of", *FindingStats.__struct_fields__), *rows], indent="", wrap=False)
        screen.gap()
    if stats.questions:
        screen.prose((f"Not counted: {count(stats.questions, 'run')} that only asked for advice.", "quiet"))


def _table_of_answers(seats: list[SeatStats]) -> list[list[Part]]:
    rows = [heads("seat", "asked", "blocked", "alone", "overridden", "failed", "time", "tokens", "cost")]
    for seat in seats:
        shares = _shares((seat.blocked, seat.blocked_alone, seat.overridden, seat.failed), seat.asked)
        time = "-" if seat.median_seconds is None else duration(seat.median_seconds)
        tokens = _short((seat.input_tokens or 0) + (seat.output_tokens or 0))
        cost = "-" if seat.cost_usd is None else f"${seat.cost_usd:,.2f}"
        rows.append([(seat.seat, "strong"), f"{seat.asked:,}", *shares, time, tokens, cost])
    if all(seat.cost_usd is None for seat in seats):
        for row in rows:
            row.pop()
    return rows


def _shares(numbers: Iterable[int], total: int) -> Iterable[Part]:
    for number in numbers:
        yield f"{number:,} ({number / total:.0%})" if number else ("0", "quiet")


def _short(number: int) -> str:
    if number >= 999_500:
        return f"{number / 1e6:.1f}M"
    if number >= 10_000:
        return f"{number / 1e3:.0f}k"
    return str(number or "-")
