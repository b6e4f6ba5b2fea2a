"""The keys of a reply's JSON, and its single values: findings, severities, judgements and ids."""

import re
from typing import Any

from panelkit.model.review import Finding, Judgement, Severity

# The names that models give to the same thing. For a single value, the first that is there counts.
FINDINGS_KEYS = ("findings", "issues", "problems", "defects", "finding")
CRITERIA_KEYS = ("criteria", "acceptance_criteria", "acceptance")
SEVERITY_KEYS = ("severity", "level", "priority")
PATH_KEYS = ("path", "file", "filename", "file_path", "filepath", "location")
TITLE_KEYS = ("title", "summary", "issue", "problem", "message", "finding")
SCENARIO_KEYS = tuple("scenario failing_scenario failure_scenario description details detail explanation body".split())
JUDGEMENT_KEYS = ("status", "judgement", "judgment", "result", "verdict", "state", "met")
RESOLVED_KEYS = ("resolved", "resolved_findings", "fixed")
_LINE_KEYS = ("line", "lines", "line_number", "line_range", "start_line", "line_start", "lineno")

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
_PATH_WITH_LINE = re.compile(r"(.+?)(?::L?|#L|,? \(?lines? )(\d+(?:[-\u2013]L?\d+|:\d+)?)\)?")
_LINE_NUMBER = re.compile(r"(?<!\d)(?<!\d:)(?<!^-)(?<!col )(?<!column )\d{1,9}(?!\d)")
_FENCED = re.compile(r"\s*(`{3,})\w*[ \r]*\n(?P<code>.*\n)\1\s*", re.S)


def read_finding(fields: dict[str, str], refused: bool) -> Finding:
    """A finding as it is stored. `refused` is whether the reply's verdict is DISAGREE."""
    lines = f"{first_of(fields, *_LINE_KEYS)} {first_of(fields, 'end_line', 'line_end')}"
    path, line, end_line = _read_place(first_of(fields, *PATH_KEYS), lines)
    name, scenario = first_of(fields, "id"), first_of(fields, *SCENARIO_KEYS, "reason")
    first_sentence = re.split(r"(?<=[.!?])\s|\n", scenario)[0]
    title = first_of(fields, *TITLE_KEYS) or first_sentence or "No title given"
    return Finding(
        id=name.upper() if re.fullmatch(r"[Ff]\d{1,9}", name) else "",
        severity=_severity_of(fields, refused),
        path=path,
        line=line,
        end_line=end_line,
        title=" ".join(title.split()),
        scenario="" if scenario == title else scenario,
        criteria=ids_in(first_of(fields, *CRITERIA_KEYS, "criterion"), "A"),
        script=fields.get("script", ""),
        reopens=next(iter(ids_in(first_of(fields, "reopens"), "F")), ""),
    )


def _severity_of(fields: dict[str, str], refused: bool) -> Severity:
    """Where the finding does not say, the verdict decides."""
    flag = first_of(fields, "blocking", "is_blocking", "blocker").lower()
    if flag in ("true", "yes"):
        return "blocking"
    if severity := first_of(fields, *SEVERITY_KEYS):
        return read_severity(severity)
    if flag in ("false", "no") or not (flag or refused):
        return "warning"
    return "blocking"


def _read_place(path: str, lines: str) -> tuple[str | None, int | None, int | None]:
    """The file, first line and last line. The lines may also be part of the path, as in `a.py:12-15`."""
    path = path.strip("`")
    numbers = _LINE_NUMBER.findall(lines)
    if match := _PATH_WITH_LINE.fullmatch(path[:1000]):
        path = match[1]
        numbers = numbers or _LINE_NUMBER.findall(match[2])
    first, last = min(map(int, numbers), default=0), max(map(int, numbers), default=0)
    return None if is_nothing(path) else path, first or None, last if last > first > 0 else None


def as_script(value: object) -> str:
    """A script as it was written. It may come as a list of lines, or in a code fence, which sh would try to run."""
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        value = "\n".join(value)
    if not isinstance(value, str):
        return ""
    fenced = _FENCED.fullmatch(value)
    script = fenced["code"] if fenced else value
    return script.encode(errors="replace").decode()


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


def first_of(fields: dict[str, Any], *keys: str) -> Any:
    """The value under the first of these keys that is there, or else an empty text."""
    return next((fields[key] for key in keys if key in fields), "")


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
