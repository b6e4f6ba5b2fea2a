"""What is handed on of the route that a user's CLI is configured for. tests/contract/ tries the real programs."""

import json
import threading
from pathlib import Path

import pytest

from panelkit.spawn import Seat
from panelkit.spawn.harnesses import Call, Failure, Harnesses, child_environment
from panelkit.spawn.harnesses.user_config import parse_json
from panelkit.spawn.probe import probe
from tests.spawn.helpers import leg_of
from tests.support.sandbox import toml_file
from tests.support.transcripts import StandIn

GATEWAY, OTHER = "http://127.0.0.1:1/gateway", "http://127.0.0.1:1/other"
SECRET, STRAY = "invented-for-the-gateway", "invented-and-lying-around"
CLAUDE, CODEX, GEMINI = ".claude/settings.json", ".codex/config.toml", ".gemini/settings.json"
OPENCODE = ".config/opencode/opencode.jsonc"


@pytest.fixture(autouse=True)
def stray_keys(sealed, monkeypatch):
    names = "ANTHROPIC_API_KEY OPENAI_API_KEY GEMINI_API_KEY GOOGLE_API_KEY AWS_SECRET_ACCESS_KEY AZURE_CLIENT_SECRET"
    for name in names.split():
        monkeypatch.setenv(name, STRAY)


def save(name, settings, folder=None):
    path = (folder or Path.home()) / name
    path.parent.mkdir(parents=True, exist_ok=True)
    if not isinstance(settings, str):
        settings = toml_file(settings) if name.endswith(".toml") else json.dumps(settings)
    path.write_text(settings)


def connection(spec, **keys):
    harness, _, model = spec.partition(":")
    seat, folder = Seat(harness, model or None, **keys), Path.home()
    driver = Harnesses()(harness)
    env = child_environment(seat, driver.inherits)
    return driver.connection(Call(seat, "", folder, folder, env, 1, threading.Event()))


def strays(found):
    return [name for name, value in found.env.items() if value == STRAY]


def provider(**table):
    return {"model_provider": "corp", "model_providers": {"corp": {"name": "Corp", "base_url": GATEWAY, **table}}}


def gemini_login(kind):
    return {"security": {"auth": {"selectedType": kind}}}


