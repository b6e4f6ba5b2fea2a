import pytest

from panelkit.config.boards import choose_board, pin_auto
from panelkit.config.load import load_config
from panelkit.git.repo import Repo
from panelkit.model.errors import ConfigError


@pytest.fixture
def config(sealed, repo, monkeypatch):
    monkeypatch.chdir(repo.path)
    return lambda **options: load_config(Repo.discover(), **options)


def put_on_path(box, *programs):
    for name in programs:
        (box.bin / name).symlink_to(box.bin / "false")


def names(choice):
    return [seat.name for seat in choice.board.seats]


def test_auto_seats_one_cli_per_vendor_and_names_the_missing_one(box, config):
    put_on_path(box, "claude", "agy", "gemini")
    choice = choose_board(config())
    assert (names(choice), choice.min_vendors) == (["claude", "agy"], 2)
    assert "openai" in choice.notices[0]


def test_a_pinned_auto_neither_shrinks_nor_grows_and_a_named_board_wins(box, config):
    pin_auto(config().store, ["codex"])
    put_on_path(box, "claude")
    choice = choose_board(config())
    assert (names(choice), choice.min_vendors) == (["codex"], 1)
    box.board("ann")
    assert names(choose_board(config())) == ["ann"]


def test_seat_flags_are_the_board_or_join_the_named_one(box, config):
    box.board("ann", "bob")
    alone = choose_board(config(), None, ["bob", "claude:opus@low", "claude"])
    assert names(alone) == ["bob", "claude", "claude-2"]
    assert (alone.board.seats[1].model, alone.board.seats[1].effort) == ("opus", "low")
    assert names(choose_board(config(), "test", ["codex"])) == ["ann", "bob", "codex"]


@pytest.mark.parametrize(("board", "seats", "said"), [("nope", [], "no board"), (None, ["claude:gpt-6"], "cannot run")])
def test_a_board_that_cannot_work_is_a_config_error(config, board, seats, said):
    with pytest.raises(ConfigError, match=said):
        choose_board(config(), board, seats)


def test_relative_commands_start_at_the_root(box, repo, config):
    repo.write({"tools/review.py": ""})
    box.board({"harness": "command", "command": ["./bin/python", "tools/review.py", "tree/x"]})
    (seat,) = choose_board(config()).board.seats
    assert seat.command == (f"{repo.path}/bin/python", f"{repo.path}/tools/review.py", "tree/x")


def test_the_order_of_the_layers(box, repo, config, monkeypatch):
    box.board("ann", max_parts=1, max_rounds=1, min_vendors=1, budget_tokens=1)
    repo.commit({".panel.toml": "max_rounds = 2\nmin_vendors = 2\nbudget_tokens = 2"})
    repo.push(expect=0)
    repo.write({".git/panel/config.toml": "min_vendors = 3\nbudget_tokens = 3", "env.toml": "budget_tokens = 4"})
    repo.write({"flag.toml": "budget_tokens = 5"})
    monkeypatch.setenv("PANEL_CONFIG", "env.toml")
    settings = config().settings
    assert (settings.max_parts, settings.max_rounds, settings.min_vendors, settings.budget_tokens) == (1, 2, 3, 4)
    assert config(file=repo.path / "flag.toml").settings.budget_tokens == 5
