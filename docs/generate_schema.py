"""Write docs/panel.schema.json, the JSON Schema of `.panel.toml`."""

import json
from pathlib import Path

import msgspec

from panelkit.config.schema import Settings
from panelkit.spawn.traits import HARNESSES

TARGET = Path(__file__).with_name("panel.schema.json")


def schema() -> str:
    document = msgspec.json.schema(Settings)
    document["$defs"]["SeatTable"]["properties"]["harness"]["enum"] = list(HARNESSES)
    document = {"$schema": "https://json-schema.org/draft/2020-12/schema", **document}
    return json.dumps(document, indent=2) + "\n"


if __name__ == "__main__":
    TARGET.write_text(schema())
