"""The --since option that `log` and `stats` share."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from itertools import takewhile

import click

from panelkit.model.decision import Decision
from panelkit.store.files import Store
from panelkit.store.runs import all_runs

_AGE = re.compile(r"(\d+)[ .]?(h|d|w|hours?|days?|weeks?)(?:[ .]ago)?", re.I)
_HOURS = {"h": 1, "d": 24, "w": 7 * 24}


def _parse(context: click.Context, option: click.Parameter, text: str | None) -> datetime | None:
    """Git's own reader of dates would take any nonsense for "now"."""
    if text is None:
        return None
    try:
        if age := _AGE.fullmatch(text):
            return datetime.now(UTC) - timedelta(hours=int(age[1]) * _HOURS[age[2][0].lower()])
        return datetime.fromisoformat(text).astimezone()
    except (ValueError, OverflowError):
        raise click.BadParameter(f"{text!r} is no date or age; write one such as 2026-03-01, 12h, 7d or 2w") from None


since_option = click.option(
    "--since", metavar="WHEN", callback=_parse, help="Only runs since a local date or time, or an age: 12h, 7d, 2w."
)


def runs_since(store: Store, since: datetime | None) -> Iterator[Decision]:
    """Newest first; older runs are not even read."""
    start = since.astimezone(UTC).isoformat()[:19] if since else ""
    return takewhile(lambda decision: decision.time >= start, all_runs(store))
