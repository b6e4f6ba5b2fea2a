"""git panel override and pause: ways past a block that go on record."""

import re
import sys
from datetime import UTC, datetime, timedelta

import click

from panelkit.cli.errors import refuse_together
from panelkit.config.agent_limits import refuse_agent
from panelkit.config.boards import all_boards, restore_path, routed_boards, seats_of
from panelkit.config.load import Config, load_config
from panelkit.findings.migration import open_record
from panelkit.gate.command_name import program
from panelkit.gate.settle import accept_run, acceptable, checked_reason, failed_runs, open_findings_of
from panelkit.git.repo import Repo
from panelkit.model.agent import current_agent
from panelkit.model.change import printable
from panelkit.model.decision import Decision
from panelkit.model.errors import UsageError
from panelkit.model.versioned import Pause
from panelkit.report.escape import plain
from panelkit.secrets.scanner import Scanner
from panelkit.store.activity import active_pauses, end_pause, save_pause
from panelkit.store.files import Store
from panelkit.store.record import Record
from panelkit.store.runs import now

OBSTACLES_NAMED = 20
DURATION = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(s|m|h|d|w)(?:ec(?:ond)?|in(?:ute)?|(?:ou)?r|ay|eek)?s? ?", re.I)
SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 7 * 86_400}
LONGEST = timedelta(days=31)


@click.command("override")
@click.argument("run", required=False)
@click.option("--reason", required=True, metavar="TEXT", help="Why this is acceptable. It goes on record.")
def override_command(run: str | None, reason: str) -> None:
    """Accept all that stopped a push, merge or review, on record.

    It takes the last command on this branch, or RUN, and covers only that change and those reasons. On a terminal it
    asks before it accepts several findings. To settle just one, use `git panel dismiss`.

    \b
    Examples:
      git panel override --reason "Hotfix during the outage at our vendor"
    """
    repo = Repo.discover()
    refuse_agent(repo, "override a block")
    store, record = Store.of(repo), open_record(repo)
    reason = checked_reason(Scanner(repo, store), reason)
    decisions = failed_runs(store, repo, run)
    texts = [_what_it_accepts(decision, record) for decision in decisions]
    if sys.stdin.isatty() and sum(len(open_findings_of(record, decision)) for decision in decisions) > 1:
        click.echo("This accepts, for " + "\n".join(texts), err=True)
        if not click.confirm("Accept all of it?", err=True):
            raise UsageError("nothing was accepted", "To settle findings one by one, run `git panel triage`.")
    for decision, text in zip(decisions, texts, strict=True):
        override = accept_run(record, decision, reason, printable(repo.user), current_agent())
        click.echo(f"Accepted for {text}")
        click.echo("Try again now." if override.settles else "Try again now; the rest of the review is still to come.")


def _what_it_accepts(decision: Decision, record: Record) -> str:
    lines, obstacles = [f"{decision.change.label} (run {decision.run}):"], acceptable(decision)
    for obstacle in obstacles[:OBSTACLES_NAMED]:
        lines.append(f"  {obstacle.text}")
    if rest := obstacles[OBSTACLES_NAMED:]:
        lines.append(f"  and {len(rest):,} more: {program()} show {decision.run}")
    for finding in open_findings_of(record, decision):
        lines.append(f"    {finding.id} {finding.title}")
    return "\n".join(map(plain, lines))


@click.command("pause")
@click.argument("seat", required=False)
@click.option("--for", "duration", metavar="TIME", help="How long: 30m, 3h, 2d; at most 31 days.")
@click.option("--reason", metavar="TEXT", help="Why. It goes into every run and receipt.")
@click.option("--end", is_flag=True, help="End the pause of SEAT, or all pauses.")
def pause_command(seat: str | None, duration: str | None, reason: str | None, end: bool) -> None:
    """Go without a seat for a while, on record.

    For a seat that is out of quota. `min_vendors` is lowered by its vendor, never below one. Its open findings still
    block, and `verify` lists the pause as an override. With no arguments, this lists the pauses.

    \b
    Examples:
      git panel pause codex --for 3h --reason "Out of quota until 5 pm"
      git panel pause --end
    """
    repo = Repo.discover()
    has_terms = duration is not None or reason is not None
    refuse_together({"--end": end, "--for or --reason": has_terms})
    if end:
        _end(Store.of(repo), seat)
    elif seat is None and not has_terms:
        click.echo("\n".join(plain(pause.line) for pause in active_pauses(Store.of(repo))) or "No seat is paused.")
    elif seat is None or duration is None or reason is None:
        hint = 'Run `git panel pause SEAT --for 3h --reason "..."`.'
        raise UsageError("a pause needs a seat, a time and a reason", hint)
    else:
        refuse_agent(repo, "pause a seat")
        _pause(load_config(repo), seat, _length(duration), reason)


def _length(text: str) -> timedelta:
    if not text or DURATION.sub("", text):
        raise UsageError(f"{text!r} is no length of time", "Write one such as 30m, 3h, 1h30m or 2d.")
    seconds = sum(float(number) * SECONDS[unit.lower()] for number, unit in DURATION.findall(text))
    if not 0 < seconds <= LONGEST.total_seconds():
        hint = "To go without a seat for good, take it off the board."
        raise UsageError(f"a pause lasts more than no time and at most {LONGEST.days} days", hint)
    return timedelta(seconds=seconds)


def _pause(config: Config, name: str, length: timedelta, reason: str) -> None:
    restore_path(config.store)
    boards = list(routed_boards(config).values())
    pause = Pause(
        seat=_seat_called(config, name, [seat.name for seat in seats_of(boards)]),
        reason=checked_reason(Scanner(config.repo, config.store), reason),
        who=printable(config.repo.user),
        agent=current_agent(),
        time=now(),
        until=(datetime.now(UTC) + length).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
    )
    save_pause(config.store, pause)
    click.echo(plain(f"{pause.text}. To end that earlier: git panel pause --end"))
    paused = {each.seat for each in active_pauses(config.store)}
    if all(seat.name in paused for seat in boards[0].board.seats):
        click.echo(plain(f"The board {boards[0].board.name} has no seat left, so it can pass nothing."), err=True)


def _seat_called(config: Config, name: str, in_force: list[str]) -> str:
    """A seat of any board may be paused, as --board can choose that."""
    others = [seat.name for board in all_boards(config).values() for seat in board.seats]
    for known in (*in_force, *others):
        if known.casefold() == name.casefold():
            return known
    hint = f"Choose from: {', '.join(in_force)}." if in_force else "`git panel boards` lists the seats."
    raise UsageError(f"no board has a seat called {name!r}", hint)


def _end(store: Store, seat: str | None) -> None:
    ending = [pause for pause in active_pauses(store) if seat is None or pause.seat.casefold() == seat.casefold()]
    for pause in ending:
        end_pause(store, pause)
        click.echo(plain(f"{pause.seat} is asked again from now on."))
    if not ending:
        click.echo(plain(f"{seat} is not paused." if seat else "No seat is paused."))
