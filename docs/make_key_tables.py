"""Write the tables of keys in reference/configuration.md from the schema: python docs/make_key_tables.py"""

import json
import re
from pathlib import Path
from typing import Any

import msgspec

from panelkit.config.schema import Settings

PAGE = Path(__file__).parent / "reference/configuration.md"
TABLE = re.compile(r"(?P<marker><!-- generated from (?P<record>\w+) -->\n)(\|.*\n)*")


def _default(key: dict[str, Any]) -> str:
    if "default" not in key:
        return "required"
    value = key["default"]
    if value is None or value == "" or isinstance(value, dict):
        return ""
    if isinstance(value, list | tuple):
        return ", ".join(f"`{item}`" for item in value)
    return f"`{json.dumps(value)}`"


def _table(record: dict[str, Any]) -> str:
    rows = ["| Key | Default | Meaning |", "|---|---|---|"]
    for name, key in record["properties"].items():
        rows.append(f"| `{name}` | {_default(key)} | {key['description']} |")
    return "\n".join(rows) + "\n"


def with_current_tables(text: str) -> str:
    records = msgspec.json.schema(Settings)["$defs"]
    return TABLE.sub(lambda match: match["marker"] + _table(records[match["record"]]), text)


if __name__ == "__main__":
    PAGE.write_text(with_current_tables(PAGE.read_text("utf-8")), encoding="utf-8")
