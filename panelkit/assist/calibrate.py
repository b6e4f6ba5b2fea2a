"""Measuring a board: every seat on every labelled change, through the gate, in a store of its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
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
from panelkit.report.screen import Screen, heads
from panelkit.secrets.detect import scan_change
from panelkit.spawn.seats import Board, Seat
from panelkit.store.files import Store

FOLDER = "calibration"
MOST_SEATS = 8  # which makes 255 combinations
Z = 1.959964  # of a 95% interval
APPROXIMATE = (
    "Labels drawn from history are approximate: a commit may have been reverted or fixed for another reason than a "
    "bug, a commit that nothing names may hold one, and a model may have seen public history in training."
)


# The result. These records are public JSON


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


# Asking


class Calibrator:
    """Making one costs no call: it finds what earlier calls have answered, and what is left to ask."""

    def __init__(self, context: ReviewContext, samples: Sequence[Sample], *, dry_run: bool = False) -> None:
        if not context.seats and not dry_run:
            raise PanelError("no reviewer is installed", "Install codex, claude or gemini and log in, then try again.")
        if len(context.seats) > MOST_SEATS:
            raise UsageError(f"the board has {len(context.seats)} seats", f"Measure at most {MOST_SEATS} at a time.")
        if not dry_run:
            context.config.require_trust()
        store = Store(context.store.path(f"{FOLDER}/.", create=True))  # it shares no answer with the real one
        settings = msgspec.structs.replace(context.settings, fail_fast=False, checks=(), require_notes=False)
        self._context = replace(context, config=msgspec.structs.replace(context.config, store=store, settings=settings))
        self._board = context.choice.board.name
        self._samples = samples
        self._due: list[tuple[Sample, Trial, list[Seat]]] = []
        self.calls = self.tokens = self.reused = 0
        self.trials = list(map(self._prepare, samples))

    def _context_for(self, sample: Sample, seats: Sequence[Seat], *, fresh: bool) -> ReviewContext:
        """Each seat speaks for itself alone. The rules files are of the sample's time: today's may describe the bug."""
        context = self._context
        tip = Tip(sample.parent[:12], sample.parent) if sample.parent else None
        config = msgspec.structs.replace(context.config, policy=Policy(context.repo, tip))
        choice = ResolvedBoard(Board(self._board, [replace(seat, fallback=None) for seat in seats]), 1)
        options = msgspec.structs.replace(context.options, is_trial=True, is_alone=True, fresh=fresh)
        earlier = ReviewContext(config, choice, context.progress, options)
        earlier.scanner = context.scanner
        return earlier

    def _prepare(self, sample: Sample) -> Trial:
        context = self._context_for(sample, self._context.seats, fresh=self._context.options.fresh)
        change, note = sample.change, context.scanner.mask_text(sample.note)  # it may be a commit's subject
        trial = Trial(label=sample.label, what=printable(sample.what), change=change.id, note=note)
        with scratch(context.repo) as git:
            started = start_review(context, change, git)
            if not started.redacted.shown:
                trial.skipped = "it has nothing to review"
            elif scan_change(context.config, context.scanner, change, started.notes).secrets:
                trial.skipped = "it adds a secret"
            elif isinstance(builder := prompt_builder(started, []), Obstacle):
                trial.skipped = "it is too large to review"
            else:
                _record_stored_answers(trial, started)
                self.reused += len(trial.answers)
                if due := [seat for seat in context.seats if seat.name not in trial.answers]:
                    prompts = [instructions(change.kind) + part.text for part in builder.whole()] * len(due)
                    self.calls += len(prompts)
                    self.tokens += estimate(prompts)
                    self._due.append((sample, trial, due))
        return trial

    def run(self, *, drawn: bool) -> Calibration:
        context, budget = self._context, Budget(self._context.settings.budget_tokens)
        for number, (sample, trial, seats) in enumerate(self._due, 1):
            context.progress.say(f"change {number} of {len(self._due)}: {trial.what}")
            self._ask(sample, trial, seats, budget)
        result = tally(self._board, [seat.name for seat in context.seats], self.trials)
        forms = [sample.form for sample in self._samples]
        result.approximate = drawn or set(forms) != {"whole"}
        result.reversed_fixes = forms.count("revert")
        result.artifacts = printable(str(context.store.root))
        context.store.write("calibration.json", as_json(result))
        return result

    def _ask(self, sample: Sample, trial: Trial, seats: Sequence[Seat], budget: Budget) -> None:
        """Only the seats that are due, and with `fresh`: else one seat's refusal would keep the others unasked."""
        decision = review(self._context_for(sample, seats, fresh=True), sample.change, budget)
        for leg in decision.legs:
            if not leg.reused:
                _record(trial, leg)
        # The decision joins the findings of its seats, and each seat's own are wanted.
        context = self._context_for(sample, seats, fresh=False)
        with scratch(context.repo) as git:
            _record_stored_answers(trial, start_review(context, sample.change, git))
        if decision.unasked:
            trial.unasked = "; ".join(o.text for o in decision.obstacles if not o.seat and o.reason != "vendors")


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


