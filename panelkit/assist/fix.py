"""From a block to a patch that the checks and the board have passed, in rounds of editing and judging."""

import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Literal, NamedTuple, TextIO

from msgspec import Struct, structs

from panelkit.assist.fixers import Fixer, denied, take_edits, throw_away_copy
from panelkit.assist.session import Session
from panelkit.bundle.instructions import prompt
from panelkit.findings.standing import keys_of
from panelkit.gate.command_name import program
from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review
from panelkit.gate.redacted import RedactedChange
from panelkit.gate.selection import WHERE_TO_LOOK, select
from panelkit.gate.status import planned_review
from panelkit.git.changes import with_head
from panelkit.git.diffs import count_lines, hunks_of
from panelkit.git.history import entries_between
from panelkit.git.runner import GitError
from panelkit.git.scratch import Scratch, scratch
from panelkit.git.snapshot import Copy
from panelkit.git.worktree import apply_patch, holds, patch_between
from panelkit.model.change import Change, decode, printable
from panelkit.model.decision import Decision, Leg, Outcome, Reason, Step
from panelkit.model.errors import UsageError
from panelkit.model.review import Finding
from panelkit.model.rows import Reviewed
from panelkit.model.versioned import Versioned
from panelkit.model.words import count, listed
from panelkit.report import phrases
from panelkit.report.escape import as_json
from panelkit.report.screen import Screen
from panelkit.report.terminal import print_steps
from panelkit.secrets.trees import masked_files
from panelkit.spawn.seats import Seat
from panelkit.store.activity import remember
from panelkit.store.caches import KeptFix, drop_fix, load_fix, save_fix
from panelkit.store.files import digest
from panelkit.store.runs import load_run

Stop = Literal["approved", "attempts", "budget", "no_progress", "fixer_failed", "incomplete"]

DROPS_NAMED = 20
FIXABLE = ("check", "disagree", "rounds")


# The result. These records are public JSON


class Attempt(Struct, kw_only=True):
    """One fixer's work in one round. Number 0 is a patch kept from an earlier call."""

    number: int
    seat: str
    lines: int = 0  # added and removed, since the user's change
    outcome: Outcome | None = None  # null where it was not judged
    summary: str = ""
    run: str | None = None  # the review that judged it
    dropped: list[str] = []

    @property
    def in_words(self) -> str:
        return f"{self.seat}'s patch of {count(self.lines, 'line')}"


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
        lead = phrases.optional("attempt {}", attempt.number) or "kept from before"
        lead += f", {attempt.seat}"
        if attempt.lines:
            lead += f", {count(attempt.lines, 'line')}"
        screen.prose((attempt.summary, phrases.tone(attempt.outcome or "-")), lead=[f"  {lead}: "], hang=4)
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
    print_steps(screen, fix.steps)


# What is to be mended


class Order(NamedTuple):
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
    if not context.options.accept:
        context = replace(context, options=structs.replace(context.options, accept=_earlier_criteria(context, change)))
    named = _named_findings(context, change, order.ids)
    with scratch(context.repo) as git, ExitStack() as stack:
        copies = {seat.name: stack.enter_context(throw_away_copy(git)) for seat in order.seats}
        session = Session(context, f"fix: {change.label}", change.head, lambda seat: copies[seat.name].folder)
        blocked = review(context, change, session.budget)
        remember(context.store, context.repo, [blocked])
        if blocked.reason not in FIXABLE and not (named and blocked.outcome == "pass"):
            return blocked
        race = Race(session, git, change, order, copies, named, blocked)
        fixers = [Fixer(seat, change, blocked, named or blocked.blocking_findings) for seat in order.seats]
        return race.finish(race.resume(fixers[0]) or race.run(fixers))


def _earlier_criteria(context: ReviewContext, change: Change) -> list[str]:
    """A refusal for a criterion given by `--accept` can only be fixed, and judged, with that criterion."""
    heads = [change.head, context.repo.tree(change.tip)]  # what is staged may lie on the commit that was refused
    for row in reversed(context.record.find(Reviewed, heads)):
        if row.passed:
            break
        run = load_run(context.store, row.version.run)
        if run and (texts := [criterion.text for criterion in run.criteria if criterion.source == "--accept"]):
            return texts
    return []


