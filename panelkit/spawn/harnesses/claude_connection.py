"""How the user's own `claude` reaches its model. A review ignores its settings files, so we hand that part on."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..environment import NETWORK, api_key
from . import user_config as config
from .base import Call, Connection

_ENDPOINT = "https://api.anthropic.com"
_MANAGED = (Path("/etc/claude-code"), Path("/Library/Application Support/ClaudeCode"))
_PROJECT_FILES = (".claude/settings.local.json", ".claude/settings.json")


class Cloud(NamedTuple):
    """A provider that a CLAUDE_CODE_USE_* variable switches on."""

    name: str
    url_variable: str
    variables: str


_CLOUDS = {
    "BEDROCK": Cloud("Amazon Bedrock", "ANTHROPIC_BEDROCK_BASE_URL", config.AWS),
    "MANTLE": Cloud("Amazon Bedrock", "ANTHROPIC_BEDROCK_MANTLE_BASE_URL", config.AWS),
    "ANTHROPIC_AWS": Cloud("Claude Platform on AWS", "ANTHROPIC_AWS_BASE_URL", config.AWS),
    "VERTEX": Cloud("Google Vertex AI", "ANTHROPIC_VERTEX_BASE_URL", config.GOOGLE_CLOUD),
    "ANTHROPIC_GOOGLE_CLOUD": Cloud("Claude on Google Cloud", "ANTHROPIC_GOOGLE_CLOUD_BASE_URL", config.GOOGLE_CLOUD),
    "FOUNDRY": Cloud("Microsoft Foundry", "ANTHROPIC_FOUNDRY_BASE_URL", config.AZURE),
}

# Variables, by when they are handed on.
_ALWAYS = (
    rf"{NETWORK}|CLAUDE_CODE_(?:CLIENT_(?:CERT|KEY|KEY_PASSPHRASE)|CERT_STORE|HTTPS?_PROXY|PROXY_\w+"
    r"|ENABLE_PROXY_AUTH_HELPER|\w+_HELPER_TTL_MS)"
)
_KEYS = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")
_LOGIN = (
    r"CLAUDE_CODE_OAUTH_TOKEN|ANTHROPIC_(?:API_KEY|AUTH_TOKEN|PROFILE|CONFIG_DIR|FEDERATION_RULE_ID"
    r"|IDENTITY_TOKEN\w*|ORGANIZATION_ID|WORKSPACE_ID|SERVICE_ACCOUNT_ID)"
)
_ROUTE = (
    r"ANTHROPIC_(?:\w*BASE_URL|UNIX_SOCKET|CUSTOM_\w+|BETAS|\w*MODEL\w*|(?:AWS|BEDROCK|FOUNDRY|GOOGLE|VERTEX)_\w+)"
    rf"|CLAUDE_CODE_(?:USE_(?:{'|'.join(_CLOUDS)}|GATEWAY\w*)|SKIP_\w+_(?:AUTH|CREDENTIAL_CHECK)|EXTRA_BODY"
    r"|DISABLE_EXPERIMENTAL_BETAS|ATTRIBUTION_HEADER|MAX_(?:OUTPUT|CONTEXT)_TOKENS)"
    r"|CLOUD_ML_REGION|VERTEX_REGION_\w+|API_TIMEOUT_MS|DISABLE_PROMPT_CACHING\w*"
)
# A credential helper may need any variable of the settings, but for those that change what claude itself does.
_FOR_HELPERS = r"(?!ANTHROPIC_|CLAUDE|OTEL_|MCP_|GIT_|NODE_|BUN_|ENABLE_|DISABLE_|FORCE_|MAX_)\w+"

# Settings.
_HELPERS = (
    "apiKeyHelper",
    "awsAuthRefresh",
    "awsCredentialExport",
    "gcpAuthRefresh",
    "customHeadersHelper",
    "proxyAuthHelper",
)
_MODELS = ("model", "modelOverrides")  # a gateway or a cloud has its own names for them


def claude_connection(call: Call, subscription: str) -> Connection:
    """The user's route and login, unless the seat names another endpoint or brings its own key."""
    settings = _user_settings(call)
    configured = _variables(settings)
    variables = config.exported(call) | configured | config.seat_variables(call)
    env = config.matching(_ALWAYS, variables)

    if _has_own_endpoint(call, dict(os.environ) | configured):
        settings, configured, variables = {"proxyAuthHelper": settings.get("proxyAuthHelper")}, {}, dict(call.env)
    cloud, gateway = _cloud(variables), _gateway(variables)
    if not (cloud or gateway or call.seat.url):
        config.refuse_project_route(call, _PROJECT_FILES, _has_route, "copy its `env` to ~/.claude/settings.json")
    if cloud and call.seat.auth == "api_key":
        detail = f"claude is set up for {cloud.name}, which the seat's API key would go round"
        raise config.refusal(detail, "remove the seat's `auth`, or name the endpoint in its url")

    helpers = {name: settings[name] for name in _HELPERS if settings.get(name)}
    carried: dict[str, Any] = {}
    env |= config.matching("ANTHROPIC_CUSTOM_HEADERS", variables)
    if cloud or gateway:
        env |= config.matching(_ROUTE, variables)
        carried = {name: settings[name] for name in _MODELS if name in settings}
    if cloud:
        env |= config.matching(cloud.variables, variables)
    if api_key(call.seat):
        helpers.pop("apiKeyHelper", None)
    else:
        env |= config.matching(_LOGIN, configured)
        if gateway and not env.keys() & _KEYS:
            env |= _exported_gateway_keys(call, configured, helpers)
    if helpers:
        env |= config.matching(_FOR_HELPERS, configured) | config.named_in(json.dumps(helpers), variables)
    for name, command in helpers.items():  # a command may hold a secret, and anybody can read a command line
        env[f"PANEL_SECRET_{name}"] = str(command)
        carried[name] = f'eval "$PANEL_SECRET_{name}"'

    url = variables.get(cloud.url_variable) if cloud else gateway
    return Connection(
        endpoint=call.seat.url or url or (cloud.name if cloud else _ENDPOINT),
        billing=_billing(cloud, {**call.env, **env}, helpers) or subscription,
        env=env,
        settings=carried,
        only_exported=bool(cloud or gateway) and not _is_routed(configured | config.seat_variables(call)),
    )


