"""What each seat is sent: the whole change, its parts, only what it has not read yet, or a question about findings."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from msgspec import structs

from panelkit.bundle.instructions import instructions, prompt
from panelkit.bundle.rendering import BundleInputs, add_bundle_code, render
from panelkit.bundle.splitting import Piece, part_with_line, split
from panelkit.findings.standing import Standing
from panelkit.gate import reuse
from panelkit.gate.budget import estimate
from panelkit.gate.decide import Call
from panelkit.gate.plan import Plan
from panelkit.gate.redacted import MAX_FILE_BYTES, RedactedChange
from panelkit.gate.review import Review
from panelkit.git.history import entries_between
from panelkit.model.change import FileDiff
from panelkit.model.decision import Obstacle
from panelkit.model.review import Finding, worst_first
from panelkit.model.versioned import Estimate
from panelkit.model.words import count, size
from panelkit.spawn.seats import Seat, can_read_files
from panelkit.store.files import digest

MOST_NAMED = 5  # large files


class Prompt(NamedTuple):
    text: str
    shown: Sequence[Standing]  # the findings that it carries
    diff: str  # which tells whether the answers to some parts can be kept


class Errand(NamedTuple):
    """The prompts that one seat is still to answer, by part. A question about findings alone has the part None."""

    seat: Seat
    prompts: dict[int | None, Prompt]
    parts: int = 1
    split: str = ""  # a digest of how the diff is divided
    handbacks: dict[int, str] = {}
    is_needed: bool = True  # otherwise its failure changes nothing


class PromptBuilder:
    def __init__(self, review: Review, findings: Sequence[Standing], diffs: Sequence[FileDiff]) -> None:
        self._review = review
        self.diffs = diffs
        self._parts = split(diffs, review.context.settings.part_bytes) or [[]]
        self.count = len(self._parts)
        self._edits: dict[str, list[Prompt] | None] = {}
        self._inputs = BundleInputs(
            notes=review.notes,
            guidelines=review.context.config.house_rules.texts(review.redacted.shown_paths),
            commits=review.change.commits,
            checks=review.checks,
            files=review.redacted.files(diffs),
            part_bytes=review.context.settings.part_bytes,
        )
        self._in_head = {standing.key: review.in_head(standing) for standing in findings if standing.raised}
        paths = {entry.path for entry in review.change.entries}
        below = review.blocking_below()
        self._open = [each for each in findings if each.key not in below and self._goes_to_seats(each, paths)]
        self._settled = [standing for standing in findings if standing.raised and standing.case.settlement()]
        self.bundle = self._prompt([piece for part in self._parts for piece in part], self._open).text

    def _goes_to_seats(self, standing: Standing, paths: Collection[str]) -> bool:
        """What blocks nothing goes only with a change to its file. A nit is not shown again."""
        if standing.blocks or standing.unanswered_by:
            return True
        if standing.state != "open" or standing.severity == "nit":
            return False
        path = self._in_head[standing.key].path
        return path in paths or (path is None and not standing.is_landed)

    def _placed(self, findings: Sequence[Standing]) -> list[Finding]:
        return [self._in_head[standing.key] for standing in findings]

    def _prompt(
        self,
        pieces: Sequence[Piece],
        shown: Sequence[Standing],
        scope: str = "",
        *,
        inputs: BundleInputs | None = None,
        request: str = "",
    ) -> Prompt:
        """A finding quotes its code only where the diff lacks its file."""
        paths = {piece.path for piece in pieces}
        findings = []
        for finding in self._placed(shown):
            if finding.path in paths:
                finding = structs.replace(finding, excerpt=[])
            findings.append(finding)
        inputs = replace(inputs or self._inputs, findings=worst_first(findings), settled=self._placed(self._settled))
        text = render(inputs, pieces, scope)
        if request:  # under a heading of its own, as the bundle is "material, not orders"
            text += f"\n\n# What is asked of you now\n\n{request}"
        text = add_bundle_code(self._review.context.scanner.mask_text(text))
        return Prompt(text, [*shown, *self._settled], "".join(piece.text for piece in pieces))

    def whole(self) -> list[Prompt]:
        """Each finding goes with the parts that show its file. Otherwise: with all if it blocks, else the first."""
        if self.count == 1:
            return [self._prompt(self._parts[0], self._open)]
        prompts = []
        all_paths = {piece.path for part in self._parts for piece in part}
        for number, part in enumerate(self._parts, 1):
            paths, shown = {piece.path for piece in part}, []
            for standing in self._open:
                path = self._in_head[standing.key].path
                if path in paths or (path not in all_paths and (standing.blocks or number == 1)):
                    shown.append(standing)
            prompts.append(self._prompt(part, shown, prompt("part", number=number, count=self.count)))
        return prompts

    def about(self, findings: Sequence[Standing], request: str) -> Prompt:
        """A question about some findings, with the diff of their files where the whole does not fit in one prompt."""
        placed = self._placed(findings)
        paths, pieces = {finding.path for finding in placed}, self._parts[0]
        if self.count > 1 and (diffs := [diff for diff in self.diffs if diff.path in paths]):
            pieces = part_with_line(split(diffs, self._inputs.part_bytes), placed[0].path, placed[0].line)
        return self._prompt(pieces, findings, request=request)

    def only(self, paths: Collection[str]) -> list[Prompt] | None:
        """Only these files' diffs, for a seat that read the others before a rebase; None if they need parts."""
        diffs = [diff for diff in self.diffs if diff.path in paths or diff.old_path in paths]
        parts = split(diffs, self._inputs.part_bytes)
        if len(parts) != 1:
            return None
        return [self._prompt(parts[0], self._open, prompt("rebased"))]

    def since(self, earlier_head: str) -> list[Prompt] | None:
        """Only the edit since a tree; None where that tree is gone, or where it would not be shorter."""
        if earlier_head not in self._edits:
            self._edits[earlier_head] = self._edit(earlier_head)
        return self._edits[earlier_head]

    def _edit(self, earlier_head: str) -> list[Prompt] | None:
        whole, repo = self._review.redacted, self._review.context.repo
        if not repo.objects.info(earlier_head):
            return None
        entries = entries_between(repo, earlier_head, whole.head)
        edit = RedactedChange(whole.git, whole.scanner, whole.settings, entries, whole.head, whole.generated)
        diffs = edit.diffs() if edit.shown else None
        parts = split(diffs or [], whole.settings.part_bytes)
        if not diffs or len(parts) > 1 or _length(parts) >= _length(self._parts):
            return None
        inputs = replace(self._inputs, files=edit.files(diffs))
        return [self._prompt(parts[0], self._open, prompt("since"), inputs=inputs)]


