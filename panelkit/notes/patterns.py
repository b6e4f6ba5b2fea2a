"""The headings and marks by which notes are understood, as tables.

Names are compared without letter case, accents, numbers, punctuation or a remark in brackets.
"""

import re
import unicodedata
from typing import Literal

Role = Literal["criteria", "fallback", "context", "later", "report"]

# These open the criteria, also within a longer heading. The rest of the file is then context.
_CRITERIA = {
    "en": "acceptance criteria, acceptance criterion, acceptance notes, acceptance tests, acceptance scenarios, "
    "conditions of satisfaction",
    "de": "Akzeptanzkriterien, Akzeptanzkriterium, Abnahmekriterien",
    "es": "criterios de aceptación, criterio de aceptación",
    "fr": "critères d'acceptation, critère d'acceptation, critères d'acceptance, critères de recette",
    "it": "criteri di accettazione",
    "ja": "受け入れ基準, 受け入れ条件, 受入基準, 受入条件, 受入れ基準, 受入れ条件, 完了条件",
    "ko": "인수 기준, 인수 조건, 수용 기준, 수락 기준, 완료 조건",
    "nl": "acceptatiecriteria, acceptatie criteria",
    "pl": "kryteria akceptacji, kryteria akceptacyjne",
    "pt": "critérios de aceitação, critérios de aceite",
    "ru": "критерии приёмки, критерии приемлемости, критерии принятия",
    "sv": "acceptanskriterier",
    "tr": "kabul kriterleri",
    "uk": "критерії приймання, критерії прийняття",
    "zh": "验收标准, 验收条件, 验收准则, 驗收標準, 驗收條件",
    "spec-kit": "functional requirements, non-functional requirements",
    "OpenSpec": "added requirements, modified requirements",
}
# These open the criteria of a file that has none of the above.
_FALLBACK = {
    "en": "requirements, success criteria, definition of done, done when, expected behavior, expected behaviour, "
    "expected result, expected results, AC, ACs",
    "de": "Anforderungen, erwartetes Verhalten",
    "es": "requisitos, comportamiento esperado",
    "fr": "exigences, comportement attendu",
    "it": "requisiti, comportamento atteso",
    "ja": "要件, 期待する動作",
    "ko": "요구사항",
    "pt": "comportamento esperado",
    "ru": "требования, ожидаемое поведение, ожидаемый результат",
    "zh": "需求, 预期行为",
}
_CONTEXT = {
    "en": "note, notes, background, context, why, motivation, summary, description, overview, problem, purpose, "
    "implementation, implementation notes, design, design notes, technical notes, links, references, assumptions, "
    "open questions, user story",
    "forms": "describe the bug, what happened, steps to reproduce, to reproduce, actual behavior, actual behaviour, "
    "current behavior, current behaviour, additional context, additional information, screenshots, code of conduct",
    "de": "Hintergrund, Kontext, Beschreibung, Hinweise, Notizen, Anmerkungen",
    "es": "contexto, descripción, notas, antecedentes",
    "fr": "contexte, remarques",
    "it": "contesto, descrizione",
    "ja": "背景, 概要, 備考, 補足",
    "ko": "배경, 개요, 참고",
    "nl": "achtergrond, beschrijving, opmerkingen",
    "pl": "kontekst, opis, uwagi",
    "pt": "descrição, observações",
    "ru": "контекст, описание, примечания",
    "zh": "描述, 备注, 備註",
    "spec-kit": "key entities, clarifications",
    "OpenSpec": "what changes, impact, capabilities, decisions, risks, trade-offs, migration plan",
    "BMAD": "story, dev notes, tasks / subtasks",
}
# Work that is put off or taken back is context, and so is every section within it.
_LATER = {
    "en": "later, for later, maybe later, later on, out of scope, not in scope, non-goal, non-goals, nongoals, "
    "future, deferred, not now, won't do",
    "de": "später, Nicht-Ziele, nicht im Umfang, nicht im Scope, außerhalb des Umfangs, Abgrenzung",
    "es": "fuera de alcance, fuera del alcance, más adelante",
    "fr": "hors périmètre, hors du périmètre, hors champ, plus tard",
    "it": "fuori ambito, fuori perimetro, fuori scope",
    "ja": "対象外, スコープ外, やらないこと",
    "ko": "범위 외, 범위 밖, 제외 범위",
    "nl": "buiten scope, buiten de scope",
    "pl": "poza zakresem",
    "pt": "fora de escopo, fora do escopo, fora do âmbito",
    "ru": "вне рамок, вне скоупа, не входит в задачу, позже",
    "sv": "avgränsningar",
    "tr": "kapsam d\u0131ş\u0131, KAPSAM DIŞI",
    "uk": "поза межами",
    "zh": "范围外, 不在范围内, 超出范围, 非目标, 範圍外",
    "OpenSpec": "removed requirements, renamed requirements",
}
# The sections of a pull request's template are context. A text that has one is a form, and no list of criteria.
_TEMPLATE = {
    "en": "proposed change, proposed changes, type of change, types of changes, change type, PR type, PR checklist, "
    "pull request checklist, related issue, related issues, linked issues, motivation and context, "
    "how has this been tested, how to test, test plan, testing done, release note, release notes",
}
# A report on the work is context, even where it repeats the heading of the criteria.
_REPORT = {
    "spec-kit": "review & acceptance checklist, execution status",
    "BMAD": "QA results, dev agent record, senior developer review, change log",
}
_REPORT_ON_CRITERIA = re.compile(
    r"acceptance criteria (?:verification|validation|coverage|status|review|results|traceability|mapping|met)$"
    r"|(?:verification|validation|coverage|status|review) of (?:the )?acceptance criteria"
)
# spec-kit's other files, by their titles, and the fields that it and BMAD put beside criteria.
_CONTEXT_TITLE = re.compile(
    r"(?:implementation plan|tasks|research|data model|quickstart|specification quality checklist): .", re.I
)
_CONTEXT_FIELD = re.compile(
    r"(?:why this priority|independent test|prerequisites|technical notes|rationale|user story):", re.I
)
# What files a piece of work, as in "Priority: High" and "Fixes #12". A longer value may well state a criterion.
_FIELD_NAMES = (
    "priority|severity|type|category|status(?!: \\d)|risk|complexity|effort|estimate|story points|owner|assignee|"
    "epic|sprint|milestone|labels|dependencies|depends on|priorität|priorité|prioridad|prioridade|приоритет|优先级"
)
_VALUE = r"(?:(?-i:[^a-z\s])[^\s:]*+(?: [^\s:]++){0,2}|[^\s:]++)(?: \([^()]*+\)| [-\u2013\u2014] [^:]++)?"
_FIELD = rf"(?:{_FIELD_NAMES}) ?[:\uff1a] ?{_VALUE}"
_ISSUE = r"(?:[\w./-]*+#\d++|(?-i:[A-Z]++)-\d++|https?://\S++)"
_ISSUE_VERB = r"(?:fix(?:e[sd])?|close[sd]?|resolve[sd]?|refs?|see(?: also)?|part of|relate[sd](?: to)?|issue)"
FILING = re.compile(rf"(?:(?:{_FIELD}|{_ISSUE_VERB}:? (?:issue )?{_ISSUE}(?:,? (?:and )?{_ISSUE})*+)\W*+){{1,6}}", re.I)
_QUALIFIER = re.compile(r" (?:for now|for this .*|for v\b.*|items|ideas|maybe|features|improvements|work)$")
_NAMED_LINE = re.compile(
    r"\s*[*_]*(?P<name>[^\W\d_][^:\uff1a*_]{0,60})[*_]* ?[:\uff1a](?:[*_]+(?=\s|$))?\s*(?P<text>.*)",
)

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


