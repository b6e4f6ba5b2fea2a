"""Write the JSON Schemas from the records themselves: python docs/make_schemas.py"""

from pathlib import Path
from typing import Any

import msgspec

from panelkit.config.schema import Settings
from panelkit.model.decision import Decision
from panelkit.report.escape import as_json
from panelkit.spawn.seats import HARNESSES


def _text(title: str, schema: dict[str, Any]) -> str:
    return as_json({"$schema": "https://json-schema.org/draft/2020-12/schema", "title": title, **schema})


def schemas() -> dict[str, str]:
    settings = msgspec.json.schema(Settings)
    settings["$defs"]["SeatTable"]["properties"]["harness"]["enum"] = list(HARNESSES)
    return {
        "decision.schema.json": _text("A decision of git panel", msgspec.json.schema(Decision)),
        "panel.schema.json": _text("The configuration of git panel", settings),
    }


if __name__ == "__main__":
    for name, text in schemas().items():
        Path(__file__).with_name(name).write_text(text, encoding="utf-8")
