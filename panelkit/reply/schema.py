"""The JSON block of a reply. Models vary its keys and shapes, so every value validates and none is refused."""

import re
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, Field

from panelkit.model.review import Finding
from panelkit.reply.values import as_text, ids_in, is_nothing, read_place, read_severity, snake_case_keys

FINDINGS_KEYS = ("findings", "issues", "problems", "defects", "finding")
CRITERIA_KEYS = ("criteria", "acceptance_criteria", "acceptance")
SEVERITY_KEYS = ("severity", "level", "priority")
PATH_KEYS = ("path", "file", "filename", "file_path", "filepath", "location")
TITLE_KEYS = ("title", "summary", "issue", "problem", "message", "finding")
SCENARIO_KEYS = tuple("scenario failing_scenario failure_scenario description details detail explanation body".split())
JUDGEMENT_KEYS = ("status", "judgement", "judgment", "result", "verdict", "state", "met")

_STILL_OPEN = re.compile(r"^(?:false|no|open)$|unresolved|not[ _](?:resolved|fixed)|still (?:open|stands)", re.I)


def _named(*keys: str) -> Any:
    return Field(default="", validation_alias=AliasChoices(*keys), validate_default=True)


def _first(fields: dict[str, Any], *keys: str) -> Any:
    return next((fields[key] for key in keys if key in fields), None)


def _list_findings(value: object, **given: str) -> list[dict[str, Any]]:
    """Findings may come in a list, alone, grouped under their severities or keyed by their ids."""
    findings = []
    fields = snake_case_keys(value)
    if isinstance(value, list):
        for item in value:
            findings += _list_findings(item, **given)
    elif isinstance(value, str) and not is_nothing(value):
        findings.append({**given, "title": value})
    elif fields.keys() & {*TITLE_KEYS, *SCENARIO_KEYS, *SEVERITY_KEYS, *PATH_KEYS, "script"}:
        if isinstance(fields.get("location"), dict):
            fields = snake_case_keys(fields.pop("location")) | fields
        findings.append(given | fields)
    else:
        for key, inner in fields.items():
            findings += (
                _list_findings(inner, severity=key) if isinstance(inner, list) else _list_findings(inner, id=key)
            )
    return findings


def _list_judgements(value: object) -> list[tuple[str, str]]:
    """Judgements may be keyed by criterion, listed as objects or lines, or grouped under their words."""
    if isinstance(value, list):
        return [pair for item in value for pair in _list_judgements(item)]
    if isinstance(value, str):
        value = dict(re.findall(r"\b(A\d+)\W+(.+?)(?=[,;\n]\s*A\d|$)", value, re.S))
    fields = snake_case_keys(value)
    if name := _first(fields, "id", "criterion", "name"):
        fields = {as_text(name): fields}
    pairs = []
    for key, judgement in fields.items():
        if isinstance(judgement, dict):
            judgement = _first(snake_case_keys(judgement), *JUDGEMENT_KEYS)
        if names := ids_in(key.replace("_", " "), "A"):
            pairs.append((names[0], as_text(judgement)))
        elif isinstance(judgement, list):
            pairs += [(name, key) for name in ids_in(as_text(judgement), "A")]
    return pairs


def _list_resolved(value: object) -> list[str]:
    """Ids may come alone or with a reason. One that is listed only to say that it still stands is not resolved."""
    if isinstance(value, list):
        return [name for item in value for name in _list_resolved(item)]
    fields = snake_case_keys(value) if isinstance(value, dict) else {as_text(value): value}
    if "id" in fields:
        fields = {as_text(fields["id"]): _first(fields, "resolved", "status")}
    resolved = []
    for key, remark in fields.items():
        if not _STILL_OPEN.search(as_text(remark)):
            only_ids = re.fullmatch(r"[Ff\d,; ]*", key)
            resolved += ids_in(key, "F") if only_ids else ids_in(key, "F")[:1]
    return resolved


Text = Annotated[str, BeforeValidator(as_text)]
Verbatim = Annotated[str, BeforeValidator(lambda value: value.encode(errors="replace") if type(value) is str else "")]


class WrittenFinding(BaseModel):
    """A finding as a model wrote it."""

    id: Text = ""
    severity: Text = _named(*SEVERITY_KEYS)
    blocking: Text = _named("blocking", "is_blocking", "blocker")
    path: Text = _named(*PATH_KEYS)
    line: Text = _named("line", "lines", "line_number", "line_range", "start_line", "line_start", "lineno")
    end_line: Text = _named("end_line", "line_end")
    title: Text = _named(*TITLE_KEYS)
    scenario: Text = _named(*SCENARIO_KEYS, "reason")
    criteria: Text = _named(*CRITERIA_KEYS, "criterion")
    status: Text = ""
    script: Verbatim = ""

    def to_finding(self, refused: bool) -> Finding:
        """The finding as it is stored. Where it has no severity, the verdict decides: `refused` makes it block."""
        if self.blocking.lower() in ("true", "yes"):
            severity = "blocking"
        elif self.blocking.lower() in ("false", "no"):
            severity = self.severity or "warning"
        else:
            severity = self.severity or ("blocking" if refused or self.blocking else "warning")
        path, line, end_line = read_place(self.path, f"{self.line} {self.end_line}")
        first_sentence = re.split(r"(?<=[.!?])\s|\n", self.scenario)[0]
        title = self.title or first_sentence or "No title given"
        return Finding(
            id=self.id.upper() if re.fullmatch(r"[Ff]\d{1,9}", self.id) else "",
            severity=read_severity(severity),
            path=path,
            line=line,
            end_line=end_line,
            title=" ".join(title.split()),
            scenario="" if self.scenario == title else self.scenario,
            criteria=ids_in(self.criteria, "A"),
            script=self.script,
        )


class Block(BaseModel):
    """One JSON block. `criteria` pairs each id with the model's own words for its judgement."""

    findings: Annotated[list[WrittenFinding], BeforeValidator(lambda v: _list_findings(v))] = _named(*FINDINGS_KEYS)
    criteria: Annotated[list[tuple[str, str]], BeforeValidator(_list_judgements)] = _named(*CRITERIA_KEYS)
    resolved: Annotated[list[str], BeforeValidator(_list_resolved)] = _named("resolved", "resolved_findings", "fixed")


def read_block(value: object) -> Block | None:
    """A JSON value as a block, or None for other JSON, such as a quotation from the change."""
    if isinstance(value, list):
        return Block.model_validate({"findings": value}) if any(map(_is_finding, value)) else None
    fields = snake_case_keys(value)
    if _is_finding(value) and "findings" not in fields:
        return Block.model_validate({"findings": [value]})
    if fields.keys() & {*FINDINGS_KEYS, *CRITERIA_KEYS} or isinstance(fields.get("resolved"), list | dict):
        return Block.model_validate({key: inner for key, inner in fields.items() if inner})
    for inner in fields.values():
        if "findings" in snake_case_keys(inner):
            return read_block(inner)
    return None


def _is_finding(value: object) -> bool:
    """Outside a list of findings the test is stricter, as a quoted log record also has a level and a message."""
    keys = snake_case_keys(value).keys()
    if "severity" in keys and keys & {*PATH_KEYS}:
        return bool(keys & {*TITLE_KEYS, *SCENARIO_KEYS})
    return "title" in keys and bool(keys & {*PATH_KEYS, *SEVERITY_KEYS})
