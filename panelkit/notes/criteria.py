"""Which blocks of some notes are criteria, and which of them belong together."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import dropwhile, zip_longest

from panelkit.notes import patterns
from panelkit.notes.headings import Role, is_aside, role_of_heading
from panelkit.notes.markdown import LABEL_LEVEL, Block, outline, without_fences
from panelkit.notes.patterns import tidy

_TITLE_WORDS = 3
_LONGEST_SCENARIO = 4000  # characters


def find_criteria(blocks: list[Block]) -> list[Block]:
    """One block for each criterion."""
    blocks = [block for block in blocks if block.text]
    blocks = list(dropwhile(lambda block: block.kind == "line" and patterns.HEADER.match(block.text), blocks))
    blocks = _without_title(_with_stated_headings(blocks))
    blocks = _without_asides(_in_criteria_sections(blocks))
    return list(_with_lead_ins(_joined(blocks)))


def _without_title(blocks: list[Block]) -> list[Block]:
    """A first plain line is a title where it is short, states nothing, and is set off from what follows."""
    if len(blocks) < 2:
        return blocks
    first, second, *rest = blocks
    if first.kind == "heading":  # "Notes", or "Acceptance" right above another title, names the whole file
        two_titles = second.kind == "heading" and first.level == second.level == 1 and not role_of_heading(second.text)
        names_file = first.text.lower().rstrip(":") == "notes" or (two_titles and role_of_heading(first.text))
        return blocks[1:] if names_file else blocks
    if first.kind != "line":
        return blocks
    claims = (patterns.STEP, patterns.CONDITION, patterns.STATEMENT)
    if first.text.endswith((".", "!", ":")) or any(claim.match(first.text) for claim in claims):
        return blocks
    words = len(first.text.split())
    if second.kind != "line":
        return blocks[1:] if words <= 2 * _TITLE_WORDS else blocks
    unlike = second.text.endswith((".", ":")) or (rest and second.lines[-1] + 1 in rest[0].lines)
    return blocks[1:] if words <= _TITLE_WORDS and second.lines[0] > first.lines[-1] + 1 and unlike else blocks


def _with_stated_headings(blocks: list[Block]) -> list[Block]:
    """Add an item, at depth 0, below each heading that is itself a criterion."""
    result: list[Block] = []
    for block, following in zip_longest(blocks, blocks[1:]):
        is_first = not result
        result.append(replace(block, text=tidy(block.text)) if block.kind == "heading" else block)
        if block.kind == "heading" and _is_criterion(block, following, is_first=is_first):
            result.append(Block("item", tidy(block.text), block.lines))
    return result


def _is_criterion(heading: Block, following: Block | None, *, is_first: bool) -> bool:
    """Whether a heading is numbered as a criterion, names a scenario, makes a claim, or has nothing under it."""
    text = tidy(heading.text)
    if role_of_heading(text):
        return False
    if patterns.LABEL.match(heading.text) or _step(text) == "scenario":
        return True
    empty = following is None or (following.kind == "heading" and following.level <= heading.level)
    claim = bool(patterns.STATEMENT.match(text))
    return len(text.split()) > 2 and ((empty and claim) if is_first else (empty or claim))


def _in_criteria_sections(blocks: list[Block]) -> Iterator[Block]:
    """The sections that hold criteria, with their headings. Where no heading opens any, the whole file may."""
    roles = [role_of_heading(block.text) if block.kind == "heading" else None for block in blocks]
    opening = "criteria" if "criteria" in roles else "fallback"
    is_all_criteria = opening not in roles and not _is_document(blocks)
    sections: list[tuple[int, Role]] = [(0, "criteria" if is_all_criteria else "context")]
    for block, role in zip(blocks, roles, strict=True):
        if block.kind == "heading":
            # Labels have no ranks, so any other label counts as a part of "Acceptance:" and not as its end.
            is_label = block.level == LABEL_LEVEL
            level = block.level + 1 if is_label and role != opening else block.level
            sections = [section for section in sections if section[0] < level]
            outer = sections[-1][1]
            if outer == "report" or (outer == "later" and not (is_label and role == opening)):
                role = outer
            elif role == opening:
                role = "criteria"
            sections.append((level, outer if role is None or role == "fallback" else role))
        if sections[-1][1] == "criteria":
            yield block


def _is_document(blocks: list[Block]) -> bool:
    """Whether this is an issue form, or opens with a section such as "Background", and so is no list of criteria."""
    if any(block.text == "_No response_" for block in blocks):
        return True
    sections = [block for block in blocks if block.kind == "heading" and 1 < block.level < LABEL_LEVEL]
    if not sections or role_of_heading(sections[0].text) != "context":
        return False
    above = blocks[: blocks.index(sections[0])]
    return len(sections) > 1 and all(block.kind in ("heading", "line") for block in above)


def _without_asides(blocks: Iterable[Block]) -> list[Block]:
    """Leave out empty fields, and each item or line that starts with "Later:" with what is nested in it."""
    kept, aside = [], None
    for block in blocks:
        if aside and aside.kind == "item" and block.kind != "heading" and block.level > aside.level:
            continue
        aside = block if block.kind != "code" and is_aside(block.text) else None
        if not aside and (block.kind in ("heading", "code") or not patterns.UNFILLED.fullmatch(block.text)):
            kept.append(block)
    return kept


def _joined(blocks: list[Block]) -> list[Block]:
    """Make one block of the steps of a scenario, and of a criterion and its example."""
    joined: list[Block] = []
    for block in blocks:
        last = joined[-1] if joined and joined[-1].kind != "heading" else None
        if block.kind == "code" and last:
            last.text += "".join(f" `{line.strip()}`" for line in block.text.splitlines() if line.strip())
        elif block.kind == "code":
            inside = without_fences(block.text.splitlines())
            joined += [Block("item", found.text, [], 1) for found in find_criteria(outline(inside)[1])]
        elif last and block.kind != "heading" and _belongs(last, block):
            last.text, last.lines = f"{last.text} {block.text}", [*last.lines, *block.lines]
        else:
            joined.append(block)
    return joined


def _step(text: str) -> str | None:
    """The kind of step with which a text starts."""
    found = patterns.STEP.match(text)
    return found.lastgroup if found else None


def _belongs(last: Block, block: Block) -> bool:
    if block.kind == "line" and last.kind == "item" and 0 < last.level <= block.level:
        return True  # a further paragraph of an item
    opening, step = _step(last.text), _step(block.text)
    if step == "scenario" or len(last.text) > _LONGEST_SCENARIO:
        return False
    if last.kind == "item" and last.level == 0:  # a heading, such as "AC1: Refunds", takes the steps below it
        return bool(step) or opening == "scenario"
    if not opening:
        return False
    if block.kind == "row" or block.text.startswith("|"):
        return last.kind != "row"
    if step not in ("given", "when") or opening == "scenario":
        return bool(step)
    seen = {found.lastgroup for found in patterns.LATER_STEP.finditer(last.text)}
    return opening == "given" and not ("then" in seen or (step == "given" and "when" in seen))


def _with_lead_ins(blocks: list[Block]) -> Iterator[Block]:
    """Put "An admin can:" before each item of its list. A line that only announces the list is context."""
    lead_ins: list[Block] = []
    for block, after in zip_longest(blocks, blocks[1:]):
        lead_ins = [lead for lead in lead_ins if block.kind != "heading" and lead.level < block.level]
        if block.kind == "heading":
            continue
        if block.text.endswith(":") and after and after.kind == "item" and after.level > block.level:
            if block.kind == "item" or (patterns.CONDITION.match(block.text) and "following" not in block.text):
                lead_ins.append(block)
        else:
            yield replace(block, text=" ".join(part.text for part in [*lead_ins, block]))
