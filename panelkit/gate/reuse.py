"""Whether a seat has read some content already: this very change, its stretches, or the same hunks on another base.

None of this says that the content is good. That is for the findings to say.
"""

from collections.abc import Collection, Iterator, Sequence
from itertools import islice

from msgspec import Struct
from msgspec.structs import replace

from panelkit.bundle.instructions import instructions
from panelkit.config.schema import PRIVATE_FILES, Settings
from panelkit.findings.standing import Standing, blocking
from panelkit.gate.budget import with_totals
from panelkit.gate.context import ReviewContext
from panelkit.gate.decide import failure_key
from panelkit.gate.review import Review, criterion_key, path_digest
from panelkit.git.coverage import Approvals, CommitRange, Coverage, History, net_change
from panelkit.git.history import entries_between
from panelkit.model.change import Entry, Kind, change_id, raw_paths
from panelkit.model.decision import SAME_SEATS, Leg, Override
from panelkit.model.review import Judgement
from panelkit.model.rows import Answer, Reviewed
from panelkit.spawn.debug import debug_cache
from panelkit.spawn.seats import Seat, can_read_files
from panelkit.store.files import digest

VERDICTS = (None, "AGREE", "PARTIALLY AGREE", "DISAGREE")  # the worst last
JUDGEMENTS: tuple[Judgement, ...] = ("unclear", "met", "unmet")  # most parts cannot see a criterion's code
RECENT_PASSES = 100  # among which a rebased change is looked for
VERSIONS_TRIED = 8  # each costs a diff


# Keys


def _question(house_rules: str, kind: Kind, criteria: Sequence[str], shown: Sequence[bytes] = ()) -> str:
    return digest(sorted(criteria), house_rules, shown, instructions(kind))


def _asked_of(review: Review, shown: Sequence[bytes]) -> str:
    house_rules = review.context.config.house_rules.key(review.redacted.shown_paths)
    question = _question(house_rules, review.change.kind, review.criteria_keys, shown)
    if review.context.settings.strict:
        return digest(question, "strict")
    return question


def question_key(review: Review) -> str:
    """All that an answer depends on beside the change and the seat."""
    return _asked_of(review, raw_paths(review.redacted.shown))


def round_key(review: Review) -> str:
    """The same less the paths shown, which differ from round to round."""
    settings = review.context.settings
    return digest(_asked_of(review, ()), settings.exclude, _private_key(settings), *_generated_key(review.context))


def pass_key(context: ReviewContext, kind: Kind) -> str:
    """All that a pass depends on beside the change and its criteria."""
    own = [seat for seat in context.seats if seat.name not in context.choice.recalled]
    seats = sorted((context.seat_key(s), s.optional, s.fallback and s.fallback.spec) for s in own)
    settings = context.settings
    limits = (context.choice.min_vendors, settings.strict, settings.exclude, _private_key(settings))
    return digest(seats, limits, _question(context.config.house_rules.key(), kind, ()), *_generated_key(context))


def _private_key(settings: Settings) -> Sequence[str]:
    """Patterns that are added to the default only hide more, so they do not make earlier passes and receipts void."""
    return (".env", "*.pem") if settings.private == PRIVATE_FILES else settings.private


def _generated_key(context: ReviewContext) -> list[list[bytes]]:
    """It adds nothing to a key where no file is generated."""
    return [sorted(context.generated)] if context.generated else []


# Answers about this very change


class Reading(Struct, frozen=True):
    """A seat's answers about one change. Parts are numbered from 0."""

    parts: dict[int, Answer]
    follow_ups: list[Answer]
    handbacks: dict[int, str]  # the replies that did not conform, and that it has not restated yet

    @property
    def is_complete(self) -> bool:
        counts = {answer.parts for answer in self.parts.values()}
        return counts == {len(self.parts)} and not self.handbacks

    @property
    def is_first_hand(self) -> bool:
        return self.is_complete and not any(answer.leg.fallback for answer in self.parts.values())

    @property
    def legs(self) -> list[Leg]:
        return [answer.leg for answer in self.parts.values()]


