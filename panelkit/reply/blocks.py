"""The JSON block of a reply. Models vary its keys and shapes, so every value is read and none is refused."""

import re
from dataclasses import dataclass, field
from itertools import chain
from typing import TYPE_CHECKING, Any

from panelkit.reply import values
from panelkit.reply.values import as_text, ids_in, is_nothing, snake_case_keys

if TYPE_CHECKING:
    from panelkit.reply.schema import WrittenFinding

_BLOCK_KEYS = {*values.FINDINGS_KEYS, *values.CRITERIA_KEYS}
_FINDING_KEYS = {*values.TITLE_KEYS, *values.SCENARIO_KEYS, *values.SEVERITY_KEYS, *values.PATH_KEYS, "script"}
_STILL_OPEN = re.compile(r"^(?:false|no|open)$|unresolved|not[ _](?:resolved|fixed)|still (?:open|stands)", re.I)


@dataclass
class Block:
    """One JSON block. `criteria` pairs each id with the model's own words for its judgement."""

    findings: list["WrittenFinding"] = field(default_factory=list)
    criteria: list[tuple[str, str]] = field(default_factory=list)
    resolved: list[str] = field(default_factory=list)


def read_block(value: object) -> Block | None:
    """A JSON value as a block, or None for other JSON, such as a quotation from the change."""
    if isinstance(value, list):
        return _block_of({"findings": value}) if any(map(_is_finding, value)) else None
    fields = snake_case_keys(value)
    if _is_finding(value) and "findings" not in fields:
        return _block_of({"findings": [value]})
    if fields.keys() & _BLOCK_KEYS or isinstance(fields.get("resolved"), list | dict):
        return _block_of({key: inner for key, inner in fields.items() if inner})
    for inner in fields.values():
        if "findings" in snake_case_keys(inner):
            return read_block(inner)
    return None


def _is_finding(value: object) -> bool:
    """Outside a list of findings the test is stricter, as a quoted log record also has a level and a message."""
    keys = snake_case_keys(value).keys()
    if "severity" in keys and keys & {*values.PATH_KEYS}:
        return bool(keys & {*values.TITLE_KEYS, *values.SCENARIO_KEYS})
    return "title" in keys and bool(keys & {*values.PATH_KEYS, *values.SEVERITY_KEYS})


def _block_of(fields: dict[str, Any]) -> Block:
    return Block(
        findings=list(map(read_finding, _list_findings(_first(fields, *values.FINDINGS_KEYS) or []))),
        criteria=_list_judgements(_first(fields, *values.CRITERIA_KEYS) or []),
        resolved=_list_resolved(_first(fields, *values.RESOLVED_KEYS) or []),
    )


def read_finding(fields: dict[str, Any]) -> "WrittenFinding":
    from panelkit.reply.schema import WrittenFinding  # pydantic is slow to import, and many replies have no findings

    return WrittenFinding.model_validate(fields)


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
    elif fields.keys() & _FINDING_KEYS:
        if isinstance(fields.get("location"), dict):
            fields = snake_case_keys(fields.pop("location")) | fields
        findings.append(given | fields)
    else:
        for key, inner in fields.items():
            if isinstance(inner, list):
                findings += _list_findings(inner, severity=key)
            else:
                findings += _list_findings(inner, id=key)
    return findings


def _list_judgements(value: object) -> list[tuple[str, str]]:
    """Judgements may be keyed by criterion, listed as objects or lines, or grouped under their words."""
    if isinstance(value, list):
        return list(chain.from_iterable(map(_list_judgements, value)))
    if isinstance(value, str):
        value = dict(re.findall(r"\b(A\d+)\W+(.+?)(?=[,;\n]\s*A\d|$)", value, re.S))
    fields = snake_case_keys(value)
    if name := _first(fields, "id", "criterion", "name"):
        fields = {as_text(name): fields}
    pairs = []
    for key, judgement in fields.items():
        if isinstance(judgement, dict):
            judgement = _first(snake_case_keys(judgement), *values.JUDGEMENT_KEYS)
        if names := ids_in(key.replace("_", " "), "A"):
            pairs.append((names[0], as_text(judgement)))
        elif isinstance(judgement, list):
            pairs += [(name, key) for name in ids_in(as_text(judgement), "A")]
    return pairs


def _list_resolved(value: object) -> list[str]:
    """Ids may come alone or with a reason. One that is listed only to say that it still stands is not resolved."""
    if isinstance(value, list):
        return list(chain.from_iterable(map(_list_resolved, value)))
    fields = snake_case_keys(value) if isinstance(value, dict) else {as_text(value): value}
    if "id" in fields:
        fields = {as_text(fields["id"]): _first(fields, "resolved", "status")}
    resolved = []
    for key, remark in fields.items():
        if not _STILL_OPEN.search(as_text(remark)):
            only_ids = re.fullmatch(r"[Ff\d,; ]*", key)
            resolved += ids_in(key, "F") if only_ids else ids_in(key, "F")[:1]
    return resolved
