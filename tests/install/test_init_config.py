import re

import pytest

from panelkit.cli.commands.init import starter
from panelkit.config.layers import merge, parse_layer


@pytest.mark.parametrize("harnesses", [[], ["claude"], ["codex", "claude", "agy"]])
def test_the_file_is_valid_as_written_and_with_every_suggestion_taken(tmp_path, harnesses):
    (tmp_path / "package.json").touch()
    text = starter(tmp_path, harnesses)
    written = merge([parse_layer(text, "starter")])
    assert [seat.harness for board in written.boards.values() for seat in board.seats] == harnesses
    assert not written.checks
    taken = merge([parse_layer(re.sub(r"^# (?=\w+ = |\[\[)", "", text, flags=re.M), "starter")])
    assert (taken.mode, taken.checks[0].run) == ("warn", ("npm", "test"))


def test_two_copilot_seats_get_their_models_and_names_of_their_own(tmp_path):
    written = merge([parse_layer(starter(tmp_path, ["copilot:gpt", "copilot:claude"]), "starter")])
    seats = [(seat.name, seat.harness, seat.model) for seat in written.boards["team"].seats]
    assert seats == [("copilot-gpt", "copilot", "gpt"), ("copilot-claude", "copilot", "claude")]