def _named_findings(context: ReviewContext, change: Change, ids: Sequence[str]) -> list[Finding]:
    if not ids:
        return []
    with select(context.config, None) as selection:
        named = selection.find(ids)
    standing, findings = _standing_against(context, change, keys_of(named)), []
    for each in named:
        finding = standing.get(each.key)
        if finding is None:
            raise UsageError(f"{each.case.id} does not stand against this work", "Check out its branch first.")
        if finding.state not in ("open", "deferred"):
            raise UsageError(f"{finding.id} is already {finding.state}", WHERE_TO_LOOK)
        findings.append(finding)
    return findings


def _standing_against(context: ReviewContext, change: Change, keys: Collection[str]) -> dict[str, Finding]:
    """These findings as the record has them for this change. Its decision lists only those that concern it."""
    with planned_review(context, change) as (planned, _):
        known = planned.work.findings(context.record, everything=True)
        return {standing.key: planned.in_head(standing) for standing in known if standing.key in keys}


# The rounds


class Candidate(NamedTuple):
    attempt: Attempt
    change: Change
    patch: bytes


def _distance(judged: tuple[Candidate, Decision]) -> tuple[int, ...]:
    """From an approval: the least is the best."""
    candidate, decision = judged
    failed_checks = sum(not check.passed for check in decision.checks)
    refusals = sum(leg.refuses for leg in decision.legs)
    return decision.outcome != "pass", failed_checks, refusals, len(decision.blocking_findings), candidate.attempt.lines


