"""How the user's own `opencode` reaches a provider. It reads its files itself, and needs the variables they name."""

import json
from pathlib import Path
from typing import Any

from . import user_config as config
from .base import Call, Connection

_FILES = ("config.json", "opencode.json", "opencode.jsonc")
_PROJECT_FILES = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
_CLOUDS = {
    "amazon-bedrock": config.AWS,
    "azure": config.AZURE,
    "google-vertex": rf"{config.GOOGLE_CLOUD}|(?:GOOGLE_)?VERTEX_\w+",
}
_URL_VARIABLES = {"anthropic": "ANTHROPIC_BASE_URL", "openai": "OPENAI_BASE_URL"}


def opencode_connection(call: Call, provider: str, billing: str) -> Connection:
    """`settings` has the provider's table, and switches off the user's MCP servers."""
    exported, user = config.exported(call), _user_config(call)
    table = config.table(user, "provider", provider)
    settings: dict[str, Any] = {"mcp": {name: {"enabled": False} for name in config.table(user, "mcp")}}
    url_variable = _URL_VARIABLES.get(provider, "")
    configured = _base_url(table)
    gateway = configured or exported.get(url_variable)
    if call.seat.url and not config.same_address(call.seat.url, gateway):
        return Connection(call.seat.url, billing, settings=settings)

    def has_route(path: Path) -> bool:
        return bool(_base_url(config.table(config.read_json(path), "provider", provider)))

    if not gateway:
        config.refuse_project_route(call, _PROJECT_FILES, has_route, "copy its provider to your own opencode.json")
    env = config.named_in(json.dumps(table), exported) | config.matching(url_variable, exported)
    if isinstance(names := table.get("env"), list):
        env |= {name: value for name, value in exported.items() if name in names}
    for cloud, variables in _CLOUDS.items():
        if provider.startswith(cloud):
            env |= config.matching(variables, exported)
    if configured and configured.startswith("{env:"):
        variable = configured.removeprefix("{env:").partition("}")[0]
        if not exported.get(variable):
            detail = f"{variable}, which holds the address of opencode's provider {provider}, is not set"
            raise config.refusal(detail, f"export {variable}")
        gateway = configured.replace(f"{{env:{variable}}}", exported[variable])
    if config.table(table, "options").get("apiKey"):
        billing = f"the API key of {provider} in opencode's configuration"
    inline = config.table(_inline_config(call), "provider", provider)
    return Connection(
        endpoint=gateway or provider,
        billing=billing,
        env=env,
        settings=settings | {"provider": {provider: inline} if inline else {}},
        only_exported=bool(gateway) and not configured,
    )


def _user_config(call: Call) -> dict[str, Any]:
    folder = Path(call.env.get("XDG_CONFIG_HOME") or config.home(call) / ".config", "opencode")
    files = [folder / name for name in _FILES]
    if file := call.env.get("OPENCODE_CONFIG"):
        files.append(Path(file))
    if other_folder := call.env.get("OPENCODE_CONFIG_DIR"):
        files += [Path(other_folder, name) for name in _FILES]
    return config.merged(*map(config.read_json, files), _inline_config(call))


def _inline_config(call: Call) -> dict[str, Any]:
    """Our own configuration takes the place of this variable, so its provider has to be repeated there."""
    try:
        return dict(config.parse_json(config.exported(call).get("OPENCODE_CONFIG_CONTENT", "")))
    except (TypeError, ValueError) as error:
        raise config.refusal(f"OPENCODE_CONFIG_CONTENT cannot be read: {error}", "correct it, or unset it") from error


def _base_url(provider: dict[str, Any]) -> str | None:
    options = config.table(provider, "options")
    url = options.get("baseURL") or options.get("endpoint") or provider.get("api")
    return str(url) if url else None
