"""A run as GitHub's workflow commands, which put findings beside the lines of a pull request."""

import json
from typing import Any
from urllib.parse import unquote

from msgspec.structs import replace

from panelkit.model.decision import Decision
from panelkit.report import phrases, render

LEVELS = {"error": "error", "warning": "warning", "note": "notice"}
IN_TEXT = str.maketrans({"%": "%25", "\r": "%0D", "\n": "%0A"})
IN_PROPERTY = IN_TEXT | str.maketrans({":": "%3A", ",": "%2C"})


def annotations(decision: Decision) -> str:
    """One line for each SARIF result that is not settled, and one for an outcome that is no pass."""
    still_open = [finding for finding in decision.findings if finding.state == "open"]
    objecting = {obstacle.seat for obstacle in decision.obstacles if not obstacle.override}
    legs = [leg for leg in decision.legs if leg.seat in objecting or not leg.refuses]
    sarif = json.loads(render(replace(decision, findings=still_open, settled=[], legs=legs), "sarif"))
    lines = [_annotation(result) for result in sarif["runs"][0]["results"]]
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
    return _command(LEVELS[result["level"]], result["message"]["text"], **place)


def _command(level: str, text: str, **place: object) -> str:
    properties = ",".join(f"{key}={str(value).translate(IN_PROPERTY)}" for key, value in place.items())
    return f"::{level} title=git panel{',' if place else ''}{properties}::{text.translate(IN_TEXT)}\n"
