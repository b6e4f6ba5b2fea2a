import json
import runpy

import jsonschema
import msgspec
import pytest

from panelkit.model.decision import Decision
from panelkit.report import render
from panelkit.report.escape import UNSAFE
from tests.report.samples import HOSTILE, blocked, everything
from tests.support.sandbox import ROOT

PUBLISHED = (ROOT / "docs/decision.schema.json").read_text(encoding="utf-8")


def test_json_is_safe_to_print_and_loses_nothing():
    decision = everything(HOSTILE + "\U000e0041\x7f")
    text = render(decision, "json")
    assert set(UNSAFE.findall(text)) == {"\n"}
    assert msgspec.json.decode(text, type=Decision) == decision


def test_the_published_schema_is_that_of_the_records():
    current = runpy.run_path(str(ROOT / "docs/make_schemas.py"))["schemas"]()["decision.schema.json"]
    assert json.loads(PUBLISHED) == json.loads(current), "run: python docs/make_schemas.py"


def test_the_schema_tells_a_decision_from_other_json():
    validator = jsonschema.Draft202012Validator(json.loads(PUBLISHED))
    validator.validate(json.loads(render(everything("x"), "json")))
    with pytest.raises(jsonschema.ValidationError):
        validator.validate(json.loads(render(blocked(outcome="maybe"), "json")))


def test_the_docs_name_every_field():
    page = (ROOT / "docs/reference/reports.md").read_text(encoding="utf-8")
    fields = {name for record in json.loads(PUBLISHED)["$defs"].values() for name in record["properties"]}
    assert {name for name in fields if f"`{name}`" not in page} == set()