@dataclass
class Race:
    session: Session
    git: Scratch
    change: Change
    order: Order
    copies: Mapping[str, Copy]
    named: list[Finding]
    blocked: Decision  # on the user's change
    attempts: list[Attempt] = field(default_factory=list)
    judged: list[tuple[Candidate, Decision]] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.context = self.session.context
        self._keys = sorted(keys_of(self.named))
        self._terms = digest(self.change.head, denied(self.context), *self._keys)

    def resume(self, fixer: Fixer) -> Stop | None:
        """Judge the candidate that an earlier call left unrefused. That costs nothing if it was approved."""
        kept = load_fix(self.context.store, self.change.id, self._terms)
        if self.order.fresh or kept is None or not self.git.repo.objects.info(kept.tree):
            return None
        self.attempts.append(Attempt(number=0, seat=kept.seat))
        return self._judge(self._candidate(self.attempts[0], kept.tree), fixer)

    def run(self, fixers: Sequence[Fixer]) -> Stop:
        for number in range(1, self.order.attempts + 1):
            self.context.progress.say(f"attempt {number} of {self.order.attempts}")
            finished = self._edit(fixers, number)
            if not finished:
                return "budget" if self.session.out_of_budget else "fixer_failed"
            fixers, candidates = [], []
            for fixer, redacted in finished:
                attempt = Attempt(number=number, seat=fixer.seat.name)
                self.attempts.append(attempt)
                tree = self._take(redacted, attempt)
                if fixer.is_new(tree, attempt.dropped):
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
        return RedactedChange(self.git, self.context.scanner, self.context.settings, change.entries, change.head)

    def _edit(self, fixers: Sequence[Fixer], number: int) -> list[tuple[Fixer, RedactedChange]]:
        """Returns those that finished, with what they started from. What a failed one wrote may be half done."""
        seats, briefs, started = [], {}, {}
        for fixer in fixers:
            name, redacted = fixer.seat.name, self._redacted(fixer.change)
            seats.append(fixer.seat)
            briefs[name], started[name] = fixer.brief(self.context, redacted), (fixer, redacted)
            self.copies[name].reset(redacted.snapshot.tree)
        patterns = " ".join(f"`{pattern}`" for pattern in chain(*denied(self.context).values()))
        told, stage = prompt("fix", denied=patterns), f"attempt {number}"
        replies = self.session.ask(seats, told, briefs[seats[0].name], own=briefs, stage=stage, write=True)
        return [started[name] for name in replies]

    def _take(self, redacted: RedactedChange, attempt: Attempt) -> str:
        """The tree with those of its edits that count. The attempt gets the others."""
        try:
            tree, dropped = take_edits(self.context, redacted, self.copies[attempt.seat])
        except GitError as error:
            tree, dropped = redacted.head, [redacted.scanner.mask_text(f"every edit: {error.message}")]
        if tree != redacted.head and not self._redacted(self._with_head(self.git.hand_over(tree), attempt)).shown:
            tree, dropped = redacted.head, [*dropped, "every edit: together they undo the whole change"]
        if len(dropped) > DROPS_NAMED:
            dropped[DROPS_NAMED:] = [count(len(dropped) - DROPS_NAMED, "more file")]
        attempt.dropped = dropped
        attempt.summary = "it changed nothing" if tree == redacted.head else "it is back at an earlier attempt"
        return tree

    def _with_head(self, tree: str, attempt: Attempt) -> Change:
        """Its findings follow this fixer's later attempts, and the user's own work only where that holds their code."""
        change = with_head(self.git.repo, self.change, tree, f"{attempt.seat}'s fix of {self.change.label}")
        return structs.replace(change, thread=f"fix {self.session.run.id} {attempt.seat}")

    def _candidate(self, attempt: Attempt, tree: str) -> Candidate:
        patch = patch_between(self.git, self.change.head, tree)
        for file_patch in re.split(r"(?<=\n)(?=diff --git )", decode(patch)):
            attempt.lines += sum(count_lines(hunks_of(file_patch)))
        attempt.summary = "not judged"
        return Candidate(attempt, self._with_head(tree, attempt), patch)

    def _judge(self, candidate: Candidate, fixer: Fixer) -> Stop | None:
        """Send it through the gate, as a trial that leaves the branch's rounds alone."""
        context, (attempt, change, _) = self.context, candidate
        trial = replace(context, options=structs.replace(context.options, is_trial=True))
        trial.scanner = context.scanner
        save_fix(context.store, self.change.id, KeptFix(terms=self._terms, tree=change.head, seat=attempt.seat))
        decision = review(trial, change, self.session.budget)
        to_mend = self._still_to_mend(change, decision)
        only_findings_block = all(each.override or each.reason == "disagree" for each in decision.obstacles)
        is_met = not to_mend and (decision.outcome == "pass" or (only_findings_block and not decision.unasked))
        if not is_met and (decision.outcome != "incomplete" or decision.reason == "too_large"):
            drop_fix(context.store, self.change.id)

        attempt.outcome, attempt.summary, attempt.run = decision.outcome, decision.summary, decision.run
        if to_mend and decision.outcome == "pass":
            attempt.outcome, attempt.summary = "blocked", f"it does not mend {_ids(to_mend)}"
        context.progress.say(f"{attempt.in_words}: {attempt.summary}")
        if decision.reason == "secret":  # in a file's name, say: this patch is neither kept nor built on
            fixer.dropped = [f"every edit: {decision.summary}"]
            return None
        self.session.run.write(f"attempts/{attempt.number}-{attempt.seat}.patch", self._fit_to_show(candidate))
        self.judged.append((candidate, decision))
        if is_met:
            return "approved"
        if decision.outcome != "incomplete":
            fixer.change, fixer.decision, fixer.to_mend = change, decision, to_mend
            return None
        if decision.reason == "budget" or any(leg.cause == "budget" for leg in decision.legs):
            return "budget"
        return "incomplete"

    def _still_to_mend(self, change: Change, decision: Decision) -> list[Finding]:
        """All that blocks. Or, where findings were named: those, and what blocks now and did not before."""
        if not self.named:
            return decision.blocking_findings
        edited_paths = {entry.path for entry in entries_between(self.git.repo, self.change.head, change.head)}
        left = []
        for finding in _standing_against(self.context, change, self._keys).values():
            # No seat is asked whether a nit or a deferred finding is mended, so an edit to its file has to do.
            is_unasked = finding.severity == "nit" or finding.state == "deferred"
            is_taken_as_mended = is_unasked and (finding.path is None or finding.path in edited_paths)
            if finding.state in ("open", "deferred") and not is_taken_as_mended:
                left.append(finding)
        known = keys_of([*self.named, *self.blocked.blocking_findings])
        return left + [finding for finding in decision.blocking_findings if finding.key not in known]

    def _fit_to_show(self, candidate: Candidate) -> bytes:
        """Its patch; or, where that would show a secret that the project already has, the same between masked files."""
        scanner, trees = self.context.scanner, []
        for tree in (self.change.head, candidate.change.head):
            sides = {path: file.side for path, file in masked_files(scanner, self.git, tree).items()}
            trees.append(self.git.edit_tree(tree, sides))
        masked = scanner.mask_known(patch_between(self.git, *trees))
        blob_ids = re.compile(rb"^index .*", re.M)
        if blob_ids.sub(b"", masked) == blob_ids.sub(b"", candidate.patch):
            return candidate.patch
        return masked

    def finish(self, stop: Stop) -> tuple[Fix, bytes]:
        session, run, approved = self.session, self.session.run, b""
        result = Fix(run=run.id, reason=stop, summary="", attempts=self.attempts)
        if stop == "approved":
            candidate, decision = self.judged[-1]
            approved, verdict = self._fit_to_show(candidate), "passed"
            if decision.blocking_findings:
                verdict = f"mends {_ids(self.named)}; still blocking: {_ids(decision.blocking_findings)}"
            result.summary = f"{candidate.attempt.in_words} {verdict}"
            result.outcome, result.change = "pass", decision.change.id
            result.patch_file = self._save("fix.patch", approved)
            self._deliver(candidate, result, is_masked=approved != candidate.patch)
        else:
            if self.judged:
                candidate, decision = min(self.judged, key=_distance)
                result.patch_file = self._save("best.patch", self._fit_to_show(candidate))
                result.steps.append(Step("the best attempt, which did not pass", shlex.quote(result.patch_file)))
                result.steps.append(Step("what the gate said of it", f"{program()} show {decision.run}"))
            result.summary, advice = self._why_not(stop)
            result.steps.append(advice)
        session.obstacles += session.failures()
        closed = session.close(result.outcome, result.reason, result.summary, result.steps)
        result.legs, result.notices, result.artifacts = closed.legs, closed.notices, closed.artifacts
        run.write("fix.json", as_json(result))
        result.patch = approved.decode(errors="replace")
        return result, approved

    def _save(self, name: str, patch: bytes) -> str:
        self.session.run.write(name, patch)
        return printable(str(self.session.run.folder / name))

    def _why_not(self, stop: Stop) -> tuple[str, Step]:
        budget = self.session.budget
        if stop == "attempts":
            step = Step("fix it by hand, allow more --attempts, or try another seat --with")
            return f"no patch passed in {count(self.order.attempts, 'attempt')}", step
        if stop == "budget":
            step = Step("raise `budget_tokens`, and run this again")
            return f"the next step would pass `budget_tokens` ({budget.spent:,} of {budget.limit:,} are spent)", step
        if stop == "no_progress":
            step = Step("read what the fixer says", f"{program()} show {self.session.run.id}")
            return "a round changed nothing", step
        step = Step("find out what is wrong, then run this again", f"{program()} doctor")
        if stop == "fixer_failed":
            return "the fixer failed", step
        return f"a patch could not be judged, as {self.judged[-1][1].summary}", step

    def _deliver(self, candidate: Candidate, result: Fix, *, is_masked: bool) -> None:
        repo, patch_file = self.git.repo, shlex.quote(result.patch_file or "")
        old, new = self.change.head, candidate.change.head
        # From a subfolder, git apply would skip the files outside it without a word.
        git = "git" if repo.cwd.samefile(".") else f"git -C {shlex.quote(printable(str(repo.cwd)))}"
        apply, undo = f"{git} apply --index {patch_file}", f"{git} apply --index --reverse {patch_file}"
        if is_masked:
            self.session.notices.append("A secret in the patch is masked, so git cannot apply it as it is shown.")
            apply = f"{git} diff-tree -p --binary {old} {new} | {git} apply --index"
            undo = f"{apply} --reverse"
        if not self.order.apply:
            result.steps = [Step("to apply and stage it", apply)]
            return
        try:
            apply_patch(repo, candidate.patch, old, new)
        except GitError as error:
            result.outcome, result.reason = "blocked", "not_applied"
            result.summary += f", but nothing was applied: {error.message}"
            result.steps = [Step("put your own edits aside and run this again, or merge by hand", patch_file)]
            return
        result.applied = True
        result.summary += ", and is applied and staged"
        commit = Step("read it, commit and push; the answers are kept", "git diff --cached")
        result.steps = [commit, Step("to undo it", undo)]


def _ids(findings: Sequence[Finding]) -> str:
    return listed(finding.id for finding in findings)
