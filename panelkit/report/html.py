"""A run as one HTML page that needs no script and loads nothing."""

from collections.abc import Iterator
from importlib.resources import files

from panelkit.model.decision import Decision, Leg
from panelkit.report import phrases
from panelkit.report.grouping import all_groups
from panelkit.report.html_diff import diff_section
from panelkit.report.html_findings import listed_card
from panelkit.report.markup import Html, block, prose, table, tag, toned
from panelkit.store.runs import read_diff, read_reply

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; form-action 'none'"


def render(decision: Decision) -> str:
    diffs = read_diff(decision)
    changes, pinned = diff_section(decision, diffs)
    groups = all_groups(decision)
    open_cards = [listed_card(group, pinned) for group in groups if group[0].state == "open"]
    settled_cards = [listed_card(group, pinned) for group in groups if group[0].state != "open"]
    sections = {
        "Seats": _seats(decision),
        "Findings": [*open_cards, *_refusals_in_prose(decision)],
        "Criteria": _criteria(decision),
        "Secrets": _secrets(decision),
        "Checks": _checks(decision),
        "Settled": settled_cards,
        "Changes": changes,
        "Replies": [reply for leg in decision.legs for reply in _reply(decision, leg)],
    }
    filled = {title: parts for title, content in sections.items() if (parts := [part for part in content if part])}
    body = tag(
        "body",
        _header(decision),
        tag("nav", *(tag("a", title, href=f"#{title.lower()}") for title in filled)),
        tag("main", *(tag("section", tag("h2", title), *parts, id=title.lower()) for title, parts in filled.items())),
        tag("footer", f"git panel, {phrases.provenance(decision)}"),
    )
    return f'<!doctype html>\n<html lang="en">\n{_head(decision)}\n{body}\n</html>\n'


def _head(decision: Decision) -> Html:
    return tag(
        "head",
        Html('<meta charset="utf-8">'),
        Html(f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">'),
        Html('<meta name="viewport" content="width=device-width, initial-scale=1">'),
        tag("title", f"git panel: {phrases.conclusion(decision)}"),
        tag("style", Html(files("panelkit.report").joinpath("page.css").read_text(encoding="utf-8"))),
    )


def _header(decision: Decision) -> Html:
    notices = phrases.notes(decision, 10)
    steps = [[f"{s.text}: ", tag("code", s.command)] if s.command else [s.text] for s in decision.steps]
    return tag(
        "header",
        tag("h1", phrases.conclusion(decision)),
        tag("p", phrases.scope(decision), class_="quiet"),
        tag("ul", *(tag("li", notice, class_="warn") for notice in notices), *(tag("li", *step) for step in steps)),
        class_=phrases.tone(decision.outcome),
    )


def _seats(decision: Decision) -> Iterator[Html]:
    rows = [
        [
            leg.seat,
            toned(phrases.answer(leg), phrases.answer_tone(leg)),
            phrases.effort(leg),
            tag(
                "div",
                *(block("p", remark) for remark in [*phrases.remarks(leg), leg.remedy or ""] if remark),
                tag("p", phrases.usage(leg), class_="quiet"),
            ),
        ]
        for leg in decision.legs
    ]
    yield table(["Seat", "Answer", "Time", "Details"], rows)


def _criteria(decision: Decision) -> Iterator[Html]:
    judges = phrases.judges(decision)
    rows = [
        [
            criterion.id,
            *(toned(leg.criteria.get(criterion.id, "-")) for leg in judges),
            tag("div", prose(criterion.text), tag("small", criterion.source, class_="quiet")),
        ]
        for criterion in decision.criteria
    ]
    yield table(["Id", *(leg.seat for leg in judges), "Criterion"], rows)


def _refusals_in_prose(decision: Decision) -> Iterator[Html]:
    for leg in phrases.unexplained(decision):
        yield tag(
            "article",
            tag("h3", f"{leg.seat} says"),
            tag("p", prose(leg.prose or "It gave no reason."), class_="lines"),
            class_="finding bad",
        )


def _secrets(decision: Decision) -> Iterator[Html]:
    rows = [[tag("code", secret.masked), secret.rule, phrases.secret_place(secret)] for secret in decision.secrets]
    yield table(["Secret", "Rule", "Place"], rows)


def _checks(decision: Decision) -> Iterator[Html]:
    for check in decision.checks:
        summary = tag("summary", f"{check.name} ", toned(phrases.check_state(check), "good" if check.passed else "bad"))
        yield tag("details", summary, block("pre", check.output or "No output."), open=not check.passed)


def _reply(decision: Decision, leg: Leg) -> Iterator[Html]:
    if text := read_reply(decision, leg.seat) or leg.prose:
        summary = tag("summary", f"{leg.seat} ", toned(phrases.answer(leg), phrases.answer_tone(leg)))
        yield tag("details", summary, block("pre", text), open=decision.change.kind == "question")
