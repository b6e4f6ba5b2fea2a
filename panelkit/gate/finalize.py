"""Ending a review: saving its decision, and what later runs need of it."""

from collections.abc import Iterator

from msgspec.structs import replace

from panelkit.findings import events
from panelkit.gate.build_decision import decision_of, evidence_of
from panelkit.gate.decide import Ruling, decide
from panelkit.gate.review import Results, Review, criterion_key, path_digest
from panelkit.gate.unapproved_commits import note_passed_push
from panelkit.git.coverage import span
from panelkit.model.decision import Decision
from panelkit.report import render
from panelkit.store.approvals import Approval, save_approval
from panelkit.store.parsed_notes import save_parsed
from panelkit.store.passes import Pass, note_span, save_pass
from panelkit.store.pruning import prune_if_due


def finalize(review: Review, results: Results) -> Decision:
    """Decide, and save the run."""
    context = review.context
    if results.ledger is not None:
        ruling = decide(evidence_of(review, results))
        results = replace(results, ledger=review.ledger.record(*_end_of_round(review, results, ruling)))
    decision = decision_of(review, results)
    if review.change.entries:
        _save_for_reuse(review, results, decision)
    options = context.options
    if decision.outcome == "pass" and review.change.kind == "push" and not (options.manual or options.background):
        note_passed_push(context.store, review.change)
    for leg in decision.legs:
        if leg.reused:
            review.run.borrow(leg.run, leg.seat)
    review.run.finish(decision, render(decision, "markdown"))
    context.scanner.save()
    prune_if_due(context.store, context.repo)
    return decision


def _end_of_round(review: Review, results: Results, ruling: Ruling) -> Iterator[events.Event]:
    context, change, options = review.context, review.change, review.context.options
    asked = [answer.leg for answer in results.answers if not answer.leg.reused]
    if ruling.reason == "disagree":
        can_stop_someone = context.settings.mode == "block" and not options.background and not options.trial
        yield events.Refused(change.id, review.path_digests, can_stop_someone and any(leg.refuses for leg in asked))
        return
    passed = ruling.outcome == "pass"
    lets_out = passed and change.kind in ("push", "merge") and not (options.manual or options.background)
    if lets_out and any(answer.leg.status == "OK" for answer in results.board):
        yield events.BoardPassed(context.choice.known_seats)
    if lets_out or (asked and (passed or options.fresh)):
        yield events.RoundsReset()


def _save_for_reuse(review: Review, results: Results, decision: Decision) -> None:
    context, change, store = review.context, review.change, review.context.store
    note_span(store, span(change.entries))
    if not context.scanner.saw_secrets:
        save_parsed(store, change.id, review.parsed_notes)
    if decision.outcome == "pass":
        save_pass(store, Pass(change=change.id, rules=decision.rules, run=decision.run, criteria=review.criteria_keys))
        if answers := {each.stored.seat: each.stored.run for each in results.board if each.stored.complete}:
            approval = Approval(
                change=change.id,
                base=change.base,
                head=change.head,
                pass_key=decision.rules,
                criteria={criterion_key(criterion): criterion.id for criterion in review.notes.criteria},
                answers=answers,
                shown=[path_digest(entry.raw_path) for entry in review.redacted.shown],
            )
            save_approval(store, approval)
