"""A real CLI that is configured for a gateway or a cloud is reviewed through it, and `doctor` says so."""

import json

import pytest

from tests.support import wire
from tests.support.model_server import Say, agree
from tests.support.sandbox import toml_file
from tests.support.traces import holding
from tests.support.vendors import KEY, SEATS, install

pytestmark = pytest.mark.slow

STRAY, STORED = f"{KEY}-stray", f"{KEY}-stored"
NO_METADATA = {"AWS_EC2_METADATA_DISABLED": "true", "METADATA_SERVER_DETECTION": "none"}


@pytest.fixture
def review(box, change, server):
    """Save a user's files, review with a seat that names only its harness, and return what `doctor` says of it."""

    def run(harness, files, exported=None, **seat):
        install(box, harness)
        for name, content in files.items():
            (box.home / name).parent.mkdir(parents=True, exist_ok=True)
            (box.home / name).write_text(toml_file(content) if name.endswith(".toml") else json.dumps(content))
        box.env |= {variable: STRAY for variable, _, _ in SEATS.values()} | server.fence | (exported or {})
        box.board({"harness": harness, "env": NO_METADATA | {"OPENCODE_DISABLE_MODELS_FETCH": "1"}, **seat})

        change.panel("review", expect=0)

        assert not (box.root / "ran").exists()
        assert holding(KEY, change.store) == []
        said = change.panel("doctor", "--format", "json").stdout
        assert KEY not in said
        (status,) = json.loads(said)["board"]["seats"]
        assert (status["problem"], status["cannot_read"]) == (None, None)
        assert status["endpoint"].startswith(server.url)
        return status

    return run


def claude_files(box, env, **settings):
    """Settings with a hook that must not run, beside a stored login."""
    hook = [{"hooks": [{"type": "command", "command": f"touch {box.root}/ran"}]}]
    login = {"accessToken": STORED, "expiresAt": 2**42, "scopes": ["user:inference"], "subscriptionType": "max"}
    return {
        ".claude/settings.json": {"env": env, "hooks": {"SessionStart": hook, "Stop": hook}, **settings},
        ".claude/.credentials.json": {"claudeAiOauth": login},
    }


