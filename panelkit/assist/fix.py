"""From a block to a patch that the checks and the board have passed."""

import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import msgspec

from panelkit.assist.fix_rounds import Judged, Race
from panelkit.assist.fixers import Fixer, Goal, throw_away_copy
from panelkit.assist.session import Session
from panelkit.gate.command_name import program
from panelkit.gate.context import ReviewContext
from panelkit.gate.pipeline import review
from panelkit.gate.selection import WHERE_TO_LOOK, select
from panelkit.gate.status import planned_review
from panelkit.git.apply_patch import apply_patch, holds
from panelkit.git.runner import GitError
from panelkit.git.scratch import scratch
from panelkit.model.change import Change, printable
from panelkit.model.decision import Decision, Step
from panelkit.model.errors import UsageError
from panelkit.model.review import Finding
from panelkit.model.rows import Answer
from panelkit.model.words import count, listed
from panelkit.report import json
from panelkit.report.fix import Fix, Stop
from panelkit.spawn.seats import Seat
from panelkit.store.recent import remember
from panelkit.store.runs import load_run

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
    run.write("fix.json", json.render(msgspec.structs.replace(result, patch="")))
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
