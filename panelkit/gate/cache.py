"""Every rule by which something that was said earlier counts again, in place of a call or against a pass."""

from collections.abc import Collection, Iterable, Sequence

from msgspec.structs import replace

from panelkit.bundle.instructions import instructions
from panelkit.findings import events
from panelkit.findings.ledger import apply, last_read
from panelkit.findings.overrides import dismissal_by, lifted_refusals, refusal_key
from panelkit.findings.seat_answers import SeatAnswer, seat_answer
from panelkit.gate.context import ReviewContext
from panelkit.gate.decide import failure_key
from panelkit.gate.review import Review
from panelkit.git.coverage import MODULUS, Approvals, History, net_change
from panelkit.model.change import Entry, Kind, change_id, raw_paths
from panelkit.model.decision import Override
from panelkit.model.ledger import Ledger, TrackedFinding
from panelkit.spawn.seats import Seat, can_read_files
from panelkit.store.answers import Answer, Answers
from panelkit.store.approvals import Approval, recent_approvals
from panelkit.store.files import digest
from panelkit.store.ledgers import all_ledgers
from panelkit.store.overrides import accepted_for, overrides_of
from panelkit.store.passes import load_pass, spans
from panelkit.store.unapproved_trees import refused_spans

# Keys


def _question(house_rules: str, kind: Kind, criteria: Iterable[str], shown: Sequence[bytes] = ()) -> str:
    return digest(sorted(criteria), house_rules, shown, instructions(kind))


def _house_rules_key(review: Review) -> str:
    return review.context.config.house_rules.key(review.redacted.shown_paths)


def answer_key(review: Review) -> str:
    """All that an approval depends on beside the change and the seat."""
    shown = [entry.raw_path for entry in review.redacted.shown]
    return _question(_house_rules_key(review), review.change.kind, review.criteria_keys, shown)


def round_key(review: Review) -> str:
    """The same less the paths shown, which differ from round to round."""
    settings = review.context.settings
    question = _question(_house_rules_key(review), review.change.kind, review.criteria_keys)
    return digest(question, settings.exclude, settings.private, *_generated_key(review.context))


def _generated_key(context: ReviewContext) -> list[list[bytes]]:
    """It adds nothing to a key where no file is generated."""
    return [sorted(context.generated)] if context.generated else []


def pass_key(context: ReviewContext, kind: Kind) -> str:
    """All that a pass depends on beside the change and its criteria."""
    own = [seat for seat in context.seats if seat.name not in context.choice.recalled]
    seats = sorted((context.seat_key(s), s.optional, s.fallback and s.fallback.spec) for s in own)
    settings = context.settings
    limits = (context.choice.min_vendors, settings.strict, settings.exclude, settings.private)
    return digest(seats, limits, _question(context.config.house_rules.key(), kind, ()), *_generated_key(context))


# Answers about this very change


def board_answers(review: Review) -> dict[str, SeatAnswer]:
    """By seat name, the stored answers that spare a seat a call."""
    context = review.context
    if context.options.fresh:
        return {}
    stored, unsettled, key = review.answers.all(), review.answers.unsettled(), answer_key(review)
    reused = {}
    for seat in context.seats:
        earlier = _latest(stored, context.seat_key(seat), key, complete=True)
        if earlier is None or not earlier.fallbacks <= {None, seat.fallback and seat.fallback.spec}:
            continue
        answer = as_reused(seat_answer(earlier, review.notes.criteria, strict=context.settings.strict))
        if answer.leg.refuses or not (earlier.seat in unsettled or _has_objected_since(review, answer)):
            reused[seat.name] = answer
    return reused


def _latest(answers: Iterable[Answer], seat_key: str, key: str, *, complete: bool) -> Answer | None:
    fitting = [each for each in answers if (each.seat, each.answer_key, each.complete) == (seat_key, key, complete)]
    return fitting[-1] if fitting else None


def as_reused(answer: SeatAnswer) -> SeatAnswer:
    return answer._replace(leg=replace(answer.leg, reused=True))


def _has_objected_since(review: Review, approval: SeatAnswer) -> bool:
    """Whether the seat has an open finding about this change's code that it did not know of when it approved."""
    known = {*approval.shown, *approval.resolved, *(finding.key for finding in approval.findings)}
    for tracked in open_findings_about(review):
        if tracked.is_blocking_for(approval.leg.seat) and known.isdisjoint(tracked.keys):
            return True
    return False


def open_findings_about(review: Review) -> list[TrackedFinding]:
    """The branch's blocking findings whose code this change still holds."""
    paths = {entry.path for entry in review.change.entries}
    return [
        tracked
        for tracked in review.ledger.at_start.blocking
        if tracked.origin.tree == review.change.head or (tracked.finding.path in paths and tracked.edited != "lines")
    ]


def other_refusals(review: Review, board: Collection[SeatAnswer]) -> list[SeatAnswer]:
    """A refusal stands for its change under any board and any notes."""
    counted = [(answer.stored.seat, answer.stored.run) for answer in board]
    refused = [each for each in review.answers.all() if each.refuses and (each.seat, each.run) not in counted]
    answers = [as_reused(seat_answer(stored, review.notes.criteria)) for stored in refused]
    return [answer for answer in answers if answer.leg.refuses]


def unfinished_answer(review: Review, seat: Seat, split: str) -> Answer | None:
    """The parts that an interrupted or failed run got answered, if the diff is divided as it was then."""
    if review.context.options.fresh:
        return None
    begun = _latest(review.answers.all(), review.context.seat_key(seat), answer_key(review), complete=False)
    return begun if begun and begun.split == split else None


