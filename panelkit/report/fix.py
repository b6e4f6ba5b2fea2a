"""What came of `git panel fix`. The records are public JSON."""

from typing import Literal, TextIO

from msgspec import Struct

from panelkit.model.decision import Leg, Outcome, Reason, Step
from panelkit.model.versioned import Versioned
from panelkit.model.words import count
from panelkit.report import phrases
from panelkit.report.screen import Screen

Stop = Literal["approved", "attempts", "budget", "no_progress", "fixer_failed", "incomplete"]


class Attempt(Struct, kw_only=True):
    """One fixer's work in one round. Number 0 is a patch kept from an earlier call."""

    number: int
    seat: str
    lines: int = 0  # added and removed, since the user's change
    outcome: Outcome | None = None  # null where it was not judged
    summary: str = ""
    run: str | None = None  # the review that judged it
    dropped: list[str] = []


class Fix(Versioned, kw_only=True):
    run: str
    outcome: Outcome = "blocked"
    reason: Reason  # a Stop or "not_applied"; where no fixer was called for, the gate's own reason
    summary: str
    patch: str = ""  # only ever an approved one
    patch_file: str | None = None  # that patch, else the best attempt
    change: str | None = None  # the id of the change with the approved patch in it
    applied: bool = False
    attempts: list[Attempt] = []
    legs: list[Leg] = []  # the fixers'
    steps: list[Step] = []
    notices: list[str] = []
    artifacts: str = ""


def print_fix(fix: Fix, stream: TextIO) -> None:
    screen = Screen(stream)
    for attempt in fix.attempts:
        when = f"attempt {attempt.number}" if attempt.number else "kept from before"
        size = f", {count(attempt.lines, 'line')}" if attempt.lines else ""
        tone = phrases.tone(attempt.outcome or "-")
        screen.prose((attempt.summary, tone), lead=[f"  {when}, {attempt.seat}{size}: "], hang=4)
        for dropped in attempt.dropped:
            screen.prose(dropped, lead=[("    left out ", "warn")])
    for leg in fix.legs:
        if leg.status != "OK":
            said = phrases.joined("; ", *phrases.remarks(leg), leg.remedy)
            screen.prose(said, lead=[f"  {leg.seat} ", (f"{phrases.answer(leg)}: ", "warn")], hang=4)
    for notice in fix.notices:
        screen.line(("note: ", "warn"), notice)
    screen.gap()
    headline = "Fixed" if fix.outcome == "pass" else "Not fixed"
    screen.prose((f"{headline}: {fix.summary}.", phrases.tone(fix.outcome)), hang=2)
    for step in fix.steps:
        screen.line(f"  {step.text}{':  ' if step.command else ''}", (step.command, "code"))
