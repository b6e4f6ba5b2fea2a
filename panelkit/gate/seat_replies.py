"""From a seat's reply to its leg and findings."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from msgspec import structs

from panelkit.bundle.rendering import bundle_code
from panelkit.findings.locations import locate
from panelkit.findings.part_answers import Question, part_answer
from panelkit.gate.review import Review
from panelkit.model.decision import Leg
from panelkit.model.review import Criterion, Finding
from panelkit.reply.parse import read_reply
from panelkit.spawn.results import LegResult
from panelkit.spawn.seats import Seat, needs_proof
from panelkit.spawn.verdict import terminal_verdict
from panelkit.store.answers import PartAnswer

PROSE_KEPT = 8_000  # in a leg; a finding made of prose holds all of it, and so does the run's folder


def invalid_approval_reason(
    seat: Seat, text: str, bundles: Sequence[str], findings: Sequence[Finding], criteria: Sequence[Criterion]
) -> str | None:
    """Why an approval of any of these bundles does not conform. A refusal needs no proof."""
    if not needs_proof(seat) or terminal_verdict(text) == "DISAGREE" or (reply := read_reply(text)).objects:
        return None
    if not any(bundle_code(bundle) in text.lower() for bundle in bundles):
        return "it approves without quoting the code on the bundle's last line, so it may not have read the change"
    own = [finding.id for finding in findings if finding.severity == "blocking" and seat.name in finding.seats]
    if owed := sorted(set(own).difference(reply.resolved), key=own.index):
        return f"it approves without listing its open findings as resolved: {', '.join(owed)}"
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


def parse_answer(review: Review, seat: Seat, result: LegResult, question: Question) -> PartAnswer:
    leg = leg_of(result, seat, review.run.id)
    if not result.usable:
        return PartAnswer(leg=structs.replace(leg, prose=result.text[-PROSE_KEPT:]))
    reply = read_reply(result.text)
    reply.findings = [locate(finding, review.read_lines) for finding in reply.findings]
    said = part_answer(leg, reply, question)
    said.leg.prose = said.leg.prose[:PROSE_KEPT]
    return said
