"""Take a reviewer's reply apart. Whatever is unclear in it is read so that an objection survives.

Models vary the keys and shapes of their JSON, so every value is read and none is refused.
"""

import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from typing import Any

from panelkit.model.review import Judgement, ParsedReply
from panelkit.reply import values
from panelkit.reply.values import as_text, first_of, ids_in, read_severity, snake_case_keys
from panelkit.spawn.results import terminal_verdict, without_verdict

_BUNDLE_CODE = re.compile(r"^[^\w\n]{0,9}bundle code[^\w\n]{0,9}[0-9a-f]{8}[^\w\n]*$\n?", re.I | re.M)
_WORST_FIRST = ("unmet", None, "unclear", "met")
_MAX_REPAIRED = 20_000  # characters; the time that json-repair takes can grow with the square of the length
_START = re.compile(r"""(?P<fence>(?<![`~])(?:`{3,}+|~{3,}+)\w*+\s*+)?(?=(?:\[\s*+)?\{[\s>]*+(?:["']|\w++:|//))""")
_FENCE = re.compile(r"^[ \t>]*+(?:```|~~~)|\Z", re.M)
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"?|[\[\]{}]|^[ \t]*(?:```|~~~)""", re.M | re.S)
_CLOSING_FENCE = re.compile(r"\s*(?:`{3,}|~{3,})[ \t]*$", re.M)
_STRING_OR_SLIP = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//[^\n]*|,(?=\s*+[\]}])|^[ >]*>', re.S | re.M)
_SEVERITY = re.compile(r"""\bseverity["']?\s*+:\s*+["']([^"'\n]*)""", re.I)
_JUDGEMENT = re.compile(r"""\b(A\d{1,9})["']?\s*+:\s*+["']([^"'\n]+)""")
_BLOCK_KEYS = {*values.FINDINGS_KEYS, *values.CRITERIA_KEYS}
_FINDING_KEYS = {*values.TITLE_KEYS, *values.SCENARIO_KEYS, *values.SEVERITY_KEYS, *values.PATH_KEYS, "script"}
_SETTLED = re.compile(r"(?:true|yes|resolved|fixed|addressed|withdrawn|closed|done)\W*", re.I)
_STILL_OPEN = re.compile(
    r"^(?:false|no|open)$|un(?:resolved|fixed|addressed)"
    r"|(?:not|n't|partly|partially)[ _](?:\w+ )?(?:resolved|fixed|addressed)"
    r"|(?:still|remains) (?:open|stands|holds|applies|present|there)",
    re.I,
)


@dataclass
class Block:
    """One JSON block. `criteria` pairs each id with the model's own words for its judgement."""

    findings: list[dict[str, str]] = field(default_factory=list)
    criteria: list[tuple[str, str]] = field(default_factory=list)
    resolved: list[str] = field(default_factory=list)


def read_reply(text: str) -> ParsedReply:
    """The prose, findings, judgements and resolved ids of a reply. No text makes this fail."""
    refused = terminal_verdict(text) == "DISAGREE"
    prose, blocks = _split_blocks(_BUNDLE_CODE.sub("", without_verdict(text)))
    findings, resolved = [], []
    for block in blocks:
        resolved += block.resolved
        for written in block.findings:
            if written.get("id") and written.get("status", "").lower() in ("resolved", "fixed"):
                resolved += ids_in(written["id"], "F")
            else:
                findings.append(values.read_finding(written, refused))
    return ParsedReply(
        prose=re.sub(r"\n{3,}", "\n\n", prose).strip(),
        findings=list({repr(finding): finding for finding in findings}.values()),
        criteria=_judgements(blocks),
        resolved=list(dict.fromkeys(resolved)),
    )


def _judgements(blocks: list[Block]) -> dict[str, Judgement]:
    """The worst judgement of each criterion. One that was judged in unknown words is left out."""
    worst: dict[str, Judgement | None] = {}
    for block in blocks:
        for name, words in block.criteria:
            worst[name] = min(values.read_judgement(words), worst.get(name, "met"), key=_WORST_FIRST.index)
    return {name: judgement for name, judgement in worst.items() if judgement}


def _split_blocks(text: str) -> tuple[str, list[Block]]:
    """The prose and the blocks. JSON that is no block stays in the prose, and so does broken JSON."""
    prose, blocks = "", []
    prose_start = position = 0
    while start := _START.search(text, position):
        position = _value_end(text, start.end())
        try:
            block = _read_block(_parse(text[start.end() : position]))
        except (ValueError, RecursionError):
            # A stray quote hides where the value ends, but a fence still shows it.
            if fence := _FENCE.search(text, start.end(), len(text) if start["fence"] else position):
                position = fence.start()
            blocks.append(_repair(text[start.end() : position]))
            continue
        if block:
            blocks.append(block)
            prose += text[prose_start : start.start()]
            if start["fence"] and (closing := _CLOSING_FENCE.match(text, position)):
                position = closing.end()
            prose_start = position
    return prose + text[prose_start:], blocks


