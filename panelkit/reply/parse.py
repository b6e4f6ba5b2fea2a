"""Take a reviewer's reply apart. Whatever is unclear in it is read so that an objection survives."""

import json
import re
from contextlib import suppress

from panelkit.model.review import Judgement, ParsedReply
from panelkit.reply.blocks import Block, read_block, read_finding
from panelkit.reply.values import ids_in, read_judgement, read_severity
from panelkit.spawn.verdict import terminal_verdict, without_verdict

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


def read_reply(text: str) -> ParsedReply:
    """The prose, findings, judgements and resolved ids of a reply. No text makes this fail."""
    refused = terminal_verdict(text) == "DISAGREE"
    prose, blocks = split_blocks(_BUNDLE_CODE.sub("", without_verdict(text)))
    findings, resolved = [], []
    for block in blocks:
        resolved += block.resolved
        for written in block.findings:
            if written.id and written.status.lower() in ("resolved", "fixed"):
                resolved += ids_in(written.id, "F")
            else:
                findings.append(written.to_finding(refused))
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
            worst[name] = min(read_judgement(words), worst.get(name, "met"), key=_WORST_FIRST.index)
    return {name: judgement for name, judgement in worst.items() if judgement}


def split_blocks(text: str) -> tuple[str, list[Block]]:
    """The prose and the blocks. JSON that is no block stays in the prose, and so does broken JSON."""
    prose, blocks = "", []
    prose_start = position = 0
    while start := _START.search(text, position):
        position = _value_end(text, start.end())
        try:
            block = read_block(_parse(text[start.end() : position]))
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
            block = read_block(json_repair.loads(source[:_MAX_REPAIRED])) or block
    block.resolved = []
    for finding in block.findings:
        finding.script = finding.status = ""

    # After a stray quote, json-repair can take all that follows for one string.
    block.criteria += _JUDGEMENT.findall(source)
    written = list(map(read_severity, _SEVERITY.findall(source)))
    repaired = [read_severity(finding.severity) for finding in block.findings if finding.severity]
    if written.count("blocking") > repaired.count("blocking"):
        lost = {"severity": "blocking", "title": "A blocking finding in JSON that could not be read", "body": source}
        block.findings.append(read_finding(lost))
    return block
