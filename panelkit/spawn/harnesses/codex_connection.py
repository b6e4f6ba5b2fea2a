"""How the user's own `codex` reaches its model. A review ignores its config.toml, so we hand that part on."""

import json
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..environment import api_key
from . import user_config as config
from .base import Call, Connection, Failure

API_ENDPOINT = "https://api.openai.com/v1"
_CHATGPT_ENDPOINT = "https://chatgpt.com/backend-api"
_SYSTEM = Path("/etc/codex")

_LOGIN = ("cli_auth_credentials_store", "forced_login_method", "forced_chatgpt_workspace_id", "chatgpt_base_url")
_MODEL = ("model", "model_catalog_json", "model_context_window")  # a gateway or a cloud has its own names for models
_CREDENTIALS = ("env_key", "auth", "http_headers", "env_http_headers", "credential_file")
_TOKEN = "PANEL_CODEX_TOKEN"


def codex_connection(call: Call, subscription: str) -> Connection:
    """The user's provider and login, unless the seat names another endpoint or brings its own key."""
    user = _user_config(call)
    settings = {key: user[key] for key in _LOGIN if key in user}
    name = str(user.get("model_provider", "openai"))
    provider = config.table(user, "model_providers", name)
    url = user.get("openai_base_url") if name == "openai" else provider.get("base_url")

    if call.seat.url and not config.same_address(call.seat.url, url):
        return Connection(call.seat.url, subscription, settings=settings | {"openai_base_url": call.seat.url})
    if name != "openai" or config.is_gateway(url, "api.openai.com"):
        settings |= {key: user[key] for key in _MODEL if key in user}
    if name != "openai":
        return _through_provider(call, name, provider, settings, subscription)
    if url:
        return Connection(url, subscription, settings=settings | {"openai_base_url": url})
    return Connection(user.get("chatgpt_base_url", _CHATGPT_ENDPOINT), subscription, settings=settings)


def chosen_provider(connection: Connection) -> dict[str, Any] | None:
    """The table of the provider in use, or None for OpenAI's own."""
    name = connection.settings.get("model_provider")
    return None if name is None else config.table(connection.settings, "model_providers", name)


def uses_stored_login(provider: Mapping[str, Any] | None) -> bool:
    """Whether requests carry what `codex login` has stored."""
    return provider is None or (bool(provider.get("requires_openai_auth")) and "env_key" not in provider)


def has_credentials(provider: Mapping[str, Any], connection: Connection) -> bool:
    """Whether a provider names credentials of its own. Raises Failure where its key is not there."""
    variable = str(provider.get("env_key", ""))
    if variable and not connection.env.get(variable, "").strip():
        detail = f"{variable}, which codex's provider {connection.settings['model_provider']} needs, is not set"
        raise Failure("logged_out", detail, f"export {variable}")
    return any(provider.get(key) for key in _CREDENTIALS)


def _user_config(call: Call) -> dict[str, Any]:
    """codex applies the system's files itself, but they decide which exported variables it needs."""
    folder = Path(call.env.get("CODEX_HOME") or config.home(call) / ".codex")
    user = config.merged(config.read_toml(_SYSTEM / "config.toml"), config.read_toml(folder / "config.toml"))
    if profile := _profile(call.seat.args) or user.get("profile"):  # older releases keep profiles in config.toml
        own_file = config.read_toml(folder / f"{profile}.config.toml")
        user = config.merged(user, config.table(user, "profiles", str(profile)), own_file)
    if catalog := user.get("model_catalog_json"):
        user["model_catalog_json"] = str(folder / Path(str(catalog)).expanduser())
    return config.merged(user, config.read_toml(_SYSTEM / "managed_config.toml"))


def _profile(arguments: Sequence[str]) -> str | None:
    words = [word for argument in arguments for word in argument.split("=", 1)]
    return next((value for option, value in pairwise(words) if option in ("-p", "--profile")), None)


def _through_provider(
    call: Call, name: str, provider: Mapping[str, Any], settings: Mapping[str, Any], subscription: str
) -> Connection:
    is_bedrock = name.startswith("amazon-bedrock")
    if api_key(call.seat) and not provider.get("base_url"):
        detail = f"codex is set up for the provider {name}, which the seat's API key would go round"
        raise config.refusal(detail, "remove the seat's `auth`, or name the endpoint in its url")

    exported = config.exported(call)
    key_variable = str(provider.get("env_key", ""))
    named = [key_variable, *map(str, config.table(provider, "env_http_headers").values())]
    env = {variable: exported[variable] for variable in named if variable in exported}
    env |= config.named_in(json.dumps(provider, default=str), exported)
    env |= config.matching(r"CODEX_OSS_\w+|CODEX_\w+_BASE_URL", exported)
    if is_bedrock or "aws" in provider:
        env |= config.matching(config.AWS, exported)
    if "project_id" in provider:
        env |= config.matching(config.GOOGLE_CLOUD, exported)

    billing = f"the account behind codex's provider {name}"
    if key_variable:
        billing += f" ({key_variable})"
    provider, secrets = _without_secrets(provider, api_key(call.seat))
    return Connection(
        endpoint=provider.get("base_url") or env.get("CODEX_OSS_BASE_URL") or name,
        billing=subscription if uses_stored_login(provider) else billing,
        env=env | secrets,
        secrets=[env[key_variable]] if key_variable in env else [],
        settings={**settings, "model_provider": name, "model_providers": {name: provider} if provider else None},
    )


def _without_secrets(table: Mapping[str, Any], seat_key: str | None) -> tuple[dict[str, Any], dict[str, str]]:
    """Move a provider's token and headers into variables: its table goes on a command line, which anybody can read."""
    provider, secrets = dict(table), {}
    token = provider.pop("experimental_bearer_token", None)
    if seat_key:
        provider.pop("auth", None)
    if seat_key or (token and "env_key" not in provider):
        provider["env_key"], secrets[_TOKEN] = _TOKEN, seat_key or str(token)
    if headers := config.table(provider, "http_headers"):
        del provider["http_headers"]
        variables = {}
        for number, (header, value) in enumerate(headers.items()):
            variables[header] = f"PANEL_CODEX_HEADER_{number}"
            secrets[variables[header]] = str(value)
        provider["env_http_headers"] = variables | config.table(provider, "env_http_headers")
    return provider, secrets