def reading_of(answers: Sequence[Answer], seat_key: str, question: str | None = None) -> Reading:
    """Its latest answer to each part. A reply that did not conform is owed a restatement under any question."""
    reading = Reading({}, [], {})
    for answer in answers:
        if answer.seat_key != seat_key:
            continue
        if answer.part is None:
            reading.follow_ups.append(answer)
        elif answer.handback:
            reading.handbacks.setdefault(answer.part, answer.handback)
        else:
            for part in [part for part in reading.handbacks if part == answer.part or part >= answer.parts]:
                del reading.handbacks[part]
            if question in (None, answer.question):
                _add_part(reading, answer.part, answer)
    return reading


def _add_part(reading: Reading, part: int, answer: Answer) -> None:
    if any(earlier.split != answer.split for earlier in reading.parts.values()):  # it is divided in another way now
        reading.parts.clear()
    reading.parts[part] = answer
    reading.follow_ups.clear()


def answers_about(context: ReviewContext, change: str) -> list[Answer]:
    return context.record.find(Answer, [change])


def readings(review: Review) -> dict[str, Reading]:
    """By seat name, the answers that count for this run."""
    context, question = review.context, question_key(review)
    answers = answers_about(context, review.change.id)
    found = {}
    for seat in context.seats:
        usable, fallback = [], seat.fallback and seat.fallback.spec
        for answer in answers:
            is_earlier = answer.version.run != review.run.id
            if is_earlier and (context.options.fresh or _has_lost_its_findings(answer, review)):
                answer = replace(answer, question="")  # it only tells whether a reply is still to be restated
            if answer.handback or answer.leg.fallback in (None, fallback):
                usable.append(answer)
        found[seat.name] = reading_of(usable, context.seat_key(seat), question)
        debug_cache(f"the answer of {seat.name}", found[seat.name].is_complete)
    return found


def _has_lost_its_findings(answer: Answer, review: Review) -> bool:
    """Only findings object, so a refusal without them, as after damage to the record, would count as an approval."""
    return answer.leg.refuses and not review.work.findings(review.context.record, give_ids=False)


def whole_leg(legs: Sequence[Leg]) -> Leg:
    """The worst part counts: a failure for the status, a refusal for the verdict."""
    worst = max(legs, key=lambda leg: (leg.refuses, VERDICTS.index(leg.verdict)))
    whole = worst
    if failures := [leg for leg in legs if leg.status != "OK"]:
        whole = min(failures, key=lambda leg: leg.outage or leg.cause == "cancelled")
        whole = replace(whole, verdict=worst.verdict if worst.refuses else None)
    judged: dict[str, Judgement] = {}
    for leg in legs:
        for name, judgement in leg.criteria.items():
            judged[name] = max(judgement, judged.get(name, "unclear"), key=JUDGEMENTS.index)
    refusals = [leg for leg in legs if leg.refuses]
    stand_in = max([whole, *legs], key=lambda leg: bool(leg.fallback or leg.model_mismatch))
    return replace(
        with_totals(whole, legs),
        vendor=stand_in.vendor,  # the seat's own vendor has not read a part that another model answered
        refuses=worst.refuses,
        run=max(leg.run for leg in refusals or legs),
        prose="\n\n".join(leg.prose for leg in refusals) or whole.prose,
        criteria=dict(sorted(judged.items())),
        fallback=next((leg.fallback for leg in legs if leg.fallback), None),
    )


def tree_last_read(review: Review, seat: Seat, findings: Sequence[Standing]) -> str | None:
    """The tree since which a seat need only be sent the edit. That is for the rounds after a block."""
    context, seat_key = review.context, review.context.seat_key(seat)
    refused = {raised.version.head for standing in blocking(findings) for raised in standing.raised}
    if context.options.fresh or not refused or not can_read_files(seat):
        return None
    wanted = (seat_key, review.change.base, round_key(review))
    answers = context.record.find(Answer, refused | review.work.own_marks)
    for answer in reversed(answers):
        if (answer.seat_key, answer.version.base, answer.round_key) == wanted:
            about_it = [each for each in answers if each.version.change == answer.version.change]
            if reading_of(about_it, seat_key, answer.question).is_first_hand:
                return answer.version.head
    return None


