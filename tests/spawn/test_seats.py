import pytest
from hypothesis import given
from hypothesis import strategies as st

from panelkit.spawn import Board, BoardError, Seat
from panelkit.spawn.seats import (
    answering_vendor,
    can_read_files,
    is_confined,
    is_other_model,
    needs_proof,
    validate_board,
    vendor_of,
)

URL = "http://127.0.0.1:1/v1"


@pytest.mark.parametrize(
    ("spec", "seat"),
    [
        ("codex", Seat("codex")),
        ("claude@max", Seat("claude", effort="max")),
        ("claude:opus@low", Seat("claude", "opus", "low")),
        ("openai:qwen3:8b", Seat("openai", "qwen3:8b")),
        ("opencode:vertex/claude-opus@20260801", Seat("opencode", "vertex/claude-opus@20260801")),
    ],
)
def test_specs_round_trip(spec, seat):
    assert Seat.parse(spec) == seat
    assert seat.spec == spec


@pytest.mark.parametrize(
    ("seat", "vendor"),
    [
        (Seat("codex"), "openai"),
        (Seat("claude-tui"), "anthropic"),
        (Seat("agy", "claude-sonnet-5"), "anthropic"),
        (Seat("opencode", "openrouter/google/gemini-4"), "google"),
        (Seat("opencode", "openai/brand-new"), "openai"),
        (Seat("opencode", "openai/qwen3"), "alibaba"),
        (Seat("openai", "us.anthropic.claude-opus-5-v1:0"), "anthropic"),
        (Seat("openai", "arn:aws:bedrock:eu-west-1:1:inference-profile/eu.meta.llama4-scout"), "meta"),
        (Seat("openai", "openai.gpt-oss-120b-1:0"), "openai"),
        (Seat("openai", "mistral.voxtral-small"), "mistral"),
        (Seat("openai", "publishers/anthropic/models/claude-opus-5@20260801"), "anthropic"),
        (Seat("openai", "databricks-claude-sonnet-5"), "anthropic"),
        (Seat("omnigent", "claude-sdk/house-model"), "anthropic"),
        (Seat("openai", "azure-o3"), "openai"),
        (Seat("openai", "DeepSeek-R1-Distill-Qwen-7B"), "deepseek"),
        (Seat("omnigent", "openai-agents/house-model"), "unknown"),
        (Seat("openai", "gpt-oss:20b", vendor=" House"), "house"),
        (Seat("command"), "unknown"),
    ],
)
def test_vendor_comes_from_the_key_then_the_model_then_the_harness(seat, vendor):
    assert vendor_of(seat) == vendor


@pytest.mark.parametrize(
    ("seat", "answered", "vendor", "is_other"),
    [
        (Seat("openai", "claude-opus-5"), "gpt-5.5", "openai", True),
        (Seat("openai", "claude-opus-5", vendor="anthropic"), "gpt-5.5", "openai", True),
        (Seat("openai", "claude-opus-5"), "house-7b", "unknown", True),
        (Seat("openai", "us.anthropic.claude-opus-5-v1:0"), "claude-opus-5", "anthropic", False),
        (Seat("openai", "gpt-oss", vendor="house"), "gpt-oss", "house", False),
        (Seat("claude"), "glm-5", "zhipu", False),
        (Seat("claude"), "house-7b", "unknown", False),
        (Seat("codex"), None, "openai", False),
    ],
)
def test_the_vendor_that_counts_made_the_model_that_answered(seat, answered, vendor, is_other):
    assert (answering_vendor(seat, answered), is_other_model(seat.model, answered)) == (vendor, is_other)


def test_what_a_seat_can_do():
    assert [needs_proof(s) for s in (Seat("codex"), Seat("command"), Seat("codex", proof=False))] == [
        True,
        False,
        False,
    ]
    readers = (Seat("codex"), Seat("command", proof=True), Seat("command", reads_files=True))
    others = (Seat("openai"), Seat("omnigent"), Seat("command"), Seat("codex", fallback=Seat("openai")))
    assert all(map(can_read_files, readers))
    assert not any(map(can_read_files, others))
    assert not any(is_confined(Seat(harness)) for harness in ("command", "agy", "omnigent"))


def test_colliding_names_are_numbered_around_those_already_taken():
    seats = [Seat("codex"), Seat("codex", name="Codex"), Seat("claude", name="codex-2")]
    assert [seat.name for seat in Board("b", seats).seats] == ["codex", "Codex-3", "codex-2"]


@given(st.lists(st.sampled_from(["a", "A", "a-2", "a-3", "a-2-2", "b"]), max_size=8))
def test_no_two_seats_share_a_folder(names):
    board = Board("b", [Seat("codex", name=name) for name in names])
    assert len({seat.name.lower() for seat in board.seats}) == len(names)
    assert Board("b", board.seats) == board


@pytest.mark.parametrize(
    ("seat", "words"),
    [
        (Seat("cluade"), "did you mean 'claude'"),
        (Seat("codex", effort="hihg"), "did you mean 'high'"),
        (Seat("codex", auth="key"), "subscription, api_key"),
        (Seat("claude", "gpt-6"), "use codex:gpt-6"),
        (Seat("codex", "opus"), "use claude:opus"),
        (Seat("command"), "needs `command`"),
        (Seat("opencode"), "needs `model`"),
        (Seat("openai", "m"), "needs `url`"),
        (Seat("omnigent", "m", url="localhost:80"), "http://"),
        (Seat("codex", name="../up"), "a name has"),
        (Seat("codex", name="a/b"), "a name has"),
        (Seat("codex", timeout=0), "above 0"),
        (Seat("codex", timeout=float("nan")), "above 0"),
        (Seat("codex", "--yolo"), "is an option"),
        (Seat("codex", pass_env=["GIT_DIR"]), "GIT_"),
        (Seat("codex", fallback=Seat("opencode")), "the fallback of seat 'codex'"),
    ],
)
def test_what_cannot_work_is_refused_with_its_remedy(seat, words):
    with pytest.raises(BoardError, match=words):
        validate_board(Board("b", [seat]))


def test_an_empty_board_and_a_command_in_one_string_are_refused():
    with pytest.raises(BoardError, match="has no seats"):
        validate_board(Board("b", []))
    with pytest.raises(BoardError, match="list of words"):
        Seat("command", command="./review --all")


def test_models_that_nobody_has_heard_of_are_welcome():
    seats = [Seat("claude", "fable-9"), Seat("codex", "qwen4"), Seat("agy", "gpt-oss"), Seat("openai", "x", url=URL)]
    seats += [Seat("codex", "us.anthropic.claude-opus-5"), Seat("claude", "corp-gpt")]  # through a gateway
    assert validate_board(Board("b", seats)) is None
