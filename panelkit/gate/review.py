"""One run on one change: what it starts from, and what it has met so far."""

import time
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING

from msgspec import Struct, field
from msgspec.structs import replace

from panelkit.findings.locations import ReadLines, locate
from panelkit.findings.standing import Standing, blocking
from panelkit.findings.work import Work
from panelkit.gate.budget import Budget
from panelkit.gate.context import ReviewContext, Router
from panelkit.gate.redacted import RedactedChange
from panelkit.git.scratch import Scratch
from panelkit.model.change import Change, FileDiff, raw_paths
from panelkit.model.decision import CheckResult, Leg, Obstacle, Secret
from panelkit.model.review import Criterion, Finding, Notes
from panelkit.notes.sources import gather_notes
from panelkit.store.caches import Parsed, load_parsed
from panelkit.store.files import digest
from panelkit.store.runs import Run

if TYPE_CHECKING:
    from panelkit.spawn.results import LegResult


class Review(Struct, eq=False, dict=True):
    """What the seats say is not here. It goes into the record, and is read from there."""

    context: ReviewContext
    change: Change
    redacted: RedactedChange
    work: Work
    written_notes: Notes  # with any criteria that a person has since retired
    parsed_notes: Parsed
    run: Run
    budget: Budget
    router: Router
    below: Sequence["Review"] = ()  # the lower layers of the same push
    started: float = field(default_factory=time.monotonic)

    obstacles: list[Obstacle] = []  # those that are not a seat's refusal or failure
    secrets: Sequence[Secret] = ()
    checks: Sequence[CheckResult] = ()
    diffs: Sequence[FileDiff] = ()
    notices: list[str] = []
    results: "dict[str, list[LegResult]]" = field(default_factory=lambda: defaultdict(list))  # of its calls, by seat
    failures: dict[str, list[Leg]] = field(default_factory=lambda: defaultdict(list))  # of those that it needed
    unreachable: set[str] = set()  # the seats that it does not try again

    def findings(self) -> list[Standing]:
        """As the record has them now."""
        findings = self.work.findings(self.context.record)
        if not self.context.options.is_alone:
            return findings
        own = [standing.raised_in(self.run.id) for standing in findings]
        return [standing for standing in own if standing.raised]

    def blocking_below(self) -> set[str]:
        """The keys of the findings that block a lower layer. Their seats answer for them there."""
        return {standing.key for lower in self.below for standing in blocking(lower.findings())}

    @cached_property
    def read_lines(self) -> ReadLines:
        return cache(self.redacted.read_lines)

    def in_head(self, standing: Standing) -> Finding:
        return finding_in_head(standing, self.work, self.read_lines)

    @cached_property
    def notes(self) -> Notes:
        """Less the criteria of earlier pushes whose finding a person has dismissed, by name, for an earlier change."""
        if not any(criterion.earlier for criterion in self.written_notes.criteria):
            return self.written_notes
        retired: set[str] = set()
        for standing in self.findings():
            settlement = standing.case.settlement()
            if settlement and settlement.state == "dismissed" and settlement.change != self.change.id:
                retired.update(criterion for raised in standing.case.raised for criterion in raised.criteria)
        kept = []
        for criterion in self.written_notes.criteria:
            if not criterion.earlier or digest(criterion.text) not in retired:
                kept.append(criterion)
        return replace(self.written_notes, criteria=tuple(kept))

    @property
    def criteria_keys(self) -> list[str]:
        return [criterion_key(criterion) for criterion in self.notes.criteria]


def finding_in_head(standing: Standing, work: Work, read_lines: ReadLines) -> Finding:
    """The public record, at its place in the work's head, and quoting the code that is there now."""
    finding, raised = standing.as_finding(), standing.latest
    if not standing.raised or not raised.blob:
        return finding
    now = work.place(raised).finding
    finding = replace(finding, path=now.path, line=now.line, end_line=now.end_line)
    is_same_file = work.texts.blob(work.change.head, now.path or "") == raised.blob
    return finding if is_same_file and finding.excerpt else locate(finding, read_lines)


def path_digest(path: bytes) -> str:
    return digest(path)[:8]


def criterion_key(criterion: Criterion) -> str:
    """A digest, as an accepted secret in its text must not be stored. Not to break a criterion is not to meet it."""
    return digest("earlier", criterion.text) if criterion.earlier else digest(criterion.text)


def start_review(
    context: ReviewContext, change: Change, git: Scratch, budget: Budget | None = None, below: Sequence[Review] = ()
) -> Review:
    """Nothing is run or saved."""
    router = Router(context, git, change.kind)
    context = router.context_for(raw_paths(change.entries))
    options, settings = context.options, context.settings
    parsed = load_parsed(context.store, change.id)
    notes = gather_notes(context.config, change, options.accept, options.notes, parsed, options.pull_request_body)
    if options.criteria is not None:
        notes = replace(notes, criteria=options.criteria)
    return Review(
        context=context,
        change=change,
        redacted=RedactedChange(git, context.scanner, settings, change.entries, change.head, context.generated),
        work=Work(context.config, git, change),
        written_notes=notes,
        parsed_notes=parsed,
        run=Run(context.store),
        budget=budget or Budget(settings.budget_tokens),
        router=router,
        below=below,
    )