# Passes


def passed_criteria(context: ReviewContext, change: str, kind: Kind) -> set[str] | None:
    """The digests of the criteria under which a change has passed this board or was overridden; None if it has not."""
    key, record = pass_key(context, kind), context.record
    overrides = record.overrides(change)
    judged: list[Collection[str]] = []
    for row in record.find(Reviewed, [change]):
        if row.passed and row.rules == key:
            judged.append(row.criteria)
    for override in overrides:
        is_for_this_board = override.rules in (None, key) or _is_for_these_seats(override, context)
        if override.settles and is_for_this_board:
            judged.append(override.criteria)
    debug_cache(f"a pass of change {change[:10]}", bool(judged))
    if not judged or _has_unsettled_reply(context, change):
        return None
    return set[str]().union(*judged)


def _has_unsettled_reply(context: ReviewContext, change: str) -> bool:
    """A seat has begun to object, in a reply that did not conform. No earlier pass outweighs that."""
    return any(reading.handbacks for reading in _unexcused_readings(context, change, context.record.overrides(change)))


def _is_for_these_seats(override: Override, context: ReviewContext) -> bool:
    if override.rules != SAME_SEATS:
        return False
    return all(reading.is_complete for reading in _unexcused_readings(context, override.change, [override]))


def _unexcused_readings(context: ReviewContext, change: str, overrides: Sequence[Override]) -> Iterator[Reading]:
    """Those of the seats whose failure none of these overrides has accepted."""
    accepted = {obstacle.key for override in overrides for obstacle in override.accepted}
    answers = answers_about(context, change)
    for seat in context.seats:
        if failure_key(seat.name) not in accepted:
            yield reading_of(answers, context.seat_key(seat))


def _passed_its_own_board(review: Review, stretch: str, entries: Sequence[Entry]) -> set[str] | None:
    """Its criteria, if it has passed the board that its own files get: with every seat, or less those paused now."""
    router, kind = review.router, review.change.kind
    criteria = passed_criteria(router.context_for(raw_paths(entries)), stretch, kind)
    if criteria is None and router.pauses:
        return passed_criteria(router.context_for(raw_paths(entries), pauses=()), stretch, kind)
    return criteria


def passed_stretches(review: Review) -> tuple[Coverage, set[str]]:
    """The stretches of the change's commits that have passed, and the criteria that they were judged by."""
    change, record = review.change, review.context.record
    if not change.commits or not (spans := record.spans()):
        return Coverage([], list(change.commits), change.commits), set()
    judged: dict[str, set[str] | None] = {}

    def has_passed(stretch: CommitRange) -> bool:
        if stretch.change not in judged and stretch.change != change.id:
            judged[stretch.change] = _passed_its_own_board(review, stretch.change, stretch.entries)
        return judged.get(stretch.change) is not None

    heads = set()
    if any(len(commit.parents) > 1 for commit in change.commits):
        heads = {row.version.head for row in record.find(Reviewed, [commit.tree for commit in change.commits])}
    coverage = History(review.context.repo, change.commits).cover_in_parts(Approvals(spans, heads, has_passed))
    return coverage, {criterion for stretch in coverage.ranges for criterion in judged[stretch.change] or ()}


def is_covered(review: Review) -> bool:
    """Whether the change, or each stretch of its history, has passed before, under these criteria or more."""
    change, wanted = review.change, set(review.criteria_keys)
    if review.context.options.fresh:
        return False
    judged = _passed_its_own_board(review, change.id, change.entries)
    if judged is not None and wanted <= judged:
        return True
    if len(change.commits) < 2 or _has_unsettled_reply(review.context, change.id):
        return False
    coverage, judged = passed_stretches(review)
    if coverage.uncovered or not wanted <= judged:
        return False
    if change.is_layer and change.commits[-1].tree == change.head:
        return True
    net = net_change(stretch.entries for stretch in coverage.ranges)  # its head may be more than its commits
    return net is not None and change_id(net) == change.id


