"""A seat's whole answer, put together from its replies to the parts of a diff and to follow-ups."""

from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from panelkit.findings.part_answers import with_keys
from panelkit.findings.refusals import findings_of_refusal, with_criteria_findings
from panelkit.model.decision import Leg
from panelkit.model.review import Criterion, Finding, Judgement
from panelkit.store.answers import Answer, PartAnswer

VERDICTS = (None, "AGREE", "PARTIALLY AGREE", "DISAGREE")  # the worst last
JUDGEMENTS: tuple[Judgement, ...] = ("unclear", "met", "unmet")  # most parts cannot see a criterion's code


class SeatAnswer(NamedTuple):
    leg: Leg
    findings: list[Finding]
    resolved: set[str]  # keys
    shown: set[str]  # the keys of the open findings that it was told of
    stored: Answer

    @property
    def blocking(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.severity == "blocking"]


def seat_answer(
    stored: Answer, criteria: Sequence[Criterion] = (), *, strict: bool = False, failures: Sequence[PartAnswer] = ()
) -> SeatAnswer:
    """If it refuses, it has a blocking finding; and the other way round."""
    parts = [_completed(part, number, criteria, strict) for number, part in stored.parts.items()]
    answer = SeatAnswer(
        leg=_worst_leg([part.leg for part in (*parts, *failures)]),
        findings=[finding for part in parts for finding in part.findings],
        resolved={key for part in parts for key in part.resolved_keys},
        shown={key for part in parts for key in part.shown_keys},
        stored=stored,
    )
    if strict and stored.complete:
        answer = _refusing_unclear_criteria(answer, criteria)
    for follow_up in stored.follow_ups:
        answer = _followed_by(answer, follow_up)
    return answer


def _completed(part: PartAnswer, number: int, criteria: Sequence[Criterion], strict: bool) -> PartAnswer:
    """It may have been stored before `strict` was set, or before refusals were made of findings."""
    leg = replace(part.leg, refuses=part.leg.refuses or (strict and part.leg.verdict != "AGREE"))
    findings = findings_of_refusal(leg, part.findings, criteria) if leg.refuses else part.findings
    return replace(part, leg=leg, findings=with_keys(findings, leg, str(number)))


def _worst_leg(legs: Sequence[Leg]) -> Leg:
    """The worst part counts: a failure for the status, a refusal for the verdict. Parts come oldest first."""
    worst = max(legs, key=lambda leg: (leg.refuses, VERDICTS.index(leg.verdict)))
    refusals = [leg for leg in legs if leg.refuses]
    failures = [leg for leg in legs if leg.status != "OK"]
    state = min(failures, key=lambda leg: leg.outage or leg.cause == "cancelled") if failures else worst
    return replace(
        state,
        verdict=worst.verdict if worst.refuses or not failures else None,
        refuses=worst.refuses,
        run=(refusals or legs)[-1].run,
        prose="\n\n".join(leg.prose for leg in refusals) or state.prose,
        criteria=_judgements(legs),
        fallback=next((leg.fallback for leg in legs if leg.fallback), None),
        seconds=round(sum(leg.seconds for leg in legs), 2),
        input_tokens=sum(leg.input_tokens or 0 for leg in legs) or None,
        output_tokens=sum(leg.output_tokens or 0 for leg in legs) or None,
        cost_usd=sum(leg.cost_usd or 0 for leg in legs) or None,
    )


def _judgements(legs: Sequence[Leg]) -> dict[str, Judgement]:
    judged: dict[str, Judgement] = {}
    for leg in legs:
        for name, judgement in leg.criteria.items():
            judged[name] = max(judgement, judged.get(name, "unclear"), key=JUDGEMENTS.index)
    return dict(sorted(judged.items()))


def _refusing_unclear_criteria(answer: SeatAnswer, criteria: Sequence[Criterion]) -> SeatAnswer:
    leg = answer.leg
    unclear = [criterion.id for criterion in criteria if leg.criteria.get(criterion.id, "unclear") == "unclear"]
    if not unclear:
        return answer
    findings = with_criteria_findings(answer.findings, unclear, criteria, "Not shown to be met", leg.prose)
    return answer._replace(leg=replace(leg, refuses=True), findings=with_keys(findings, leg, "unclear"))


def _followed_by(answer: SeatAnswer, follow_up: PartAnswer) -> SeatAnswer:
    withdrawn = set(follow_up.resolved_keys)
    findings = [finding for finding in answer.findings if finding.key not in withdrawn] + follow_up.findings
    refuses = any(finding.severity == "blocking" for finding in findings)
    judged = answer.leg.criteria | follow_up.leg.criteria
    if not refuses:
        judged = {name: "unclear" if judgement == "unmet" else judgement for name, judgement in judged.items()}
    keeps_verdict = refuses and not follow_up.leg.refuses
    verdict = answer.leg.verdict if keeps_verdict else follow_up.leg.verdict
    leg = replace(answer.leg, refuses=refuses, verdict=verdict, criteria=judged)
    return answer._replace(leg=leg, findings=findings, resolved=answer.resolved | withdrawn)
