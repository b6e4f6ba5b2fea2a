"""From a block to a patch that the checks and the board have passed, in rounds of editing and judging."""

import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple, TextIO

import msgspec
from msgspec import Struct, structs

from panelkit.assist.fixers import Fixer, Goal, denied, take_edits, throw_away_copy
from panelkit.assist.session import Session
from panelkit.bundle.instructions import prompt
from panelkit.gate.command_name import program
from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review
from panelkit.gate.redacted import RedactedChange
from panelkit.gate.selection import WHERE_TO_LOOK, select
from panelkit.gate.status import planned_review
from panelkit.git.diffs import count_lines, hunks_of
from panelkit.git.runner import GitError
from panelkit.git.scratch import Scratch, scratch
from panelkit.git.snapshot import Copy
from panelkit.git.worktree import apply_patch, holds, patch_between, with_head
from panelkit.model.change import Change, decode, printable
from panelkit.model.decision import Decision, Leg, Outcome, Reason, Step
from panelkit.model.errors import UsageError
from panelkit.model.review import Finding
from panelkit.model.rows import Answer
from panelkit.model.versioned import Versioned
from panelkit.model.words import count, listed
from panelkit.report import phrases
from panelkit.report.escape import as_json
from panelkit.report.screen import Screen
from panelkit.spawn.seats import Seat
from panelkit.store.activity import remember
from panelkit.store.caches import KeptFix, drop_fix, load_fix, save_fix
from panelkit.store.files import digest
from panelkit.store.runs import load_run

DROPS_NAMED = 20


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


class Candidate(NamedTuple):
    attempt: Attempt
    change: Change
    patch: bytes


class Judged(NamedTuple):
    candidate: Candidate
    decision: Decision

    @property
    def distance(self) -> tuple[bool, int, int, int, int]:
        """From an approval: the least is the best."""
        decision = self.decision
        return (
            decision.outcome != "pass",
            sum(not check.passed for check in decision.checks),
            sum(leg.refuses for leg in decision.legs),
            len(decision.blocking_findings),
            self.candidate.attempt.lines,
        )


