"""A run as SARIF 2.1.0, for code scanning and editors."""

import hashlib
from collections.abc import Iterator
from importlib.metadata import version
from typing import Any
from urllib.parse import quote, unquote

from panelkit.model.decision import Decision
from panelkit.model.review import Finding
from panelkit.report import json, phrases, sarif
from panelkit.report.escape import plain_lines
from panelkit.report.phrases import all_groups

Json = dict[str, Any]

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_RESOLVED = ("fixed", "withdrawn")
_RULES = {
    "blocking": ("error", "A reviewer found a defect that blocks the change"),
    "warning": ("warning", "A reviewer found a risk that does not block"),
    "nit": ("note", "A reviewer made a small remark"),
    "refusal": ("error", "A reviewer refused the change without naming a place"),
    "secret": ("error", "The change holds a secret"),
    "check": ("error", "A configured check failed"),
}


def render(decision: Decision) -> str:
    rules = [
        {"id": rule, "shortDescription": {"text": text}, "defaultConfiguration": {"level": level}}
        for rule, (level, text) in _RULES.items()
    ]
    run = {
        "tool": {"driver": {"name": "git-panel", "version": version("git-panel"), "rules": rules}},
        "invocations": [_invocation(decision)],
        "results": results(decision),
        "properties": {"run": decision.run, "outcome": decision.outcome, "reason": decision.reason},
    }
    return json.render({"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]})


def results(decision: Decision) -> list[Json]:
    """Fixed and withdrawn findings are none: code scanning closes an alert only once its result is gone."""
    standing = [finding for finding in _findings(decision) if finding.state not in _RESOLVED]
    return [*(_finding(decision, finding) for finding in standing), *_other_results(decision)]


def resolved_findings(decision: Decision) -> list[str]:
    """What is said of each fixed or withdrawn finding."""
    texts = []
    for finding in _findings(decision):
        if finding.state in _RESOLVED:
            headline = phrases.headline(finding, " ")
            texts.append("\n\n".join([headline, phrases.settlement(finding), *map(phrases.remark, finding.remarks)]))
    return [_message(text)["text"] for text in texts]


def _findings(decision: Decision) -> list[Finding]:
    return [finding for group in all_groups(decision) for finding in group]


def _invocation(decision: Decision) -> Json:
    """An empty list of results must not pass for a clean review, so what went unreviewed is said here."""
    failed = [leg for leg in decision.legs if leg.status != "OK"]
    notes = [
        ("error" if decision.outcome == "incomplete" else "note", phrases.conclusion(decision)),
        *(("warning", "; ".join([f"{leg.seat}: {phrases.answer(leg)}", *phrases.remarks(leg)])) for leg in failed),
        *(("note", text) for text in [*phrases.notes(decision), *resolved_findings(decision)]),
    ]
    return {
        "executionSuccessful": decision.outcome != "incomplete",
        "exitCode": decision.exit_code,
        "toolExecutionNotifications": [{"level": level, "message": _message(text)} for level, text in notes],
    }


def _finding(decision: Decision, finding: Finding) -> Json:
    title = finding.title if finding.located else f"{finding.title} ({phrases.place(finding)})"
    paragraphs = [
        title,
        phrases.settlement(finding),
        phrases.scenario(finding),
        phrases.defect(finding),
        f"{finding.id}, raised by {', '.join(finding.seats)}.",
        f"It was formerly {finding.formerly}." if finding.formerly else "",
        *map(phrases.remark, finding.remarks),
    ]
    text = "\n\n".join(filter(None, paragraphs))
    result = _result(decision, finding.severity, text, f"{finding.path}\0{finding.title}")
    if finding.state != "open":  # not every reader of SARIF heeds a suppression
        result |= {"level": "note", "suppressions": _suppressions(phrases.settlement(finding))}
    if finding.path and finding.located:
        result["locations"] = [_location(finding.path, finding.line, finding.end_line)]
    result["properties"] = {"id": finding.id, "seats": finding.seats, "criteria": finding.criteria}
    result["properties"] |= {"state": finding.state, "reason": finding.reason, "who": finding.who}
    if finding.repro:
        result["properties"]["repro"] = finding.repro.status
    return result


def _other_results(decision: Decision) -> Iterator[Json]:
    for leg in phrases.unexplained(decision):
        unmet = [f"{c.id} is unmet: {c.text}" for c in decision.criteria if leg.criteria.get(c.id) == "unmet"]
        text = "\n\n".join(filter(None, [f"{leg.seat} refuses the change.", *unmet, leg.prose]))
        result = _result(decision, "refusal", text, leg.seat)
        refusals = [each for each in decision.obstacles if (each.reason, each.seat) == ("disagree", leg.seat)]
        if refusals and all(refusal.override for refusal in refusals):
            result["suppressions"] = _suppressions(f"overridden: {refusals[0].override}")
        yield result
    for secret in decision.secrets:
        text = f"{secret.rule}: {secret.masked} at {phrases.secret_place(secret)}"
        result = _result(decision, "secret", text, secret.fingerprint)
        if secret.in_file:
            result["locations"] = [_location(secret.where, secret.line, None)]
        yield result
    for check in decision.checks:
        if not check.passed:
            yield _result(decision, "check", f"{check.name} {phrases.check_state(check)}\n\n{check.output}", check.name)


def _result(decision: Decision, rule: str, text: str, identity: str) -> Json:
    """Where GitHub finds no location it rejects the whole upload, so a result starts out at the change's first file."""
    level = _RULES[rule][0]
    result: Json = {
        "ruleId": rule,
        "level": level,
        "message": _message(text),
        "partialFingerprints": {"gitPanel/v1": hashlib.sha256(identity.encode()).hexdigest()[:32]},
    }
    if files := decision.change.files:
        file = next((file for file in files if file.status != "deleted"), files[0])
        result["locations"] = [{**_location(file.path, None, None), "message": _message("The change as a whole")}]
    if level == "error" and decision.outcome == "pass" and (accepted := phrases.overrides(decision)):
        result["suppressions"] = _suppressions("; ".join(accepted))
    return result


def _suppressions(justification: str) -> list[Json]:
    return [{"kind": "external", "status": "accepted", "justification": _message(justification)["text"]}]


def _location(path: str, line: int | None, end_line: int | None) -> Json:
    place: Json = {"artifactLocation": {"uri": quote(path), "uriBaseId": "%SRCROOT%"}}
    if line:
        place["region"] = {"startLine": line, "endLine": end_line or line}
    return {"physicalLocation": place}


def _message(untrusted: str) -> Json:
    """SARIF reads `[text](target)` as a link even in plain text, so a space is put between the two."""
    text = "\n".join(plain_lines(untrusted.strip()))
    return {"text": text.replace("](", "] (")}


# A run as GitHub's workflow commands, which put findings beside the lines of a pull request.


LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
IN_TEXT = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
IN_PROPERTY = IN_TEXT | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(decision: Decision) -> str:
    """One line for each SARIF result and each resolved finding, and one for an outcome that is no pass."""
    lines = [_annotation(result) for result in sarif.results(decision)]
    lines += [_command("notice", text) for text in sarif.resolved_findings(decision)]
    if decision.outcome != "pass":
        lines.append(_command("error" if decision.exit_code else "warning", phrases.conclusion(decision)))
    return "".join(lines)


def _annotation(result: dict[str, Any]) -> str:
    place = {}
    for location in result.get("locations", ())[:1]:
        physical = location["physicalLocation"]
        place["file"] = unquote(physical["artifactLocation"]["uri"])
        if region := physical.get("region"):
            place |= {"line": region["startLine"], "endLine": region["endLine"]}
    level, text = LEVELS[result["level"]], result["message"]["text"]
    for suppression in result.get("suppressions", ()):  # a person has accepted it
        level = "notice"
        if suppression["justification"] not in text:
            text += f"\n\n{suppression['justification']}"
    return _command(level, text, **place)


def _command(level: str, text: str, **place: object) -> str:
    properties = ",".join(f"{key}={str(value).translate(IN_PROPERTY)}" for key, value in place.items())
    return f"::{level} title=git panel{',' if place else ''}{properties}::{text.translate(IN_TEXT)}\n"
