"""Notes as a flat list of headings, items, lines, table rows and code.

What people mean as a bullet or a heading is first rewritten as Markdown, line for line, for the parser to read.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.token import Token

from panelkit.notes import patterns
from panelkit.notes.formats import InvalidGherkin, read_scenarios
from panelkit.notes.patterns import is_aside, labelled_criterion, role_of_name, tidy

LABEL_LEVEL = 7  # a line that acts as a heading ranks below all six of Markdown's
_MAX_DEPTH = 10

# Indented text, HTML and link definitions stay ordinary text, as any of them may be a criterion.
_PARSER = MarkdownIt("commonmark", {"html": False, "maxNesting": 200}).enable("table")
_PARSER.disable(["code", "reference", "inline"])
_FRONT_MATTER = re.compile(r"\s*(---|\+\+\+)\n[\w-]+ ?[:=].*\n(?:(?:[\w-]+ ?[:=]|[ #-]).*\n|\n)*?\1$", re.M)
_CODE_OR_COMMENT = re.compile(r"(^ *```.*?^ *```|`[^`\n]*`)|<!--(?:(?!<!--).)*?-->", re.S | re.M)
_FOLD = re.compile(r"(?:</?details(?: open)?>|<summary>[^<]*</summary>)+")
_EMPHASISED = re.compile(r"(\*{1,3}|__)([^*_]+)\1:?")
_CELL = re.compile(r"(?:`[^`]*`|\\\||[^|])+")
_ROW_MARK = re.compile(r"(?:[A-Z]{0,3}-?\d+\.?|\[[ xX]?\])?")
_MARK_COLUMNS = {"", "#", "id", "no", "no.", "nr", "ac", "ref", "done", "status"}


@dataclass
class Block:
    kind: Literal["heading", "item", "line", "row", "code"]
    text: str
    lines: Sequence[int]
    level: int = 0  # a heading's rank, or how deep in lists anything else is


def outline(text: str) -> tuple[list[str], list[Block]]:
    """The lines less their comments, and the blocks that they hold."""
    text = _CODE_OR_COMMENT.sub(lambda found: found[1] or "", text)
    lines = [line.rstrip() for line in text.split("\n")]
    source = list(lines)
    if front := _FRONT_MATTER.match(text):
        length = front[0].count("\n") + 1
        source[:length] = [""] * length
    code: set[int] = set()
    for token in _PARSER.parse("\n".join(source)):
        if token.type == "fence":
            code.update(_span(token))
    return lines, list(_blocks(_PARSER.parse("\n".join(_rewritten(source, code))), source))


def blocks_in_code(code: str) -> list[Block]:
    """The inside of a code block, read as notes, in which no further code block can open."""
    return outline(re.sub("```+|~~~+", "", code))[1]


def _span(token: Token) -> range:
    return range(*token.map or (0, 0))


def _as_markdown(source: list[str], number: int) -> str:
    line, text = source[number], source[number].strip()
    if _FOLD.fullmatch(text):
        return ""
    if re.fullmatch(r"[-*_= ]{3,}", text):
        return line
    if criterion := labelled_criterion(line):
        return f"- {criterion}"
    if bullet := patterns.BULLET.match(line):
        return f"{bullet['indent']}- {line[bullet.end() :]}"
    if re.match(r"#+[A-Za-z]", text):
        return re.sub("^(#+)", r"\1 ", text)
    underlined = re.fullmatch(" *(=+|-{2,})", "".join(source[number + 1 : number + 2]))
    wrapped = number and source[number - 1] and text[:1].islower() and not text.endswith(":")
    if text.startswith("#") or underlined or wrapped or not _is_label(line):
        return line
    return f"###### {text}"


def _rewritten(source: list[str], code: set[int]) -> Iterator[str]:
    """As Markdown, with each level of bullets indented by two: a deeply indented list would be read as one item."""
    indents: list[int] = []
    for number, line in enumerate(source):
        if number not in code:
            line = _as_markdown(source, number)
        text = line.lstrip(" ")
        if text.startswith("- ") and number not in code:
            indent = len(line) - len(text)
            while indents and indents[-1] >= indent:
                indents.pop()
            if len(indents) < _MAX_DEPTH:
                indents.append(indent)
            line = "  " * (len(indents) - 1) + text
        elif line.startswith("#"):
            indents = []
        yield line


def _is_label(line: str) -> bool:
    """Whether a line is a heading without Markdown's marks."""
    text = tidy(line)
    if role_of_name(text) or re.match("feature:", text, re.I):
        return True
    if not text or line.startswith(" ") or patterns.STEP.match(text):
        return False
    is_set_off = _EMPHASISED.fullmatch(line) or re.fullmatch(r"[A-Z][\w-]*(?: [\w-]+)?:", text)
    return bool(is_set_off) and not text.endswith(".")


