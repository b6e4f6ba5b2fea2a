import pytest

from panelkit.spawn import Seat
from panelkit.spawn.harnesses import child_environment
from panelkit.spawn.invoke import LOG_LIMIT, REPLY_LIMIT
from tests.spawn.helpers import leg_of, sh

KEYS = ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY", "HOUSE_KEY")


@pytest.fixture(autouse=True)
def crowded(sealed, monkeypatch):
    for name in (*KEYS, "GIT_DIR", "GITHUB_TOKEN", "SSH_AUTH_SOCK", "WANTED", "LC_TIME", "https_proxy"):
        monkeypatch.setenv(name, f"value-of-{name}")


def test_a_reviewer_sees_the_allow_list_and_what_its_seat_names(box):
    leg = leg_of(sh("env; echo AGREE", pass_env=["WANTED"], env={"LOGIN_FOLDER": "~/work"}))
    seen = dict(line.partition("=")[::2] for line in leg.text.splitlines())
    assert {name for name, value in seen.items() if "value-of" in value} == {"WANTED", "LC_TIME", "https_proxy"}
    assert not [name for name in seen if name.startswith("GIT_") or name in KEYS]
    assert seen["LOGIN_FOLDER"] == str(box.home / "work")


@pytest.mark.parametrize(
    ("seat", "keys"),
    [
        (Seat("claude"), []),
        (Seat("openai", key_env="HOUSE_KEY"), []),
        (Seat("claude", auth="api_key"), ["ANTHROPIC_API_KEY"]),
        (Seat("agy", "claude-opus", auth="api_key"), ["GEMINI_API_KEY"]),
        (Seat("opencode", "openai/gpt-6", auth="api_key"), ["OPENAI_API_KEY"]),
        (Seat("openai", "anthropic/claude-opus", auth="api_key", key_env="HOUSE_KEY"), ["HOUSE_KEY"]),
        (Seat("command", auth="api_key"), []),
    ],
)
def test_only_a_seat_that_asks_gets_a_key_and_only_its_own(seat, keys):
    assert [name for name in KEYS if name in child_environment(seat)] == keys


def test_version_managers_and_certificates_keep_their_variables_but_not_their_tokens(monkeypatch):
    kept = ["ASDF_DATA_DIR", "ASDF_NODEJS_VERSION", "MISE_DATA_DIR", "VOLTA_HOME", "NODE_USE_SYSTEM_CA"]
    for name in [*kept, "MISE_GITHUB_TOKEN"]:
        monkeypatch.setenv(name, "wanted")
    assert sorted(name for name, value in child_environment(Seat("codex")).items() if value == "wanted") == sorted(kept)


def test_a_key_that_we_passed_comes_back_masked():
    seat = sh("echo $HOUSE_KEY; echo bad $HOUSE_KEY >&2; exit 1", auth="api_key", key_env="HOUSE_KEY")
    leg = leg_of(seat)
    assert (leg.text, leg.log, leg.detail) == ("[masked]\n", "bad [masked]\n", "exit code 1: bad [masked]")


def test_the_tail_of_a_flood_does_not_start_with_half_of_a_key():
    script = f"yes | head -c {REPLY_LIMIT}; printf $HOUSE_KEY; yes | head -c {LOG_LIMIT - 12}"
    leg = leg_of(sh(script, env={"HOUSE_KEY": "invented-for-this-test"}))
    assert leg.cause == "flooded"
    assert "this-test" not in leg.text


def test_a_password_or_a_key_in_the_seats_url_comes_back_masked():
    url = "https://me:open-sesame@model.test/v1?api-version=2026-01-01&api-key=invented-value"
    shown = "https://me:[masked]@model.test/v1?api-version=2026-01-01&api-key=[masked]\n"
    assert leg_of(sh(f"echo '{url}'; exit 1", url=url)).text == shown