@pytest.mark.parametrize("spec", ["claude", "codex", "gemini", "opencode:anthropic/claude-opus"])
def test_without_a_route_no_key_is_handed_on(spec, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_AUTH_TOKEN", STRAY)
    monkeypatch.setenv("ANTHROPIC_BASE_URL", "https://api.anthropic.com/")
    assert strays(connection(spec)) == []


def test_claude_gets_its_route_and_nothing_else_of_its_settings():
    route = {"ANTHROPIC_BASE_URL": GATEWAY, "ANTHROPIC_AUTH_TOKEN": SECRET, "CLAUDE_CODE_CLIENT_CERT": "/cert.pem"}
    other = {"CLAUDE_CODE_EFFORT_LEVEL": "low", "NODE_OPTIONS": "--require=x", "GITHUB_TOKEN": STRAY}
    save(CLAUDE, {"env": route | other, "model": "corp-opus", "hooks": {"Stop": []}, "enabledPlugins": {"a": True}})
    found = connection("claude")
    assert (found.endpoint, found.env, found.settings) == (GATEWAY, route, {"model": "corp-opus"})
    assert (found.billing, found.only_exported) == ("API key (ANTHROPIC_AUTH_TOKEN)", False)


@pytest.mark.parametrize(
    ("switch", "value", "given"),
    [
        ("BEDROCK", 1, ["AWS_SECRET_ACCESS_KEY"]),
        ("FOUNDRY", True, ["AZURE_CLIENT_SECRET"]),
        ("VERTEX", "1", []),
        ("BEDROCK", "0", []),
    ],
)
def test_a_cloud_gets_its_own_credentials_only(switch, value, given):
    save(CLAUDE, {"env": {f"CLAUDE_CODE_USE_{switch}": value}})
    assert strays(connection("claude")) == given


def test_an_exported_key_goes_to_a_gateway_only_where_it_is_meant_for_it(monkeypatch):
    save(CLAUDE, {"env": {"ANTHROPIC_BASE_URL": GATEWAY}})
    assert strays(connection("claude")) == ["ANTHROPIC_API_KEY"]  # claude has no other login

    save(".claude.json", {"oauthAccount": {}})
    assert strays(connection("claude")) == []

    save(CLAUDE, {})
    monkeypatch.setenv("ANTHROPIC_BASE_URL", GATEWAY)
    assert strays(connection("claude")) == ["ANTHROPIC_API_KEY"]
    assert connection("claude").only_exported


def test_a_helper_gets_the_variables_that_it_names(monkeypatch):
    monkeypatch.setenv("VAULT_TOKEN", SECRET)
    save(CLAUDE, {"apiKeyHelper": 'fetch-key "${VAULT_TOKEN}"', "env": {"VAULT_ADDR": GATEWAY}})
    found = connection("claude")
    assert (found.env["VAULT_TOKEN"], found.env["VAULT_ADDR"], strays(found)) == (SECRET, GATEWAY, [])


def test_an_administrators_gateway_counts(box, monkeypatch):
    monkeypatch.setattr("panelkit.spawn.harnesses.claude._MANAGED", [box.root / "etc"])
    save("etc/managed-settings.d/10-route.json", {"env": {"ANTHROPIC_BASE_URL": GATEWAY}}, box.root)
    save(CLAUDE, {"env": {"ANTHROPIC_BASE_URL": OTHER}})
    assert connection("claude").endpoint == GATEWAY


ROUTED = {
    "claude": (CLAUDE, {"env": {"ANTHROPIC_BASE_URL": GATEWAY, "ANTHROPIC_AUTH_TOKEN": SECRET}}),
    "codex": (CODEX, provider(experimental_bearer_token=SECRET)),
}


@pytest.mark.parametrize("harness", ROUTED)
def test_a_gateways_token_does_not_follow_a_seat_to_another_endpoint(harness):
    save(*ROUTED[harness])
    elsewhere = connection(harness, url=OTHER)
    assert elsewhere.endpoint == OTHER
    assert SECRET not in str([elsewhere.env, elsewhere.settings])
    assert SECRET in connection(harness, url=GATEWAY + "/").env.values()


@pytest.mark.parametrize("harness", ROUTED)
def test_a_seats_own_key_replaces_the_token_and_still_goes_to_the_gateway(harness):
    save(*ROUTED[harness])
    found = connection(harness, auth="api_key")
    assert found.endpoint == GATEWAY
    assert SECRET not in str([found.env, found.settings])


@pytest.mark.parametrize(
    ("harness", "name", "settings"),
    [
        ("claude", CLAUDE, {"env": {"ANTHROPIC_BASE_URL": GATEWAY, "ANTHROPIC_AUTH_TOKEN": SECRET}}),
        ("claude", CLAUDE, {"env": {"ANTHROPIC_CUSTOM_HEADERS": f"X-Auth: Bearer {SECRET}"}}),
        ("codex", CODEX, provider(experimental_bearer_token=SECRET)),
        ("codex", CODEX, provider(http_headers={"X-Auth": SECRET})),
        ("codex", CODEX, provider(env_key="CORP")),
    ],
)
def test_a_routes_secret_is_on_no_command_line_and_comes_back_masked(box, harness, name, settings, monkeypatch):
    monkeypatch.setenv("CORP", SECRET)
    save(name, settings)
    program = StandIn(box, harness, stdout="", stderr=f"bad token {SECRET}\n", code=1)

    leg = leg_of(Seat(harness))

    assert SECRET not in " ".join([*program.call["argv"], leg.log, leg.detail])
    assert "bad token [masked]" in leg.detail


@pytest.mark.parametrize(("harness", "name"), [("claude", CLAUDE), ("codex", CODEX), ("gemini", GEMINI)])
def test_settings_that_cannot_be_read_stop_the_seat_and_are_no_outage(box, harness, name):
    save(name, "[broken")
    program = StandIn(box, harness)

    leg = leg_of(Seat(harness))

    assert (leg.status, leg.outage, program.call) == ("ERROR", False, None)
    assert name in leg.remedy
    assert probe(Seat(harness)).problem == leg.detail


@pytest.mark.parametrize(
    ("harness", "name", "settings"),
    [
        ("claude", CLAUDE, {"env": {"ANTHROPIC_BASE_URL": "http://[oops"}, "apiKeyHelper": ["a"]}),
        ("claude", CLAUDE, {"env": ["a"]}),
        ("claude", ".claude.json", '{"half": '),
        ("codex", CODEX, {"openai_base_url": 5, "model_catalog_json": 5}),
        ("codex", CODEX, provider(env_http_headers={"X": ["a"]})),
    ],
)
def test_odd_values_are_left_for_the_cli_to_judge(box, harness, name, settings):
    save(name, settings)
    StandIn(box, harness)
    assert probe(Seat(harness)).problem in (None, "claude is logged out")


def test_settings_as_people_save_them_are_read():
    save(CLAUDE, f'\ufeff{{\r\n // ours\r\n "env": {{"ANTHROPIC_BASE_URL": "{GATEWAY}", /* x */ }},\r\n}}')
    assert connection("claude").endpoint == GATEWAY
    assert parse_json('{"a": "x,] // \\" /* y */"}') == {"a": 'x,] // " /* y */'}
    assert parse_json(" \n") == {}


@pytest.mark.parametrize(
    ("harness", "name", "settings"),
    [
        ("claude", CLAUDE, {"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}),
        ("codex", CODEX, {"model_provider": "amazon-bedrock"}),
        ("gemini", GEMINI, gemini_login("vertex-ai")),
    ],
)
def test_a_seats_key_does_not_go_round_a_cloud(harness, name, settings):
    save(name, settings)
    with pytest.raises(Failure, match="would go round"):
        connection(harness, auth="api_key")


@pytest.mark.parametrize(
    ("spec", "name", "settings"),
    [
        ("claude", ".claude/settings.local.json", {"env": {"ANTHROPIC_BASE_URL": GATEWAY}}),
        ("claude", CLAUDE, {"env": {"CLAUDE_CODE_USE_VERTEX": "1"}}),
        ("gemini", ".gemini/.env", f'export GOOGLE_GEMINI_BASE_URL="{GATEWAY}"\n'),
        ("opencode:corp/big", "opencode.json", {"provider": {"corp": {"options": {"baseURL": GATEWAY}}}}),
    ],
)
def test_a_projects_route_is_neither_followed_nor_gone_round(box, monkeypatch, spec, name, settings):
    project = box.root / "project"
    (project / ".git").mkdir(parents=True)
    (project / "src").mkdir()
    monkeypatch.chdir(project / "src")
    save(name, "[broken", project)
    connection(spec)

    save(name, settings, project)

    with pytest.raises(Failure, match="does not obey a project's files"):
        connection(spec)
    assert connection(spec, url=OTHER).endpoint == OTHER


def test_codex_takes_the_provider_of_its_profile():
    save(CODEX, {"model_providers": provider()["model_providers"], "mcp_servers": {"a": {"command": "a"}}})
    save(".codex/work.config.toml", {"model_provider": "corp", "model": "corp-gpt"})
    assert connection("codex").settings == {}
    assert connection("codex", args=["--profile=work"]).settings == {"model": "corp-gpt", **provider()}


def test_a_provider_whose_key_is_missing_is_logged_out(box):
    save(CODEX, provider(env_key="CORP_KEY", base_url="http://ann:hush@127.0.0.1:1/v1?key=hush"))
    StandIn(box, "codex")
    found = probe(Seat("codex"))
    assert (found.login, found.remedy, found.endpoint) == ("no", "export CORP_KEY", "http://127.0.0.1:1/v1")


@pytest.mark.parametrize(
    ("kind", "given"),
    [("gemini-api-key", ["GEMINI_API_KEY"]), ("vertex-ai", ["GOOGLE_API_KEY"]), ("oauth-personal", [])],
)
def test_gemini_gets_the_key_that_it_is_set_to_use(kind, given):
    save(GEMINI, gemini_login(kind))
    found = connection("gemini")
    assert strays(found) == given
    assert bool(found.note) == (kind == "oauth-personal")


def test_opencode_is_not_run_without_the_variable_that_holds_its_gateway(monkeypatch):
    save(OPENCODE, {"provider": {"anthropic": {"options": {"baseURL": "{env:CORP_URL}/v1"}}}})
    with pytest.raises(Failure, match="CORP_URL"):
        connection("opencode:anthropic/claude-opus")
    monkeypatch.setenv("CORP_URL", GATEWAY)
    assert connection("opencode:anthropic/claude-opus").endpoint == f"{GATEWAY}/v1"
