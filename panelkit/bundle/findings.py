"""The sections of the bundle about earlier findings."""

from collections.abc import Iterator, Sequence

from panelkit.bundle.quoting import fenced, name
from panelkit.model.review import Finding

SETTLED_LISTED = 100  # the newest; one that is left out and raised again is still known for what it is
ABOUT_SETTLED = (
    "A person has decided these. They are not part of the change. If the change makes a reason untrue, raise that "
    'finding again, say why, and add `"reopens": "F<n>"` to it.'
)


def finding_sections(open_findings: Sequence[Finding], settled: Sequence[Finding]) -> Iterator[str]:
    if settled:
        listed = "\n".join(map(_describe_settled, settled[-SETTLED_LISTED:]))
        yield f"## Settled findings\n\n{ABOUT_SETTLED}\n\n{fenced(listed)}"
    if open_findings:
        yield "## Open findings\n\n" + fenced("\n".join(map(describe, open_findings)))


def describe(finding: Finding) -> str:
    about: list[str] = []
    if finding.severity != "blocking":
        about.append(finding.severity)
    if finding.landed:
        about.append("from before this change, so it blocks nothing")
    if finding.is_reproduced:
        about.append("reproduced by a script")
    about.append(f"raised by {', '.join(finding.seats)}")
    lines = [f"{_headline(finding)} ({', '.join(about)})", *finding.scenario.splitlines()]
    lines += [f"{line.line} | {line.text}" for line in finding.excerpt]
    for remark in finding.remarks:
        speaker = f"{remark.who} said" if remark.from_seat else "The author replied"
        lines += f"{speaker}: {remark.text}".splitlines()
    return "\n    ".join(lines)


def _describe_settled(finding: Finding) -> str:
    return "\n    ".join([f"{_headline(finding)} ({finding.state})", *f"Their reason: {finding.reason}".splitlines()])


def _headline(finding: Finding) -> str:
    line = f":{finding.line}" if finding.line else ""
    place = f" at {name(finding.path)}{line}" if finding.path else ""
    return f"{finding.id}{place}: {finding.title}"
