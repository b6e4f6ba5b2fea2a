"""Preparing to ask the board: the bundle, and the limits that are checked before any call."""

from collections.abc import Sequence

from panelkit.bundle.instructions import instructions
from panelkit.bundle.rendering import BundleInputs
from panelkit.gate.budget import estimate
from panelkit.gate.case import Case
from panelkit.gate.prompts import PromptBuilder, Prompts
from panelkit.gate.redacted import MAX_FILE_BYTES
from panelkit.model.decision import Obstacle
from panelkit.model.words import count, size
from panelkit.spawn.seats import Seat, can_read_files

LARGEST_NAMED = 5


def compose(case: Case) -> PromptBuilder | None:
    """The bundle, with the case's file list completed; None where the change is too large."""
    diffs = case.view.diffs()
    if diffs is not None:
        case.diffs, case.files = diffs, case.view.files(diffs)
        guidelines, record = case.context.config.guidelines, case.round
        material = BundleInputs(
            case.notes, guidelines, case.change.commits, case.checks, case.files, record.open, record.prose
        )
        composer = PromptBuilder(case.view, material, diffs)
        if composer.count <= case.context.settings.max_parts:
            return composer
    for file in case.files:
        file.reviewed, file.why = False, file.why or "too large"
    case.evidence.obstacles.append(_too_large(case))
    return None


def _too_large(case: Case) -> Obstacle:
    settings = case.context.settings
    sizes = sorted(((case.view.size(entry), entry.path) for entry in case.view.shown), reverse=True)
    limit = f"{count(settings.max_parts, 'part')} of {size(settings.part_bytes)}"
    if sizes[0][0] > MAX_FILE_BYTES:
        limit = f"{size(MAX_FILE_BYTES)} for one file"
    largest = ", ".join(f"{path} ({size(length)})" for length, path in sizes[:LARGEST_NAMED])
    text = f"the change is too large to review (the limit is {limit}); the largest files are {largest}"
    return Obstacle(reason="too_large", key="too_large", text=text)


def hear(case: Case, seats: Sequence[Seat]) -> None:
    """Ask these seats, unless a limit forbids it."""
    context, run = case.context, case.run
    if (composer := compose(case)) is None:
        return
    whole, told = composer.whole(), instructions(case.change.kind)
    prompts = {seat.name: _shorter(case, composer, seat) or whole for seat in seats}
    run.write_prompt(told, composer.bundle, case.diffs)

    from panelkit.gate.ask import Asking

    needed = estimate(told + part.text for sent in prompts.values() for part in sent.parts)
    if not case.budget.allows(needed):
        text = f"the review needs about {needed:,} tokens, and `budget_tokens` is {case.budget.limit:,}"
        case.evidence.obstacles.append(Obstacle(reason="budget", key="budget", text=text))
        return
    asking = Asking(context, run, case.change, case.notes, case.view, composer.bundle, case.question, case.budget)
    case.heard = asking.ask(prompts)


def _shorter(case: Case, composer: PromptBuilder, seat: Seat) -> Prompts | None:
    seen = case.round.seen.get(case.context.seat_key(seat))
    if seen is None or case.context.options.fresh or not can_read_files(seat):
        return None
    return composer.since(seen.head) if (seen.base, seen.question) == (case.change.base, case.terms) else None
