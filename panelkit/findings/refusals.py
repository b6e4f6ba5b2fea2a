"""Every refusal is made of blocking findings, so that a person can answer it one finding at a time."""

from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from panelkit.model.decision import Leg
from panelkit.model.review import Criterion, Finding
from panelkit.model.words import shortened

TITLE_LENGTH = 100


def findings_of_refusal(leg: Leg, findings: Sequence[Finding], criteria: Sequence[Criterion]) -> list[Finding]:
    """A refusing seat's findings, completed so that the blocking ones say all that it objects to."""
    unmet = [name for name, judgement in leg.criteria.items() if judgement == "unmet"]
    refuses_for_criteria_alone = bool(unmet) and leg.verdict != "DISAGREE"
    if not refuses_for_criteria_alone and not any(finding.severity == "blocking" for finding in findings):
        findings = [replace(finding, severity="blocking") for finding in findings]
    findings = with_criteria_findings(findings, unmet, criteria, "Not met", leg.prose)
    return findings or [prose_finding(leg.prose)]


def with_criteria_findings(
    findings: Sequence[Finding], names: Iterable[str], criteria: Sequence[Criterion], how: str, prose: str
) -> list[Finding]:
    """The findings, with a blocking one for each of the named criteria."""
    texts = {criterion.id: criterion.text for criterion in criteria}
    completed = list(findings)
    for name in names:
        about_it = [index for index, finding in enumerate(completed) if name in finding.criteria]
        if not about_it:
            title = f"{how}: {texts.get(name, name)}"
            completed.append(Finding(severity="blocking", title=title, scenario=prose, criteria=[name]))
        elif not any(completed[index].severity == "blocking" for index in about_it):
            for index in about_it:
                completed[index] = replace(completed[index], severity="blocking")
    return completed


def prose_finding(prose: str) -> Finding:
    """A finding that holds all of a refusal's prose."""
    first_line = " ".join(prose.strip().partition("\n")[0].split())
    title = shortened(first_line, TITLE_LENGTH)
    return Finding(severity="blocking", title=title or "Refused without a reason", scenario=prose)
