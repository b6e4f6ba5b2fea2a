"""A decision for a person at a terminal. A pass is printed here, so that it never waits for rich to load."""

from typing import TextIO

from panelkit.model.decision import Decision
from panelkit.model.words import count
from panelkit.report import phrases
from panelkit.report.escape import plain

_NAMED = 5


def print_decision(decision: Decision, stream: TextIO, *, full: bool = False) -> None:
    """Print a pass in brief and anything else with its reasons. `full` prints all that is known."""
    if decision.outcome == "pass" and not full:
        stream.write("".join(f"panel: {plain(line)}\n" for line in _brief(decision)))
    else:
        from panelkit.report.terminal_full import print_account

        print_account(decision, stream, full=full)
    stream.flush()


def _brief(decision: Decision) -> list[str]:
    """Two lines at most, and one more for each thing that did not go as the board was set up."""
    reused = bool(decision.legs) and all(leg.reused for leg in decision.legs) and "reused" not in decision.summary
    scope = ", ".join(filter(None, [phrases.scope(decision), "reused" if reused else ""]))
    outcome = phrases.conclusion(decision).removesuffix(".") + (f" ({scope})." if scope else ".")
    unusual = [
        f"{leg.seat} {phrases.answer(leg)}: {'; '.join(filter(None, [*phrases.remarks(leg), leg.remedy]))}"
        for leg in decision.legs
        if leg.fallback or leg.model_mismatch or (leg.optional if leg.status != "OK" else leg.detail)
    ]
    overrides = phrases.overrides(decision, _NAMED)
    return [*decision.notices, *unusual, *overrides, outcome, *filter(None, [_aside(decision)])]


def _aside(decision: Decision) -> str:
    hidden = phrases.not_reviewed(decision, _NAMED)
    more = hidden != phrases.not_reviewed(decision)
    parts = [f"not reviewed: {hidden}"] if hidden else []
    if decision.findings:
        parts.append(f"{count(len(decision.findings), 'finding')} to read")
    return "; ".join(parts) + (": git panel show" if more or decision.findings else "")