@dataclass
class Race:
    session: Session
    git: Scratch
    change: Change
    copies: Mapping[str, Copy]
    goal: Goal
    attempts: list[Attempt] = field(default_factory=list)
    judged: list[Judged] = field(default_factory=list)

    @property
    def _terms(self) -> str:
        return digest(self.change.head, denied(self.session.context), *sorted(each.key for each in self.goal.named))

    def resume(self, fixer: Fixer) -> Stop | None:
        """Judge the candidate that an earlier call left unrefused. That costs nothing if it was approved."""
        kept = load_fix(self.session.context.store, self.change.id, self._terms)
        if kept is None or not self.git.repo.objects.info(kept.tree):
            return None
        self.attempts.append(Attempt(number=0, seat=kept.seat))
        return self._judge(self._candidate(self.attempts[0], kept.tree), fixer)

    def run(self, fixers: Sequence[Fixer], rounds: int) -> Stop:
        for number in range(1, rounds + 1):
            self.session.context.progress.say(f"attempt {number} of {rounds}")
            redacted_by_seat = {fixer.seat.name: self._redacted(fixer.change) for fixer in fixers}
            finished = self._edit(fixers, redacted_by_seat, number)
            if not finished:
                return "budget" if self.session.out_of_budget else "fixer_failed"
            fixers, candidates = [], []
            for fixer in finished:
                attempt = Attempt(number=number, seat=fixer.seat.name)
                if tree := self._take(fixer, redacted_by_seat[attempt.seat], attempt):
                    fixers.append(fixer)
                    if tree != fixer.change.head:
                        candidates.append((self._candidate(attempt, tree), fixer))
            # Smallest first, so the first approval is the one wanted, and the rest cost nothing.
            for candidate, fixer in sorted(candidates, key=lambda pair: (pair[0].attempt.lines, len(pair[0].patch))):
                if stop := self._judge(candidate, fixer):
                    return stop
            if not fixers:
                return "no_progress"
        return "attempts"

    def _redacted(self, change: Change) -> RedactedChange:
        context = self.session.context
        return RedactedChange(self.git, context.scanner, context.settings, change.entries, change.head)

    def _edit(
        self, fixers: Sequence[Fixer], redacted_by_seat: Mapping[str, RedactedChange], number: int
    ) -> list[Fixer]:
        """Returns those that finished. What a failed one wrote may be half done, and is not read."""
        context, seats = self.session.context, [fixer.seat for fixer in fixers]
        briefs = {fixer.seat.name: fixer.brief(context, redacted_by_seat[fixer.seat.name]) for fixer in fixers}
        for seat, redacted in redacted_by_seat.items():
            self.copies[seat].reset(redacted.snapshot.tree)
        patterns = " ".join(f"`{pattern}`" for listed in denied(context).values() for pattern in listed)
        told, stage = prompt("fix", denied=patterns), f"attempt {number}"
        replies = self.session.ask(seats, told, briefs[seats[0].name], own=briefs, stage=stage, write=True)
        return [fixer for fixer in fixers if fixer.seat.name in replies]

    def _take(self, fixer: Fixer, redacted: RedactedChange, attempt: Attempt) -> str | None:
        """The tree to go on with; None where this fixer has got no further."""
        self.attempts.append(attempt)
        try:
            tree, dropped = take_edits(self.session.context, redacted, self.copies[attempt.seat])
        except GitError as error:
            tree, dropped = redacted.head, [redacted.scanner.mask_text(f"every edit: {error.message}")]
        if tree != redacted.head and self._undoes_the_change(tree):
            tree, dropped = redacted.head, [*dropped, "every edit: together they undo the whole change"]
        if len(dropped) > DROPS_NAMED:
            dropped[DROPS_NAMED:] = [count(len(dropped) - DROPS_NAMED, "more file")]
        attempt.dropped = dropped
        attempt.summary = "it changed nothing" if tree == redacted.head else "it is back at an earlier attempt"
        return tree if fixer.is_new(tree, dropped) else None

    def _undoes_the_change(self, tree: str) -> bool:
        change = with_head(self.git.repo, self.change, self.git.hand_over(tree), "")
        return not self._redacted(change).shown

    def _candidate(self, attempt: Attempt, tree: str) -> Candidate:
        patch = patch_between(self.git, self.change.head, tree)
        file_patches = re.split(r"(?<=\n)(?=diff --git )", decode(patch))
        attempt.lines = sum(sum(count_lines(hunks_of(file_patch))) for file_patch in file_patches)
        attempt.summary = "not judged"
        label = f"{attempt.seat}'s fix of {self.change.label}"
        change = with_head(self.git.repo, self.change, tree, label)
        # Its findings follow this fixer's later attempts, and the user's own work only where that holds their code.
        return Candidate(attempt, structs.replace(change, thread=f"fix {self.session.run.id} {attempt.seat}"), patch)

    def _judge(self, candidate: Candidate, fixer: Fixer) -> Stop | None:
        """Send it through the gate, as a trial that leaves the branch's rounds alone."""
        context, attempt = self.session.context, candidate.attempt
        trial = replace(context, options=replace(context.options, is_trial=True))
        trial.scanner = context.scanner
        save_fix(
            context.store, self.change.id, KeptFix(terms=self._terms, tree=candidate.change.head, seat=attempt.seat)
        )
        decision = review(trial, candidate.change, self.session.budget)
        is_met = self.goal.is_met_by(decision)
        if not is_met and (decision.outcome != "incomplete" or decision.reason == "too_large"):
            drop_fix(context.store, self.change.id)
        attempt.outcome, attempt.summary, attempt.run = decision.outcome, decision.summary, decision.run
        context.progress.say(f"{attempt.seat}'s patch of {count(attempt.lines, 'line')}: {decision.summary}")
        if decision.reason == "secret":  # in a file's name, say: this patch is neither kept nor built on
            fixer.dropped = [f"every edit: {decision.summary}"]
            return None
        self.session.run.write(f"attempts/{attempt.number}-{attempt.seat}.patch", candidate.patch)
        self.judged.append(Judged(candidate, decision))
        if is_met:
            return "approved"
        if decision.outcome != "incomplete":
            fixer.learn(candidate.change, decision)
            return None
        spent = decision.reason == "budget" or any(leg.cause == "budget" for leg in decision.legs)
        return "budget" if spent else "incomplete"


# From the first review to the result


FIXABLE = ("check", "disagree", "rounds")


@dataclass(frozen=True)
class Order:
    seats: Sequence[Seat]
    attempts: int
    apply: bool
    fresh: bool
    ids: Sequence[str] = ()  # the findings to mend; without any, all that blocks


def fix(context: ReviewContext, change: Change, order: Order) -> tuple[Fix, bytes] | Decision:
    """The result with its approved patch; or the gate's own decision, where no edit is called for."""
    if order.apply and change.entries and not holds(context.repo, change.head):
        hint = "Check that out, and commit or unstage anything else; or leave out --apply."
        raise UsageError(f"--apply needs the work tree at the head of {change.label}", hint)
    context = _with_earlier_criteria(context, change)
    named = _named_findings(context, change, order.ids)
    with scratch(context.repo) as git, ExitStack() as stack:
        copies = {seat.name: stack.enter_context(throw_away_copy(git)) for seat in order.seats}
        session = Session(context, f"fix: {change.label}", change.head, lambda seat: copies[seat.name].folder)
        blocked = review(context, change, session.budget)
        remember(context.store, context.repo, [blocked])
        if blocked.reason not in FIXABLE and not (named and blocked.outcome == "pass"):
            return blocked
        spared = {each.key for each in blocked.blocking_findings} - {each.key for each in named} if named else set()
        goal = Goal(named, spared)
        race = Race(session, git, change, copies, goal)
        fixers = [Fixer(seat, change, blocked, goal) for seat in order.seats]
        stop = (None if order.fresh else race.resume(fixers[0])) or race.run(fixers, order.attempts)
        return _finish(race, stop, order)


