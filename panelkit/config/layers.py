"""Reading one configuration file, and laying files over each other."""

import re
import tomllib
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import msgspec

from panelkit import __version__
from panelkit.config.schema import (
    LOCK_FILES,
    Auth,
    BoardTable,
    Check,
    Effort,
    Mode,
    ReproTable,
    Rule,
    SeatTable,
    Server,
    Settings,
    Stage,
    Table,
)
from panelkit.model.errors import ConfigError
from panelkit.model.texts import read_text

Layer = dict[str, Any]

# Keys whose values are keywords or names, in which letter case does not count, with the values allowed.
CHOICES = {
    "mode": get_args(Mode),
    "partial": get_args(Stage),
    "server": get_args(Server),
    "effort": get_args(Effort),
    "auth": get_args(Auth),
    "harness": (),
    "board": (),
}
LISTS_OF_TABLES: dict[str, type[Table]] = {"seats": SeatTable, "checks": Check, "rules": Rule}


def read_layer(path: Path) -> Layer:
    return parse_layer(read_text(path), str(path))


def parse_layer(text: str, source: str) -> Layer:
    """The checked keys of one file. `source` names it in errors."""
    try:
        table = tomllib.loads(text)
        _require_release(table, source)  # before any key that only a newer release knows
        layer: Layer = _tidy(table, Settings, "")
        msgspec.convert(layer, Settings)
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{source} is not valid TOML: {error}", "Fix that line.") from None
    except msgspec.ValidationError as error:
        problem = re.sub(r"^(.*) - at `\$\.(.*)`$", r"\2: \1", str(error)).replace("[...]", ".*")
        raise ConfigError(f"{source}: {problem}", "Fix that key.") from None
    return layer


def _require_release(table: Layer, source: str) -> None:
    for wanted in (value for key, value in table.items() if key.lower() == "requires"):
        found = re.fullmatch(r"\s*>=\s*([0-9]{1,9}(?:\.[0-9]{1,9}){0,2})\s*", str(wanted))
        if found is None:
            raise ConfigError(f'{source}: `requires` must be like ">=0.2"', "Fix that key.")
        if _numbers(__version__) < _numbers(found[1]):
            raise ConfigError(f"{source} requires {found[1]} or later, so upgrade git panel, which is {__version__}")


def _numbers(version: str) -> list[int]:
    return [int(number) for number in re.findall("[0-9]+", version)]


def readable_keys(data: bytes) -> Layer:
    """The top-level keys that are valid by themselves, in a file that as a whole may not be."""
    top = re.split(r"^\s*\[+[\w.\"' -]+\]+\s*(?:#.*)?$", data.decode("utf-8-sig", "replace"), flags=re.MULTILINE)[0]
    layer: Layer = {}
    statement = ""
    for line in top.splitlines():
        if re.match(r"\s*\w+\s*=", line):
            statement = ""
        statement += f"{line}\n"
        if statement.count("[") <= statement.count("]"):  # otherwise a list goes on in the next line
            with suppress(ConfigError):
                layer |= parse_layer(statement, "")
            statement = ""
    return layer


def merge(layers: Iterable[Layer]) -> Settings:
    """A later layer replaces a key whole, a board by its name, and the keys of `[repro]` one by one.

    In the result, `exclude` holds every layer's `extend_exclude` too.
    """
    merged: Layer = {"boards": {}, "repro": {}, "exclude": LOCK_FILES}
    also_excluded: list[str] = []
    for layer in layers:
        tables = {name: merged[name] | layer.get(name, {}) for name in ("boards", "repro")}
        merged |= layer | tables
        also_excluded += layer.get("extend_exclude", ())
    merged |= {"exclude": [*merged["exclude"], *also_excluded], "extend_exclude": also_excluded}
    return msgspec.convert(merged, Settings)


def _tidy(table: Any, kind: type[Table], where: str) -> Any:
    """Put keys and keywords into lower case, and refuse unknown keys. Wrong types are left for the schema."""
    if isinstance(table, list):
        return [_tidy(item, kind, where) for item in table]
    if not isinstance(table, dict):
        return table
    tidy = {}
    for written, value in table.items():
        key = written.lower()
        if key not in kind.__struct_fields__:
            raise msgspec.ValidationError(f"unknown key `{where}{written}`; {_advice(key, kind)}")
        if key in tidy:
            raise msgspec.ValidationError(f"the key `{where}{key}` is set twice")
        tidy[key] = _tidy_value(key, value, where)
    return tidy


def _tidy_value(key: str, value: Any, where: str) -> Any:
    if key == "boards" and isinstance(value, dict):
        return {name.lower(): _tidy(board, BoardTable, f"boards.{name}.") for name, board in value.items()}
    if key == "repro":
        return _tidy(value, ReproTable, "repro.")
    if key in LISTS_OF_TABLES:
        return _tidy(value, LISTS_OF_TABLES[key], f"{where}{key}.")
    if key in CHOICES and isinstance(value, list):
        return [_tidy_value(key, item, where) for item in value]
    if key not in CHOICES or not isinstance(value, str):
        return value
    if CHOICES[key] and value.lower() not in CHOICES[key]:
        raise msgspec.ValidationError(f"`{where}{key}` cannot be {value!r}; choose from {', '.join(CHOICES[key])}")
    return value.lower()


def _advice(key: str, kind: type[Table]) -> str:
    from difflib import get_close_matches

    if key in Settings.__struct_fields__:
        return "it is a top-level key, so move it above the first [table]"
    [nearest] = get_close_matches(key, kind.__struct_fields__, n=1, cutoff=0)
    return f"the nearest known key is `{nearest}`. If it is from a newer release, upgrade git panel"
