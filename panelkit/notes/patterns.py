"""The marks by which notes are understood: bullets, numbers, steps and empty fields."""

import re

_NUMBER = r"(?:AC?|R|REQ|N?FR|SC)[ -]?#?\d{1,3}"
# The steps of scenarios that are written in Markdown. Gherkin's own files have many more.
_STEPS = {
    "scenario": r"(?:scenario|scénario|szenario|escenario|cenário|сценарий)(?: outline| \d+)? ?:",
    "given": r"(?:given|angenommen|gegeben|étant donnée?s?|soit|dad[oa]s?|gegeven|дано|допустим)\b",
    "when": r"(?:when|wenn|quand|lorsque?|cuando|quando|wanneer|когда)\b",
    "then": r"(?:then|dann|alors|entonces|então|allora|dan|тогда)\b",
    "more": r"(?:and|but|und|aber|et|mais|pero)\b|(?-i:[YE\u0418] )|examples:",
}

STEP = re.compile("|".join(f"(?P<{kind}>{words})" for kind, words in _STEPS.items()), re.I)
LATER_STEP = re.compile(rf"\b(?:(?P<when>{_STEPS['when']})|(?P<then>{_STEPS['then']}))", re.I)
# What a form or a template holds where nobody has filled it in.
UNFILLED = re.compile(
    r"[\W_]*+(?:no response|none|n/?a|tb[adc]|todo|to be (?:defined|determined)|criterion \d)?[\W_]*"
    r"|\[[^][]*\]|\{\{[^{}]*\}\}|.*\[(?:NEEDS CLARIFICATION|initial state\]|specific capability).*",
    re.I,
)
HEADER = re.compile(r"(?:title|date|author|owner|ticket|branch): ", re.I)

# A number of the writer's own, which would only disagree with ours.
LABEL = re.compile(rf"[*_]*(?:{_NUMBER}(?:[*_]*[.:)]|[*_]* [-\u2013\u2014]|[*_]+)|[\[(]{_NUMBER}[\])])[*_]* +", re.I)
BOX = re.compile(r"(?:\[[ xX~-]?\] +|\[[ xX]?\]$|[☐☑☒✅✓✔]\ufe0f? *)")
BULLET = re.compile(
    r"(?P<indent> *)(?:(?:[-*+\u2013\u2014\u2212→]|\(?(?:\d{1,2}|[a-zA-Z]|[ivx]{2,4})[.)]|\d{1,2}:|\[\d{1,3}\]"
    rf"|\d{{1,2}}(?:\.\d{{1,2}})+[.)]|\d{{1,2}}(?:\.\d{{1,2}})+(?= [A-Z][a-z])) +|[-*+]$|[•◦▪▫■●○‣·∙►➤\uf0b7] *"
    r"|(?:[・\uff65]|\d{1,2}[、\uff09]|\d{1,2}\uff0e(?!\d)|\uff08\d{1,2}\uff09|[①-⑳]) *"  # Chinese and Japanese lists
    rf"|-(?=[A-Z][a-z])|(?=(?i:{LABEL.pattern})|{BOX.pattern}))"
)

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
    text = re.sub(rf"^\*\*({_NUMBER}[.:)] [^*]+)\*\*", r"\1", text)  # "**AC1: Title**"
    for mark in (BOX, LABEL, BOX):
        if found := mark.match(text):
            text = text[found.end() :]
    return _CODE_OR_BOLD.sub(lambda found: found[1] or found[2], text)
