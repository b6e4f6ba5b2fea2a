"""HTML in which every string is escaped unless it was built here."""

import re
from collections.abc import Sequence
from html import escape

from panelkit.report import phrases
from panelkit.report.escape import plain, plain_lines

_CODE_SPAN = re.compile(r"(?<!`)`([^`\n]+)`(?!`)")


class Html(str):
    """Markup that is safe as it stands."""


def tag(name: str, *children: str, **attributes: str | bool) -> Html:
    """An element. An attribute that is false or empty is left out; write `class_` for `class`."""
    written = "".join(
        f" {key.rstrip('_')}" + ("" if value is True else f'="{escape(plain(str(value)))}"')
        for key, value in attributes.items()
        if value
    )
    content = "".join(child if isinstance(child, Html) else escape(plain(child)) for child in children)
    return Html(f"<{name}{written}>{content}</{name}>")


def block(name: str, text: str) -> Html:
    """An element for text of several lines."""
    return tag(name, Html(escape("\n".join(plain_lines(text)))), class_="lines")


def prose(untrusted: str) -> Html:
    """Text of several lines, in which what stands between backticks is set as code."""
    escaped = escape("\n".join(plain_lines(untrusted)))
    return Html(_CODE_SPAN.sub(r"<code>\1</code>", escaped))


def toned(word: str, tone: phrases.Tone | None = None) -> Html:
    return tag("span", word, class_=f"badge {tone or phrases.tone(word)}")


def table(head: Sequence[str], rows: Sequence[Sequence[str]]) -> Html:
    """A table that scrolls on a narrow screen, or nothing where it has no rows."""
    if not rows:
        return Html()
    top = tag("thead", tag("tr", *(tag("th", name, scope="col") for name in head)))
    body = tag("tbody", *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))
    return tag("div", tag("table", top, body), class_="grid")
