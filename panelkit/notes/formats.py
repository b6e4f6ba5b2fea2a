"""Notes that are not Markdown: Gherkin in any of its languages, and Jira's wiki markup."""

import re
import unicodedata
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from gherkin.dialect import DIALECTS
from gherkin.errors import CompositeParserException
from gherkin.parser import Parser
from gherkin.token_matcher import TokenMatcher

from panelkit.notes.patterns import role_of_name

_SECTIONS = ("feature", "rule", "background", "scenario", "scenarioOutline", "examples")
_STEPS = ("given", "when", "then", "and", "but")
_DIALECTS: dict[str, Any] = {"en": DIALECTS["en"], **DIALECTS}  # English first, to win a tie

_JIRA_MARKUP = re.compile(
    r"^ *(?:[hH][1-6]\. |\{(?:code|noformat|panel)[:}]|\|\|\S.*\|\|$)"
    r"|\A\s*(?:# .*\n+){2,}\Z"  # nothing but a numbered list
    r"|^\* .*\n\*\* [^*\n]+$",  # a nested bullet
    re.M,
)
_ABOVE_A_NUMBERED_LIST = re.compile(r"^([^#\n].*)\n+ *# (.*)", re.M)
_JIRA_CODE = re.compile(r"(?<!\{)\{(code|noformat)(?::(\w*+)[^{}\n]*)?\}\n?((?:(?!\{\1[:}]).)*?)\n?\{\1\}", re.S)
_JIRA_LIST_ITEM = re.compile(r"^( *)([*#]+|-+) +(.*)", re.M)
_JIRA_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"^ *[hH]([1-6])\. +", lambda found: "#" * int(found[1]) + " "),
    (r"\{panel:[^{}\n]*?title=([^|{}\n]*+)[^{}\n]*\}((?s:(?!\{panel).)*)\{panel\}", r"## \1\n\2\n## End of panel"),
    (r"\{(?:panel|quote|color)(?::[^{}\n]*)?\}|^bq\. |(?<=- )\([/x!?]\) +", ""),
    (r"\{\{(.{1,200}?)\}\}", r"`\1`"),
    (r"(?<![\w*`])\*(?=\S)([^*\n]+)(?<=\S)\*(?![\w*])", r"**\1**"),
    (r"\[([^|\[\]\n]+)\|(https?:[^\]\n]+)\]", r"\1 (\2)"),
    (r"^\|\|.*\|\|$", lambda found: "\n" + found[0].replace("||", "|") + "\n|" + "-|" * (found[0].count("||") - 1)),
]


class InvalidGherkin(ValueError):
    """Its argument is the number of the first line that does not fit."""


def starts_as_feature(lines: list[str]) -> bool:
    """Whether "Feature:" comes first, after comments and tags, in a text with no Markdown sections."""
    content = []
    for line in lines:
        if line.strip() and not re.match(r" *(?:#(?!#+ )|@)", line):
            content.append(line.strip())
    if not content or any(line.startswith("##") for line in content):
        return False
    name = content[0].partition(":")[0].capitalize()
    return any(name in map(str.capitalize, dialect["feature"]) for dialect in _DIALECTS.values())


def read_scenarios(lines: list[str]) -> list[tuple[str, list[int]]]:
    """Each scenario's text, with its background, and its line indexes. "Feature:" may be missing, or follow a title."""
    language = _language(lines)
    keywords = _keywords(language, _SECTIONS + _STEPS)
    source = [_with_keyword_case(line.strip(), keywords) for line in lines]
    openings, start = _keywords(language, _SECTIONS), 0
    while start < len(source) and not source[start].startswith(openings):
        start += 1
    features = _keywords(language, ["feature"])
    first_line = "" if "".join(source[start:]).startswith(features) else features[0]
    try:
        text = "\n".join([first_line, *[""] * start, *source[start:]])
        document: Any = Parser().parse(text, TokenMatcher(language))
    except CompositeParserException as error:
        raise InvalidGherkin(min(error.errors[0].location["line"] - 1, len(lines))) from error

    scenarios = []
    for numbers in _scenario_lines(document["feature"]["children"], []):
        words = " ".join(source[number] for number in numbers).split()
        scenarios.append((" ".join(words), numbers))
    return scenarios


