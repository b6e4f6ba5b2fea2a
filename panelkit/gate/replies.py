"""From a seat's reply to its leg and findings."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import msgspec

from panelkit.bundle.rendering import bundle_code
from panelkit.findings.matching import locate
from panelkit.gate.prompts import Prompt
from panelkit.model.decision import Leg
from panelkit.model.review import Criterion
from panelkit.reply.parse import read_reply
from panelkit.spawn.results import LegResult
from panelkit.spawn.seats import Seat, needs_proof
from panelkit.spawn.verdict import terminal_verdict
from panelkit.store.answers import PartAnswer

PROSE_KEPT = 8_000  # the whole reply is in the run's folder


def complaint(seat: Seat, text: str, sent: Prompt, bundle: str) -> str | None:
    """Why an approval does not count. A refusal needs no proof."""
    if not needs_proof(seat) or terminal_verdict(text) == "DISAGREE" or (reading := read_reply(text)).objects:
        return None
    if not any(bundle_code(read) in text.lower() for read in (sent.text, bundle)):
        return "it approves without quoting the code on the bundle's last line, so it may not have read the change"
    if owed := [f.id for f in sent.findings if seat.name in f.seats and f.id not in reading.resolved]:
        return f"it approves without listing its open findings as resolved: {', '.join(owed)}"
    return None


def masked(result: LegResult, mask: Callable[[str], str]) -> LegResult:
    """A reviewer can read the whole tree, and may quote a secret that it found there."""
    return replace(result, text=mask(result.text), log=mask(result.log), detail=result.detail and mask(result.detail))


def leg_of(result: LegResult, seat: Seat, run: str) -> Leg:
    """How a leg ended, with nothing yet of what it said."""
    return Leg(
        seat=result.seat,
        vendor=result.vendor,
        status=result.status,
        verdict=result.verdict,
        detail=result.detail,
        cause=result.cause,
        outage=result.outage,
        remedy=result.remedy,
        optional=seat.optional,
        harness=result.harness,
        model=result.model,
        answered_model=result.answered_model,
        model_mismatch=result.model_mismatch,
        fallback=result.fallback,
        seconds=round(result.seconds, 2),
        input_tokens=result.input_tokens,
        output_tokens=result.output_tokens,
        cost_usd=result.cost_usd,
        run=run,
    )


def understand(
    leg: Leg, text: str, criteria: Sequence[Criterion], read: Callable[[str], str | None], *, strict: bool
) -> PartAnswer:
    if leg.status != "OK":
        return PartAnswer(leg=msgspec.structs.replace(leg, prose=text[-PROSE_KEPT:]), findings=[], resolved=[])
    reading = read_reply(text)
    refuses = leg.verdict == "DISAGREE" or reading.objects or (strict and leg.verdict != "AGREE")
    asked = {criterion.id for criterion in criteria}
    judged = {name: judgement for name, judgement in reading.criteria.items() if name in asked or judgement == "unmet"}
    return PartAnswer(
        leg=msgspec.structs.replace(leg, refuses=refuses, criteria=judged, prose=reading.prose[:PROSE_KEPT]),
        findings=[locate(msgspec.structs.replace(found, seats=[leg.seat]), read) for found in reading.findings],
        resolved=reading.resolved,
    )