def _settings_folder(call: Call) -> Path:
    return Path(call.env.get("CLAUDE_CONFIG_DIR") or config.home(call) / ".claude")


def _state(call: Call) -> dict[str, Any]:
    """`.claude.json`, which has the account, and can have an `env` too."""
    return _read_own_file(Path(call.env.get("CLAUDE_CONFIG_DIR") or config.home(call), ".claude.json"))


def _read_own_file(path: Path) -> dict[str, Any]:
    """A file that claude writes, perhaps just now. It reads it in a review too, so no route is lost if we cannot."""
    try:
        return dict(json.loads(path.read_bytes()))
    except (OSError, TypeError, ValueError):
        return {}


def _user_settings(call: Call) -> dict[str, Any]:
    """claude applies the first and the managed ones itself, but they decide which exported variables it needs."""
    layers = [{"env": config.table(_state(call), "env")}, config.read_json(_settings_folder(call) / "settings.json")]
    for folder in _MANAGED:
        files = [folder / "managed-settings.json", *sorted(folder.glob("managed-settings.d/*.json"))]
        layers += map(config.read_json, files)
    return config.merged(*layers)


def _variables(settings: Mapping[str, Any]) -> dict[str, str]:
    """The `env` of the settings, where people also write 1 and true without quotes."""
    values = config.table(settings, "env")
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in values.items()}


def _cloud(variables: Mapping[str, str]) -> Cloud | None:
    for switch, cloud in _CLOUDS.items():
        if re.fullmatch("1|true|yes|on", variables.get(f"CLAUDE_CODE_USE_{switch}", "").strip().lower()):
            return cloud
    return None


def _gateway(variables: Mapping[str, str]) -> str | None:
    url = variables.get("ANTHROPIC_BASE_URL")
    return url if config.is_gateway(url, "api.anthropic.com") else variables.get("ANTHROPIC_UNIX_SOCKET")


def _is_routed(variables: Mapping[str, str]) -> bool:
    return bool(_cloud(variables) or _gateway(variables))


def _has_route(path: Path) -> bool:
    return _is_routed(_variables(config.read_json(path)))


def _has_own_endpoint(call: Call, users: Mapping[str, str]) -> bool:
    """Whether the seat names another endpoint than the user's gateway or cloud, whose credentials then stay here."""
    url = call.seat.url or call.seat.env.get("ANTHROPIC_BASE_URL")
    if not url or not _is_routed(users):
        return False
    return bool(_cloud(users)) or not config.same_address(url, _gateway(users))


def _exported_gateway_keys(call: Call, configured: Mapping[str, str], helpers: Mapping[str, str]) -> dict[str, str]:
    """The exported keys that are meant for the user's gateway.

    The token exists for gateways. The API key may just lie there for other programs, so it counts only where it was
    exported together with the gateway, or where claude has no other login.
    """
    if _gateway(config.seat_variables(call)):
        return {}
    exported = config.exported(call)
    names = ["ANTHROPIC_AUTH_TOKEN"]
    has_login = "apiKeyHelper" in helpers or exported.get("ANTHROPIC_AUTH_TOKEN") or _has_stored_login(call)
    if not _gateway(configured) or not has_login:
        names.append("ANTHROPIC_API_KEY")
    return {name: exported[name] for name in names if exported.get(name)}


def _has_stored_login(call: Call) -> bool:
    if call.env.get("CLAUDE_CODE_OAUTH_TOKEN") or _state(call).keys() & {"oauthAccount", "primaryApiKey"}:
        return True
    return "claudeAiOauth" in _read_own_file(_settings_folder(call) / ".credentials.json")


def _billing(cloud: Cloud | None, env: Mapping[str, str], helpers: Mapping[str, str]) -> str | None:
    if cloud:
        return f"your {cloud.name} account"
    for name in _KEYS:
        if env.get(name):
            return f"API key ({name})"
    return "API key (apiKeyHelper)" if "apiKeyHelper" in helpers else None
