"""A run as SARIF 2.1.0, for code scanning and editors, and as the annotations that GitHub puts beside lines."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from typing import Any
from urllib.parse import quote

from panelkit import __version__
from panelkit.model.decision import Decision
from panelkit.model.review import Finding
from panelkit.report import phrases
from panelkit.report.escape import as_json, plain_lines
from panelkit.report.phrases import joined, optional

Json = dict[str, Any]

SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
RESOLVED = ("fixed", "withdrawn")
RULES = {
    "blocking": ("error", "A reviewer found a defect that blocks the change"),
    "warning": ("warning", "A reviewer found a risk that does not block"),
    "nit": ("note", "A reviewer made a small remark"),
    "refusal": ("error", "A reviewer refused the change without naming a place"),
    "secret": ("error", "The change holds a secret"),
    "check": ("error", "A configured check failed"),
}
IN_TEXT = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
IN_PROPERTY = IN_TEXT | str.maketrans({":": "%3A", ",": "%2C"})


@dataclass
class Result:
    """One thing to show, in either format."""

    rule: str
    text: str
    identity: str  # by which code scanning knows it again
    accepted: str = ""  # who has accepted it, or why
    level: str = "error"
    path: str | None = None
    line: int | None = None
    end_line: int | None = None
    properties: Json = field(default_factory=dict)


def _results(decision: Decision) -> Iterator[Result]:
    """Fixed and withdrawn findings are none: code scanning closes an alert only once its result is gone."""
    reasons = phrases.acceptances(decision)

    def overridden(key: str) -> str:
        return optional("overridden: {}", reasons.get(key))

    for finding in _findings(decision):
        if finding.state not in RESOLVED:
            result = _result_of(finding)
            if finding.blocks and finding.seats and reasons.keys() >= set(finding.seats):
                result.accepted = overridden(finding.seats[0])
            yield result
    for leg in phrases.unexplained(decision):
        unmet = [f"{c.id} is unmet: {c.text}" for c in decision.criteria if leg.criteria.get(c.id) == "unmet"]
        text = joined("\n\n", f"{leg.seat} refuses the change.", *unmet, leg.prose)
        yield Result("refusal", text, leg.seat, overridden(leg.seat))
    for secret in decision.secrets:
        text = f"{secret.rule}: {secret.masked} at {phrases.secret_place(secret)}"
        result = Result("secret", text, secret.fingerprint, overridden(secret.key))
        if secret.in_file:
            result.path, result.line = secret.where, secret.line
        yield result
    for check in decision.checks:
        if not check.passed:
            state, _ = phrases.check_state(check)
            yield Result("check", f"{check.name} {state}\n\n{check.output}", check.name, overridden(check.key))


def _result_of(finding: Finding) -> Result:
    text = joined(
        "\n\n",
        finding.title if finding.located else f"{finding.title} ({phrases.place(finding)})",
        phrases.settlement(finding),
        phrases.scenario(finding),
        phrases.defect(finding),
        f"{finding.id}, raised by {', '.join(finding.seats)}.",
        optional("It was formerly {}.", finding.formerly),
        *map(phrases.remark, finding.remarks),
    )
    level, _ = RULES[finding.severity]
    if finding.state != "open":  # not every reader of SARIF heeds a suppression
        level = "note"
    elif finding.landed and level == "error":
        level, text = "warning", f"{text}\n\nIt stands on the protected branch too, so it does not block this change."
    result = Result(finding.severity, text, f"{finding.path}\0{finding.title}", phrases.settlement(finding), level)
    if finding.path and finding.located:
        result.path, result.line, result.end_line = finding.path, finding.line, finding.end_line
    for name in ("id", "seats", "criteria", "state", "reason", "who"):
        result.properties[name] = getattr(finding, name)
    if finding.repro:
        result.properties["repro"] = finding.repro.status
    return result


def _findings(decision: Decision) -> Iterator[Finding]:
    still_open, settled = phrases.open_and_settled(decision)
    return chain(*still_open, *settled)


def _resolutions(decision: Decision) -> Iterator[str]:
    """What is said of each fixed or withdrawn finding."""
    for finding in _findings(decision):
        if finding.state in RESOLVED:
            remarks = map(phrases.remark, finding.remarks)
            yield joined("\n\n", phrases.headline(finding, " "), phrases.settlement(finding), *remarks)


def _first_file(decision: Decision) -> str | None:
    """The place of what has none, as GitHub rejects the whole upload for one result without a location."""
    if not decision.change.files:
        return None
    return min(decision.change.files, key=lambda file: file.status == "deleted").path


def _text(untrusted: str) -> str:
    """SARIF reads `[text](target)` as a link even in plain text, so a space is put between the two."""
    return "\n".join(plain_lines(untrusted.strip())).replace("](", "] (")


# SARIF


def render(decision: Decision) -> str:
    rules = []
    for rule, (level, text) in RULES.items():
        rules.append({"id": rule, "shortDescription": {"text": text}, "defaultConfiguration": {"level": level}})
    first_file = _first_file(decision)
    run = {
        "tool": {"driver": {"name": "git-panel", "version": __version__, "rules": rules}},
        "invocations": [_invocation(decision)],
        "results": [_as_sarif(result, first_file) for result in _results(decision)],
        "properties": {"run": decision.run, "outcome": decision.outcome, "reason": decision.reason},
    }
    return as_json({"$schema": SCHEMA, "version": "2.1.0", "runs": [run]})


def _invocation(decision: Decision) -> Json:
    """An empty list of results must not pass for a clean review, so what went unreviewed is said here."""
    is_complete = decision.outcome != "incomplete"
    notes = [("note" if is_complete else "error", phrases.conclusion(decision))]
    for leg in decision.legs:
        if leg.status != "OK":
            notes.append(("warning", joined("; ", f"{leg.seat}: {phrases.answer(leg)}", *phrases.remarks(leg))))
    for text in (*phrases.notes(decision), *_resolutions(decision)):
        notes.append(("note", text))
    return {
        "executionSuccessful": is_complete,
        "exitCode": decision.exit_code,
        "toolExecutionNotifications": [{"level": level, "message": {"text": _text(text)}} for level, text in notes],
    }


def _as_sarif(result: Result, first_file: str | None) -> Json:
    written: Json = {
        "ruleId": result.rule,
        "level": result.level,
        "message": {"text": _text(result.text)},
        "partialFingerprints": {"gitPanel/v1": hashlib.sha256(result.identity.encode()).hexdigest()[:32]},
    }
    if path := result.path or first_file:
        location: Json = {"physicalLocation": {"artifactLocation": {"uri": quote(path), "uriBaseId": "%SRCROOT%"}}}
        if result.line:
            region = {"startLine": result.line, "endLine": result.end_line or result.line}
            location["physicalLocation"]["region"] = region
        if not result.path:
            location["message"] = {"text": "The change as a whole"}
        written["locations"] = [location]
    if result.accepted:
        written["suppressions"] = [{"kind": "external", "status": "accepted", "justification": _text(result.accepted)}]
    if result.properties:
        written["properties"] = result.properties
    return written


# GitHub's workflow commands


def annotations(decision: Decision) -> str:
    """One line for each result and each resolved finding, and one for an outcome that is no pass."""
    lines, first_file = "", _first_file(decision)
    for result in _results(decision):
        level, text = result.level.replace("note", "notice"), result.text.strip()
        if result.accepted:
            level = "notice"
        if result.accepted not in text:
            text += f"\n\n{result.accepted}"
        place = optional(",file={}", (result.path or first_file or "").translate(IN_PROPERTY))
        if result.line:
            place += f",line={result.line},endLine={result.end_line or result.line}"
        lines += _command(level, text, place)
    for text in _resolutions(decision):
        lines += _command("notice", text)
    if decision.outcome != "pass":
        lines += _command("error" if decision.exit_code else "warning", phrases.conclusion(decision))
    return lines


def _command(level: str, text: str, place: str = "") -> str:
    return f"::{level} title=git panel{place}::{_text(text).translate(IN_TEXT)}\n"
