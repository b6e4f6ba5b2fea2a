"""Printing a result in the format that was asked for."""

import sys
from typing import TextIO

from panelkit.model.agent import current_agent
from panelkit.model.decision import Decision
from panelkit.model.review import Notes
from panelkit.report import render
from panelkit.report.agent import with_steps_for_agent
from panelkit.report.escape import as_json
from panelkit.report.terminal import print_decision, print_notes


def for_its_reader(decision: Decision) -> Decision:
    """A coding agent is not offered the steps that are for people."""
    if decision.steps and current_agent():
        return with_steps_for_agent(decision)
    return decision


def emit(decision: Decision, format: str, stream: TextIO, *, full: bool = False) -> None:
    decision = for_its_reader(decision)
    if format == "text":
        print_decision(decision, stream, full=full)
        if decision.manual and decision.criteria and not decision.change.files and not full:
            print_notes(Notes(tuple(decision.criteria)), stream)  # with nothing to review yet, show what will be judged
    else:
        _write(render(decision, format), stream)


def print_json(value: object) -> None:
    _write(as_json(value), sys.stdout)


def _write(text: str, stream: TextIO) -> None:
    """As UTF-8 whatever the locale: a text stream would write what it cannot encode as escapes that are not JSON."""
    stream.flush()
    stream.buffer.write(text.encode())
    stream.flush()
