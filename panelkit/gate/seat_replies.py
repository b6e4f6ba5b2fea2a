"""A seat's reply: whether it conforms, and its leg."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from panelkit.bundle.rendering import bundle_code
from panelkit.model.decision import Leg
from panelkit.model.review import Criterion
from panelkit.reply.parse import read_reply
from panelkit.spawn.results import LegResult
from panelkit.spawn.seats import Seat, needs_proof
from panelkit.spawn.verdict import terminal_verdict


def invalid_approval_reason(
    seat: Seat, text: str, bundles: Sequence[str], owed: Sequence[str], criteria: Sequence[Criterion]
) -> str | None:
    """Why an approval of any of these bundles does not conform. `owed` are the ids of its blocking findings."""
    if not needs_proof(seat) or terminal_verdict(text) == "DISAGREE" or (reply := read_reply(text)).objects:
        return None
    if not any(bundle_code(bundle) in text.lower() for bundle in bundles):
        return "it approves without quoting the code on the bundle's last line, so it may not have read the change"
    resolved = set(reply.resolved)
    if unresolved := [name for name in owed if name not in resolved]:
        return f"it approves without listing its open findings as resolved: {', '.join(unresolved)}"
    if unjudged := [criterion.id for criterion in criteria if criterion.id not in reply.criteria]:
        return f"it approves without judging {', '.join(unjudged)} as met, unmet or unclear"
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