def _blocks(tokens: list[Token], source: list[str]) -> Iterator[Block]:
    depth = 0
    columns: list[str] = []
    for index, token in enumerate(tokens):
        lines = _span(token)
        if token.type in ("list_item_open", "list_item_close"):
            depth += token.nesting
        elif token.type == "heading_open":
            yield from _heading(token, tokens[index + 1].content, source)
        elif token.type == "paragraph_open" and tokens[index - 1].type == "list_item_open":
            if labelled_criterion(source[lines[0]]):
                yield Block("heading", "Acceptance", range(0), LABEL_LEVEL)
            yield from _item(tokens[index + 1].content, lines, depth)
        elif token.type == "paragraph_open":
            yield from _plain_lines(tokens[index + 1].content, lines, depth)
        elif token.type == "fence" and token.info.strip().lower() in ("gherkin", "feature", "cucumber"):
            yield from _gherkin(token.content, lines[0] + 1, depth)
        elif token.type == "fence":
            yield Block("code", token.content, lines, depth)
        elif token.type == "tr_open" and tokens[index - 1].type == "thead_open":
            columns = _cells(source[lines[0]])
        elif token.type == "tr_open":
            yield Block("row", _row(columns, _cells(source[lines[0]])), lines, depth)


def _gherkin(code: str, first_line: int, depth: int) -> Iterator[Block]:
    """Steps that make no valid scenario are read like any other text."""
    try:
        blocks = [Block("item", text, numbers, 1) for text, numbers in read_scenarios(code.splitlines())]
    except InvalidGherkin:
        blocks = []
    for block in blocks or blocks_in_code(code):
        level = LABEL_LEVEL if block.kind == "heading" else depth + block.level
        yield Block(block.kind, block.text, [first_line + number for number in block.lines], level)


def _heading(token: Token, text: str, source: list[str]) -> Iterator[Block]:
    lines = _span(token)
    underlined = token.markup in "=-"
    is_prose = "\n" in text or text.endswith(".") or patterns.BULLET.match(source[lines[0]])
    if underlined and is_prose:
        above, _, last = text.rpartition("\n")
        if not _is_label(last):  # sentences above a rule
            yield from _plain_lines(text, lines, 0)
            return
        yield from _plain_lines(above, lines, 0)
        text, lines = last, lines[-2:]
    marked = underlined or source[lines[0]].lstrip("> ").startswith("#")
    yield Block("heading", " ".join(text.split()), lines, int(token.tag[1]) if marked else LABEL_LEVEL)


def _item(text: str, lines: range, depth: int) -> Iterator[Block]:
    """A list item, less a "Later:" line that Markdown would run into it."""
    parts, end = text.split("\n"), 1
    while end < len(parts) and not _starts_aside(parts[end]):
        end += 1
    yield Block("item", tidy(" ".join(parts[:end])), lines[:end], depth)
    yield from _plain_lines("\n".join(parts[end:]), lines[end:], 0)


def _starts_aside(line: str) -> bool:
    """A lone "later" or "#12" may be the end of a wrapped sentence."""
    text = tidy(line)
    if text[:1].isupper() and " " in text and patterns.FILING.fullmatch(text):
        return True
    return is_aside(text) and not line.strip().isalpha()


def _plain_lines(text: str, lines: range, depth: int) -> list[Block]:
    """Each line of a paragraph, with those that were only wrapped joined up again."""
    found: list[Block] = []
    previous = ""
    for number, line in zip(lines, text.splitlines(), strict=False):
        if found and _continues(found[-1].text, previous, line):
            found[-1] = Block("line", tidy(f"{found[-1].text} {line}"), range(found[-1].lines[0], number + 1), depth)
        else:
            found.append(Block("line", tidy(line), range(number, number + 1), depth))
        previous = line
    return found


def _continues(sentence: str, previous: str, line: str) -> bool:
    if previous.endswith((".", "!", "?")) or _starts_aside(line):
        return False
    if patterns.DANGLING.search(previous):
        return True
    if patterns.STEP.match(sentence) and patterns.STEP.match(line.lstrip()):
        return False
    indented = len(line) - len(line.lstrip()) > len(previous) - len(previous.lstrip())
    may_be_wrapped = sentence[:1].isupper() or len(previous) >= 60
    return indented or (may_be_wrapped and line.lstrip()[:1].islower())


def _cells(row: str) -> list[str]:
    """Cut a row here, as the parser drops the cells that the head of the table lacks."""
    return [tidy(cell).replace("\\|", "|") for cell in _CELL.findall(row.strip().replace("||", "| |"))]


def _row(columns: list[str], cells: list[str]) -> str:
    kept = []
    for name, cell in zip_longest(columns, cells, fillvalue=""):
        if cell and not _is_mark(name, cell):
            kept.append((name, cell))
    if len(kept) == 1:
        return kept[0][1]
    if all(patterns.STEP.fullmatch(name) for name, _ in kept):
        return " ".join(map(" ".join, kept))
    return "; ".join(": ".join(filter(None, pair)) for pair in kept)


def _is_mark(column: str, cell: str) -> bool:
    """Whether a cell only numbers its row or ticks it off. A status of 404 does neither."""
    if column.lower() == "status" and cell.isdigit():
        return False
    return column.lower() in _MARK_COLUMNS and bool(_ROW_MARK.fullmatch(cell))
