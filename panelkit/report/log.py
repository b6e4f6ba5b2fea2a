"""Many runs at a terminal: the overview, the log, and the seats' figures."""

import os
import re
from collections.abc import Sequence
from typing import TextIO

from msgspec.structs import astuple

from panelkit.model.decision import Decision, Override
from panelkit.model.versioned import BranchState
from panelkit.model.words import count
from panelkit.report import phrases
from panelkit.report.screen import Part, Screen
from panelkit.report.stats import SeatStats, Stats

_NAMED = 3
_FINDING_COLUMNS = ("findings of", "fixed", "withdrawn", "dismissed", "deferred", "open")
_COLUMNS = ("seat", "asked", "blocked", "alone", "overridden", "failed", "time", "tokens")


def print_overview(rows: Sequence[BranchState], stream: TextIO) -> None:
    """As `git branch -v` does it. Where a terminal is too narrow, a row's command goes on a line of its own."""
    screen = Screen(stream)
    table: list[list[Part]] = []
    for row in rows:
        mark, place = " ", ""
        if row.current:
            mark = "*"
        elif row.worktree:
            mark, place = "+", f"in {_from_here(row.worktree)}"
        name = (f"{mark} {row.branch or '(detached)'}", "strong" if row.current else "")
        detail = ", ".join(filter(None, [row.detail, place]))
        table.append([name, (row.state, phrases.tone(row.state)), detail, (row.next, "code")])
    screen.table_or_lines(table)


def _from_here(folder: str) -> str:
    return min(os.path.relpath(folder), folder, key=len)


def print_log(decisions: Sequence[Decision], overrides: Sequence[Override], stream: TextIO) -> None:
    """A line for each run, and under it who overrode it or dismissed its findings, and why."""
    screen = Screen(stream)
    by_run = {override.run: override for override in overrides}
    outcomes = ["advice" if d.change.kind == "question" and d.outcome == "pass" else d.outcome for d in decisions]
    width = max(map(len, outcomes), default=0)
    for decision, outcome in zip(decisions, outcomes, strict=True):
        lead: list[Part] = [(decision.run, "code"), "  ", (outcome.ljust(width + 2), phrases.tone(decision.outcome))]
        let_through = " (warn mode)" if decision.outcome != "pass" and decision.exit_code == 0 else ""
        label = decision.change.label or decision.change.kind
        if decision.change.branch and not re.search(rf"[/. ]{re.escape(decision.change.branch)}(,|$)", label):
            label += f", on {decision.change.branch}"
        if decision.fresh and decision.agent:
            label += f", asked again with --fresh by {decision.agent}"
        screen.prose((f"{label}: ", "quiet"), (decision.summary or decision.reason) + let_through, lead=lead)
        if override := by_run.get(decision.run):
            through = f", through {override.agent}" if override.agent else ""
            accepted = [f"overridden by {override.who}{through}: {override.reason}"]
        elif decision.reason == "overridden" and not decision.lifted:
            accepted = []  # the override stands under the run that it was made for
        else:
            accepted = phrases.dismissals(decision.findings, _NAMED)
        for line in accepted:
            screen.prose((line, "warn"), lead=[" " * (len(decision.run) + width + 4)])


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
