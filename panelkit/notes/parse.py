"""Acceptance criteria, from notes and commit messages as people really write them.

The texts are part of the key of an approval, so the way that a file was saved or marked up must not change them.
Whatever is not a criterion is returned as context: nothing but comments is dropped.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import dropwhile, zip_longest

from panelkit.notes import patterns
from panelkit.notes.formats import InvalidGherkin, is_jira, jira_to_markdown, read_scenarios, starts_as_feature
from panelkit.notes.markdown import LABEL_LEVEL, Block, blocks_in_code, outline
from panelkit.notes.patterns import BULLET, Role, is_aside, role_of_heading, tidy

_UNSEEN = re.compile(r"[\ufeff\u200b\0\x1a]|\x1b\[[\d;]*m")  # what saving and pasting leave behind
_ACCEPTANCE_LINE = re.compile(
    r"\s*[*_]*acceptance(?:[ _-](?:criteri(?:a|on)|notes?|tests?))?[*_]* ?:(?:[*_]+(?=\s|$))?\s*(?P<text>.*)", re.I
)
_TEMPLATE_MARK = re.compile(r"\[[ xX]\] |<!--|<details")
_TRAILER = re.compile(r"\s*(?:[a-z]+(?:-[a-z]+)+:\s|(?:fixes|closes|refs|resolves|see|cc):|\(cherry picked )", re.I)
_TITLE_WORDS = 3
_LONGEST_SCENARIO = 4000  # characters


def parse_notes(text: str, *, is_pull_request: bool = False) -> tuple[list[str], str]:
    """The criteria of some notes, in order, and the text around them."""
    lines = _lines(text)
    if starts_as_feature(lines):
        with suppress(InvalidGherkin):
            if scenarios := read_scenarios(lines):
                return _split(lines, scenarios)
    text = "\n".join(lines)
    if is_jira(text):
        text = jira_to_markdown(text)
    lines, blocks = outline(text)
    is_form = is_pull_request and bool(_TEMPLATE_MARK.search(text) or _headings(blocks))
    return _split(lines, [(block.text, block.lines) for block in _find_criteria(blocks, is_form=is_form)])


def parse_feature_file(text: str) -> tuple[list[str], str]:
    """As `parse_notes`, for a text that must be Gherkin. Raises `InvalidGherkin` where it is not."""
    lines = _lines(text)
    return _split(lines, read_scenarios(lines))


def _split(lines: list[str], criteria: Sequence[tuple[str, Sequence[int]]]) -> tuple[list[str], str]:
    texts, used = [], set[int]()
    for text, numbers in criteria:
        texts.append(text)
        used.update(numbers)
    context = "\n".join(line for number, line in enumerate(lines) if number not in used)
    return list(dict.fromkeys(texts)), re.sub(r"\n{3,}", "\n\n", context).strip()


def commit_criteria(message: str) -> list[str]:
    """The criteria that a commit message gives after `Acceptance:`, on that line or in a list below it."""
    lines = _lines(message)
    criteria = []
    for number, line in enumerate(lines):
        if label := _ACCEPTANCE_LINE.match(line):
            opening = ["Acceptance:"]
            if label["text"]:
                opening.append(f"- {label['text']}")
            below = _below(lines[number + 1 :], started=bool(label["text"]))
            criteria += parse_notes("\n".join(opening + below))[0]
    return list(dict.fromkeys(criteria))


def _lines(text: str) -> list[str]:
    text = unicodedata.normalize("NFC", _UNSEEN.sub("", text))
    return [re.sub(r"[^\S\t]", " ", line).rstrip().expandtabs(4) for line in text.splitlines()]


def _below(lines: list[str], *, started: bool) -> list[str]:
    """The rest of a label's paragraph. Only a list goes on past a blank line."""
    taken: list[str] = []
    listed = False
    for line in lines:
        if _ACCEPTANCE_LINE.match(line) or _TRAILER.match(line):
            break
        bullet = bool(BULLET.match(line))
        is_new_paragraph = line and started and taken[-1:] == [""]
        if is_new_paragraph and not (listed and bullet):
            break
        started, listed = started or bool(line), listed or bullet
        taken.append(line)
    return taken


# Which blocks of some notes are criteria, and which of them belong together.


def _find_criteria(blocks: list[Block], *, is_form: bool = False) -> list[Block]:
    """One block for each criterion. A form, such as a filled-in template, has them only under a heading for them."""
    blocks = [block for block in blocks if block.text]
    blocks = list(dropwhile(lambda block: block.kind == "line" and patterns.HEADER.match(block.text), blocks))
    blocks = list(_with_stated_headings(blocks))
    if len(blocks) > 1 and _starts_with_title(*blocks):
        del blocks[0]
    sections = _in_criteria_sections(blocks, is_form=is_form or _is_form(blocks))
    return list(_with_lead_ins(_joined(_without_asides(sections))))


