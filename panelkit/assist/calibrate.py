"""Measuring a board: every seat on every labelled change, through the gate, in a store of its own."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import combinations
from math import sqrt
from typing import Literal, TextIO

import msgspec
from msgspec import Struct

from panelkit.assist.samples import Label, Sample
from panelkit.bundle.instructions import instructions
from panelkit.config.boards import ResolvedBoard
from panelkit.config.policy import Policy
from panelkit.gate.budget import Budget, estimate
from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review
from panelkit.gate.prompts import prompt_builder
from panelkit.gate.reuse import Reading, readings, whole_leg
from panelkit.gate.review import Review, start_review
from panelkit.git.branches import Tip
from panelkit.git.scratch import scratch
from panelkit.model.change import printable
from panelkit.model.decision import Leg, Obstacle
from panelkit.model.errors import PanelError, UsageError
from panelkit.model.review import Finding
from panelkit.model.rows import Raised
from panelkit.model.versioned import Versioned
from panelkit.model.words import count, listed
from panelkit.report.escape import as_json
from panelkit.report.phrases import place, tone
from panelkit.report.screen import Part, Screen
from panelkit.secrets.detect import new_secrets
from panelkit.spawn.seats import Board, Seat
from panelkit.store.files import Store

FOLDER = "calibration"
MOST_SEATS = 8  # which makes 255 combinations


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


@dataclass
class _Task:
    sample: Sample
    trial: Trial
    due: list[Seat] = field(default_factory=list)
    calls: int = 0
    tokens: int = 0


class Calibrator:
    """Making one costs no call: it finds what earlier calls have answered, and what is left to ask."""

    def __init__(self, context: ReviewContext, samples: Sequence[Sample], *, dry_run: bool = False) -> None:
        if not context.seats and not dry_run:
            raise PanelError("no reviewer is installed", "Install codex, claude or gemini and log in, then try again.")
        if len(context.seats) > MOST_SEATS:
            raise UsageError(f"the board has {len(context.seats)} seats", f"Measure at most {MOST_SEATS} at a time.")
        if not dry_run:
            context.config.require_trust()
        self._context = _apart(context)
        self._tasks = [self._prepare(sample) for sample in samples]
        self.calls = sum(task.calls for task in self._tasks)
        self.tokens = sum(task.tokens for task in self._tasks)
        self.reused = sum(len(task.trial.answers) for task in self._tasks)

    def _prepare(self, sample: Sample) -> _Task:
        context, change = _as_of(self._context, sample), sample.change
        trial = Trial(label=sample.label, what=printable(sample.what), change=change.id, note=sample.note)
        task = _Task(sample, trial)
        with scratch(context.repo) as git:
            started = start_review(context, change, git)
            if not started.redacted.shown:
                trial.skipped = "it has nothing to review"
            elif new_secrets(context.config, context.scanner, change, started.notes):
                trial.skipped = "it adds a secret"
            elif isinstance(builder := prompt_builder(started, []), Obstacle):
                trial.skipped = "it is too large to review"
            else:
                _record_stored_answers(trial, started)
                task.due = [seat for seat in context.seats if seat.name not in trial.answers]
                prompts = [instructions(change.kind) + part.text for part in builder.whole()] * len(task.due)
                task.calls, task.tokens = len(prompts), estimate(prompts)
        return task

    def run(self, *, drawn: bool) -> Calibration:
        context, due = self._context, [task for task in self._tasks if task.due]
        budget = Budget(context.settings.budget_tokens)
        for number, task in enumerate(due, 1):
            context.progress.say(f"change {number} of {len(due)}: {task.trial.what}")
            self._ask(task, budget)
        result = tally(context.choice.board.name, [seat.name for seat in context.seats], [t.trial for t in self._tasks])
        result.approximate = drawn or any(task.sample.form != "whole" for task in self._tasks)
        result.reversed_fixes = sum(task.sample.form == "revert" for task in self._tasks)
        result.artifacts = printable(str(context.store.root))
        context.store.write("calibration.json", as_json(result))
        return result

    def _ask(self, task: _Task, budget: Budget) -> None:
        """Only the seats that are due, and with `fresh`: else one seat's refusal would keep the others unasked."""
        context = _as_of(self._context, task.sample)
        asking = replace(context, choice=ResolvedBoard(Board(context.choice.board.name, task.due), 1))
        asking.options, asking.scanner = replace(context.options, fresh=True), context.scanner
        decision = review(asking, task.sample.change, budget)
        for leg in decision.legs:
            if not leg.reused:
                _record(task.trial, leg)
        # The decision joins the findings of its seats, and each seat's own are wanted.
        asking.options = replace(asking.options, fresh=False)
        with scratch(context.repo) as git:
            _record_stored_answers(task.trial, start_review(_as_of(asking, task.sample), task.sample.change, git))
        if decision.unasked:
            task.trial.unasked = "; ".join(o.text for o in decision.obstacles if not o.seat and o.reason != "vendors")


def _apart(context: ReviewContext) -> ReviewContext:
    """A context that shares no answer with the real one, and in which each seat speaks for itself alone."""
    store = Store(context.store.path(f"{FOLDER}/.", create=True))
    settings = msgspec.structs.replace(context.settings, fail_fast=False, checks=(), require_notes=False)
    board = Board(context.choice.board.name, [replace(seat, fallback=None) for seat in context.seats])
    config = replace(context.config, store=store, settings=settings)
    return ReviewContext(config, ResolvedBoard(board, 1), context.progress, context.options)


def _as_of(context: ReviewContext, sample: Sample) -> ReviewContext:
    """The same context with the rules files of the sample's own time. Today's may describe the very bug."""
    tip = Tip(sample.parent[:12], sample.parent) if sample.parent else None
    earlier = replace(context, config=replace(context.config, policy=Policy(context.repo, tip)))
    earlier.options = replace(context.options, is_trial=True, is_alone=True)
    earlier.scanner = context.scanner
    return earlier


def _record_stored_answers(trial: Trial, started: Review) -> None:
    """Record the stored answer of each seat, unless its call has just failed."""
    for seat, reading in readings(started).items():
        if reading.is_complete and seat not in trial.failures:
            _record(trial, msgspec.structs.replace(whole_leg(reading.legs), seat=seat))
            trial.findings[seat] = _findings_in(reading, started)


def _findings_in(reading: Reading, started: Review) -> list[Finding]:
    """In the seat's own words."""
    given = {(answer.version.run, answer.seat_key) for answer in reading.parts.values()}
    findings = {}
    for said in started.context.record.statements([started.change.head, f"change:{started.change.id}"]):
        if isinstance(said, Raised) and (said.version.run, said.seat_key) in given:
            findings[said.finding] = msgspec.structs.replace(said.words, key=said.finding, seats=[said.seat])
    return list(findings.values())


def _record(trial: Trial, leg: Leg) -> None:
    trial.runs[leg.seat] = leg.run
    if leg.status == "OK":
        trial.answers[leg.seat] = "block" if leg.refuses else "pass"
    else:
        trial.answers[leg.seat] = "failed"
        trial.failures[leg.seat] = leg.detail or leg.status


# How often each seat, and each combination of seats, blocks known bugs and other changes. Public JSON.


Z = 1.959964  # of a 95% interval
APPROXIMATE = (
    "Labels drawn from history are approximate: a commit may have been reverted or fixed for another reason than a "
    "bug, a commit that nothing names may hold one, and a model may have seen public history in training."
)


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
                _print_findings_of(screen, seat, trial)


def _print_findings_of(screen: Screen, seat: str, trial: Trial) -> None:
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
