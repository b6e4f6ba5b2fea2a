"""Rounds of editing and judging, until a patch is approved or there is a reason to stop."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from msgspec import structs

from panelkit.assist.fixer_edits import denied, take_edits
from panelkit.assist.fixers import Fixer, Goal
from panelkit.assist.session import Session
from panelkit.bundle.instructions import prompt
from panelkit.gate.pipeline import review
from panelkit.gate.redacted import RedactedChange
from panelkit.git.apply_patch import patch_between
from panelkit.git.editable_snapshot import Copy
from panelkit.git.hunks import count_lines, hunks_of
from panelkit.git.runner import GitError
from panelkit.git.scratch import Scratch
from panelkit.git.trees import adopt, with_head
from panelkit.model.change import Change, decode
from panelkit.model.decision import Decision
from panelkit.model.words import count
from panelkit.report.fix import Attempt, Stop
from panelkit.store.caches import KeptFix, drop_fix, load_fix, save_fix
from panelkit.store.files import digest

DROPS_NAMED = 20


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
        change = with_head(self.git.repo, self.change, adopt(self.git, tree), "")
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
