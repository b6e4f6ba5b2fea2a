"""`[[rules]]`: which boards must read a change, and whether it needs a person, by its paths."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

from panelkit.config.policy import most_vendors, rule_problems
from panelkit.config.schema import Check, Rule, Settings
from panelkit.git.scratch import Scratch
from panelkit.model.change import Entry, raw_paths
from panelkit.model.errors import ConfigError


class Route(NamedTuple):
    """A board, and how many vendors must answer. None leaves that to the board."""

    board: str
    min_vendors: int | None


def top_route(settings: Settings) -> Route:
    return Route(settings.board, settings.min_vendors)


def all_routes(settings: Settings) -> list[Route]:
    """The top-level one, then one for each rule."""
    if problem := next(rule_problems(settings), None):
        raise ConfigError(problem, "Fix that entry of `[[rules]]`.")
    routes = [top_route(settings)]
    for rule in settings.rules:
        board = rule.board or settings.board
        inherited = settings.min_vendors and min(settings.min_vendors, most_vendors(settings, board))
        routes.append(Route(board, rule.min_vendors or inherited))
    return routes


class PathRules:
    """What the settings ask of a change with these paths. It runs git only where they have patterns for that."""

    def __init__(self, settings: Settings, git: Scratch) -> None:
        self._settings = settings
        self._git = git
        tables: list[Rule | Check] = [*settings.rules, *settings.checks]
        self._matches = {table.paths: set[bytes]() for table in tables if table.paths}
        self._matched: set[bytes] = set()

    @cached_property
    def _routes(self) -> list[Route]:
        return all_routes(self._settings)

    def match(self, paths: Iterable[bytes]) -> None:
        """Each call with new paths runs git, so give many at once."""
        if self._matches and (new := set(paths) - self._matched):
            for patterns, found in self._matches.items():
                found |= self._git.matching(patterns, new)
            self._matched |= new

    def routes(self, paths: Collection[bytes]) -> list[Route]:
        """Those that the files take, in the order of the configuration."""
        if not self._settings.rules or not paths:
            return self._routes[:1]
        self.match(paths)
        taken = sorted(set(map(self._route_number, paths)))
        return list(dict.fromkeys(self._routes[number] for number in taken))

    def by_board(self, entries: Sequence[Entry]) -> list[list[Entry]]:
        """The files of each board."""
        self.match(raw_paths(entries))
        boards = [None, *(rule.board for rule in self._settings.rules)]
        groups: dict[str, list[Entry]] = {}
        for entry in entries:
            board = boards[self._route_number(entry.raw_path)] or self._settings.board
            groups.setdefault(board, []).append(entry)
        return list(groups.values())

    def _route_number(self, path: bytes) -> int:
        last = 0
        for number, rule in enumerate(self._settings.rules, 1):
            if rule.chooses_a_board and path in self._matches[rule.paths]:
                last = number
        return last

    def kept_for_people(self, entries: Sequence[Entry]) -> list[Entry]:
        """Those that any rule with `needs_person` matches. A later rule does not take that back."""
        kept: set[bytes] = set()
        for rule in self._settings.rules:
            if rule.needs_person:
                self.match(raw_paths(entries))
                kept |= self._matches[rule.paths]
        return [entry for entry in entries if entry.raw_path in kept]

    def checks(self, paths: Collection[bytes]) -> list[Check]:
        self.match(paths)
        checks = self._settings.checks
        return [check for check in checks if not check.paths or not self._matches[check.paths].isdisjoint(paths)]