def _keywords(language: str, kinds: Sequence[str]) -> tuple[str, ...]:
    found = []
    for kind in kinds:
        colon = ":" if kind in _SECTIONS else ""
        for word in _DIALECTS[language][kind]:
            found.append(word + colon)
    return tuple(found)


def _language(lines: list[str]) -> str:
    """The language that is declared, else the one whose keywords start the most lines."""
    declared = re.search(r"^ *# *language *: *(\S+)$", "\n".join(lines), re.M)
    if declared and declared[1] in _DIALECTS:
        return declared[1]
    starts = [line.strip().lower() for line in lines]

    def matches(language: str) -> int:
        keywords = tuple(word.lower() for word in _keywords(language, _SECTIONS + _STEPS))
        return sum(line.startswith(keywords) for line in starts)

    return max(_DIALECTS, key=matches)


def _with_keyword_case(line: str, keywords: Sequence[str]) -> str:
    """The parser would take "SCENARIO:" for a description, and lose the scenario without a word."""
    for keyword in keywords:
        typed = unicodedata.normalize("NFC", keyword)  # as the lines are
        if line[: len(typed)].lower() == typed.lower():
            return keyword + line[len(typed) :]
    return line


def _scenario_lines(children: list[Any], background: list[int]) -> Iterator[list[int]]:
    for child in children:
        if "background" in child:
            background = background + _lines_of(child["background"]["steps"])
        elif "rule" in child:
            yield from _scenario_lines(child["rule"]["children"], background)
        elif child["scenario"]["steps"] or child["scenario"]["name"]:
            title, *body = _lines_of(child["scenario"])
            yield [title, *background, *body]


def _lines_of(node: Any) -> list[int]:
    """The indexes of the source lines of a part of the syntax tree, without its tags."""
    numbers: set[int] = set()
    if isinstance(node, list):
        for child in node:
            numbers.update(_lines_of(child))
    elif isinstance(node, dict):
        first = node["location"]["line"] - 2  # the parser counts from 1, and was given one more line
        numbers.add(first)
        if "delimiter" in node:  # a quoted text
            numbers.update(range(first, first + len(node["content"].splitlines()) + 2))
        for name in node.keys() - {"location", "tags"}:
            numbers.update(_lines_of(node[name]))
    return sorted(numbers)


def is_jira(text: str) -> bool:
    """Whether a text has marks that only Jira has, or `#` items right below a plain "Acceptance criteria"."""
    text = re.sub(r"(?ms)^ *```.*?^ *```", "", text) + "\n"
    for above, item in _ABOVE_A_NUMBERED_LIST.findall(text):
        if role_of_name(above) in ("criteria", "fallback") and not role_of_name(item):
            return True
    return bool(_JIRA_MARKUP.search(text))


def jira_to_markdown(text: str) -> str:
    converted, position = "", 0
    for code in _JIRA_CODE.finditer(text):
        converted += _rewrite(text[position : code.start()]) + f"\n```{code[2] or ''}\n{code[3]}\n```\n"
        position = code.end()
    return converted + _rewrite(text[position:])


def _rewrite(text: str) -> str:
    text = _JIRA_LIST_ITEM.sub(_list_item, text)
    for pattern, replacement in _JIRA_REWRITES:
        text = re.sub(pattern, replacement, text, flags=re.M)
    return text


def _list_item(found: re.Match[str]) -> str:
    indent, marks, text = found.groups()
    if marks.startswith("##") and role_of_name(text):
        return found[0]  # a Markdown heading in a text that mixes the two
    return f"{indent}{'  ' * (len(marks) - 1)}- {text}"