# How often each seat, and each combination of seats, blocks known bugs and other changes


def rate(blocked: int, total: int) -> Rate:
    if not total:
        return Rate(blocked=0, total=0)
    centre = (blocked + Z * Z / 2) / (total + Z * Z)
    half = Z * sqrt(blocked * (total - blocked) / total + Z * Z / 4) / (total + Z * Z)
    low, high = round(abs(centre - half), 4), round(centre + half, 4)
    return Rate(blocked=blocked, total=total, rate=round(blocked / total, 4), low=low, high=high)


def tally(board: str, seats: Sequence[str], trials: Sequence[Trial]) -> Calibration:
    asked = [trial for trial in trials if not trial.skipped]
    rows = []
    for size in range(1, len(seats) + 1):
        for group in combinations(seats, size):
            rows.append(_row(group, asked))
    complete = bool(asked) and rows[-1].bugs.total + rows[-1].good.total == len(asked)
    return Calibration(board=board, complete=complete, rows=rows, changes=list(trials))


def _row(seats: Sequence[str], trials: Sequence[Trial]) -> Row:
    """A refusal beside a failed leg is left out too: to count only refusals there would raise both rates."""
    blocks: dict[Label, list[bool]] = {"block": [], "pass": []}
    failed = 0
    for trial in trials:
        answers = {trial.answers.get(seat) for seat in seats}
        failed += "failed" in answers
        if answers <= {"block", "pass"}:
            blocks[trial.label].append("block" in answers)
    bugs, good = blocks["block"], blocks["pass"]
    return Row(seats=list(seats), bugs=rate(sum(bugs), len(bugs)), good=rate(sum(good), len(good)), failed=failed)


def print_calibration(result: Calibration, stream: TextIO) -> None:
    screen, rows = Screen(stream), [heads("seats", "bugs blocked", "others blocked", "failed")]
    for row in result.rows:
        rows.append([(" + ".join(row.seats), "strong"), _cell(row.bugs), _cell(row.good), str(row.failed)])
    screen.table(rows, indent="", wrap=False)
    screen.gap()
    screen.prose(("In brackets: 95% intervals. Seats together block where any one of them does.", "quiet"))
    _print_surprises(screen, result, "pass", "Bugs that a seat passed:")
    heading = "Other changes that a seat blocked. It may be right, so judge each finding:"
    _print_surprises(screen, result, "block", heading)
    screen.gap()
    for note in _notes(result):
        screen.prose(note, lead=[("note: ", "warn")])
    screen.line(("artifacts: ", "quiet"), result.artifacts)


def _print_surprises(screen: Screen, result: Calibration, answer: Label, heading: str) -> None:
    """The changes to which a seat gave this answer against their label, each with that seat's findings."""
    trials = [trial for trial in result.changes if trial.label != answer and answer in trial.answers.values()]
    if trials:
        screen.gap()
        screen.prose((heading, "strong"))
    for trial in trials:
        screen.prose(trial.note, lead=["  ", (trial.what, "code"), "  "])
        for seat, given in trial.answers.items():
            if given == answer:
                _print_findings(screen, seat, trial)


def _print_findings(screen: Screen, seat: str, trial: Trial) -> None:
    findings = trial.findings.get(seat, [])
    if not findings:
        screen.line(f"    {seat}: no findings ", (f"(run {trial.runs[seat]})", "quiet"))
    for finding in findings:
        severity = (finding.severity, tone(finding.severity))
        screen.prose(severity, " ", (place(finding), "code"), "  ", finding.title, lead=[f"    {seat}: "])
        if finding.scenario:
            screen.prose((finding.scenario, "quiet"), lead=["      "])


def _cell(found: Rate) -> str:
    if not found.total:
        return "-"
    return f"{found.blocked}/{found.total} {found.rate:.0%} ({found.low:.0%}-{found.high:.0%})"


def _notes(result: Calibration) -> Iterator[str]:
    skipped: dict[str, list[str]] = {}
    labels, failures, unasked = set(), {}, []
    for trial in result.changes:
        failures.update(trial.failures)
        if trial.skipped:
            skipped.setdefault(trial.skipped, []).append(trial.what)
        else:
            labels.add(trial.label)
        if trial.unasked:
            unasked.append(trial.unasked)

    if result.approximate:
        yield APPROXIMATE
    if result.reversed_fixes:
        fixes = count(result.reversed_fixes, "reversed fix", "reversed fixes")
        yield f"The bugs include {fixes}, a weaker label than a regression that a later commit names."
    for label, rates in (("block", "bugs"), ("pass", "other changes")):
        if label not in labels:
            yield f"There were no {rates} to measure on: add `{label}` lines to a list."
    for why, changes in skipped.items():
        yield f"Skipped, as {why}: {listed(changes)}."
    for seat, detail in failures.items():
        yield f"{seat} failed: {detail}"
    if unasked:
        yield f"{count(len(unasked), 'change')} not asked: {unasked[0]}."
    if failures or unasked:
        yield "Those count in no rate. Run this again to ask only for what is missing."
