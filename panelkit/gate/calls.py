"""Preparing to ask the board: the prompts, and the limits that are checked before any call."""

from collections.abc import Sequence

from msgspec.structs import replace

from panelkit.bundle.instructions import instructions
from panelkit.bundle.rendering import BundleInputs
from panelkit.gate.budget import estimate
from panelkit.gate.cache import tree_last_read
from panelkit.gate.prompts import PromptBuilder, Prompts
from panelkit.gate.recording import with_answers
from panelkit.gate.redacted import MAX_FILE_BYTES
from panelkit.gate.review import Results, Review
from panelkit.model.decision import Obstacle
from panelkit.model.ledger import worst_first
from panelkit.model.words import count, size
from panelkit.spawn.seats import Seat

LARGEST_NAMED = 5


def prompt_builder(review: Review, results: Results) -> PromptBuilder | Obstacle:
    """What writes this change's prompts; or, where it is too large for any, the obstacle."""
    diffs = review.redacted.diffs()
    if diffs is None:
        return _too_large(review)
    ledger = review.ledger.at_start
    inputs = BundleInputs(
        notes=review.notes,
        guidelines=review.context.config.house_rules.texts(review.redacted.shown_paths),
        commits=review.change.commits,
        checks=results.checks,
        files=review.redacted.files(diffs),
        findings=worst_first([tracked.as_finding() for tracked in ledger.open]),
        settled=ledger.settled_by_people,
    )
    builder = PromptBuilder(review.redacted, inputs, diffs)
    return builder if builder.count <= review.context.settings.max_parts else _too_large(review)


def _too_large(review: Review) -> Obstacle:
    settings, redacted = review.context.settings, review.redacted
    sizes = sorted(((redacted.size(entry), entry.path) for entry in redacted.shown), reverse=True)
    limit = f"{count(settings.max_parts, 'part')} of {size(settings.part_bytes)}"
    if sizes[0][0] > MAX_FILE_BYTES:
        limit = f"{size(MAX_FILE_BYTES)} for one file"
    largest = ", ".join(f"{path} ({size(length)})" for length, path in sizes[:LARGEST_NAMED])
    text = f"the change is too large to review (the limit is {limit}); the largest files are {largest}"
    return Obstacle(reason="too_large", key="too_large", text=text)


def prompts_for(review: Review, results: Results, builder: PromptBuilder, seats: Sequence[Seat]) -> dict[str, Prompts]:
    """By seat name: only what it has not read before, where that will do; else the whole change."""
    whole, prompts = builder.whole(), {}
    for seat in seats:
        if tree := tree_last_read(review, seat):
            prompts[seat.name] = builder.since(tree) or whole
        elif paths := results.only_files.get(seat.name):
            prompts[seat.name] = builder.only(paths) or whole
        else:
            prompts[seat.name] = whole
    return prompts


def call_seats(review: Review, results: Results, seats: Sequence[Seat]) -> Results:
    """Ask these seats, unless a limit forbids it."""
    builder = prompt_builder(review, results)
    if isinstance(builder, Obstacle):
        return results.with_obstacles(builder)
    results = replace(results, diffs=tuple(builder.diffs))
    prompts, preamble = prompts_for(review, results, builder, seats), instructions(review.change.kind)
    review.run.write_prompt(preamble, builder.bundle, builder.diffs)

    needed = estimate(preamble + part.text for sent in prompts.values() for part in sent.parts)
    if not review.budget.allows(needed):
        text = f"the review needs about {needed:,} tokens, and `budget_tokens` is {review.budget.limit:,}"
        return results.with_obstacles(Obstacle(reason="budget", key="budget", text=text))
    from panelkit.gate.ask import ask_board

    return with_answers(review, results, ask_board(review, builder.bundle, prompts))
