"""Which blocks of some notes are criteria, and which of them belong together."""

import re
from collections.abc import Iterator
from dataclasses import replace

from panelkit.bundle import wording
from panelkit.bundle.outline import LABEL_LEVEL, Block, outline
from panelkit.bundle.wording import tidy

_TITLE_WORDS = 3


def gather(blocks: list[Block]) -> tuple[list[str], set[int]]:
    """The criteria, and the numbers of the lines that they came from."""
    blocks = list(_with_stated_headings(_without_title([block for block in blocks if block.text])))
    sectioned = any(map(_is_acceptance, blocks))
    judged = list(_judged(blocks, sectioned))
    if sectioned and _is_acceptance(blocks[0]) and all(block.kind == "heading" for block in judged):
        judged = list(_judged(blocks[1:], sectioned=False))  # it was only the title
    criteria = list(_with_lead_ins(_joined(list(_without_later(judged)))))
    return [block.text for block in criteria], {number for block in criteria for number in block.lines}


def _is_acceptance(block: Block) -> bool:
    return block.kind == "heading" and bool(re.search(r"(?<![a-z])acceptance(?![a-z])", block.text, re.I))


def _without_title(blocks: list[Block]) -> list[Block]:
    """A first plain line is a title where it is no sentence and stands above a list, or is very short and apart."""
    if len(blocks) < 2 or blocks[0].kind != "line":
        return blocks
    first, second = blocks[:2]
    if first.text.endswith((".", "!", ":")) or wording.STEP.match(first.text) or wording.CONDITION.match(first.text):
        return blocks
    words = len(first.text.split())
    above_list = second.kind in ("item", "heading", "row") and words <= 2 * _TITLE_WORDS
    above_sentences = second.lines.start > first.lines.stop and words <= _TITLE_WORDS and second.text.endswith(".")
    return blocks[1:] if above_list or above_sentences else blocks


def _with_stated_headings(blocks: list[Block]) -> Iterator[Block]:
    """A heading is itself a criterion where it is numbered as one, names a scenario, or says something and heads nothing."""
    for index, block in enumerate(blocks):
        if block.kind != "heading":
            yield block
            continue
        text = tidy(block.text)
        after = blocks[index + 1] if index + 1 < len(blocks) else None
        empty = after is None or (after.kind == "heading" and after.level <= block.level)
        remark = empty and len(text.split()) > 2 and (index > 0 or block.level == LABEL_LEVEL)
        stated = remark or wording.LABEL.match(block.text) or re.match("scenario.*:", text, re.I)
        yield replace(block, text=text)
        if stated and not wording.ACCEPTANCE.fullmatch(text) and not wording.LATER.fullmatch(text):
            yield Block("item", text, block.lines)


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
    if wording.LATER.fullmatch(heading.text):
        return "later"
    if _is_acceptance(heading) and (outer != "later" or heading.level == LABEL_LEVEL):
        return "criteria"
    if sectioned and outer == "criteria" and wording.ASIDE.fullmatch(heading.text):
        return "context"
    return outer


def _without_later(blocks: list[Block]) -> Iterator[Block]:
    """Leave out each item or line that starts with "Later:", and what is nested in it."""
    later = None
    for block in blocks:
        if later and later.kind == "item" and block.kind != "heading" and block.level > later.level:
            continue
        put_off = wording.LATER_LINE.match(block.text) or (
            block.text.count(" ") < 3 and wording.LATER.fullmatch(block.text)
        )
        later = block if put_off and block.kind != "code" else None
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
            joined += [Block("item", text, range(0)) for text in gather(outline(block.text.splitlines())[1])[0]]
        elif last and block.kind != "heading" and _belongs(last, block):
            last.text, last.lines = f"{last.text} {block.text}", range(last.lines.start, block.lines.stop)
        else:
            joined.append(block)
    return joined


def _belongs(last: Block, block: Block) -> bool:
    if block.kind == "line" and last.kind == "item" and 0 < last.level <= block.level:
        return True  # a further paragraph of an item
    if not wording.STEP.match(last.text):
        return False
    if block.kind == "row" or block.text.startswith("|"):
        return last.kind != "row"
    step = wording.STEP.match(block.text)
    if not step or step[2]:
        return False
    word = (step[1] or step[3]).lower()
    if word in ("given", "when"):
        named = last.text.lower().startswith("scenario") and not re.search(r"\bThen\b|\bTHEN\b", last.text)
        opened = last.text.lower().startswith(("given", "scenario")) and not re.search(r"\bthen\b", last.text, re.I)
        return named or (opened and (word == "when" or not re.search(r"\bwhen\b", last.text, re.I)))
    return True


def _with_lead_ins(blocks: list[Block]) -> Iterator[Block]:
    """Put "An admin can:" before each item of its list. A line that only announces the list is context."""
    lead_ins: list[Block] = []
    for block, after in zip(blocks, [*blocks[1:], None], strict=False):
        lead_ins = [lead for lead in lead_ins if block.kind != "heading" and lead.level < block.level]
        if block.kind == "heading" or not re.search(r"\w", block.text):
            continue
        if block.text.endswith(":") and after and after.kind == "item" and after.level > block.level:
            if block.kind == "item" or (wording.CONDITION.match(block.text) and "following" not in block.text):
                lead_ins.append(block)
        else:
            yield replace(block, text=" ".join(part.text for part in [*lead_ins, block]))
