"""The headings by which notes are understood, as tables.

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
_CONTEXT_FIELD = re.compile(r"(?:why this priority|independent test|prerequisites|technical notes|rationale):", re.I)
_QUALIFIER = re.compile(r" (?:for now|for this .*|for v\b.*|items|ideas|maybe|features|improvements|work)$")
_LABEL = re.compile(
    r"\s*[*_]*(?P<name>[^\W\d_][^:\uff1a*_]{0,60})[*_]* ?[:\uff1a](?:[*_]+(?=\s|$))?\s*(?P<text>.*)",
)


def _normalize(text: str) -> str:
    text = unicodedata.normalize("NFKD", text.casefold())
    text = re.sub(r"[\u0300-\u036f]|\([^()]*\)", "", text)
    return " ".join(re.findall(r"[^\W\d_]+", text))


def _names(table: dict[str, str]) -> set[str]:
    return {_normalize(name) for name in ", ".join(table.values()).split(", ")}


_CRITERIA_NAMES = _names(_CRITERIA)
_NAMES: dict[Role, set[str]] = {
    "criteria": {"acceptance", *_CRITERIA_NAMES},
    "fallback": _names(_FALLBACK),
    "context": _names(_CONTEXT),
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


def labelled_criterion(line: str) -> str:
    """The criterion of a line such as "Acceptance: it is fast". Empty for any other line."""
    label = _LABEL.match(line)
    return label["text"] if label and role_of_name(label["name"]) == "criteria" else ""


def is_put_off(text: str) -> bool:
    """Whether a text starts with "Later:", "Later -", "(later)" or the like."""
    start = re.match(r"\(([^()]+)\)|(.{1,40}?)(?:[:\uff1a]| [-\u2013\u2014] |$)", text)
    return bool(start and role_of_name(start[1] or start[2]) == "later")


def is_aside(text: str) -> bool:
    """Whether a line or item among the criteria is marked as something else."""
    return is_put_off(text) or bool(_CONTEXT_FIELD.match(text))
