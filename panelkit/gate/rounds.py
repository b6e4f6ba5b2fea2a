"""Carrying open findings from a block to the next attempts, until their seats let go of them or a person does."""

from collections.abc import Collection, Mapping, Sequence

from msgspec.structs import replace

from panelkit.findings.matching import merge_findings
from panelkit.gate.recall import Said
from panelkit.model.change import Change
from panelkit.model.decision import Decision
from panelkit.model.review import Finding
from panelkit.store.files import Store, digest
from panelkit.store.rounds import Round, Seen, all_rounds, load_round, round_key, save_round
from panelkit.store.runs import now

PROSE_KEPT = 4_000
HEADS_KEPT = 20


def current_round(store: Store, change: Change) -> Round:
    """What is open on this branch, else on the branch that it descends from, unless it was settled here since."""
    key = round_key(change.branch, change.base)
    own = load_round(store, key) or Round(key=key)
    trees = {commit.tree for commit in change.commits}
    if own.number or not trees:
        return own
    earlier = [record for record in all_rounds(store) if trees.intersection(record.heads) and record.time > own.time]
    return replace(max(earlier, key=lambda record: record.time), key=key, heads=[]) if earlier else own


def refusals_in_a_row(record: Round, change: Change) -> int:
    """Those of other files do not count: the branch's name may have been used before."""
    return record.refusals if record.refusals and not set(record.paths).isdisjoint(_paths(change)) else 0


def _paths(change: Change) -> list[str]:
    return [digest(entry.raw_path)[:8] for entry in change.entries]


def narrowed(record: Round, change: Change, answers: Sequence[Said], absent: Collection[str] = ()) -> Round:
    """The record less what these answers let go of, and what the `absent` seats held.

    An answer from before the block knows nothing of it. An approval that does not name a finding as resolved lets go
    of it only where it is an approval of the refused work, and not of some other edit.
    """
    informed = [said for said in answers if said.time > record.time]
    trees = (commit.tree for commit in change.commits)
    same_work = change.kind == "push" or change.base == record.base or not set(record.heads).isdisjoint(trees)
    approving = {said.leg.seat for said in informed if said.leg.status == "OK" and not said.leg.refuses}
    cleared = {*approving, *absent} if same_work and approving else set()
    resolved = {(said.leg.seat, finding) for said in informed for finding in said.resolved}
    held = (
        replace(found, seats=[seat for seat in found.seats if seat not in cleared and (seat, found.id) not in resolved])
        for found in record.open
    )
    prose = {seat: text for seat, text in record.prose.items() if seat not in cleared}
    return replace(record, findings=[found for found in held if found.seats], prose=prose)


def findings_of(record: Round, change: Change, answers: Sequence[Said]) -> list[Finding]:
    """What the seats found, under the ids it had before, and the open findings of those that refuse or failed."""
    found = merge_findings([f for said in answers for f in said.findings], record.findings, record.next_finding)
    repeated = {finding.id for finding in found}
    holding = {said.leg.seat for said in answers if said.leg.refuses or said.leg.status != "OK"}
    still_open = narrowed(record, change, answers).open
    return [*(old for old in still_open if old.id not in repeated and holding.intersection(old.seats)), *found]


def after_refusal(
    record: Round,
    change: Change,
    answers: Sequence[Said],
    findings: Sequence[Finding],
    seen: Mapping[str, Seen],
    *,
    counts: bool,
) -> Round:
    left = narrowed(record, change, answers)
    by_id = {finding.id: finding for finding in findings}
    for old in left.open:  # one seat's milder view of it does not close another's
        new = by_id.get(old.id)
        shared = new and new.severity == "blocking" and replace(new, seats=sorted({*old.seats, *new.seats}))
        by_id[old.id] = shared or old
    explained = {seat for finding in findings if finding.severity == "blocking" for seat in finding.seats}
    prose = left.prose | {said.leg.seat: said.leg.prose[-PROSE_KEPT:] for said in answers if said.leg.refuses}
    return replace(
        record,
        time=now(),
        change=change.id,
        base=change.base if change.kind != "commit" or not record.number else record.base,
        heads=list(dict.fromkeys([*record.heads, change.head]))[-HEADS_KEPT:],
        paths=_paths(change),
        number=record.number + (change.id != record.change),
        refusals=refusals_in_a_row(record, change) + counts,
        next_finding=max([record.next_finding, *(int(finding[1:]) + 1 for finding in by_id)]),
        findings=list(by_id.values()),
        prose={seat: text for seat, text in prose.items() if seat not in explained},
        seen=record.seen | dict(seen),
    )


def keep(store: Store, record: Round) -> None:
    """Once nothing is open, only the time stays, so that the branch does not inherit the same block again."""
    save_round(store, record if record.holders else Round(key=record.key, time=now()))


def note_override(store: Store, decision: Decision) -> None:
    """Close what the override showed, and nothing else."""
    if record := load_round(store, round_key(decision.change.branch, decision.change.base)):
        shown = {finding.id for finding in decision.findings}
        seats = record.holders if decision.reason == "rounds" else {found.seat for found in decision.obstacles}
        findings = [finding for finding in record.open if finding.id not in shown]
        prose = {seat: text for seat, text in record.prose.items() if seat not in seats}
        keep(store, replace(record, refusals=0, findings=findings, prose=prose))
