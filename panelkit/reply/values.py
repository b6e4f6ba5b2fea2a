"""The keys of a reply's JSON, and its single values: severities, judgements and ids."""

import re
from typing import Any

from panelkit.model.review import Judgement, Severity

# The names that models give to the same thing. For a single value, the first that is there counts.
FINDINGS_KEYS = ("findings", "issues", "problems", "defects", "finding")
CRITERIA_KEYS = ("criteria", "acceptance_criteria", "acceptance")
SEVERITY_KEYS = ("severity", "level", "priority")
PATH_KEYS = ("path", "file", "filename", "file_path", "filepath", "location")
TITLE_KEYS = ("title", "summary", "issue", "problem", "message", "finding")
SCENARIO_KEYS = tuple("scenario failing_scenario failure_scenario description details detail explanation body".split())
JUDGEMENT_KEYS = ("status", "judgement", "judgment", "result", "verdict", "state", "met")
RESOLVED_KEYS = ("resolved", "resolved_findings", "fixed")

WARNING = "warning, warn, medium, moderate, minor, non blocking, nonblocking, not blocking, should fix, p2".split(", ")
NIT = "nit, nitpick, low, info, informational, note, suggestion, style, trivial, cosmetic, p3, p4".split(", ")
MET = "met, yes, true, pass, passed, ok, satisfied, fulfilled, ✓, ✔, ✅".split(", ")
UNMET = (
    "unmet, not met, no, false, fail, failed, fails, unsatisfied, not satisfied, unfulfilled, not fulfilled, violated, "
    "broken, missing, unimplemented, not implemented, partial, partially met, partly met, ✗, ✘, ❌"
).split(", ")
UNCLEAR = (
    "unclear, unknown, unsure, cannot tell, n/a, not applicable, not verified, unverified, not in this part, ?"
).split(", ")

_NOTHING = re.compile(r"(?:none|n/?a|no (?:\w+ )?(?:findings|issues|problems|defects)(?: found)?)?\W*", re.I)


def read_severity(text: str) -> Severity:
    """Only a whole value from the lists is mild: "information leak" is not "info"."""
    if _normalized(text) in WARNING:
        return "warning"
    return "nit" if _normalized(text) in NIT else "blocking"


def read_judgement(text: str) -> Judgement | None:
    """None for unknown words. Only an objection may be followed by a reason, as "met, but not for 0" is not met."""
    if _normalized(text) in MET:
        return "met"
    if _normalized(text) in UNCLEAR:
        return "unclear"
    before_reason = re.split(r"[:;,.(\u2013\u2014]| - ", text)[0]
    return "unmet" if _normalized(before_reason) in UNMET else None


def _normalized(text: str) -> str:
    """In lower case, without Markdown, hyphens or a full stop."""
    return " ".join(re.sub(r"[-_*`\ufe0f]", " ", text.lower().removesuffix(".")).split())


def ids_in(text: str, letter: str) -> list[str]:
    """The ids with this letter, each once. `a2`, `AC-2` and a bare `2` are all A2."""
    numbers = re.findall(rf"(?:\b{letter}C?[ -]?|^)(\d{{1,9}})\b", text, re.I)
    return list(dict.fromkeys(f"{letter}{int(number)}" for number in numbers))


def is_nothing(text: str) -> bool:
    """Whether the text only says "none", "N/A" or the like."""
    return _NOTHING.fullmatch(text) is not None


def as_text(value: object) -> str:
    """Any JSON value as text that can be stored."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return " ".join(map(as_text, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value).strip().encode(errors="replace").decode()


def snake_case_keys(value: object) -> dict[str, Any]:
    """An object with its keys in snake case and its nulls left out. Any other value gives an empty one."""
    if not isinstance(value, dict):
        return {}
    word_break = re.compile(r"(?<=[a-z])(?=[A-Z])|[ -]")
    return {word_break.sub("_", key).lower(): inner for key, inner in value.items() if inner is not None}