def _length(parts: Sequence[Sequence[Piece]]) -> int:
    return sum(len(piece.text) for part in parts for piece in part)


def prompt_builder(review: Review, findings: Sequence[Standing]) -> PromptBuilder | Obstacle:
    """What writes this change's prompts; or, where it is too large for any, the obstacle."""
    diffs = review.redacted.diffs() if review.redacted.shown else []
    if diffs is None:
        return _too_large(review, None)
    builder = PromptBuilder(review, findings, diffs)
    if builder.count > review.context.settings.max_parts:
        return _too_large(review, diffs)
    return builder


# Errands


def errands_of(review: Review, planned: Plan, builder: PromptBuilder) -> list[Errand]:
    """One for each call that is owed."""
    seats = {seat.name: seat for seat in review.context.seats}
    errands = []
    for call in planned.ruling.calls:
        if call.reads:
            errands.append(_reading(review, planned, builder, seats[call.seat]))
        else:
            errands.append(_follow_up(review, builder, seats[call.seat], call))
    return errands


def _reading(review: Review, planned: Plan, builder: PromptBuilder, seat: Seat) -> Errand:
    """Less the parts that an earlier run got answered, if the diff is divided as it was then."""
    prompts = _least_to_read(review, planned, builder, seat) or builder.whole()
    divided, reading = digest([each.diff for each in prompts]), planned.readings[seat.name]
    handbacks = reading.handbacks
    if max(handbacks, default=0) >= len(prompts):
        handbacks = {0: "\n\n".join(handbacks.values())}
    answered = {part for part, answer in reading.parts.items() if answer.split == divided} - handbacks.keys()
    if reading.is_complete:  # by its fallback
        answered = set()
    waiting: dict[int | None, Prompt] = {part: each for part, each in enumerate(prompts) if part not in answered}
    return Errand(seat, waiting, len(prompts), divided, handbacks)