def _value_end(text: str, start: int) -> int:
    """Where the value that opens at `start` closes, or is cut off by a fence."""
    depth = 0
    for token in _TOKEN.finditer(text, start):
        if token[0][-1] in "`~":
            return token.start()
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth == 0:
            return token.end()
    return len(text)


def _parse(source: str) -> object:
    """JSON, allowing comments, trailing commas, raw line breaks in strings and the marks of a quotation."""
    return json.loads(_STRING_OR_SLIP.sub(lambda match: match[1] or "", source), strict=False)


def _repair(source: str) -> Block:
    """What can be made out of broken JSON. A guess may raise an objection, but settles none and is never run."""
    import json_repair  # slow to import, and seldom needed

    block = Block()
    if re.search("findings|severity|criteria", source, re.I):
        with suppress(ValueError, RecursionError):
            block = _read_block(json_repair.loads(source[:_MAX_REPAIRED])) or block
    block.resolved = []
    repaired = []
    for finding in block.findings:
        finding["script"] = finding["status"] = ""
        if severity := first_of(finding, *values.SEVERITY_KEYS):
            repaired.append(read_severity(severity))

    # After a stray quote, json-repair can take all that follows for one string.
    block.criteria += _JUDGEMENT.findall(source)
    written = list(map(read_severity, _SEVERITY.findall(source)))
    if written.count("blocking") > repaired.count("blocking"):
        lost = {"severity": "blocking", "title": "A blocking finding in JSON that could not be read", "body": source}
        block.findings += _list_findings(lost)
    return block


def _read_block(value: object) -> Block | None:
    """A JSON value as a block, or None for other JSON, such as a quotation from the change."""
    if isinstance(value, list):
        return _block_of({"findings": value}) if any(map(_is_finding, value)) else None
    fields = snake_case_keys(value)
    if _is_finding(value) and "findings" not in fields:
        return _block_of({"findings": [value]})
    if fields.keys() & _BLOCK_KEYS or isinstance(fields.get("resolved"), list | dict):
        return _block_of(fields)
    for inner in fields.values():
        if "findings" in snake_case_keys(inner):
            return _read_block(inner)
    return None


def _is_finding(value: object) -> bool:
    """Outside a list of findings the test is stricter, as a quoted log record also has a level and a message."""
    keys = snake_case_keys(value).keys()
    if "severity" in keys and keys & {*values.PATH_KEYS}:
        return bool(keys & {*values.TITLE_KEYS, *values.SCENARIO_KEYS})
    return "title" in keys and bool(keys & {*values.PATH_KEYS, *values.SEVERITY_KEYS})


def _block_of(fields: dict[str, Any]) -> Block:
    return Block(
        findings=_list_findings(_under(fields, values.FINDINGS_KEYS)),
        criteria=_list_judgements(_under(fields, values.CRITERIA_KEYS)),
        resolved=_list_resolved(_under(fields, values.RESOLVED_KEYS)),
    )


def _under(fields: dict[str, Any], keys: Sequence[str]) -> list[Any]:
    """The values under any of these keys."""
    return [fields[key] for key in keys if key in fields]


def _list_findings(value: object, **given: str) -> list[dict[str, str]]:
    """Findings may come in a list, alone, grouped under their severities or keyed by their ids."""
    findings = []
    fields = snake_case_keys(value)
    if isinstance(value, list):
        for item in value:
            findings += _list_findings(item, **given)
    elif isinstance(value, str) and not values.is_nothing(value):
        findings += _list_findings({"title": value}, **given)
    elif fields.keys() & _FINDING_KEYS:
        if isinstance(fields.get("location"), dict):
            fields = snake_case_keys(fields.pop("location")) | fields
        texts = {key: as_text(inner) for key, inner in (given | fields).items()}
        findings.append(texts | {"script": values.as_script(fields.get("script"))})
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
    if name := as_text(first_of(fields, "id", "criterion", "name")):
        fields = {name: fields}
    pairs = []
    for key, judgement in fields.items():
        if isinstance(judgement, dict):
            judgement = as_text(first_of(snake_case_keys(judgement), *values.JUDGEMENT_KEYS))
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
        states = _under(fields, ("resolved", "fixed", "status", "state"))
        if not all(_SETTLED.fullmatch(as_text(state)) for state in states):
            return []
        fields = {as_text(fields["id"]): None}
    resolved = []
    for key, remark in fields.items():
        if not _STILL_OPEN.search(as_text(remark)):
            only_ids = re.fullmatch(r"[Ff\d,; ]*", key)
            resolved += ids_in(key, "F") if only_ids else ids_in(key, "F")[:1]
    return resolved
