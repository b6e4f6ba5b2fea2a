"""Take a reviewer's reply apart. Whatever is unclear in it is read so that an objection survives."""

import re
from typing import Any

from pydantic import AliasChoices, BaseModel, Field, field_validator

from panelkit.model.review import Finding, Judgement, ParsedReply, Severity
from panelkit.reply.json_blocks import split_blocks

_FINDINGS = ("findings", "issues", "problems", "defects", "finding")
_CRITERIA = ("criteria", "acceptance_criteria", "acceptance")
_RESOLVED = ("resolved", "resolved_findings", "fixed")
_SEVERITY = ("severity", "level", "priority")
_PATH = ("path", "file", "filename", "file_path", "filepath", "location")
_TITLE = ("title", "summary", "issue", "problem", "message", "finding")
_SCENARIO = (
    "scenario",
    "failing_scenario",
    "failure_scenario",
    "description",
    "details",
    "detail",
    "explanation",
    "body",
)

_SEVERITIES: dict[Severity, str] = {
    "warning": r"(?:non|not)[ _-]?(?:block|critical)|warn|med|moderate|minor|should|caution|concern|advis|p2",
    "nit": r"nit|low|info|note\b|sugg|style|trivial|cosmetic|optional|hint|comment|observ|question|praise|none|p[34]",
}
_JUDGEMENTS: dict[Judgement, str] = {
    "unclear": r"un(?:clear|known|sure)|n/?a\b|not (?:applic|verif|check|test|sure|clear|review|eval|assess|in )",
    "unmet": r"un ?(?:met|satisf|fulfil|implem)|not?\b|not ?met|false|fail|violat|missing|broken|partial|partly|[✗✘❌]",
    "met": r"met\b(?!\|)|yes|true|pass|ok\b|satisfied|fulfilled|done|implemented|[✓✔✅]",
}
_PLACE = re.compile(r"(.+?)(?::L?|#L|,? \(?lines? )(\d+(?:[-\u2013]L?\d+|:\d+)?)\)?")
_LINE = re.compile(r"(?<!\d)(?<!\d:)(?<!^-)(?<!col )(?<!column )\d{1,9}(?!\d)")
_VERDICT = re.compile(
    r"[\W_]*(?:(?:final )?verdict[\W_]*)?((?:partially |dis)?agree)(?:[\W_]*$|[*_` ]*[-:.\u2013\u2014]+ *)", re.I
)
_BUNDLE_CODE = re.compile(r"^[^\w\n]{0,9}bundle code[^\w\n]{0,9}[0-9a-f]{8}[^\w\n]*$\n?", re.I | re.M)
_STANDS = re.compile(r"^(?:false|no|open)$|unresolved|not[ _](?:resolved|fixed)|still (?:open|stands)", re.I)
_NOTHING = re.compile(r"(?:none|n/?a|no (?:\w+ )?(?:findings|issues|problems|defects)(?: found)?)?\W*", re.I)


def _aliased(*names: str) -> Any:
    return Field(default="", validation_alias=AliasChoices(*names))


class _Written(BaseModel):
    """A finding as a model wrote it. Each value is taken as text, so none can fail to validate."""

    id: str = ""
    severity: str = _aliased(*_SEVERITY)
    blocking: str = _aliased("blocking", "is_blocking", "blocker")
    path: str = _aliased(*_PATH)
    line: str = _aliased("line", "lines", "line_number", "line_range", "start_line", "line_start", "lineno")
    end_line: str = _aliased("end_line", "line_end")
    title: str = _aliased(*_TITLE)
    scenario: str = _aliased(*_SCENARIO, "reason")
    criteria: str = _aliased(*_CRITERIA, "criterion")
    status: str = ""

    @field_validator("*", mode="before")
    @classmethod
    def _as_text(cls, value: object) -> str:
        return _text(value)

    def finding(self, refused: bool) -> Finding:
        path, lines = self.path.strip("`"), f"{self.line} {self.end_line}"
        if place := _PLACE.fullmatch(path[:1000]):
            path, lines = place[1], lines if _LINE.search(lines) else place[2]
        numbers = [int(number) for number in _LINE.findall(lines)]
        line, end = min(numbers, default=0), max(numbers, default=0)
        title = self.title or re.split(r"(?<=[.!?])\s|\n", self.scenario)[0] or "No title given"
        return Finding(
            id=self.id.upper() if re.fullmatch(r"[Ff]\d{1,9}", self.id) else "",
            severity=self._severity(refused),
            path=None if _NOTHING.fullmatch(path) else path,
            line=line or None,
            end_line=end if end > line > 0 else None,
            title=" ".join(title.split()),
            scenario="" if self.scenario == title else self.scenario,
            criteria=_ids("A", self.criteria),
        )

    def _severity(self, refused: bool) -> Severity:
        """A word that is not known to be mild blocks. With no word at all, the verdict decides."""
        if self.blocking.lower() in ("true", "yes"):
            return "blocking"
        for severity, words in _SEVERITIES.items():
            if re.match(rf"\W*(?:{words})", self.severity, re.I):
                return severity
        return "warning" if self.blocking or not (self.severity or refused) else "blocking"


