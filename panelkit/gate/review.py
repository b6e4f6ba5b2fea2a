"""What a review starts from, and what its stages have found."""

import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property

from msgspec import Struct
from msgspec.structs import replace

from panelkit.findings import events
from panelkit.findings.branches import inherited_by_change
from panelkit.findings.ledger import apply
from panelkit.findings.locations import ReadLines
from panelkit.findings.seat_answers import SeatAnswer
from panelkit.gate.branch_ledger import ReviewLedger, SavedLedger, TrialLedger
from panelkit.gate.budget import Budget
from panelkit.gate.context import ReviewContext
from panelkit.gate.redacted import RedactedChange
from panelkit.gate.routing import Router
from panelkit.gate.usage import Usage
from panelkit.git.scratch import Scratch
from panelkit.model.change import Change, FileDiff, raw_paths
from panelkit.model.decision import CheckResult, Excuse, Obstacle, Secret
from panelkit.model.ledger import Ledger
from panelkit.model.review import Criterion, Notes
from panelkit.notes.sources import gather_notes
from panelkit.store.answers import Answers
from panelkit.store.files import digest
from panelkit.store.ledgers import ledger_key
from panelkit.store.parsed_notes import Parsed, load_parsed
from panelkit.store.runs import Run


@dataclass(frozen=True, eq=False, repr=False)
class Review:
    """The inputs of one run. No stage changes them."""

    context: ReviewContext
    change: Change
    redacted: RedactedChange
    written_notes: Notes  # with any criteria that a person has since retired
    parsed_notes: Parsed
    run: Run
    budget: Budget
    router: Router
    usage: Usage = field(default_factory=Usage)
    started: float = field(default_factory=time.monotonic)

    @property
    def answers(self) -> Answers:
        return Answers(self.context.store, self.change.id)

    @cached_property
    def read_lines(self) -> ReadLines:
        return cache(self.redacted.read_lines)

    @cached_property
    def ledger(self) -> ReviewLedger:
        """It is read at its first use, which is after any other run on this change has ended."""
        context, change, trial = self.context, self.change, self.context.options.trial
        if not change.entries:
            return ReviewLedger(TrialLedger(Ledger(key="")), [])
        key = context.options.ledger_key or ledger_key(change.branch, change.base)
        storage = trial or SavedLedger(context.store, key)
        opening: list[events.Event] = []
        if not trial:
            opening.append(inherited_by_change(context.store, context.repo, key, change, context.config.policy.tip))
        inherited = apply(storage.load(), opening)
        if any(tracked.may_have_moved_in(change.head) for tracked in inherited.findings):
            from panelkit.findings.following import follow

            opening.append(follow(self.redacted.git, inherited, change.head, self.read_lines))
        return ReviewLedger(storage, [*opening, events.Reviewed(change.id, change.head)])

    @cached_property
    def notes(self) -> Notes:
        """Less the criteria of earlier pushes whose finding a person has dismissed."""
        if not any(criterion.earlier for criterion in self.written_notes.criteria):
            return self.written_notes
        retired = self.ledger.at_start.retired_criteria(self.change.id)
        kept = [each for each in self.written_notes.criteria if not (each.earlier and digest(each.text) in retired)]
        return replace(self.written_notes, criteria=tuple(kept))

    @property
    def criteria_keys(self) -> list[str]:
        return [criterion_key(criterion) for criterion in self.notes.criteria]

    @property
    def path_digests(self) -> list[str]:
        return [path_digest(entry.raw_path) for entry in self.change.entries]


def path_digest(path: bytes) -> str:
    return digest(path)[:8]


def criterion_key(criterion: Criterion) -> str:
    """A digest, as an accepted secret in its text must not be stored. Not to break a criterion is not to meet it."""
    return digest("earlier", criterion.text) if criterion.earlier else digest(criterion.text)


def start_review(context: ReviewContext, change: Change, git: Scratch, budget: Budget | None = None) -> Review:
    router = Router(context, git, change.kind)
    context = router.context_for(raw_paths(change.entries))
    options, settings = context.options, context.settings
    run = Run(context.store)
    parsed = load_parsed(context.store, change.id)
    notes = gather_notes(context.config, change, options.accept, options.notes, parsed, options.pull_request_body)
    if options.criteria is not None:
        notes = replace(notes, criteria=options.criteria)
    redacted = RedactedChange(git, context.scanner, settings, change.entries, change.head, context.generated)
    return Review(context, change, redacted, notes, parsed, run, budget or Budget(settings.budget_tokens), router)


class Results(Struct, frozen=True, kw_only=True):
    """What the stages have found so far. Each stage returns a new one."""

    obstacles: tuple[Obstacle, ...] = ()  # those that are not a seat's refusal or failure
    accepted: Mapping[str, str] = {}  # the key of each such obstacle that a person has accepted, with the reason
    secrets: tuple[Secret, ...] = ()
    checks: tuple[CheckResult, ...] = ()
    board: tuple[SeatAnswer, ...] = ()  # the answers of this board's seats to this very question, in seat order
    refusals: tuple[SeatAnswer, ...] = ()  # other refusals of this change, by any seat under any notes
    ledger: Ledger | None = None  # with all those answers in it; None until they have been looked up
    excuse: Excuse | None = None
    only_files: Mapping[str, frozenset[str]] = {}  # by seat: all that it need be sent, having approved the rest
    diffs: tuple[FileDiff, ...] = ()
    notices: tuple[str, ...] = ()

    @property
    def answers(self) -> tuple[SeatAnswer, ...]:
        return *self.board, *self.refusals

    def with_obstacles(self, *obstacles: Obstacle) -> "Results":
        return replace(self, obstacles=(*self.obstacles, *obstacles))
