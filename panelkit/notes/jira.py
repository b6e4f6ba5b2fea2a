"""Jira's wiki markup, rewritten as Markdown."""

import re
from collections.abc import Callable

from panelkit.notes.headings import role_of_name

_MARKUP = re.compile(
    r"^ *(?:[hH][1-6]\. |\{(?:code|noformat|panel)[:}]|\|\|\S.*\|\|$)"
    r"|\A\s*(?:# .*\n+){2,}\Z"  # nothing but a numbered list
    r"|^\* .*\n\*\* [^*\n]+$",  # a nested bullet
    re.M,
)
_ABOVE_A_NUMBERED_LIST = re.compile(r"^([^#\n].*)\n+ *# (.*)", re.M)
_CODE = re.compile(r"(?<!\{)\{(code|noformat)(?::(\w*+)[^{}\n]*)?\}\n?((?:(?!\{\1[:}]).)*?)\n?\{\1\}", re.S)
_LIST_ITEM = re.compile(r"^( *)([*#]+|-+) +(.*)", re.M)
_REWRITES: list[tuple[str, str | Callable[[re.Match[str]], str]]] = [
    (r"^ *[hH]([1-6])\. +", lambda found: "#" * int(found[1]) + " "),
    (r"\{panel:[^{}\n]*?title=([^|{}\n]*+)[^{}\n]*\}((?s:(?!\{panel).)*)\{panel\}", r"## \1\n\2\n## End of panel"),
    (r"\{(?:panel|quote|color)(?::[^{}\n]*)?\}|^bq\. |(?<=- )\([/x!?]\) +", ""),
    (r"\{\{(.{1,200}?)\}\}", r"`\1`"),
    (r"(?<![\w*`])\*(?=\S)([^*\n]+)(?<=\S)\*(?![\w*])", r"**\1**"),
    (r"\[([^|\[\]\n]+)\|(https?:[^\]\n]+)\]", r"\1 (\2)"),
    (r"^\|\|.*\|\|$", lambda found: "\n" + found[0].replace("||", "|") + "\n|" + "-|" * (found[0].count("||") - 1)),
]


def is_jira(text: str) -> bool:
    """Whether a text has marks that only Jira has, or `#` items right below a plain "Acceptance criteria"."""
    text = re.sub(r"(?ms)^ *```.*?^ *```", "", text) + "\n"
    for above, item in _ABOVE_A_NUMBERED_LIST.findall(text):
        if role_of_name(above) in ("criteria", "fallback") and not role_of_name(item):
            return True
    return bool(_MARKUP.search(text))


def jira_to_markdown(text: str) -> str:
    converted, position = "", 0
    for code in _CODE.finditer(text):
        converted += _rewrite(text[position : code.start()]) + f"\n```{code[2] or ''}\n{code[3]}\n```\n"
        position = code.end()
    return converted + _rewrite(text[position:])


def _rewrite(text: str) -> str:
    text = _LIST_ITEM.sub(_list_item, text)
    for pattern, replacement in _REWRITES:
        text = re.sub(pattern, replacement, text, flags=re.M)
    return text


def _list_item(found: re.Match[str]) -> str:
    indent, marks, text = found.groups()
    if marks.startswith("##") and role_of_name(text):
        return found[0]  # a Markdown heading in a text that mixes the two
    return f"{indent}{'  ' * (len(marks) - 1)}- {text}"
