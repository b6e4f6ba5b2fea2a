"""Which blocks of some notes are criteria, and which of them belong together."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import dropwhile

from panelkit.notes import patterns
from panelkit.notes.markdown import LABEL_LEVEL, Block, outline
from panelkit.notes.patterns import tidy

_TITLE_WORDS = 3
_LONGEST_SCENARIO = 4000  # characters


def gather(blocks: list[Block]) -> tuple[list[str], set[int]]:
    """The criteria, and the numbers of the lines that they came from."""
    body = dropwhile(lambda block: block.kind == "line" and patterns.HEADER.match(block.text), blocks)
    blocks = list(_with_stated_headings(_without_title([block for block in body if block.text])))
    sectioned = any(map(_is_acceptance, blocks))
    judged = list(_judged(blocks, sectioned))
    if sectioned and _is_acceptance(blocks[0]) and all(block.kind == "heading" for block in judged):
        judged = list(_judged(blocks[1:], sectioned=False))  # it was only the title
    criteria = list(_with_lead_ins(_joined(list(_without_later(judged)))))
    return [block.text for block in criteria], {number for block in criteria for number in block.lines}


def _is_acceptance(block: Block) -> bool:
    return block.kind == "heading" and bool(re.search(r"(?<![a-z])acceptance(?![a-z])", block.text, re.I))


def _without_title(blocks: list[Block]) -> list[Block]:
    """A first plain line is a title where it is short, states nothing, and is set off from what follows."""
    if len(blocks) < 2 or blocks[0].kind != "line":
        return blocks
    first, second, *rest = blocks
    claims = (patterns.STEP, patterns.CONDITION, patterns.STATEMENT)
    if first.text.endswith((".", "!", ":")) or any(claim.match(first.text) for claim in claims):
        return blocks
    words = len(first.text.split())
    if second.kind != "line":
        return blocks[1:] if words <= 2 * _TITLE_WORDS else blocks
    unlike = second.text.endswith((".", ":")) or (rest and second.lines[-1] + 1 in rest[0].lines)
    return blocks[1:] if words <= _TITLE_WORDS and second.lines[0] > first.lines[-1] + 1 and unlike else blocks


def _with_stated_headings(blocks: list[Block]) -> Iterator[Block]:
    for index, (block, after) in enumerate(zip(blocks, [*blocks[1:], None], strict=False)):
        yield replace(block, text=tidy(block.text)) if block.kind == "heading" else block
        if block.kind == "heading" and _states(block, after, first=index == 0):
            yield Block("item", tidy(block.text), block.lines)


def _states(heading: Block, after: Block | None, *, first: bool) -> bool:
    """Whether a heading is itself a criterion: it is numbered as one, makes a claim, or has nothing under it."""
    text = tidy(heading.text)
    if _is_acceptance(heading) or _is_later(text):
        return False
    if patterns.LABEL.match(heading.text) or re.match("scenario.*:", text, re.I):
        return True
    empty = after is None or (after.kind == "heading" and after.level <= heading.level)
    claim = bool(patterns.STATEMENT.match(text))
    return len(text.split()) > 2 and ((empty and claim) if first else (empty or claim))


def _is_later(text: str) -> bool:
    return bool(patterns.LATER.fullmatch(text) or patterns.LATER_LINE.match(text))


def _judged(blocks: list[Block], sectioned: bool) -> Iterator[Block]:
    """The blocks of the sections that count, with their headings."""
    sections: list[tuple[int, str]] = [(0, "context" if sectioned else "criteria")]
    for block in blocks:
        if block.kind == "heading":
            # Labels have no ranks, so any other label counts as a part of "Acceptance:" and not as its end.
            level = block.level + (block.level == LABEL_LEVEL and not _is_acceptance(block))
            sections = [section for section in sections if section[0] < level]
            sections.append((level, _role(block, sections[-1][1], sectioned)))
        if sections[-1][1] == "criteria":
            yield block


def _role(heading: Block, outer: str, sectioned: bool) -> str:
    if _is_later(heading.text):
        return "later"
    if _is_acceptance(heading) and (outer != "later" or heading.level == LABEL_LEVEL):
        return "criteria"
    if sectioned and outer == "criteria" and patterns.ASIDE.fullmatch(heading.text):
        return "context"
    return outer


def _without_later(blocks: list[Block]) -> Iterator[Block]:
    """Leave out each item or line that starts with "Later:", and what is nested in it."""
    later = None
    for block in blocks:
        if later and later.kind == "item" and block.kind != "heading" and block.level > later.level:
            continue
        later = block if block.kind != "code" and _is_later(block.text) else None
        if not later:
            yield block


def _joined(blocks: list[Block]) -> list[Block]:
    """Make one block of the steps of a scenario, and of a criterion and its example."""
    joined: list[Block] = []
    for block in blocks:
        last = joined[-1] if joined and joined[-1].kind != "heading" else None
        if block.kind == "code" and last:
            last.text += "".join(f" `{line.strip()}`" for line in block.text.splitlines() if line.strip())
        elif block.kind == "code":
            inside = [line for line in block.text.splitlines() if not re.search("```|~~~", line)]
            joined += [Block("item", text, range(0)) for text in gather(outline(inside)[1])[0]]
        elif last and block.kind != "heading" and _belongs(last, block):
            last.text, last.lines = f"{last.text} {block.text}", [*last.lines, *block.lines]
        else:
            joined.append(block)
    return joined


def _belongs(last: Block, block: Block) -> bool:
    if block.kind == "line" and last.kind == "item" and 0 < last.level <= block.level:
        return True  # a further paragraph of an item
    if not patterns.STEP.match(last.text) or len(last.text) > _LONGEST_SCENARIO:
        return False
    if block.kind == "row" or block.text.startswith("|"):
        return last.kind != "row"
    step = patterns.STEP.match(block.text)
    if not step or step[2]:
        return False
    word = (step[1] or step[3]).lower()
    ends = {"given": r"\b(?:when|then)\b", "when": r"\bthen\b"}.get(word)
    if ends is None:
        return True
    if last.text.lower().startswith("scenario"):
        return True  # only the next "Scenario:" ends it
    return last.text.lower().startswith("given") and not re.search(ends, last.text, re.I)


def _with_lead_ins(blocks: list[Block]) -> Iterator[Block]:
    """Put "An admin can:" before each item of its list. A line that only announces the list is context."""
    lead_ins: list[Block] = []
    for block, after in zip(blocks, [*blocks[1:], None], strict=False):
        lead_ins = [lead for lead in lead_ins if block.kind != "heading" and lead.level < block.level]
        if block.kind == "heading" or not re.search(r"\w", block.text):
            continue
        if block.text.endswith(":") and after and after.kind == "item" and after.level > block.level:
            if block.kind == "item" or (patterns.CONDITION.match(block.text) and "following" not in block.text):
                lead_ins.append(block)
        else:
            yield replace(block, text=" ".join(part.text for part in [*lead_ins, block]))