def _starts_with_title(first: Block, second: Block, *rest: Block) -> bool:
    """A first plain line is a title where it is short, states nothing, and is set off from what follows."""
    if first.kind == "heading":  # "Notes", or "Acceptance" right above another title, names the whole file
        if second.kind == "heading" and first.level == second.level == 1 and not role_of_heading(second.text):
            return bool(role_of_heading(first.text))
        return first.text.lower().rstrip(":") == "notes"
    if first.kind != "line" or first.text.endswith((".", "!", ":")):
        return False
    if _step(first.text) or patterns.CONDITION.match(first.text) or patterns.STATEMENT.match(first.text):
        return False
    words = len(first.text.split())
    if second.kind != "line":
        return words <= 2 * _TITLE_WORDS
    if words > _TITLE_WORDS or second.lines[0] <= first.lines[-1] + 1:
        return False
    goes_on_below = bool(rest) and second.lines[-1] + 1 in rest[0].lines
    return second.text.endswith((".", ":")) or goes_on_below


def _with_stated_headings(blocks: list[Block]) -> Iterator[Block]:
    """Add an item, at depth 0, below each heading that is itself a criterion."""
    for block, following in zip_longest(blocks, blocks[1:]):
        if block.kind != "heading":
            yield block
            continue
        yield replace(block, text=tidy(block.text))
        if _is_criterion(block, following, is_first=block is blocks[0]):
            yield Block("item", tidy(block.text), block.lines)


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
            reopens = is_label and role == opening
            if outer == "report" or (outer == "later" and not reopens):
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
    return sum(patterns.is_template_heading(heading.text) for heading in _headings(blocks)) > 1


def _headings(blocks: list[Block]) -> list[Block]:
    return [block for block in blocks if block.kind == "heading"]


def _opens_with_context(blocks: list[Block]) -> bool:
    """Whether the first of several sections is one such as "Background", with no list above it."""
    sections = [block for block in _headings(blocks) if 1 < block.level < LABEL_LEVEL]
    if len(sections) < 2 or role_of_heading(sections[0].text) != "context":
        return False
    return all(block.kind in ("heading", "line") for block in blocks[: blocks.index(sections[0])])


def _without_asides(blocks: Iterable[Block]) -> Iterator[Block]:
    """Leave out empty fields, "Priority: High" and the like, and what starts with "Later:" with all nested in it."""
    aside: Block | None = None
    for block in blocks:
        is_nested = aside is not None and aside.kind == "item" and block.level > aside.level
        if is_nested and block.kind != "heading":
            continue
        aside = None
        if block.kind != "code" and is_aside(block.text):
            aside = block
        elif block.kind in ("heading", "code") or not _states_nothing(block):
            yield block


def _states_nothing(block: Block) -> bool:
    if block.kind != "row" and patterns.FILING.fullmatch(block.text):
        return True
    return bool(patterns.UNFILLED.fullmatch(block.text))


def _joined(blocks: Iterable[Block]) -> list[Block]:
    """Make one block of the steps of a scenario, and of a criterion and its example."""
    joined: list[Block] = []
    for block in blocks:
        last = joined[-1] if joined and joined[-1].kind != "heading" else None
        if block.kind == "code" and last:
            for line in filter(None, map(str.strip, block.text.splitlines())):
                last.text += f" `{line}`"
        elif block.kind == "code":
            for found in _find_criteria(blocks_in_code(block.text)):
                joined.append(Block("item", found.text, [], 1))
        elif last and block.kind != "heading" and _belongs(last, block):
            last.text, last.lines = f"{last.text} {block.text}", [*last.lines, *block.lines]
        else:
            joined.append(block)
    return joined


def _step(text: str) -> str | None:
    """The kind of step with which a text starts."""
    found = patterns.STEP.match(text)
    return found and found.lastgroup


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
    starts_anew = "then" in seen or (step == "given" and "when" in seen)
    return opening == "given" and not starts_anew


def _with_lead_ins(blocks: list[Block]) -> Iterator[Block]:
    """Put "An admin can:" before each item of its list. A line that only announces the list is context."""
    lead_ins: list[Block] = []
    for block, after in zip_longest(blocks, blocks[1:]):
        if block.kind == "heading":
            lead_ins = []
            continue
        while lead_ins and lead_ins[-1].level >= block.level:
            lead_ins.pop()
        has_a_list = after and after.kind == "item" and after.level > block.level
        if has_a_list and block.text.endswith(":"):
            is_condition = patterns.CONDITION.match(block.text) and "following" not in block.text
            if block.kind == "item" or is_condition:
                lead_ins.append(block)
        else:
            yield replace(block, text=" ".join(part.text for part in [*lead_ins, block]))
