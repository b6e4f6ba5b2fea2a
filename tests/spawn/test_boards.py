import pytest

from panelkit.spawn import BoardError, available_panel_legs
from panelkit.spawn.seats import BUILTIN_BOARDS, builtin_board, missing_vendors, validate_board
from tests.spawn.helpers import install


def harnesses(board):
    return [seat.harness for seat in board.seats]


def test_one_cli_is_seated_for_each_vendor_on_path(box):
    assert available_panel_legs() == []
    assert builtin_board("auto").seats == ()
    for name in ("gemini", "claude"):
        install(box, name, "")
    assert harnesses(builtin_board("auto")) == ["claude", "gemini"]
    assert missing_vendors(available_panel_legs()) == ["openai"]
    install(box, "agy", "")
    assert available_panel_legs() == ["claude", "agy"]
    assert harnesses(builtin_board("solo")) == ["claude"]
    assert harnesses(builtin_board("auto", ["codex"])) == ["codex"]


def test_code_review_never_shrinks_to_what_is_installed():
    board = builtin_board("code-review", ["gemini"])
    assert harnesses(board) == ["codex", "claude", "gemini"]
    assert {seat.effort for seat in board.seats} == {"max"}


@pytest.mark.parametrize("name", BUILTIN_BOARDS)
def test_every_built_in_board_is_valid(name):
    board = builtin_board(name, ["codex", "claude"])
    validate_board(board)
    assert board.name == name


def test_a_small_board_keeps_every_lens():
    lenses = [seat.lens for seat in builtin_board("doc-edit", ["codex", "claude", "agy"]).seats]
    assert builtin_board("doc-edit", ["codex"]).seats[0].lens == " ".join(lenses)


def test_an_unknown_name_lists_the_boards():
    with pytest.raises(BoardError, match="code-review"):
        builtin_board("codereview")


def test_copilot_brings_a_board_that_was_not_pinned_up_to_two_vendors(box):
    boards = []
    for program in ("copilot", "codex", "gemini"):
        install(box, program, "")
        boards.append([seat.spec for seat in builtin_board("auto").seats])
    assert boards == [["copilot:gpt", "copilot:claude"], ["codex", "copilot:claude"], ["codex", "gemini"]]


def test_a_pinned_copilot_keeps_its_vendors_place():
    board = builtin_board("code-review", ["claude", "copilot:gpt"])
    assert [seat.name for seat in board.seats] == ["copilot-gpt", "claude", "agy"]
