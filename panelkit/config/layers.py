"""Reading one configuration file, and laying files over each other."""

import re
import tomllib
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, get_args

import msgspec

from panelkit import __version__
from panelkit.config import schema
from panelkit.config.schema import Settings, Table
from panelkit.model.errors import ConfigError
from panelkit.model.texts import read_text

Layer = dict[str, Any]

# Keys whose values are keywords or names, in which letter case does not count, with the values allowed.
CHOICES = {
    "mode": get_args(schema.Mode),
    "partial": get_args(schema.Stage),
    "server": get_args(schema.Server),
    "effort": get_args(schema.Effort),
    "auth": get_args(schema.Auth),
    "harness": (),
    "board": (),
}
TABLES: dict[str, type[Table]] = {
    "seats": schema.SeatTable,
    "checks": schema.Check,
    "rules": schema.Rule,
    "repro": schema.ReproTable,
}


def read_layer(path: Path) -> Layer:
    return parse_layer(read_text(path), str(path))


def parse_layer(text: str, source: str) -> Layer:
    """The checked keys of one file. `source` names it in errors."""
    try:
        table = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise ConfigError(f"{source} is not valid TOML: {error}", "Fix that line.") from None
    for key, value in table.items():
        if key.lower() == "requires":  # before any key that only a newer release knows
            _require_release(str(value), source)
    try:
        layer: Layer = _tidy(table, Settings, "")
        msgspec.convert(layer, Settings)
    except (msgspec.ValidationError, RecursionError) as error:
        problem = re.sub(r"^(.*) - at `\$\.(.*)`$", r"\2: \1", str(error)).replace("[...]", ".*")
        raise ConfigError(f"{source}: {problem}", "Fix that key.") from None
    return layer


def _require_release(wanted: str, source: str) -> None:
    found = re.fullmatch(r"\s*>=\s*([0-9]{1,9}(?:\.[0-9]{1,9}){0,2})\s*", wanted)
    if found is None:
        raise ConfigError(f'{source}: `requires` must be like ">=0.2"', "Fix that key.")
    if _numbers(__version__) < _numbers(found[1]):
        raise ConfigError(f"{source} requires {found[1]} or later, so upgrade git panel, which is {__version__}")


def _numbers(version: str) -> list[int]:
    return list(map(int, re.findall("[0-9]+", version)))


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
    merged: Layer = {"boards": {}, "repro": {}, "exclude": schema.LOCK_FILES}
    also_excluded: list[str] = []
    for layer in layers:
        for name in ("boards", "repro"):
            merged[name] |= layer.get(name, {})
        merged |= without(layer, ("boards", "repro"))
        also_excluded += layer.get("extend_exclude", ())
    merged |= {"exclude": [*merged["exclude"], *also_excluded], "extend_exclude": also_excluded}
    return msgspec.convert(merged, Settings)


def without(table: Layer, keys: Container[object]) -> Layer:
    return {key: value for key, value in table.items() if key not in keys}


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
        return {name.lower(): _tidy(board, schema.BoardTable, f"boards.{name}.") for name, board in value.items()}
    if key in TABLES:
        return _tidy(value, TABLES[key], f"{where}{key}.")
    if key in CHOICES and isinstance(value, list):
        return [_tidy_value(key, item, where) for item in value]
    if key not in CHOICES or not isinstance(value, str):
        return value
    if CHOICES[key] and value.lower() not in CHOICES[key]:
        raise msgspec.ValidationError(f"`{where}{key}` cannot be {value!r}; choose from {', '.join(CHOICES[key])}")
    return value.lower()


def _advice(key: str, kind: type[Table]) -> str:
    from difflib import get_close_matches  # a passed push does without it

    if key in Settings.__struct_fields__:
        return "it is a top-level key, so move it above the first [table]"
    [nearest] = get_close_matches(key, kind.__struct_fields__, n=1, cutoff=0)
    return f"the nearest known key is `{nearest}`. If it is from a newer release, upgrade git panel"