def _normalize(text: str) -> str:
    text = unicodedata.normalize("NFKD", text.casefold())
    text = re.sub(r"[\u0300-\u036f]|\([^()]*\)", "", text)
    return " ".join(re.findall(r"[^\W\d_]+", text))


def _names(table: dict[str, str]) -> set[str]:
    return set(map(_normalize, ", ".join(table.values()).split(", ")))


_CRITERIA_NAMES = _names(_CRITERIA)
_TEMPLATE_NAMES = _names(_TEMPLATE)
_NAMES: dict[Role, set[str]] = {
    "criteria": {"acceptance", *_CRITERIA_NAMES},
    "fallback": _names(_FALLBACK),
    "context": _names(_CONTEXT) | _TEMPLATE_NAMES,
    "later": _names(_LATER),
    "report": _names(_REPORT),
}


def role_of_name(text: str) -> Role | None:
    """The role of a text that is just a name from the tables, or several, as in "Later / out of scope"."""
    name = _normalize(text)
    if re.fullmatch(r"\W*acceptance(?: criteria)? (?:for|of) .*:\W*", text, re.I):
        return "criteria"
    parts = {_QUALIFIER.sub("", _normalize(part)) for part in re.split(r"[/&,]| and | or ", text)}
    for role, names in _NAMES.items():
        if name in names or parts <= names:
            return role
    return None


def role_of_heading(text: str) -> Role | None:
    """The role of a heading, which may say more than a name."""
    name = _normalize(text)
    if text.lower().startswith("scenario:"):
        return None
    if role := role_of_name(text):
        return role
    if is_put_off(text):
        return "later"
    if _REPORT_ON_CRITERIA.search(name):
        return "report"
    if name.startswith("acceptance ") or text.lower().startswith("requirement:"):
        return "criteria"
    if any(known in name for known in _CRITERIA_NAMES):
        return "criteria"
    if _CONTEXT_TITLE.match(text):
        return "context"
    return "fallback" if "acceptance" in name.split() else None


def is_template_heading(text: str) -> bool:
    return _normalize(text) in _TEMPLATE_NAMES


def labelled_criterion(line: str) -> str:
    """The criterion of a line such as "Acceptance: it is fast". Empty for any other line."""
    label = _NAMED_LINE.match(line)
    if label and role_of_name(label["name"]) == "criteria":
        return label["text"]
    return ""


def is_put_off(text: str) -> bool:
    """Whether a text starts with "Later:", "Later -", "(later)" or the like."""
    start = re.match(r"\(([^()]+)\)|(.{1,40}?)(?:[:\uff1a]| [-\u2013\u2014] |$)", text)
    return bool(start and role_of_name(start[1] or start[2]) == "later")


def is_aside(text: str) -> bool:
    """Whether a line or item among the criteria is marked as something else."""
    return is_put_off(text) or bool(_CONTEXT_FIELD.match(text))


def tidy(text: str) -> str:
    """Text on one line, without its check box, own number or bold type."""
    text = " ".join(text.split())
    text = re.sub(rf"^\*\*({_NUMBER}[.:)] [^*]+)\*\*", r"\1", text)  # "**AC1: Title**"
    for mark in (BOX, LABEL, BOX):
        if found := mark.match(text):
            text = text[found.end() :]
    return _CODE_OR_BOLD.sub(lambda found: found[1] or found[2], text)