def replaced_answers(review: Review, new: Answer) -> list[Answer]:
    """Under --fresh, a seat's whole answer replaces its earlier ones. That of its fallback does not."""
    if not (review.context.options.fresh and new.complete):
        return []
    earlier = [old for old in review.answers.all() if old.seat == new.seat and old.run != new.run]
    return [old for old in earlier if new.fallbacks <= {None, *old.fallbacks}]


# Answers about other changes


def tree_last_read(review: Review, seat: Seat) -> str | None:
    """The tree since which a seat need only be sent the edit. That is for the rounds after a block."""
    ledger = review.ledger.at_start
    if review.context.options.fresh or not ledger.blocking or not can_read_files(seat):
        return None
    seen = last_read(ledger, seat.name, review.context.seat_key(seat))
    return seen.head if seen and (seen.base, seen.round_key) == (review.change.base, round_key(review)) else None


def approvals_of_the_same_files(review: Review) -> list[Approval]:
    """Recent approvals of which this change may be a rebased version. rebased.py compares their hunks."""
    context, change = review.context, review.change
    if context.options.fresh or change.kind == "document" or review.ledger.at_start.blocking:
        return []
    key, paths = pass_key(context, change.kind), set(review.path_digests)
    same = [each for each in recent_approvals(context.store) if each.pass_key == key and paths.intersection(each.shown)]
    return same if any(approval.base != change.base for approval in same) else []


def is_covered(review: Review) -> bool:
    """Whether the change, or each stretch of its history, has passed before, under these criteria or more."""
    context, change = review.context, review.change
    if context.options.fresh or context.choice.recalled or open_findings_about(review):
        return False
    judged: dict[str, set[str]] = {}

    def has_passed(stretch: str, entries: Sequence[Entry]) -> bool:
        criteria = _passed_its_own_board(review, stretch, entries)
        judged[stretch] = criteria or set()
        return criteria is not None

    def judge_all_criteria(stretches: Iterable[str]) -> bool:
        return set(review.criteria_keys) <= {criterion for stretch in stretches for criterion in judged[stretch]}

    if has_passed(change.id, change.entries) and judge_all_criteria([change.id]):
        return True
    if review.ledger.at_start.blocking or len(change.commits) < 2 or not (known := spans(context.store)):
        return False
    history = History(context.repo, change.commits)
    if _holds_a_refused_range(context, history):
        return False
    passed = Approvals(known, set(), lambda part: part.change != change.id and has_passed(part.change, part.entries))
    parts, uncovered = history.cover_in_parts(passed)
    # The parts must make exactly this change. They do not where a merge has joined two edits of one file.
    net = net_change(part.entries for part in parts)
    if uncovered or net is None or change_id(net) != change.id:
        return False
    return judge_all_criteria(part.change for part in parts)


def _passed_its_own_board(review: Review, stretch: str, entries: Sequence[Entry]) -> set[str] | None:
    """Its criteria, if it has passed the board that its own files get: with every seat, or less those paused now."""
    router, kind = review.router, review.change.kind
    criteria = passed_criteria(router.context_for(raw_paths(entries)), stretch, kind)
    if criteria is None and router.pauses:
        return passed_criteria(router.context_for(raw_paths(entries), pauses=()), stretch, kind)
    return criteria


def _holds_a_refused_range(context: ReviewContext, history: History) -> bool:
    """Commits that each passed may have been refused together."""
    sums = [0]
    for commit in reversed(list(history.first_parents(history.commits[history.tip]))):
        sums.append((sums[-1] + history.own_span(commit)) % MODULUS)
    starts = set(sums)
    for refused, width in refused_spans(context.store).items():
        is_in_history = any((end - width) % MODULUS in starts for end in sums)
        if is_in_history and is_contested(context, refused):
            return True
    return False


def passed_criteria(context: ReviewContext, change: str, kind: Kind) -> set[str] | None:
    """The digests of the criteria under which a change has passed this board or was overridden; None if it has not."""
    key = pass_key(context, kind)
    overrides = [each for each in overrides_of(context.store, change) if _settles(context, each, key)]
    records = [record for record in (load_pass(context.store, change, key), *overrides) if record]
    if not records or is_contested(context, change):
        return None
    return {criterion for record in records for criterion in record.criteria}


def _settles(context: ReviewContext, override: Override, key: str) -> bool:
    """An override from before findings had keys was made under other instructions. It holds for the same seats."""
    if not override.settles or override.rules in (None, key):
        return override.settles
    answered = {answer.seat for answer in Answers(context.store, override.change).all() if answer.complete}
    accepted = {obstacle.key for obstacle in override.accepted}
    same_seats = all(context.seat_key(seat) in answered or failure_key(seat.name) in accepted for seat in context.seats)
    return override.findings is None and same_seats


def is_contested(context: ReviewContext, change: str) -> bool:
    """Whether a seat has objected to a change, or begun to, and nobody has settled that."""
    store, answers = context.store, Answers(context.store, change)
    unsettled, accepted = answers.unsettled(), accepted_for(store, change)
    if any(context.seat_key(seat) in unsettled and failure_key(seat.name) not in accepted for seat in context.seats):
        return True
    refusals = [seat_answer(stored) for stored in answers.all() if stored.refuses]
    refusals = [answer for answer in refusals if answer.leg.refuses]
    if not refusals:
        return False
    happened: list[events.Event] = []
    for answer in refusals:
        happened.append(events.Answered(answer.leg.seat, "", answer.leg.run, change, "", "", answer.findings))
    happened += [dismissal_by(override, refusals) for override in overrides_of(store, change)]
    happened.append(events.Inherited(all_ledgers(store), set()))
    lifted = lifted_refusals(apply(Ledger(key=""), happened), refusals, change)
    return any(refusal_key(answer.leg) not in lifted for answer in refusals)
