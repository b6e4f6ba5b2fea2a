"""Write decision.schema.json from the records themselves: python docs/make_schema.py"""

from pathlib import Path

import msgspec

from panelkit.model.decision import Decision
from panelkit.report import document

TARGET = Path(__file__).with_name("decision.schema.json")


def schema() -> str:
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "A decision of git panel"}
    return document.render({**head, **msgspec.json.schema(Decision)})


if __name__ == "__main__":
    TARGET.write_text(schema(), encoding="utf-8")
