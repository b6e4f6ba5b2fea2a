"""Turning a case into its decision, and saving what later runs need of it."""

import time
from collections.abc import Iterator

from msgspec.structs import replace

from panelkit.config.policy import broken_edit
from panelkit.gate.case import Case
from panelkit.gate.decide import WAIVING, decide, unanswered
from panelkit.gate.next_steps import advise, summarise
from panelkit.gate.rounds import after_refusal, findings_of, keep, narrowed
from panelkit.git.segments import span
from panelkit.model.change import printable
from panelkit.model.decision import ChangeSummary, Decision, in_one_line
from panelkit.notes.saved_plan import drift_notices
from panelkit.report import render
from panelkit.store.parsed_notes import save_parsed
from panelkit.store.passes import Pass, note_span, save_pass
from panelkit.store.pruning import prune_if_due
from panelkit.store.rounds import Round, Seen

SLOW_PUSH_SECONDS = 240  # servers drop an idle connection after about six minutes


def close(case: Case, *, save: bool = True) -> Decision:
    decision = _decision(case)
    if save:
        _remember(case, decision)
        for leg in decision.legs:
            if leg.reused:
                case.run.borrow(leg.run, leg.seat)
        case.run.finish(decision, render(decision, "markdown"))
        case.context.scanner.save()
        prune_if_due(case.context.store, case.context.repo)
    return decision


def _decision(case: Case) -> Decision:
    context, change, ruling = case.context, case.change, decide(case.evidence)
    findings = findings_of(case.round, change, case.said) if case.said else []
    decision = Decision(
        run=case.run.id,
        outcome=ruling.outcome,
        reason=ruling.reason,
        next="",
        change=ChangeSummary(
            id=change.id,
            base=change.base,
            head=change.head,
            files=case.files,
            kind=change.kind,
            label=printable(change.label),
            branch=change.branch and printable(change.branch),
            commit=change.commits[-1].oid if change.commits else None,
        ),
        criteria=list(context.scanner.mask_notes(case.notes).criteria),
        legs=[said.leg for said in case.said],
        findings=case.round.open if ruling.reason == "rounds" else findings,
        artifacts=printable(str(case.run.folder)),
        summary=summarise(ruling),
        time=case.run.time,
        seconds=round(time.monotonic() - case.started, 2),
        board=context.choice.board.name,
        rules=context.rules(change.kind) if change.entries else "",
        mode=context.settings.mode,
        round=case.round.number + (case.round.change != change.id) if case.said else 1,
        fresh=context.options.fresh,
        background=context.options.background,
        manual=context.options.manual,
        unasked=unanswered(case.evidence) if case.view.shown else [],
        obstacles=ruling.obstacles,
        secrets=case.secrets,
        checks=case.checks,
    )
    if ruling.outcome == "pass" and not decision.legs and any(found.reason in WAIVING for found in ruling.obstacles):
        for file in case.files:
            file.reviewed, file.why = False, file.why or "overridden"
    decision.notices = list(_notices(case, decision))
    if ruling.outcome != "pass":
        decision.steps = advise(decision, context.repo, change, elsewhere=case.refused_elsewhere)
        decision.next = in_one_line(decision.steps)
    return decision


def _notices(case: Case, decision: Decision) -> Iterator[str]:
    if case.change.entries:
        yield from case.context.config.notices
        yield from case.context.choice.notices
        yield from broken_edit(case.context.repo, case.change)
        yield from drift_notices(case.context.repo, case.change.branch)
    if decision.outcome == "pass" and case.change.kind == "push" and decision.seconds > SLOW_PUSH_SECONDS:
        yield "If the remote has hung up meanwhile, push again: the answer is kept, so that is instant."


def _remember(case: Case, decision: Decision) -> None:
    context, change, store = case.context, case.change, case.context.store
    if not change.entries:
        return
    note_span(store, span(change.entries))
    if not context.scanner.saw_secrets:
        save_parsed(store, change.id, case.parsed)
    if decision.outcome == "pass":
        save_pass(store, Pass(change=change.id, rules=decision.rules, run=decision.run, criteria=case.criteria))
    if context.options.rounds and case.view.shown and (record := _next_round(case, decision)).number:
        keep(store, record)


def _next_round(case: Case, decision: Decision) -> Round:
    context, change, passed = case.context, case.change, decision.outcome == "pass"
    if decision.reason == "disagree":
        answered = {leg.seat for leg in case.evidence.legs if leg.status == "OK"}
        seen = {
            context.seat_key(s): Seen(change.base, change.head, case.terms) for s in context.seats if s.name in answered
        }
        stops = not context.options.background and context.settings.mode == "block"
        counts = stops and any(said.leg.refuses for said in case.heard)
        return after_refusal(case.round, change, case.said, decision.findings, seen, counts=counts)
    # A seat that has left the board can never let go, so the board that lets the work out does it.
    lets_out = passed and change.kind in ("push", "merge") and not context.options.manual
    absent = case.round.holders - {seat.name for seat in context.seats} if lets_out else set()
    record = narrowed(case.round, change, case.said, absent)
    return replace(record, refusals=0) if lets_out or (case.heard and (passed or context.options.fresh)) else record
