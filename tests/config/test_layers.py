import json
import re
import runpy
import tomllib

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st

from panelkit.config.layers import merge, parse_layer, read_layer
from panelkit.config.schema import Check, SeatTable, Settings
from panelkit.model.errors import UsageError
from tests.support.sandbox import FIXTURES, ROOT, toml_file

TEAM = (FIXTURES / "config/team.toml").read_text()


def load(tmp_path, data):
    path = tmp_path / "c.toml"
    path.write_bytes(data.encode() if isinstance(data, str) else data)
    return merge([read_layer(path)])


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + TEAM,
        TEAM.replace("\n", "\r\n"),
        TEAM.replace("\n", "\r"),
        "# Our rules\n\n" + TEAM.replace("\n", "  \n\n"),
        re.sub(r"(?m)^\w+|^\[\[.*", lambda key: key[0].upper(), TEAM),
        re.sub(r'"(block|codex|max|commit|team)"', lambda word: word[0].title(), TEAM),
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(tmp_path, saved):
    settings = load(tmp_path, saved)
    assert settings == load(tmp_path, TEAM)
    assert (settings.board, settings.boards["team"].seats[0].effort, settings.partial) == ("team", "max", ("commit",))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("board = ", "not valid TOML"),
        ("min_vendor = 2", "unknown key `min_vendor`; the nearest known key is `min_vendors`"),
        (
            '[[boards.t.seats]]\nharness = "codex"\nmodle = "x"',
            "`boards.t.seats.modle`; the nearest known key is `model`",
        ),
        ('[[checks]]\nname = "t"\nrun = ["t"]\nstrict = true', "move it above the first [table]"),
        ('strict = "yes"', "strict: Expected `bool`, got `str`"),
        ('mode = "blok"', "choose from block, warn"),
        ("max_parts = 0", "max_parts: Expected `int` >= 1"),
        ('[[boards.t.seats]]\nmodel = "x"', "missing required field `harness`"),
        ('[[checks]]\nname = "t"\nrun = "pytest -q"', "checks[0].run: Expected `array`"),
        ('[[checks]]\nname = "t"\nrun = ["a"]\n[[checks]]\nname = "t"\nrun = ["b"]', "two checks are called"),
        ('mode = "block"\nMode = "warn"', "set twice"),
        ("strict = true".encode("utf-16"), "Save it as UTF-8"),
        ("#" * 200_001, "larger than 200 KB"),
    ],
    ids=lambda value: repr(value[:20]),
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, text, said):
    with pytest.raises(UsageError) as caught:
        load(tmp_path, text)
    assert "c.toml" in caught.value.message
    assert said in f"{caught.value.message} {caught.value.hint}"


def test_later_layers_replace_keys_and_boards_by_name():
    def board(harness):
        return {"seats": [{"harness": harness}]}

    first = {"strict": True, "exclude": ["a"], "boards": {"x": board("codex"), "y": board("codex")}}
    settings = merge([first, {"exclude": ["b"], "boards": {"y": board("claude")}}])
    assert (settings.strict, settings.exclude) == (True, ("b",))
    assert [table.seats[0].harness for table in settings.boards.values()] == ["codex", "claude"]


keys = st.sampled_from([*Settings.__struct_fields__, *SeatTable.__struct_fields__, "seats", "run", "x"])
values = st.recursive(
    st.booleans() | st.integers(-1, 3) | st.sampled_from(["", "codex", "WARN"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(keys, inner, max_size=2),
    max_leaves=6,
)


@given(st.dictionaries(keys, values, max_size=2))
def test_any_table_is_settings_or_a_clear_error(table):
    try:
        layer = parse_layer(toml_file(table), "c.toml")
    except UsageError as error:
        assert error.message.startswith("c.toml")
    else:
        assert layer.keys() == table.keys()
        assert isinstance(merge([layer]), Settings)


def test_the_published_schema_is_current_and_fits_a_real_file():
    published = (ROOT / "docs/panel.schema.json").read_text()
    assert published == runpy.run_path(ROOT / "docs/make_schemas.py")["schemas"]()["panel.schema.json"]
    jsonschema.validate(tomllib.loads(TEAM), json.loads(published))
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"bord": "x"}, json.loads(published))


def test_the_manuals_tables_of_keys_are_current():
    manual = (ROOT / "docs/reference/configuration.md").read_text()
    with_current_tables = runpy.run_path(ROOT / "docs/make_key_tables.py")["with_current_tables"]
    assert manual == with_current_tables(manual), "run: python docs/make_key_tables.py"
    fields = [*Settings.__struct_fields__, *SeatTable.__struct_fields__, *Check.__struct_fields__]
    assert [key for key in fields if f"| `{key}` |" not in manual] == []
