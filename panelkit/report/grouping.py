"""Findings on the same line are shown together, with one excerpt."""

from collections.abc import Hashable, Iterable

from panelkit.model.decision import Decision
from panelkit.model.review import CodeLine, Finding


def all_groups(decision: Decision) -> list[list[Finding]]:
    """Every finding of a run: the open ones, then the settled ones."""
    findings = [*decision.findings, *decision.settled]
    return by_line(sorted(findings, key=lambda finding: finding.state != "open"))


def by_line(findings: Iterable[Finding]) -> list[list[Finding]]:
    """Each group stands where its first finding did. Settled findings are kept apart from open ones."""
    groups: dict[Hashable, list[Finding]] = {}
    for number, finding in enumerate(findings):
        if finding.path and finding.line and finding.located:
            # A fixed finding quotes the code as it was, so the line's number is not enough.
            code = tuple(code.text for code in finding.excerpt if code.line == finding.line)
            groups.setdefault((finding.path, finding.line, code, finding.state == "open"), []).append(finding)
        else:
            groups[number] = [finding]
    return list(groups.values())


def shared_excerpt(group: list[Finding]) -> list[tuple[CodeLine, bool]]:
    """The longest excerpt. With each line, whether a finding is about it, and not just near it."""
    excerpt = max((finding.excerpt for finding in group), key=len)
    first = group[0].line or 0
    last = max(finding.end_line or first for finding in group)
    return [(code, first <= code.line <= last) for code in excerpt]
