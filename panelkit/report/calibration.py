"""How often each seat, and each combination of seats, blocks known bugs and other changes. Public JSON."""

from collections.abc import Sequence
from itertools import combinations
from math import sqrt
from typing import Literal, TextIO

from msgspec import Struct

from panelkit.model.review import Finding
from panelkit.model.versioned import Versioned
from panelkit.model.words import count, listed
from panelkit.report.phrases import place, tone
from panelkit.report.screen import Part, Screen

Label = Literal["block", "pass"]

Z = 1.959964  # of a 95% interval
APPROXIMATE = (
    "Labels drawn from history are approximate: a commit may have been reverted or fixed for another reason than a "
    "bug, a commit that nothing names may hold one, and a model may have seen public history in training."
)


class Trial(Struct, kw_only=True):
    """One labelled change, and what each seat made of it."""

    label: Label
    what: str
    change: str
    note: str = ""  # the comment in the list, such as the commit that names it
    answers: dict[str, Literal["block", "pass", "failed"]] = {}
    findings: dict[str, list[Finding]] = {}
    runs: dict[str, str] = {}
    failures: dict[str, str] = {}
    skipped: str | None = None  # why no seat can be asked
    unasked: str | None = None  # why some were not asked this time


class Rate(Struct, kw_only=True):
    """`blocked` of `total`, with Wilson's 95% interval. The rest is null where there is no total."""

    blocked: int
    total: int
    rate: float | None = None
    low: float | None = None
    high: float | None = None


class Row(Struct, kw_only=True):
    """A board of these seats. Its rates count the changes that all of them answered."""

    seats: list[str]
    bugs: Rate
    good: Rate  # the changes labelled `pass`, which are only not known to be bad
    failed: int  # changes on which a leg of theirs failed


class Calibration(Versioned, kw_only=True):
    board: str
    complete: bool
    approximate: bool = False
    reversed_fixes: int = 0
    rows: list[Row]
    changes: list[Trial]
    artifacts: str = ""


def rate(blocked: int, total: int) -> Rate:
    if not total:
        return Rate(blocked=0, total=0)
    centre = (blocked + Z * Z / 2) / (total + Z * Z)
    half = Z * sqrt(blocked * (total - blocked) / total + Z * Z / 4) / (total + Z * Z)
    share, low, high = (round(abs(value), 4) for value in (blocked / total, centre - half, centre + half))
    return Rate(blocked=blocked, total=total, rate=share, low=low, high=high)


def tally(board: str, seats: Sequence[str], trials: Sequence[Trial]) -> Calibration:
    asked = [trial for trial in trials if not trial.skipped]
    rows = [_row(group, asked) for size in range(1, len(seats) + 1) for group in combinations(seats, size)]
    complete = bool(asked) and rows[-1].bugs.total + rows[-1].good.total == len(asked)
    return Calibration(board=board, complete=complete, rows=rows, changes=list(trials))


def _row(seats: Sequence[str], trials: Sequence[Trial]) -> Row:
    """A refusal beside a failed leg is left out too: to count only refusals there would raise both rates."""
    said = [(trial.label, {trial.answers.get(seat) for seat in seats}) for trial in trials]

    def of(wanted: Label) -> Rate:
        whole = [answers for label, answers in said if label == wanted and answers <= {"block", "pass"}]
        return rate(sum("block" in answers for answers in whole), len(whole))

    failed = sum("failed" in answers for _, answers in said)
    return Row(seats=list(seats), bugs=of("block"), good=of("pass"), failed=failed)


def print_calibration(result: Calibration, stream: TextIO) -> None:
    from panelkit.report.screen import Screen

    screen = Screen(stream)
    head: list[Part] = [(name, "quiet") for name in ("seats", "bugs blocked", "others blocked", "failed")]
    rows: list[list[Part]] = [
        [(" + ".join(row.seats), "strong"), _cell(row.bugs), _cell(row.good), str(row.failed)] for row in result.rows
    ]
    screen.table([head, *rows], indent="", wrap=False)
    screen.gap()
    screen.prose(("In brackets: 95% intervals. Seats together block where any one of them does.", "quiet"))
    bugs = [trial for trial in result.changes if trial.label == "block"]
    others = [trial for trial in result.changes if trial.label == "pass"]
    _print_trials(screen, "Bugs that a seat passed:", bugs, "pass")
    _print_trials(screen, "Other changes that a seat blocked. It may be right, so judge each finding:", others, "block")
    screen.gap()
    for note in _notes(result):
        screen.prose(note, lead=[("note: ", "warn")])
    screen.line(("artifacts: ", "quiet"), result.artifacts)


def _print_trials(screen: Screen, heading: str, trials: Sequence[Trial], answer: str) -> None:
    """The changes to which a seat gave this answer, each with that seat's findings."""
    trials = [trial for trial in trials if answer in trial.answers.values()]
    if not trials:
        return
    screen.gap()
    screen.prose((heading, "strong"))
    for trial in trials:
        screen.prose(trial.note, lead=["  ", (trial.what, "code"), "  "])
        for seat, given in trial.answers.items():
            if given == answer:
                _print_findings(screen, seat, trial)


def _print_findings(screen: Screen, seat: str, trial: Trial) -> None:
    findings = trial.findings.get(seat)
    if not findings:
        screen.line(f"    {seat}: no findings ", (f"(run {trial.runs[seat]})", "quiet"))
    for finding in findings or []:
        severity = (finding.severity, tone(finding.severity))
        screen.prose(severity, " ", (place(finding), "code"), "  ", finding.title, lead=[f"    {seat}: "])
        if finding.scenario:
            screen.prose((finding.scenario, "quiet"), lead=["      "])


def _cell(found: Rate) -> str:
    if not found.total:
        return "-"
    return f"{found.blocked}/{found.total} {found.rate:.0%} ({found.low:.0%}-{found.high:.0%})"


def _notes(result: Calibration) -> list[str]:
    trials = result.changes
    notes = [APPROXIMATE] if result.approximate else []
    if result.reversed_fixes:
        fixes = count(result.reversed_fixes, "reversed fix", "reversed fixes")
        notes.append(f"The bugs include {fixes}, a weaker label than a regression that a later commit names.")
    for label, rates in (("block", "bugs"), ("pass", "other changes")):
        if not any(trial.label == label and not trial.skipped for trial in trials):
            notes.append(f"There were no {rates} to measure on: add `{label}` lines to a list.")
    for why in dict.fromkeys(trial.skipped for trial in trials if trial.skipped):
        notes.append(f"Skipped, as {why}: {listed(trial.what for trial in trials if trial.skipped == why)}.")
    failures = {seat: detail for trial in trials for seat, detail in trial.failures.items()}
    notes += [f"{seat} failed: {detail}" for seat, detail in failures.items()]
    if unasked := [trial.unasked for trial in trials if trial.unasked]:
        notes.append(f"{count(len(unasked), 'change')} not asked: {unasked[0]}.")
    if failures or unasked:
        notes.append("Those count in no rate. Run this again to ask only for what is missing.")
    return notes
