"""How the user's own `gemini` reaches its model. It reads its settings itself, and needs the variables they imply."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from ..environment import api_key
from . import user_config as config
from .base import Call, Connection

USE_A_KEY = 'export GEMINI_API_KEY, run gemini, and choose "Use Gemini API Key" under /auth; or install agy'
_LOGIN_ENDED = "Gemini CLI's Google login has ended for individuals, who need an API key or agy"

_SYSTEM = (Path("/etc/gemini-cli"), Path("/Library/Application Support/GeminiCli"))
_PROJECT_FILES = (".gemini/.env", ".env")
_ROUTE = (
    r"GOOGLE_(?:GEMINI|VERTEX)_BASE_URL|CODE_ASSIST_(?:ENDPOINT|API_VERSION)|GOOGLE_GENAI_\w+"
    r"|GEMINI_(?:CLI_CUSTOM_HEADERS|API_KEY_AUTH_MECHANISM|CLI_USE_COMPUTE_ADC|FORCE_\w+_STORAGE)|CLOUD_SHELL"
)
_GOOGLE, _KEY, _VERTEX = "oauth-personal", "gemini-api-key", "vertex-ai"
_CODE_ASSIST, _GEMINI_API = "https://cloudcode-pa.googleapis.com", "https://generativelanguage.googleapis.com"
_PROJECT = "your Google Cloud project"


class Method(NamedTuple):
    """One of gemini's ways to log in."""

    url_variable: str  # it moves the endpoint
    endpoint: str
    billing: str
    credentials: str  # the variables that it logs in with


_METHODS = {
    _GOOGLE: Method("CODE_ASSIST_ENDPOINT", _CODE_ASSIST, "Google account", ""),
    _KEY: Method("GOOGLE_GEMINI_BASE_URL", _GEMINI_API, "API key (GEMINI_API_KEY)", "GEMINI_API_KEY"),
    _VERTEX: Method("GOOGLE_VERTEX_BASE_URL", "Google Vertex AI", _PROJECT, f"GOOGLE_API_KEY|{config.GOOGLE_CLOUD}"),
    "compute-default-credentials": Method("CODE_ASSIST_ENDPOINT", _CODE_ASSIST, _PROJECT, config.GOOGLE_CLOUD),
}


def gemini_connection(call: Call) -> Connection:
    """A key goes along only where gemini is set to use one."""
    folder = Path(call.env.get("GEMINI_CLI_HOME") or config.home(call))
    auth = config.table(_settings(call, folder), "security", "auth")
    exported = config.exported(call)
    dotenv = config.read_dotenv(folder / ".gemini/.env") or config.read_dotenv(folder / ".env")
    variables = dotenv | exported

    kind = _login_kind(auth, variables, dotenv_has_key="GEMINI_API_KEY" in dotenv)
    if api_key(call.seat):
        if kind == _VERTEX and not call.seat.url:
            detail = "gemini is set up for Vertex AI, which the seat's API key would go round"
            raise config.refusal(detail, "remove the seat's `auth`, or name the endpoint in its url")
        kind = _KEY
    url_variable, endpoint, billing, credentials = _METHODS.get(kind, _METHODS[_GOOGLE])
    gateway = variables.get(url_variable)
    if not (gateway or call.seat.url or kind == _VERTEX):
        config.refuse_project_route(call, _PROJECT_FILES, _has_route, "copy those lines to ~/.gemini/.env")

    env = config.named_in(json.dumps(auth), exported)
    if not (call.seat.url and gateway) or config.same_address(call.seat.url, gateway):
        env |= config.matching(_ROUTE, exported) | config.matching(credentials, exported)
    if gateway or kind == _VERTEX:
        env |= config.matching("GEMINI_MODEL", exported)
    if call.seat.url:
        env |= dict.fromkeys(("GOOGLE_GEMINI_BASE_URL", "CODE_ASSIST_ENDPOINT", url_variable), call.seat.url)
    is_individual = kind == _GOOGLE and not config.matching("GOOGLE_CLOUD_PROJECT(?:_ID)?", variables)
    return Connection(
        endpoint=call.seat.url or gateway or endpoint,
        billing=billing,
        env=env,
        only_exported=bool(gateway) and url_variable not in dotenv | config.seat_variables(call),
        note=_LOGIN_ENDED if is_individual else None,
    )


def _settings(call: Call, folder: Path) -> dict[str, Any]:
    defaults = [call.env.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH"), *(path / "system-defaults.json" for path in _SYSTEM)]
    system = [*(path / "settings.json" for path in _SYSTEM), call.env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH")]
    files = [*defaults, folder / ".gemini/settings.json", *system]
    return config.merged(*(config.read_json(Path(file)) for file in files if file))


def _login_kind(auth: Mapping[str, Any], variables: Mapping[str, str], *, dotenv_has_key: bool) -> str:
    """What gemini would choose, except that a key that merely lies in the environment chooses nothing."""
    if selected := auth.get("selectedType") or auth.get("enforcedType"):
        selected = variables.get(str(selected).strip("${}"), str(selected))
        return _KEY if selected == "gateway" else selected
    if variables.get("GOOGLE_GENAI_USE_GCA") == "true":
        return _GOOGLE
    if variables.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
        return _VERTEX
    return _KEY if variables.get("GOOGLE_GEMINI_BASE_URL") or dotenv_has_key else _GOOGLE


def _has_route(path: Path) -> bool:
    """Only `.gemini/.env` is gemini's alone. In `.env`, the switch for Vertex AI is as likely the project's own."""
    variables = config.read_dotenv(path)
    if path.parent.name == ".gemini" and variables.get("GOOGLE_GENAI_USE_VERTEXAI") == "true":
        return True
    return any(config.matching("GOOGLE_GEMINI_BASE_URL|CODE_ASSIST_ENDPOINT", variables).values())
