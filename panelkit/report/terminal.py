"""A decision for a person at a terminal. A pass is printed here, so that it never waits for rich to load."""

from collections.abc import Iterator
from typing import TextIO

from panelkit.model.decision import Decision
from panelkit.model.review import Finding, Severity
from panelkit.model.words import count
from panelkit.report import phrases
from panelkit.report.escape import plain

_NAMED = 5
_WARNINGS = 50


def print_decision(decision: Decision, stream: TextIO, *, full: bool = False) -> None:
    """Print a pass in brief and anything else with its reasons. `full` prints all that is known."""
    if decision.outcome == "pass" and not full:
        stream.write("".join(f"panel: {plain(line)}\n" for line in _brief(decision)))
    else:
        from panelkit.report.terminal_full import print_account

        print_account(decision, stream, full=full)
    stream.flush()


def _brief(decision: Decision) -> list[str]:
    """Two lines at most, and one more for each open warning and each thing that did not go as the board was set up."""
    reused = bool(decision.legs) and all(leg.reused for leg in decision.legs) and "reused" not in decision.summary
    scope = ", ".join(filter(None, [phrases.scope(decision), "reused" if reused else ""]))
    outcome = phrases.conclusion(decision).removesuffix(".") + (f" ({scope})." if scope else ".")
    unusual = [
        f"{leg.seat} {phrases.answer(leg)}: {'; '.join(filter(None, [*phrases.remarks(leg), leg.remedy]))}"
        for leg in decision.legs
        if leg.fallback or leg.model_mismatch or (leg.optional if leg.status != "OK" else leg.detail)
    ]
    overrides = phrases.overrides(decision, _NAMED)
    return [
        *decision.notices,
        *unusual,
        *_answers(decision),
        *phrases.dismissals(decision.findings if decision.lifted else [], _NAMED),
        *overrides,
        *_warnings(decision),
        outcome,
        *filter(None, [_aside(decision)]),
    ]


def _answers(decision: Decision) -> Iterator[str]:
    """What the seats have just said to the author's reply."""
    for finding in [*decision.findings, *decision.settled]:
        if phrases.was_answered(finding, decision):
            said = " ".join(phrases.remark(finding.remarks[-1]).split())
            yield f"{finding.id} is {'still open' if finding.state == 'open' else finding.state}. {said}"


def _warnings(decision: Decision) -> Iterator[str]:
    warnings = _open(decision, "warning")
    for finding in warnings[:_WARNINGS]:
        words = [f"{finding.id} warning", phrases.place(finding), finding.title, f"({phrases.credit(finding)})"]
        yield "  ".join(filter(None, words))
    if rest := warnings[_WARNINGS:]:
        yield f"{count(len(rest), 'more warning')}: git panel findings"


def _open(decision: Decision, severity: Severity) -> list[Finding]:
    return [finding for finding in decision.findings if (finding.state, finding.severity) == ("open", severity)]


def _aside(decision: Decision) -> str:
    hidden, nits = phrases.not_reviewed(decision, _NAMED), _open(decision, "nit")
    more = hidden != phrases.not_reviewed(decision)
    parts = [f"not reviewed: {hidden}"] if hidden else []
    if nits:
        parts.append(f"{count(len(nits), 'finding')} to read")
    return "; ".join(parts) + (": git panel show" if more or nits else "")
