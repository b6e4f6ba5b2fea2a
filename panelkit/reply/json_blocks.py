"""Find the JSON in a reply, fenced or not, and save what can be saved from JSON that is broken."""

import json
import re
from collections.abc import Callable
from typing import Any

Block = dict[str, Any]

_MAX_DEPTH = 20
_START = re.compile(r"""(?P<fence>(?<![`~])(?:`{3,}+|~{3,}+)\w*+\s*+)?(?=(?:\[\s*+)?\{[\s>]*+(?:["']|\w++:|//))""")
_FENCE = re.compile(r"^[ \t>]*+(?:```|~~~)|\Z", re.M)
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*+"?|[\[\]{}]|^[ \t]*(?:```|~~~)""", re.M | re.S)
_CLOSING_FENCE = re.compile(r"\s*(?:`{3,}|~{3,})[ \t]*$", re.M)
_STRING_OR_SLIP = re.compile(r'("(?:[^"\\]|\\.)*+"?)|//[^\n]*|,(?=\s*+[\]}])|^[ >]*>', re.S | re.M)
_KEY = re.compile(r"""(?:^|[{,])[ \t]*["']?(\w+)["']?[ \t]*:\s*""", re.M)
_JUDGED = re.compile(r"""["']?\b(A\d+)["']?\s*:\s*["']([^"'\n]+)""")


def split_blocks(text: str, as_block: Callable[[object], Block | None]) -> tuple[str, list[Block]]:
    """The prose and the blocks. JSON that `as_block` turns down stays in the prose, and so does broken JSON."""
    prose, blocks, kept, position = [], [], 0, 0
    while start := _START.search(text, position):
        position = _end(text, start.end())
        source = text[start.end() : position]
        try:
            block = as_block(_parse(source))
        except ValueError:
            # A stray quote hides where the value ends, but a fence still shows it.
            fence = _FENCE.search(text, start.end(), len(text) if start["fence"] else position)
            position = fence.start() if fence else position
            blocks += _salvage(text[start.end() : position], as_block)
            continue
        if block is not None:
            blocks.append(block)
            prose.append(text[kept : start.start()])
            closing = start["fence"] and _CLOSING_FENCE.match(text, position)
            kept = position = closing.end() if closing else position
    return "".join(prose) + text[kept:], blocks


def _end(text: str, start: int) -> int:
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
    depth = 0
    for token in _TOKEN.finditer(source):
        depth += (token[0] in "[{") - (token[0] in "]}")
        if depth > _MAX_DEPTH:
            raise ValueError("nested too deeply")
    return json.loads(_STRING_OR_SLIP.sub(lambda found: found[1] or "", source), strict=False)


def _salvage(source: str, as_block: Callable[[object], Block | None]) -> list[Block]:
    """Read keys and values by their look. A key that comes again starts the next finding."""
    if not re.search(r"findings|severity|criteria", source):
        return []
    objects: list[Block] = [{}]
    keys = list(_KEY.finditer(source))
    for key, following in zip(keys, [*keys[1:], None], strict=False):
        if key[1] in objects[-1] or key[0].startswith("{"):
            objects.append({})
        value = source[key.end() : following.start() if following else None]
        if key[1] not in ("findings", "resolved") and value.strip("[ \n"):
            objects[-1][key[1]] = re.sub(r"""^["']|["']$""", "", value.rstrip("]}, \n"))
    findings = [block for block in map(as_block, objects) if block and "findings" in block]
    return [*findings, {"criteria": dict(_JUDGED.findall(source))}]