# The same hunks on another base


class EarlierVersion(Struct, frozen=True):
    """The same work on another base, as it passed in one push or in several."""

    passes: Sequence[Reviewed]  # oldest first; each starts where the one before ends
    differing: set[str]  # the paths to show now whose hunks are not as they were


def earlier_version(review: Review) -> EarlierVersion | None:
    """The version that leaves the least to read."""
    context, change = review.context, review.change
    if context.options.fresh or change.kind == "document":
        return None
    paths = {path_digest(entry.raw_path) for entry in change.entries}
    recent = context.record.latest_reviews(f"passed:{pass_key(context, change.kind)}", RECENT_PASSES)
    related = [row for row in recent if paths.intersection(row.shown)]
    best, to_read = None, len(review.redacted.shown)
    for chain in islice(_chains(review, related), VERSIONS_TRIED):
        differing = _differing_paths(review, chain)
        if differing is not None and len(differing) < to_read:
            best, to_read = EarlierVersion(chain, differing), len(differing)
        if not to_read:
            break
    return best


def _chains(review: Review, passes: Sequence[Reviewed]) -> Iterator[list[Reviewed]]:
    """Passes that follow one another, start from another base, and together judged every criterion."""
    by_head = {row.version.head: row for row in reversed(passes)}
    for last in passes:
        chain = [last]
        while (before := by_head.get(chain[0].version.base)) and before not in chain:
            chain.insert(0, before)
        for start in range(len(chain)):
            judged = {key for row in chain[start:] for key in row.criteria}
            if chain[start].version.base != review.change.base and judged.issuperset(review.criteria_keys):
                yield chain[start:]


def _differing_paths(review: Review, chain: Sequence[Reviewed]) -> set[str] | None:
    """None where that version does not count: it is gone, or a part of it has been dropped."""
    from panelkit.git.diffs import is_same_edit  # it loads unidiff, which a passed push does not need

    repo, git = review.context.repo, review.redacted.git
    base, head = chain[0].version.base, chain[-1].version.head
    if not (repo.objects.info(base) and repo.objects.info(head)):
        return None
    old = {entry.raw_path: entry for entry in entries_between(repo, base, head)}
    was_shown = {path for row in chain for path in row.shown}
    is_changed = {entry.raw_path for entry in review.change.entries}
    for path, entry in old.items():
        is_dropped = path not in is_changed and path_digest(path) in was_shown
        if is_dropped and not _is_in_base(review, entry):
            return None

    differing = set()
    for entry in review.redacted.shown:
        before = old.get(entry.raw_path)
        was_read = path_digest(entry.raw_path) in was_shown
        if before is None or not was_read or not is_same_edit(git, before, entry):
            differing.add(entry.path)
    return differing


def _is_in_base(review: Review, entry: Entry) -> bool:
    """The rest of a change may depend on a file that it no longer edits, unless the new base has made that edit."""
    return review.work.texts.blob(review.change.base, entry.path) == (entry.new.oid if entry.new.is_blob else "")


def carried_leg(review: Review, version: EarlierVersion, seat: Seat) -> Leg | None:
    """The seat's answers about that version as one; None unless it gave them all itself."""
    context = review.context
    legs = []
    for row in version.passes:
        reading = reading_of(answers_about(context, row.version.change), context.seat_key(seat))
        if not reading.is_first_hand:
            return None
        leg, judged = whole_leg(reading.legs), {}
        for criterion in review.notes.criteria:
            if judgement := leg.criteria.get(row.criteria.get(criterion_key(criterion), "")):
                judged[criterion.id] = judgement
        legs.append(replace(leg, criteria=judged))
    return replace(whole_leg(legs), carried_from=[row.version.change for row in version.passes])
