"""Carrying open findings from a block to the next attempt, until their seats call them resolved."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from panelkit.bundle.findings import merge_findings
from panelkit.gate.recall import Said
from panelkit.model.change import Change
from panelkit.model.review import Finding
from panelkit.store.files import Store
from panelkit.store.rounds import Round, Seen, all_rounds, close_round, load_round, round_key, save_round
from panelkit.store.runs import now

PROSE_KEPT = 4_000
HEADS_KEPT = 20


def current_round(store: Store, change: Change) -> Round:
    """This branch's record, else the newest one that it descends from, else an empty one."""
    key = round_key(change.branch, change.base)
    if own := load_round(store, key):
        return own
    trees = {commit.tree for commit in change.commits}
    inherited = [record for record in all_rounds(store) if trees.intersection(record.heads)] if trees else []
    return replace(max(inherited, key=lambda record: record.time), key=key) if inherited else Round(key=key)


def findings_of(record: Round, change: Change, answers: Sequence[Said]) -> list[Finding]:
    """What the seats found, under the ids it had before, and the open findings that they have not let go of."""
    found = merge_findings([f for said in answers for f in said.findings], record.findings, record.next_finding)
    repeated = {finding.id for finding in found}
    refusing = {said.leg.seat for said in answers if said.leg.refuses}
    kept = [f for f in _still_open(record, change, answers) if f.id not in repeated and refusing.intersection(f.seats)]
    return [*kept, *found]


def _cleared(record: Round, change: Change, answers: Sequence[Said]) -> set[str]:
    """The seats that approve all that they refused before. An approval of some other edit clears nothing."""
    whole = change.kind != "commit" or change.base == record.base
    return {said.leg.seat for said in answers if whole and said.leg.status == "OK" and not said.leg.refuses}


def _still_open(record: Round, change: Change, answers: Sequence[Said]) -> list[Finding]:
    cleared = _cleared(record, change, answers)
    resolved = {(said.leg.seat, finding) for said in answers for finding in said.resolved}
    narrowed = (
        replace(finding, seats=[s for s in finding.seats if s not in cleared and (s, finding.id) not in resolved])
        for finding in record.open
    )
    return [finding for finding in narrowed if finding.seats]


def note_refusal(
    store: Store,
    record: Round,
    change: Change,
    answers: Sequence[Said],
    findings: Sequence[Finding],
    seen: Mapping[str, Seen],
    *,
    counts: bool,
) -> None:
    by_id = {finding.id: finding for finding in findings}
    for old in _still_open(record, change, answers):  # one seat's milder view of it does not close another's
        new = by_id.get(old.id)
        by_id[old.id] = (
            replace(new, seats=sorted({*old.seats, *new.seats})) if new and new.severity == "blocking" else old
        )
    explained = {seat for finding in findings if finding.severity == "blocking" for seat in finding.seats}
    gone = explained | _cleared(record, change, answers)
    prose = record.prose | {said.leg.seat: said.leg.prose[-PROSE_KEPT:] for said in answers if said.leg.refuses}
    is_new = change.id != record.change
    updated = replace(
        record,
        time=now(),
        change=change.id,
        base=change.base if change.kind != "commit" or not record.number else record.base,
        heads=list(dict.fromkeys([*record.heads, change.head]))[-HEADS_KEPT:],
        number=record.number + is_new,
        refusals=record.refusals + counts,
        next_finding=max([record.next_finding, *(int(finding[1:]) + 1 for finding in by_id)]),
        findings=list(by_id.values()),
        prose={seat: text for seat, text in prose.items() if seat not in gone},
        seen=record.seen | dict(seen),
    )
    save_round(store, updated)


def note_pass(store: Store, record: Round, change: Change, answers: Sequence[Said]) -> None:
    """A push or merge that passes ends the matter. A passing commit or range may be about something else."""
    if not record.number:
        return
    if change.kind in ("push", "merge") or change.base == record.base:
        close_round(store, record.key)
    elif any(not said.leg.reused for said in answers):
        save_round(store, replace(record, refusals=0, findings=_still_open(record, change, answers)))
