"""Which blocks of some notes are criteria, and which of them belong together."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import dropwhile, zip_longest

from panelkit.notes import patterns
from panelkit.notes.markdown import LABEL_LEVEL, Block, outline, without_fences
from panelkit.notes.patterns import Role, is_aside, role_of_heading, tidy

_TITLE_WORDS = 3
_LONGEST_SCENARIO = 4000  # characters


def find_criteria(blocks: list[Block], *, is_form: bool = False) -> list[Block]:
    """One block for each criterion. A form, such as a filled-in template, has them only under a heading for them."""
    blocks = [block for block in blocks if block.text]
    blocks = list(dropwhile(lambda block: block.kind == "line" and patterns.HEADER.match(block.text), blocks))
    blocks = _with_stated_headings(blocks)
    if len(blocks) > 1 and _starts_with_title(*blocks):
        del blocks[0]
    blocks = _without_asides(_in_criteria_sections(blocks, is_form=is_form or _is_form(blocks)))
    return list(_with_lead_ins(_joined(blocks)))


def _starts_with_title(first: Block, second: Block, *rest: Block) -> bool:
    """A first plain line is a title where it is short, states nothing, and is set off from what follows."""
    if first.kind == "heading":  # "Notes", or "Acceptance" right above another title, names the whole file
        if second.kind == "heading" and first.level == second.level == 1 and not role_of_heading(second.text):
            return bool(role_of_heading(first.text))
        return first.text.lower().rstrip(":") == "notes"
    if first.kind != "line" or first.text.endswith((".", "!", ":")):
        return False
    if any(claim.match(first.text) for claim in (patterns.STEP, patterns.CONDITION, patterns.STATEMENT)):
        return False
    words = len(first.text.split())
    if second.kind != "line":
        return words <= 2 * _TITLE_WORDS
    if words > _TITLE_WORDS or second.lines[0] <= first.lines[-1] + 1:
        return False
    return second.text.endswith((".", ":")) or (bool(rest) and second.lines[-1] + 1 in rest[0].lines)


def _with_stated_headings(blocks: list[Block]) -> list[Block]:
    """Add an item, at depth 0, below each heading that is itself a criterion."""
    result: list[Block] = []
    for block, following in zip_longest(blocks, blocks[1:]):
        if block.kind != "heading":
            result.append(block)
            continue
        result.append(replace(block, text=tidy(block.text)))
        if _is_criterion(block, following, is_first=block is blocks[0]):
            result.append(Block("item", tidy(block.text), block.lines))
    return result


def _is_criterion(heading: Block, following: Block | None, *, is_first: bool) -> bool:
    """Whether a heading is numbered as a criterion, names a scenario, makes a claim, or has nothing under it."""
    text = tidy(heading.text)
    if role_of_heading(text):
        return False
    if patterns.LABEL.match(heading.text) or _step(text) == "scenario":
        return True
    if len(text.split()) <= 2:
        return False
    is_empty = following is None or (following.kind == "heading" and following.level <= heading.level)
    if patterns.STATEMENT.match(text):
        return is_empty or not is_first
    return is_empty and not is_first


def _in_criteria_sections(blocks: list[Block], *, is_form: bool) -> Iterator[Block]:
    """The sections that hold criteria, with their headings. Where no heading opens any, the whole file may."""
    roles = [_role(block, is_form=is_form) for block in blocks]
    opening = "criteria" if "criteria" in roles else "fallback"
    sections: list[tuple[int, Role]] = [(0, "criteria")]
    if is_form or opening in roles or _opens_with_context(blocks):
        sections = [(0, "context")]
    for block, role in zip(blocks, roles, strict=True):
        if block.kind == "heading":
            is_label, level = block.level == LABEL_LEVEL, block.level
            if is_label and role != opening:
                level += 1  # labels have no ranks, so any other counts as a part of "Acceptance:" and not as its end
            while sections[-1][0] >= level:
                sections.pop()
            outer = sections[-1][1]
            if outer == "report" or (outer == "later" and not (is_label and role == opening)):
                role = outer
            elif role == opening:
                role = "criteria"
            elif role is None or role == "fallback":
                role = outer
            sections.append((level, role))
        if sections[-1][1] == "criteria":
            yield block


def _role(block: Block, *, is_form: bool) -> Role | None:
    if block.kind != "heading":
        return None
    role = role_of_heading(block.text)
    if is_form and role != "criteria" and "checklist" in block.text.lower():
        return "context"  # it is the same for every change
    return role


def _is_form(blocks: list[Block]) -> bool:
    if any(block.text == "_No response_" for block in blocks):
        return True
    headings = [block.text for block in blocks if block.kind == "heading"]
    return sum(map(patterns.is_template_heading, headings)) > 1


def _opens_with_context(blocks: list[Block]) -> bool:
    """Whether the first of several sections is one such as "Background", with no list above it."""
    sections = [block for block in blocks if block.kind == "heading" and 1 < block.level < LABEL_LEVEL]
    if len(sections) < 2 or role_of_heading(sections[0].text) != "context":
        return False
    return all(block.kind in ("heading", "line") for block in blocks[: blocks.index(sections[0])])


def _without_asides(blocks: Iterable[Block]) -> list[Block]:
    """Leave out empty fields, "Priority: High" and the like, and what starts with "Later:" with all nested in it."""
    kept, aside = [], None
    for block in blocks:
        if aside and aside.kind == "item" and block.kind != "heading" and block.level > aside.level:
            continue
        aside = None
        if block.kind != "code" and is_aside(block.text):
            aside = block
        elif block.kind in ("heading", "code") or not _states_nothing(block):
            kept.append(block)
    return kept


def _states_nothing(block: Block) -> bool:
    if block.kind != "row" and patterns.FILING.fullmatch(block.text):
        return True
    return bool(patterns.UNFILLED.fullmatch(block.text))


def _joined(blocks: list[Block]) -> list[Block]:
    """Make one block of the steps of a scenario, and of a criterion and its example."""
    joined: list[Block] = []
    for block in blocks:
        last = joined[-1] if joined and joined[-1].kind != "heading" else None
        if block.kind == "code" and last:
            for line in filter(None, map(str.strip, block.text.splitlines())):
                last.text += f" `{line}`"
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
        if block.kind == "heading":
            lead_ins = []
            continue
        while lead_ins and lead_ins[-1].level >= block.level:
            lead_ins.pop()
        if block.text.endswith(":") and after and after.kind == "item" and after.level > block.level:
            if block.kind == "item" or (patterns.CONDITION.match(block.text) and "following" not in block.text):
                lead_ins.append(block)
        else:
            yield replace(block, text=" ".join(part.text for part in [*lead_ins, block]))
