"""Printing that a change has no answer yet."""

import shlex
from collections.abc import Sequence

from msgspec.structs import replace

from panelkit.cli.output import print_json
from panelkit.gate.command_name import program
from panelkit.gate.status import Pending
from panelkit.model.change import printable
from panelkit.report.escape import plain

SUGGESTED_WAIT = "100"  # seconds; less than an agent's shell allows a command


def print_pending(status: Pending, arguments: Sequence[str], format: str) -> None:
    """`arguments` are those with which `review` and `status` mean this change."""
    if status.outcome == "running":
        summary = f"the review of {status.change.label} is running, as process {status.pids[0]}"
        step = f"to wait for it: {program()} {shlex.join(['status', *arguments, '--wait', SUGGESTED_WAIT])}"
    else:
        summary = f"there is no review yet of {status.change.label}"
        step = f"to start one: {program()} {shlex.join(['review', *arguments])}"
    if format == "json":
        print_json(replace(status, next=printable(step)))
    else:
        print(f"panel: {plain(summary)}.\n  {plain(step)}")
