"""git panel boards. Nothing is run, and no key, address or variable is shown."""

import sys
from collections import defaultdict
from typing import Any

import click

from panelkit.cli import options
from panelkit.cli.output import print_json
from panelkit.config.boards import all_boards, restore_path, routed_boards
from panelkit.config.load import Config, load_config
from panelkit.config.policy import board_problem, rule_problems
from panelkit.config.schema import Rule
from panelkit.git.repo import Repo
from panelkit.report.escape import plain
from panelkit.report.screen import Screen
from panelkit.spawn.seats import HARNESSES, UNKNOWN, Board, BoardError, Seat, validate_board, vendor_of
from panelkit.store.activity import active_pauses

Entry = dict[str, Any]  # a board or a seat, as the JSON has it


@click.command("boards")
@options.formats("json")
def command(format: str) -> None:
    """List the boards with their seats and paths, the one in force first.

    \b
    Examples:
      git panel boards
      git panel boards --format json
    """
    config = load_config(Repo.discover())
    notices = config.notices
    if config.stands_in:  # nothing is run here, and people want to see a board before they trust it
        config = load_config(config.repo, at=config.policy.tip, board_given=True)
    restore_path(config.store)
    in_force = config.settings.board.lower()
    rules = [rule for rule in config.settings.rules if rule.chooses_a_board]  # a file takes the last that matches it
    boards = _boards(config, in_force, rules)
    if format == "json":
        print_json({"format": 1, "board": in_force, "boards": boards, "rules": rules})
    else:
        _print(boards, in_force, rules)
    for notice in notices:
        click.echo(plain(f"panel: {notice}"), err=True)


def _boards(config: Config, in_force: str, rules: list[Rule]) -> list[Entry]:
    paths: dict[str, list[str]] = defaultdict(list)  # for each board, the patterns of the rules that name it
    for rule in rules:
        paths[rule.board or in_force] += rule.paths
    paused = {pause.seat: pause.until for pause in active_pauses(config.store)}
    found: list[Entry] = []
    for name, board in (all_boards(config) | _as_reviews_name_their_seats(config)).items():
        seats = [_seat(seat, paused.get(seat.name)) for seat in board.seats]
        builtin, problem = name not in config.settings.boards, _problem(board)
        found.append({"name": name, "builtin": builtin, "seats": seats, "problem": problem, "paths": paths[name]})
    return sorted(found, key=lambda entry: (entry["name"] != in_force, not entry["paths"], entry["builtin"]))


def _as_reviews_name_their_seats(config: Config) -> dict[str, Board]:
    settings = config.settings
    if not settings.rules or board_problem(settings, settings.board) or any(rule_problems(settings)):
        return {}
    return {route.board: choice.board for route, choice in routed_boards(config).items()}


def _problem(board: Board) -> str | None:
    try:
        validate_board(board)
    except BoardError as error:
        return str(error)
    return None


def _seat(seat: Seat, paused_until: str | None) -> Entry:
    return {
        "name": seat.name,
        "harness": seat.harness,
        "vendor": vendor_of(seat) if seat.harness in HARNESSES else UNKNOWN,
        "model": seat.model,
        "effort": seat.effort,
        "lens": seat.lens,
        "optional": seat.optional,
        "fallback": seat.fallback and seat.fallback.spec,
        "paused_until": paused_until,
    }


def _print(boards: list[Entry], in_force: str, rules: list[Rule]) -> None:
    screen = Screen(sys.stdout)
    for board in boards:
        label, paths = "built in" if board["builtin"] else "configured", list(board["paths"])
        if board["name"] == in_force:
            label = f"in force, {label}"
            if rules:
                paths.append("every file that no rule matches")
        screen.gap()
        screen.line((board["name"], "strong"), (f"  {label}", "quiet"))
        if paths:
            screen.prose(f"reads {', '.join(paths)}", lead=["  "])
        screen.table([[seat["name"], seat["vendor"], _about(seat)] for seat in board["seats"]])
        if board["builtin"] and not board["seats"]:
            screen.line("  no seats, as no reviewer was found")
        elif board["problem"]:
            screen.prose((board["problem"], "warn"), lead=["  "])


def _about(seat: Entry) -> str:
    phrases = {
        "{harness}:{model}": seat["model"],
        "{harness}": not seat["model"] and seat["harness"] != seat["name"],
        "{effort} effort": True,
        "optional": seat["optional"],
        "paused": seat["paused_until"],
        "fallback {fallback}": seat["fallback"],
        "lens: {lens}": seat["lens"],
    }
    return ", ".join(phrase.format_map(seat) for phrase, applies in phrases.items() if applies)
