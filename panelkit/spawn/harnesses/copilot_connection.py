"""How the user's copilot reaches its model, and a COPILOT_HOME that has this route and login and nothing else."""

import json
import shutil
from pathlib import Path

from ..environment import api_key
from ..seats import Seat, vendor_of
from . import user_config
from .base import Call, Connection

BILLING = "GitHub Copilot subscription"

_URL = "COPILOT_PROVIDER_BASE_URL"
_KEY_COMMAND = "COPILOT_PROVIDER_API_KEY_COMMAND"
_LOGIN_KEYS = ("authTokens", "copilotTokens", "loggedInUsers", "lastLoggedInUser")
_ROUTE_KEYS = ("model", "proxyUrl", "proxyKerberosServicePrincipal", "storeTokenPlaintext")
_TOP_EFFORTS = {"openai": "xhigh", "anthropic": "max"}


def copilot_connection(call: Call) -> Connection:
    """The seat's url, else the user's own provider, else GitHub. Only GitHub has no `endpoint`."""
    exported = user_config.exported(call)
    if call.seat.url:  # the key and headers of the user's provider are not for this server
        env = {_URL: call.seat.url, "COPILOT_OFFLINE": "true"}
    else:
        env = user_config.matching(r"COPILOT_PROVIDERS?_\w+", exported)
        env |= user_config.named_in(env.get(_KEY_COMMAND, ""), exported)
    if call.seat.auth == "api_key" and not env.get(_URL):
        remedy = "give the seat a url, or remove its auth; for a GitHub token, export COPILOT_GITHUB_TOKEN"
        raise user_config.refusal("copilot takes an API key only for a provider other than GitHub", remedy)
    if key := api_key(call.seat):
        env.pop(_KEY_COMMAND, None)  # these two would outrank the key
        env.pop("COPILOT_PROVIDER_BEARER_TOKEN", None)
        env["COPILOT_PROVIDER_API_KEY"] = key
    if not env.get(_URL):
        return Connection(None, BILLING, env)
    return Connection(env[_URL], "the provider's owner", env, only_exported=True)


def private_home(call: Call) -> Path:
    """The folder, which is filled on first use. In the user's own, no option stops their hooks and MCP servers."""
    home = call.scratch / "copilot-home"
    if home.exists():
        return home
    users = Path(call.env.get("COPILOT_HOME") or user_config.home(call) / ".copilot")
    stored = user_config.read_json(users / "config.json") | user_config.read_json(users / "settings.json")
    login = {key: stored[key] for key in _LOGIN_KEYS if key in stored}
    settings = {key: stored[key] for key in _ROUTE_KEYS if key in stored}
    settings["effortLevel"] = effort_of(call.seat)

    home.mkdir(mode=0o700)
    (home / "config.json").write_text(json.dumps(login))
    (home / "settings.json").write_text(json.dumps(settings))
    if (users / "providers.json").is_file() and not call.seat.url:
        shutil.copy(users / "providers.json", home)
    return home


def effort_of(seat: Seat) -> str:
    """The seat's effort in copilot's words."""
    return _TOP_EFFORTS.get(vendor_of(seat), "high") if seat.effort == "max" else seat.effort