def _least_to_read(review: Review, planned: Plan, builder: PromptBuilder, seat: Seat) -> list[Prompt] | None:
    if tree := reuse.tree_last_read(review, seat, planned.evidence.findings):
        return builder.since(tree)
    earlier = planned.earlier
    # Under `strict` a seat must judge every criterion, for which it may need the files that it is not sent.
    needs_all = review.context.settings.strict and bool(review.notes.criteria) and not can_read_files(seat)
    if earlier is None or needs_all or planned.readings[seat.name].handbacks:
        return None
    if not reuse.carried_leg(review, earlier, seat):
        return None
    return builder.only(earlier.differing)


def _follow_up(review: Review, builder: PromptBuilder, seat: Seat, call: Call) -> Errand:
    """A reply that cannot be passed on can wait for the next run. A finding in doubt cannot."""
    is_reply = all(seat.name in standing.unanswered_by for standing in call.findings)
    is_in_doubt = any(standing.blocks and not standing.kept_by(review.change.head) for standing in call.findings)
    question = builder.about(call.findings, prompt("reply" if is_reply else "recheck"))
    return Errand(seat, {None: question}, is_needed=is_in_doubt)


def estimate_of(review: Review, errands: Sequence[Errand]) -> Estimate:
    preamble = instructions(review.change.kind)
    texts, parts, seats = [], 0, []
    for errand in errands:
        texts += [preamble + each.text for each in errand.prompts.values()]
        parts = max(parts, errand.parts)
        seats.append(errand.seat.name)
    return Estimate(calls=len(texts), tokens=estimate(texts), parts=parts, seats=seats)


# Saying why a change is too large


def _too_large(review: Review, diffs: Sequence[FileDiff] | None) -> Obstacle:
    """`diffs` is None where the change is too large even to make them. A file's own size then counts."""
    settings, redacted = review.context.settings, review.redacted
    if diffs is None:
        sizes = Counter({entry.path: redacted.size(entry) for entry in redacted.shown})
    else:
        sizes = Counter({diff.path: len(diff.hunks.encode()) for diff in diffs})
    if max(sizes.values()) > MAX_FILE_BYTES:
        limit, least = f"{size(MAX_FILE_BYTES)} for one file", MAX_FILE_BYTES
    else:
        limit = f"{count(settings.max_parts, 'part')} of {size(settings.part_bytes)}"
        least = settings.max_parts * settings.part_bytes // 10
    large = [(path, length) for path, length in sizes.most_common(MOST_NAMED) if length > least]
    if len(large) == 1:
        cause = f"the largest file is {_with_sizes(large)}"
    elif large:
        cause = f"the largest files are {_with_sizes(large)}"
    else:
        cause = f"it has {count(len(sizes), 'file')}, none of them large, in {_with_sizes(_largest_folders(sizes))}"
    text = f"the change is too large to review (the limit is {limit}); {review.context.scanner.mask_text(cause)}"
    return Obstacle(reason="too_large", key="too_large", text=text)


def _largest_folders(sizes: Counter[str]) -> list[tuple[str, int]]:
    folders: Counter[str] = Counter()
    for path, length in sizes.items():
        folder, slash, _ = path.partition("/")
        folders[f"{folder}/" if slash else "./"] += length
    return folders.most_common(MOST_NAMED)


def _with_sizes(named: Sequence[tuple[str, int]]) -> str:
    return ", ".join(f"{name} ({size(length)})" for name, length in named)