def _named_findings(context: ReviewContext, change: Change, ids: Sequence[str]) -> list[Finding]:
    if not ids:
        return []
    with select(context.config, None) as selection, planned_review(context, change) as (planned, _):
        here = {standing.key: standing for standing in planned.work.findings(context.record, everything=True)}
        findings = []
        for named in selection.find(ids):
            standing = here.get(named.key)
            if standing is None:
                raise UsageError(f"{named.case.id} does not stand against this work", "Check out its branch first.")
            if standing.state not in ("open", "deferred"):
                raise UsageError(f"{named.case.id} is already {standing.state}", WHERE_TO_LOOK)
            findings.append(planned.in_head(standing))
        return findings


def _with_earlier_criteria(context: ReviewContext, change: Change) -> ReviewContext:
    """A refusal for a criterion given by `--accept` can only be fixed, and judged, with that criterion."""
    refusals = [answer for answer in context.record.find(Answer, [change.id]) if answer.leg.refuses]
    if context.options.accept or not refusals or not (run := load_run(context.store, refusals[-1].version.run)):
        return context
    accept = [criterion.text for criterion in run.criteria if criterion.source == "--accept"]
    return replace(context, options=replace(context.options, accept=accept))


def _finish(race: Race, stop: Stop, order: Order) -> tuple[Fix, bytes]:
    session, run = race.session, race.session.run
    candidates = race.judged[-1:] if stop == "approved" else race.judged
    best = min(candidates, key=lambda judged: judged.distance, default=None)
    result = Fix(run=run.id, reason=stop, summary=_summary(race, stop, order), attempts=race.attempts)
    patch = b""
    if best:
        name = "fix.patch" if stop == "approved" else "best.patch"
        run.write(name, best.candidate.patch)
        result.patch_file = printable(str(run.folder / name))
    if best and stop == "approved":
        patch = best.candidate.patch
        result.outcome, result.patch, result.change = "pass", patch.decode(errors="replace"), best.candidate.change.id
        _deliver(race, best, result, order)
    else:
        result.steps = _after_failure(result, best)
    session.obstacles += session.failures()
    decision = session.close(result.outcome, result.reason, result.summary, result.steps)
    result.legs, result.notices, result.artifacts = decision.legs, decision.notices, decision.artifacts
    run.write("fix.json", as_json(msgspec.structs.replace(result, patch="")))
    return result, patch


def _summary(race: Race, stop: Stop, order: Order) -> str:
    match stop:
        case "approved":
            attempt = race.judged[-1].candidate.attempt
            patch = f"{attempt.seat}'s patch of {count(attempt.lines, 'line')}"
            if left := [finding.id for finding in race.judged[-1].decision.blocking_findings]:
                return f"{patch} mends {listed(each.id for each in race.goal.named)}; still blocking: {listed(left)}"
            return f"{patch} passed"
        case "attempts":
            return f"no patch passed in {count(order.attempts, 'attempt')}"
        case "budget":
            budget = race.session.budget
            return f"the next step would pass `budget_tokens` ({budget.spent:,} of {budget.limit:,} are spent)"
        case "no_progress":
            return "a round changed nothing"
        case "fixer_failed":
            return "the fixer failed"
        case "incomplete":
            return f"a patch could not be judged, as {race.judged[-1].decision.summary}"


def _deliver(race: Race, best: Judged, result: Fix, order: Order) -> None:
    repo, patch_file = race.git.repo, shlex.quote(result.patch_file or "")
    # From a subfolder, git apply would skip the files outside it without a word.
    git = "git" if repo.cwd.samefile(".") else f"git -C {shlex.quote(printable(str(repo.cwd)))}"
    if not order.apply:
        result.steps = [Step("to apply and stage it", f"{git} apply --index {patch_file}")]
        return
    try:
        apply_patch(repo, best.candidate.patch, race.change.head, best.candidate.change.head)
    except GitError as error:
        result.outcome, result.reason = "blocked", "not_applied"
        result.summary += f", but nothing was applied: {error.message}"
        result.steps = [Step("put your own edits aside and run this again, or merge by hand", patch_file)]
        return
    result.applied = True
    result.summary += ", and is applied and staged"
    result.steps = [
        Step("read it, commit and push; the answers are kept", "git diff --cached"),
        Step("to undo it", f"{git} apply --index --reverse {patch_file}"),
    ]


def _after_failure(result: Fix, best: Judged | None) -> list[Step]:
    panel = program()
    advice = {
        "attempts": Step("fix it by hand, allow more --attempts, or try another seat --with"),
        "budget": Step("raise `budget_tokens`, and run this again"),
        "no_progress": Step("read what the fixer says", f"{panel} show {result.run}"),
    }.get(result.reason, Step("find out what is wrong, then run this again", f"{panel} doctor"))
    if best is None:
        return [advice]
    kept = Step("the best attempt, which did not pass", shlex.quote(result.patch_file or ""))
    return [kept, Step("what the gate said of it", f"{panel} show {best.decision.run}"), advice]


# What came of `git panel fix`. The records are public JSON.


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
