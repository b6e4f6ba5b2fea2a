"""Kingfisher, offline and loaded no further than need be. Its Validator, which contacts providers, is never used.

Two shortcuts can say that there is nothing to find. Whatever they leave open, the full rules judge.

- *Clues* clear a short text, such as a commit message, without importing kingfisher. A rule cannot match unless the
  text has certain words: say, one that holds "ghp_" and a run of 40 characters. clues.json lists them for each rule.
- The *screen* is kingfisher with the same patterns and none of the filters that drop false alarms, which take most of
  the time to load. Its rules are copied from the full ones, and kept in the store for later runs.
"""

import binascii
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from panelkit.store.files import Store, digest

if TYPE_CHECKING:
    import kingfisher_sdk

# pyproject.toml pins it, as the shortcuts were checked against this version alone.
# For a new one: name it here and there, run tests/secrets/make_clues.py, and run tests/git/test_scanner_rules.py.
KINGFISHER = "1.5.0"
# What decides whether a rule matches. Its other fields can only drop a match.
MATCHING_FIELDS = ("id", "pattern", "path", "betterleaks_secret_group", "min_entropy", "confidence", "authoritative")
SCREEN = f"screen/{digest(KINGFISHER, MATCHING_FIELDS)}.yml"
SILENT_SECONDS = 1.0  # of CPU time, so that a busy machine adds no line. Rules that are compiled already take 0.4

CLUES_FILE = Path(__file__).with_name("clues.json")
MAX_BYTES = 20_000  # that clues are tried on: kingfisher is much faster per byte
RUN = re.compile(r"[\w+=.-]+")
BASE64 = re.compile(rb"[A-Za-z0-9+/_-]{24,}")  # kingfisher decodes from 32 characters on, padding included


class Engine:
    def __init__(self, store: Store | None, say: Callable[[str], None]) -> None:
        """No store, no screen. Only one thread may use it at a time."""
        self._store = store
        self._say = say
        self.tries_clues = True  # until kingfisher is wanted anyway
        self._screen: kingfisher_sdk.Scanner | None = None
        self._full: kingfisher_sdk.Scanner | None = None

    def findings(self, data: bytes) -> "list[kingfisher_sdk.Finding]":
        if self.tries_clues and no_rule_can_match(data):
            return []
        self.tries_clues = False
        screen = self.load_screen()
        if screen and not screen.scan(data):
            return []
        return self.load_full_rules().scan(data)

    def load_full_rules(self) -> "kingfisher_sdk.Scanner":
        if self._full is None:
            import kingfisher_sdk

            with self._explaining_a_wait():
                self._full = kingfisher_sdk.Scanner()
        return self._full

    def load_screen(self) -> "kingfisher_sdk.Scanner | None":
        """None once the full rules are loaded, as it then saves nothing. A damaged one is deleted, to be made again."""
        if self._full:
            return None
        if self._screen is None and self._store and self._store.read(SCREEN) is not None:
            import kingfisher_sdk

            try:
                with self._explaining_a_wait():
                    rules = kingfisher_sdk.Rules([self._store.path(SCREEN)], builtins=False)
                self._screen = kingfisher_sdk.Scanner(rules)
            except (ValueError, RuntimeError):
                self._store.delete(SCREEN)
        return self._screen

    @contextmanager
    def _explaining_a_wait(self) -> Iterator[None]:
        loaded, due = threading.Event(), time.process_time() + SILENT_SECONDS

        def watch() -> None:
            while not loaded.wait(0.1):
                if time.process_time() > due:
                    self._say("preparing the secret scanner; on a new machine that takes some seconds")
                    return

        threading.Thread(target=watch).start()
        try:
            yield
        finally:
            loaded.set()

    def save_screen(self) -> None:
        """Make the screen, if there is none and the full rules are at hand."""
        if self._full is None or self._store is None or self._store.read(SCREEN) is not None:
            return
        rules = []
        for summary in self._full.rules.metadata():
            if summary["visible"]:  # the others find the second half of a key pair, which alone is no secret
                rule = self._full.rules.detail(summary["id"])
                rules.append({"name": rule["id"], **{field: rule[field] for field in MATCHING_FIELDS}})
        self._store.write(SCREEN, msgspec.json.encode({"rules": rules}))  # kingfisher reads JSON as YAML


class Clue(msgspec.Struct, array_like=True):
    """What one word of every match holds. Words are separated by white space."""

    run: int  # a `RUN` of at least this length
    pieces: list[list[str]]  # and a piece of text from each of these lists, in any letter case


class Word(msgspec.Struct, frozen=True):
    folded: str
    longest_run: int

    def fits(self, clue: Clue) -> bool:
        if self.longest_run < clue.run:
            return False
        return all(self._holds_one_of(pieces) for pieces in clue.pieces)

    def _holds_one_of(self, pieces: list[str]) -> bool:
        return any(piece in self.folded for piece in pieces)


def no_rule_can_match(data: bytes) -> bool:
    """False means only that kingfisher must be asked."""
    if len(data) > MAX_BYTES or b"\0" in data:  # kingfisher may read that as UTF-16 or UTF-32
        return False
    for run in BASE64.findall(data):
        if _some_rule_may_match(from_base64(run)):
            return False
    return not _some_rule_may_match(data)


def _some_rule_may_match(data: bytes) -> bool:
    whole, words = _as_word(data), [_as_word(each) for each in set(data.split())]

    def is_found(clue: Clue) -> bool:
        return whole.fits(clue) and any(word.fits(clue) for word in words)  # the first test only saves time

    return any(all(map(is_found, clues)) for clues in _clues_by_rule().values())


def _as_word(data: bytes) -> Word:
    text = data.decode(errors="replace")
    return Word(text.casefold(), max(map(len, RUN.findall(text)), default=0))


def from_base64(run: bytes) -> bytes:
    """Either alphabet, at any length: what is added completes the last group."""
    return binascii.a2b_base64(run.replace(b"-", b"+").replace(b"_", b"/") + b"A" * (-len(run) % 4))


@cache
def _clues_by_rule() -> dict[str, list[Clue]]:
    return msgspec.json.decode(CLUES_FILE.read_bytes(), type=dict[str, list[Clue]])
