"""A run as GitHub's workflow commands, which put findings beside the lines of a pull request."""

from typing import Any
from urllib.parse import unquote

from panelkit.model.decision import Decision
from panelkit.report import phrases, sarif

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