def read_reply(text: str) -> ParsedReply:
    """The prose, findings, judgements and resolved ids of a reply. No text makes this fail."""
    text, refused = _without_verdict(_BUNDLE_CODE.sub("", text.replace("\r\n", "\n").lstrip("\ufeff")))
    prose, blocks = split_blocks(text, _as_block)
    reading = ParsedReply(prose=re.sub(r"\n{3,}", "\n\n", prose).strip())
    for block in blocks:
        reading.resolved += _resolved(_first(block, _RESOLVED))
        for written in _written(_first(block, _FINDINGS)):
            if written.id and written.status.lower() in ("resolved", "fixed"):
                reading.resolved += _ids("F", written.id)
            else:
                reading.findings.append(written.finding(refused))
        for name, judgement in _judgements(_first(block, _CRITERIA)):
            if reading.criteria.get(name) != "unmet":
                reading.criteria[name] = judgement
    reading.findings = list({repr(finding): finding for finding in reading.findings}.values())
    reading.resolved = list(dict.fromkeys(reading.resolved))
    return reading


def _without_verdict(text: str) -> tuple[str, bool]:
    """The text less its verdict, though with any reason given there, and whether that verdict refuses."""
    above, _, last = text.rstrip().rpartition("\n")
    if verdict := _VERDICT.match(last):
        return f"{above}\n{last[verdict.end() :]}", verdict[1].lower() == "disagree"
    return text, bool(re.match(r"[\W_]*disagree", last, re.I))


def _as_block(value: object) -> dict[str, Any] | None:
    """A JSON value in the shape that was asked for, or None for other JSON, such as a quotation from the change."""
    if isinstance(value, list):
        return {"findings": value} if any(map(_is_finding, value)) else None
    fields = _fields(value)
    if _is_finding(value) and "findings" not in fields:
        return {"findings": [value]}
    if fields.keys() & {*_FINDINGS, *_CRITERIA} or isinstance(fields.get("resolved"), list | dict):
        return fields
    return next((_fields(inner) for inner in fields.values() if "findings" in _fields(inner)), None)


def _is_finding(value: object) -> bool:
    """Outside a list of findings the test is stricter, as a quoted log record also has a level and a message."""
    keys = _fields(value).keys()
    if "severity" in keys and keys & {*_PATH}:
        return bool(keys & {*_TITLE, *_SCENARIO})
    return "title" in keys and bool(keys & {*_PATH, *_SEVERITY})


def _fields(value: object) -> dict[str, Any]:
    """An object with its keys in snake case and its nulls left out; anything else is an empty one."""
    if not isinstance(value, dict):
        return {}
    snake = re.compile(r"(?<=[a-z])(?=[A-Z])|[ -]")
    return {snake.sub("_", key).lower(): inner for key, inner in value.items() if inner is not None}


def _first(fields: dict[str, Any], names: tuple[str, ...]) -> Any:
    return next((fields[name] for name in names if fields.get(name) not in (None, [], {}, "")), None)


def _text(value: object) -> str:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        return " ".join(map(_text, value))
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return "" if value is None else str(value).strip().encode("utf-8", "replace").decode()


def _ids(letter: str, text: str) -> list[str]:
    numbers = re.findall(rf"(?:\b{letter}C?[ -]?|^)(\d{{1,9}})\b", text, re.I)
    return list(dict.fromkeys(f"{letter}{int(number)}" for number in numbers))


def _written(value: object, **given: str) -> list[_Written]:
    """Findings in a list, alone, grouped under their severities or keyed by their ids."""
    if isinstance(value, list):
        return [written for item in value for written in _written(item, **given)]
    if isinstance(value, str):
        return [] if _NOTHING.fullmatch(value) else [_Written.model_validate({**given, "title": value})]
    fields = _fields(value)
    if fields.keys() & {*_TITLE, *_SCENARIO, *_SEVERITY, *_PATH}:
        place = _fields(fields.pop("location")) if isinstance(fields.get("location"), dict) else {}
        return [_Written.model_validate({**given, **place, **fields})]
    return [
        written
        for key, inner in fields.items()
        for written in _written(inner, **{"severity" if isinstance(inner, list) else "id": key})
    ]


def _resolved(value: object) -> list[str]:
    """Ids, alone or with a reason. One that is listed only to say that it still stands is not resolved."""
    if isinstance(value, list):
        return [name for item in value for name in _resolved(item)]
    if not isinstance(value, dict):
        text = _text(value)
        names = _ids("F", text) if re.fullmatch(r"[Ff\d,; ]*", text) else _ids("F", text)[:1]
        return [] if _STANDS.search(text) else names
    fields = _fields(value)
    if "id" in fields:
        fields = {_text(fields["id"]): _first(fields, ("resolved", "status"))}
    return [name for key, said in fields.items() if not _STANDS.search(_text(said)) for name in _ids("F", key)]


def _judgements(value: object) -> list[tuple[str, Judgement]]:
    """Judgements keyed by criterion, in a list of objects or of lines, or grouped under their words."""
    if isinstance(value, list):
        return [pair for item in value for pair in _judgements(item)]
    if isinstance(value, str):
        value = dict(re.findall(r"\b(A\d+)\W+([^,;\n]+)", value))
    fields = _fields(value)
    if name := _first(fields, ("id", "criterion", "name")):
        fields = {_text(name): fields}
    pairs = []
    for key, said in fields.items():
        if names := _ids("A", key.replace("_", " "))[:1]:
            words = ("status", "judgement", "judgment", "result", "verdict", "state", "met")
            pairs.append((names[0], _judgement(_first(_fields(said), words) if isinstance(said, dict) else said)))
        elif isinstance(said, list):
            pairs += [(name, _judgement(key)) for name in _ids("A", _text(said))]
    return pairs


def _judgement(value: object) -> Judgement:
    text = re.sub("[_-]", " ", _text(value)).lstrip("*` ")
    return next((word for word, pattern in _JUDGEMENTS.items() if re.match(pattern, text, re.I)), "unclear")