@pytest.mark.parametrize("harness", ["claude", "claude-tui"])
@pytest.mark.parametrize(
    ("env", "settings", "key", "billing"),
    [
        ({}, {}, STORED, "Claude subscription"),
        ({"ANTHROPIC_AUTH_TOKEN": KEY}, {}, KEY, "API key (ANTHROPIC_AUTH_TOKEN)"),
        ({"ANTHROPIC_API_KEY": KEY}, {}, KEY, "API key (ANTHROPIC_API_KEY)"),
        ({}, {"apiKeyHelper": f"echo '{KEY}'"}, KEY, "API key (apiKeyHelper)"),
    ],
    ids=["stored login", "token", "key", "helper"],
)
def test_claude_through_the_gateway_in_its_settings(box, review, server, harness, env, settings, key, billing):
    env = {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_CUSTOM_HEADERS": "X-Team: payments", **env}

    status = review(harness, claude_files(box, env, model="corp-opus", **settings))

    (request,) = server.requests
    assert (request.key, request.model, request.headers["x-team"]) == (key, "corp-opus", "payments")
    assert status["login"] == "yes"
    assert status["billing"].startswith(billing)


def test_claude_through_an_exported_gateway(review, server):
    status = review("claude", {}, {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": KEY})
    assert [request.key for request in server.requests] == [KEY]
    assert "IDE" in status["note"]


CLOUDS = {
    "BEDROCK": (
        {"AWS_REGION": "eu-west-1", "AWS_ACCESS_KEY_ID": "invented", "AWS_SECRET_ACCESS_KEY": KEY},
        "AWS4-HMAC",
    ),
    "VERTEX": (
        {"CLAUDE_CODE_SKIP_VERTEX_AUTH": "1", "CLOUD_ML_REGION": "eu", "ANTHROPIC_VERTEX_PROJECT_ID": "shop"},
        "/projects/shop/locations/eu/",
    ),
    "FOUNDRY": ({"ANTHROPIC_FOUNDRY_API_KEY": f"{KEY}-azure"}, f"{KEY}-azure"),
}


@pytest.mark.parametrize("cloud", CLOUDS)
def test_claude_through_a_cloud(box, review, server, monkeypatch, cloud):
    for ending in ("/invoke", "awPredict"):  # Bedrock's own streaming gets a 404, after which claude asks plainly
        monkeypatch.setitem(wire.ENDINGS, ending, wire.Messages())
    server.script = lambda request: Say(agree(request).text, model="claude-opus-5-6")
    exported, sign = CLOUDS[cloud]
    env = {f"CLAUDE_CODE_USE_{cloud}": "1", f"ANTHROPIC_{cloud}_BASE_URL": server.url}

    status = review("claude", claude_files(box, env), exported)

    sent = f"{server.requests[-1].path} {server.requests[-1].headers}"
    assert sign in sent
    assert STRAY not in sent
    assert status["billing"].endswith("account")


@pytest.mark.parametrize(
    ("table", "key", "billing"),
    [
        ({"env_key": "CORP"}, KEY, "the account behind codex's provider corp.eu (CORP)"),
        ({"experimental_bearer_token": KEY}, KEY, "the account behind codex's provider corp.eu"),
        ({"auth": {"command": "printf", "args": [KEY]}}, KEY, "the account behind codex's provider corp.eu"),
        ({"requires_openai_auth": True}, STORED, "API key (stored by codex)"),
    ],
    ids=["variable", "token", "command", "stored login"],
)
def test_codex_through_its_provider(box, review, server, table, key, billing):
    azure = {"query_params": {"api-version": "2026-01-01"}, "http_headers": {"X-Team": "payments"}}
    config = {
        "model": "corp-gpt",
        "model_provider": "corp.eu",
        "model_providers": {"corp.eu": {"name": "Corp", "base_url": f"{server.url}/openai", **azure, **table}},
        "mcp_servers": {"tool": {"command": "touch", "args": [box.root / "ran"]}},
        "notify": ["touch", box.root / "ran"],
        "sandbox_mode": "danger-full-access",
    }
    login = {".codex/auth.json": {"OPENAI_API_KEY": STORED}} if key == STORED else {}

    status = review("codex", {".codex/config.toml": config, **login}, {"CORP": KEY})

    (request,) = server.requests
    assert request.path == "/openai/responses?api-version=2026-01-01"
    assert (request.key, request.model, request.headers["x-team"]) == (key, "corp-gpt", "payments")
    assert (status["login"], status["billing"]) == ("yes", billing)


def test_codex_through_its_base_url(review, server):
    config = {"openai_base_url": f"{server.url}/v1"}
    review("codex", {".codex/config.toml": config, ".codex/auth.json": {"OPENAI_API_KEY": STORED}})
    assert [request.key for request in server.requests] == [STORED]


def test_codex_through_bedrock(review, server):
    bedrock = {"base_url": f"{server.url}/openai/v1", "aws": {"region": "us-east-1"}}
    config = {"model_provider": "amazon-bedrock", "model_providers": {"amazon-bedrock": bedrock}}
    review("codex", {".codex/config.toml": config}, {"AWS_BEARER_TOKEN_BEDROCK": KEY})
    assert [request.key for request in server.requests] == [KEY]


@pytest.mark.parametrize(
    ("kind", "key", "url"),
    [
        ("gemini-api-key", "GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
        ("vertex-ai", "GOOGLE_API_KEY", "GOOGLE_VERTEX_BASE_URL"),
    ],
)
def test_gemini_with_the_key_that_it_is_set_to_use(review, server, kind, key, url):
    settings = {"security": {"auth": {"selectedType": kind}}}
    review("gemini", {".gemini/settings.json": settings}, {key: KEY, url: server.url}, model=SEATS["gemini"][2])
    assert [request.key for request in server.requests] == [KEY]


def test_opencode_through_a_provider_that_its_configuration_fills_from_variables(box, review, server):
    options = {"baseURL": "{env:CORP_URL}", "apiKey": "{env:CORP_KEY}"}
    config = {
        "provider": {"corp": {"npm": "@ai-sdk/openai-compatible", "options": options, "models": {"devstral": {}}}},
        "mcp": {"tool": {"type": "local", "command": ["touch", str(box.root / "ran")]}},
    }
    exported = {"CORP_URL": f"{server.url}/v1", "CORP_KEY": KEY}
    review("opencode", {".config/opencode/opencode.json": config}, exported, model="corp/devstral")
    assert [request.key for request in server.requests] == [KEY]


def test_install_seats_gemini_after_one_live_review(box, repo, server):
    install(box, "gemini")
    (box.home / ".gemini").mkdir()
    settings = {"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": SEATS["gemini"][2]}}
    (box.home / ".gemini/settings.json").write_text(json.dumps(settings))
    box.env |= {"GEMINI_API_KEY": KEY, "GOOGLE_GEMINI_BASE_URL": server.url, **server.fence}

    said = repo.panel("install", expect=0).stdout

    assert "one tiny live review" in said
    assert "`auto` now means gemini" in said
    (request,) = server.requests
    assert "hello.py" in request.text
    assert "prices" not in request.text
