"""Preparing to ask the board: the prompts, and the limits that are checked before any call."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from panelkit.bundle.instructions import instructions
from panelkit.bundle.rendering import BundleInputs
from panelkit.gate.ask import ask_board, unanswered_parts
from panelkit.gate.budget import estimate
from panelkit.gate.cache import tree_last_read
from panelkit.gate.prompts import PromptBuilder, Prompts
from panelkit.gate.recording import with_answers
from panelkit.gate.review import Results, Review
from panelkit.gate.too_large import too_large
from panelkit.model.decision import Obstacle
from panelkit.model.estimate import Estimate
from panelkit.model.ledger import worst_first
from panelkit.spawn.seats import Seat


def prompt_builder(review: Review, results: Results) -> PromptBuilder | Obstacle:
    """What writes this change's prompts; or, where it is too large for any, the obstacle."""
    diffs = review.redacted.diffs()
    if diffs is None:
        return too_large(review, None)
    ledger = review.ledger.at_start
    now = results.ledger or ledger
    resolved = {tracked.key for tracked in now.findings if not tracked.holders}  # as by a reply earlier in this run
    inputs = BundleInputs(
        notes=review.notes,
        guidelines=review.context.config.house_rules.texts(review.redacted.shown_paths),
        commits=review.change.commits,
        checks=results.checks,
        files=review.redacted.files(diffs),
        findings=worst_first([tracked.as_finding() for tracked in ledger.open if tracked.key not in resolved]),
        settled=ledger.settled_by_people,
        part_bytes=review.context.settings.part_bytes,
    )
    builder = PromptBuilder(review.redacted, inputs, diffs)
    return builder if builder.count <= review.context.settings.max_parts else too_large(review, diffs)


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


def estimate_of(review: Review, seats: Sequence[Seat], prompts: Mapping[str, Prompts]) -> Estimate:
    """Less the parts that an earlier run got answered."""
    preamble = instructions(review.change.kind)
    texts = []
    for seat in seats:
        sent = prompts[seat.name]
        texts += [preamble + sent.parts[part].text for part in unanswered_parts(review, seat, sent)]
    parts = max(len(sent.parts) for sent in prompts.values())
    return Estimate(calls=len(texts), tokens=estimate(texts), parts=parts, seats=[seat.name for seat in seats])


def call_seats(review: Review, results: Results, seats: Sequence[Seat]) -> Results:
    """Ask these seats, unless a limit forbids it."""
    builder = prompt_builder(review, results)
    if isinstance(builder, Obstacle):
        return results.with_obstacles(builder)
    results = replace(results, diffs=tuple(builder.diffs))
    prompts, preamble = prompts_for(review, results, builder, seats), instructions(review.change.kind)
    review.run.write_prompt(preamble, builder.bundle, builder.diffs)

    needed = estimate_of(review, seats, prompts)
    if not review.budget.allows(needed.tokens):
        text = f"the review needs about {needed.tokens:,} tokens, and `budget_tokens` is {review.budget.limit:,}"
        return results.with_obstacles(Obstacle(reason="budget", key="budget", text=text))
    if needed.parts > 1:
        review.context.progress.say(f"this takes {needed.text}")
    return with_answers(review, results, ask_board(review, builder.bundle, prompts))
