"""The lines that `install` and `doctor` print. Without rich, which would take longer to load than `install` to run."""

import os
from collections.abc import Sequence

import click

from panelkit.install.status import HookStatus
from panelkit.report.text import plain

MARKS = {"ok": "green", "note": "yellow", "FAIL": "red"}


def styled(text: str, colour: str | None = None, *, bold: bool = False) -> str:
    return plain(text) if os.environ.get("NO_COLOR") else click.style(plain(text), fg=colour, bold=bold or None)


def heading(text: str) -> None:
    click.echo(styled(text, bold=True))


def item(mark: str, text: str, remedy: str | None = None) -> None:
    """A marked line. The remedy's later lines are for copying, so they are never wrapped."""
    click.echo(f"  {styled(f'{mark:4}', MARKS[mark])}  {plain(text)}")
    for number, line in enumerate(remedy.split("\n") if remedy else ()):
        click.echo(f"            {styled(line, 'cyan')}" if number else f"        fix: {plain(line)}")


def print_hooks(statuses: Sequence[HookStatus]) -> None:
    heading("Hooks")
    for status in statuses:
        detail = status.detail if status.fires else f"will not fire: {status.detail}"
        item("ok" if status.fires else "FAIL", f"{status.name:16}  {detail}", status.remedy)
    for warning in dict.fromkeys(status.warning for status in statuses if status.warning):
        item("note", warning)
