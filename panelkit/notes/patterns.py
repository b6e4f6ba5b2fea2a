"""The marks and headings by which notes are understood."""

import re

_ACCEPTANCE = r"acceptance(?:[ _-](?:criteri(?:a|on)|notes?|tests?))?"
_LATER = (
    r"(?:for |maybe )?later(?: work| on)?|out[ -]of[ -]scope|not in scope|non[ -]?goals?|future(?: work)?"
    r"|deferred|not now|won't do"
)
_ASIDE = r"notes?|background|context|why|motivation|summary|(?:implementation|design)(?: notes)?|links|references"
_NUMBER = r"(?:AC?|R|REQ)[ -]?\d{1,3}"

ACCEPTANCE = re.compile(rf"\W*{_ACCEPTANCE}(?: \(.*\)| (?:for|of) .*:)?\W*", re.I)
ACCEPTANCE_LINE = re.compile(rf"\s*[*_]*{_ACCEPTANCE}[*_]* ?:(?:[*_]+(?=\s|$))?\s*(?P<text>.*)", re.I)
LATER = re.compile(
    rf"[\W\d]*+(?:(?:{_LATER})(?:\W++(?:and |or )?|$)){{1,3}}"
    r"(?:for now|for (?:this|v\d).*|items|ideas|maybe|features|improvements|[^()]*\))?\W*",
    re.I,
)
LATER_LINE = re.compile(rf"(?:{_LATER})(?: ?:| [-\u2013\u2014] )|\((?:{_LATER})\)", re.I)
ASIDE = re.compile(rf"\W*(?:{_ASIDE})\W*", re.I)
HEADER = re.compile(r"(?:title|date|author|owner|ticket|branch): ", re.I)

# A number of the writer's own, which would only disagree with ours.
LABEL = re.compile(rf"[*_]*(?:{_NUMBER}(?:[*_]*[.:)]|[*_]* [-\u2013\u2014]|[*_]+)|[\[(]{_NUMBER}[\])])[*_]* +", re.I)
BOX = re.compile(r"(?:\[[ xX~-]?\] +|\[[ xX]?\]$|[☐☑☒✅✓✔]\ufe0f? *)")
BULLET = re.compile(
    r"(?P<indent> *)(?:(?:[-*+\u2013\u2014\u2212→]|\(?(?:\d{1,2}|[a-zA-Z]|[ivx]{2,4})[.)]|\d{1,2}:|\[\d{1,3}\]"
    rf"|\d{{1,2}}(?:\.\d{{1,2}})+[.)]|\d{{1,2}}(?:\.\d{{1,2}})+(?= [A-Z][a-z])) +|[-*+]$|[•◦▪▫■●○‣·∙►➤\uf0b7] *"
    rf"|-(?=[A-Z][a-z])|(?=(?i:{LABEL.pattern})|{BOX.pattern}))"
)

STEP = re.compile(r"(?:(given|when|then|and|but)\b|(scenario)(?: outline| \d+)?:|(examples):)", re.I)
CONDITION = re.compile(r"(?:when|if|given|unless|for|on|after|before|while|with)\b|.*\b(?:must|should|shall)\b", re.I)
STATEMENT = re.compile(
    r"(?!(?:what|why|how|things)\b).*\b(?:must|should|shall|never|always|cannot|can|is|are|does|returns|raises)\b.*[^:?]$",
    re.I,
)
DANGLING = re.compile(r"(?:[,(]|\b(?:a|an|the|and|or|of|to|in|with|for|by|from|than|that|is|are|as|at|be))$")

_CODE_OR_BOLD = re.compile(r"(`[^`]*`)|(?<![\w*])\*\*(?=\S)([^*]+)\*\*(?![\w*])")


def tidy(text: str) -> str:
    """Text on one line, without its check box, own number or bold type."""
    text = " ".join(text.split())
    for mark in (BOX, LABEL, BOX):
        if found := mark.match(text):
            text = text[found.end() :]
    return _CODE_OR_BOLD.sub(lambda found: found[1] or found[2], text)
