"""Earlier answers: which can be reused, and which refusals stand."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from panelkit.model.decision import Leg
from panelkit.model.review import Finding, Judgement
from panelkit.store.answers import Answer, PartAnswer

VERDICTS = ("AGREE", "PARTIALLY AGREE", "DISAGREE")


class Said(NamedTuple):
    """A seat's whole answer, over all parts."""

    leg: Leg
    findings: list[Finding]
    resolved: set[str]
    time: str  # when it was asked


def latest(answers: Iterable[Answer], seat: str, question: str, *, complete: bool) -> Answer | None:
    fitting = [a for a in answers if (a.seat, a.question) == (seat, question) and a.complete == complete]
    return fitting[-1] if fitting else None


def recalled(answer: Answer) -> Said:
    said = combine(list(answer.parts.values()), answer.time)
    return said._replace(leg=replace(said.leg, reused=True))


def combine(parts: Sequence[PartAnswer], time: str) -> Said:
    """The worst part counts: a failure for the status, a refusal for the verdict. Parts come oldest first."""
    legs = [part.leg for part in parts]
    worst = max(legs, key=lambda leg: (leg.refuses, VERDICTS.index(leg.verdict) if leg.verdict else -1))
    failures = [leg for leg in legs if leg.status != "OK"]
    state = min(failures, key=lambda leg: leg.outage or leg.cause == "cancelled") if failures else worst
    leg = replace(
        state,
        verdict=worst.verdict if worst.refuses or not failures else None,
        refuses=worst.refuses,
        run=next((leg.run for leg in reversed(legs) if leg.refuses), legs[-1].run),  # an override goes by it
        prose="\n\n".join(leg.prose for leg in legs if leg.refuses) or state.prose,
        criteria=_criteria(legs),
        fallback=next((leg.fallback for leg in legs if leg.fallback), None),
        seconds=round(sum(leg.seconds for leg in legs), 2),
        input_tokens=sum(leg.input_tokens or 0 for leg in legs) or None,
        output_tokens=sum(leg.output_tokens or 0 for leg in legs) or None,
        cost_usd=sum(leg.cost_usd or 0 for leg in legs) or None,
    )
    findings = [finding for part in parts for finding in part.findings]
    return Said(leg, findings, {finding for part in parts for finding in part.resolved}, time)


def _criteria(legs: Sequence[Leg]) -> dict[str, Judgement]:
    """Most parts cannot see a criterion's code, so `unclear` is the weakest."""
    order = ("unclear", "met", "unmet")
    judged = sorted((item for leg in legs for item in leg.criteria.items()), key=lambda item: order.index(item[1]))
    return dict(sorted(dict(judged).items()))
