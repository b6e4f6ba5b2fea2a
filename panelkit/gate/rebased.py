"""An approval holds across a rebase, or a merge of the base, for each file whose hunks and context are unchanged."""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from msgspec.structs import replace

from panelkit.findings.seat_answers import SeatAnswer, seat_answer
from panelkit.gate import cache
from panelkit.gate.recording import save_answer, with_answers
from panelkit.gate.review import Results, Review, criterion_key, path_digest
from panelkit.git.edits import is_same_edit
from panelkit.git.history import entries_between
from panelkit.model.change import Entry, change_id
from panelkit.model.review import Judgement
from panelkit.spawn.seats import Seat, can_read_files
from panelkit.store.answers import Answer, Answers, PartAnswer
from panelkit.store.approvals import Approval
from panelkit.store.runs import now

VERSIONS_TRIED = 8  # each costs a diff


class EarlierVersion(NamedTuple):
    """The same work on another base, as it was approved in one push or in several."""

    approvals: Sequence[Approval]  # oldest first; each starts where the one before ends
    differing: set[str]  # the paths to show now whose hunks are not as they were


def earlier_version(review: Review, approvals: Sequence[Approval]) -> EarlierVersion | None:
    """The approved version that leaves the least to read."""
    best = None
    for chain in islice(_chains(review, approvals), VERSIONS_TRIED):
        differing = _differing_paths(review, chain)
        if differing is not None and len(differing) < len(best.differing if best else review.redacted.shown):
            best = EarlierVersion(chain, differing)
        if best and not best.differing:
            break
    return best


def _chains(review: Review, approvals: Sequence[Approval]) -> Iterator[list[Approval]]:
    """Approvals that follow one another, start from another base, and together judged every criterion."""
    by_head = {approval.head: approval for approval in reversed(approvals)}
    for last in approvals:
        chain = [last]
        while (before := by_head.get(chain[0].base)) and before not in chain:
            chain.insert(0, before)
        for start in range(len(chain)):
            judged = {key for approval in chain[start:] for key in approval.criteria}
            if chain[start].base != review.change.base and judged.issuperset(review.criteria_keys):
                yield chain[start:]


def _differing_paths(review: Review, chain: Sequence[Approval]) -> set[str] | None:
    """None where that version does not count: it is gone, it is now contested, or a part of it has been dropped."""
    repo, git = review.context.repo, review.redacted.git
    base, head = chain[0].base, chain[-1].head
    if not (repo.objects.info(base) and repo.objects.info(head)):
        return None
    old = {entry.raw_path: entry for entry in entries_between(repo, base, head)}
    changes = {change_id(old.values()), *(approval.change for approval in chain)}
    if any(cache.is_contested(review.context, change) for change in changes):
        return None

    was_shown = {path for approval in chain for path in approval.shown}
    is_changed = {entry.raw_path for entry in review.change.entries}
    dropped = [entry for path, entry in old.items() if path not in is_changed and path_digest(path) in was_shown]
    if not all(_is_in_base(review, entry) for entry in dropped):
        return None
    differing = set()
    for entry in review.redacted.shown:
        before = old.get(entry.raw_path)
        if not (before and path_digest(entry.raw_path) in was_shown and is_same_edit(git, before, entry)):
            differing.add(entry.path)
    return differing


def _is_in_base(review: Review, entry: Entry) -> bool:
    """The rest of a change may depend on a file that it no longer edits, unless the new base has made that edit."""
    found = review.context.repo.objects.info(f"{review.change.base}:{entry.path}")
    return (found.oid if found else None) == (entry.new.oid if entry.new.is_blob else None)


def earlier_answers(review: Review, version: EarlierVersion, seat: Seat) -> list[SeatAnswer] | None:
    """The seat's answer to each approval of that version; None unless it gave them all itself, and they still hold."""
    context, seat_key = review.context, review.context.seat_key(seat)
    if seat_key in review.answers.unsettled():
        return None
    answers = []
    for approval in version.approvals:
        stored = [each for each in Answers(context.store, approval.change).all() if each.seat == seat_key]
        given = next((each for each in stored if each.run == approval.answers.get(seat_key)), None)
        if given is None or given.fallbacks != {None}:
            return None
        answers.append(seat_answer(given))
    known = review.ledger.at_start.by_key()
    for finding in (finding for answer in answers for finding in answer.blocking):
        tracked = known.get(finding.key)
        if not (tracked and tracked.is_settled_for_good and tracked.edited != "lines"):
            return None
    return answers


def carried_answer(review: Review, version: EarlierVersion, answers: Sequence[SeatAnswer]) -> SeatAnswer:
    """A seat's earlier answers as its answer to this change. Findings that a person has settled come along."""
    judged: dict[str, Judgement] = {}
    for approval, answer in zip(version.approvals, answers, strict=True):
        for criterion in review.notes.criteria:
            if judgement := answer.leg.criteria.get(approval.criteria.get(criterion_key(criterion), "")):
                judged[criterion.id] = judgement
    worst = max(reversed(answers), key=lambda answer: (answer.leg.refuses, answer.leg.verdict != "AGREE"))
    origins = [approval.change for approval in version.approvals]
    part = PartAnswer(
        leg=replace(worst.leg, criteria=judged, carried_from=origins),
        findings=[finding for answer in answers for finding in answer.blocking],
    )
    stored = Answer(
        change=review.change.id,
        seat=worst.stored.seat,
        answer_key=cache.answer_key(review),
        run=review.run.id,
        time=now(),
        split="",
        count=1,
        parts={0: part},
    )
    return cache.as_reused(seat_answer(stored, review.notes.criteria, strict=review.context.settings.strict))


def carry_over(review: Review, results: Results, seats: Sequence[Seat], approvals: Sequence[Approval]) -> Results:
    """Give these seats their earlier answers, or note which files are all that they must be sent."""
    if not (version := earlier_version(review, approvals)):
        return results
    earlier = {seat.name: answers for seat in seats if (answers := earlier_answers(review, version, seat))}
    if version.differing:
        # Under `strict` a seat must judge every criterion, for which it may need the files that it is not sent.
        needs_all = review.context.settings.strict and bool(review.notes.criteria)
        able = [seat.name for seat in seats if seat.name in earlier and (can_read_files(seat) or not needs_all)]
        return replace(results, only_files=dict.fromkeys(able, frozenset(version.differing)))
    carried = [carried_answer(review, version, answers) for answers in earlier.values()]
    for answer in carried:
        save_answer(review, answer)
    return with_answers(review, results, carried) if carried else results
