"""The sections of the bundle about earlier findings."""

from collections.abc import Iterator, Sequence

from panelkit.bundle.quoting import fenced, name
from panelkit.model.ledger import TrackedFinding
from panelkit.model.review import Finding

SETTLED_LISTED = 100  # the newest; one that is left out and raised again is still known for what it is


def finding_sections(open_findings: Sequence[Finding], settled: Sequence[TrackedFinding]) -> Iterator[str]:
    if open_findings:
        yield "## Open findings\n\n" + fenced("\n".join(map(describe, open_findings)))
    if settled:
        listed = "\n".join(map(_describe_settled, settled[-SETTLED_LISTED:]))
        yield f"## Settled findings\n\nA person has decided these. They are not part of the change.\n\n{fenced(listed)}"


def describe(finding: Finding) -> str:
    grade = "" if finding.severity == "blocking" else f"{finding.severity}, "
    grade += "reproduced by a script, " if finding.is_reproduced else ""
    lines = [f"{_headline(finding)} ({grade}raised by {', '.join(finding.seats)})", *finding.scenario.splitlines()]
    for remark in finding.remarks:
        speaker = f"{remark.who} said" if remark.from_seat else "The author replied"
        lines += f"{speaker}: {remark.text}".splitlines()
    return "\n    ".join(lines)


def _describe_settled(tracked: TrackedFinding) -> str:
    finding = tracked.as_finding()
    how: str = finding.state
    if not tracked.is_settled_for_good:
        how = "accepted for one earlier version only; raise it again if it holds now"
    elif tracked.edited == "lines":
        how += "; its lines have changed since"
    return "\n    ".join([f"{_headline(finding)} ({how})", *f"Their reason: {finding.reason}".splitlines()])


def _headline(finding: Finding) -> str:
    line = f":{finding.line}" if finding.line else ""
    place = f" at {name(finding.path)}{line}" if finding.path else ""
    return f"{finding.id}{place}: {finding.title}"
