"""Google's `gemini`, held to reading by a policy. It reads its settings itself, and needs the variables they imply."""

import json
import re
import sys
import uuid
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..causes import Cause
from ..process import Finished
from . import Call, Connection, Reply, api_key, json_lines, place_file
from . import user_config as config
from .cli import VendorCli, failed, model_option

_FLAGS = (
    "--skip-trust",
    "--approval-mode=default",
    "--extensions=none",
    "--allowed-mcp-server-names=none",
    "--output-format=stream-json",
)
_POLICY = """
[[rule]]
toolName = "*"
decision = "deny"
priority = 900

[[rule]]
toolName = ["read_file", "list_directory", "grep_search", "glob"]
decision = "allow"
priority = 950
"""
_THINKING = {"generateContentConfig": {"thinkingConfig": {"thinkingLevel": "$PANEL_THINKING"}}}
# These have no flags, so they go into the working folder. Seats share it: what differs must come from a variable.
_SETTINGS = {
    "general": {"maxAttempts": 3, "enableAutoUpdate": False, "enableAutoUpdateNotification": False},
    "privacy": {"usageStatisticsEnabled": False},
    "hooksConfig": {"enabled": False},
    "skills": {"enabled": False},
    "experimental": {"enableAgents": False},  # or an agent's name after an @ in the diff becomes an order to call it
    "advanced": {"ignoreLocalEnv": True},
    "context": {
        "fileFiltering": {
            "enableRecursiveFileSearch": False,  # or `@name` in a diff is rewritten as the path of some file
            "respectGitIgnore": False,  # or a home folder that is a repository can hide the snapshot
        }
    },
    "modelConfigs": {"customOverrides": [{"match": {"model": "chat-base-3"}, "modelConfig": _THINKING}]},
}
# It exits with 41 when logged out, and else with the HTTP status modulo 256.
_EXITS: dict[int, Cause] = {
    41: "logged_out",
    145: "logged_out",
    173: "out_of_quota",
    244: "server_error",
    247: "server_error",
}
# Its own advice misleads here: to sign in again, or to export a key that a seat does not get unasked.
_NO_LOGIN = {
    "no longer supported for Gemini Code Assist": "Gemini CLI's Google login has ended for individuals",
    "Please set an Auth method": "gemini is not set to use any login, and a key that is only exported is not used",
}
_TELEMETRY = "telemetry.json"

USE_A_KEY = 'export GEMINI_API_KEY, run gemini, and choose "Use Gemini API Key" under /auth; or install agy'
_LOGIN_ENDED = "Gemini CLI's Google login has ended for individuals, who need an API key or agy"

_SYSTEM = Path("/Library/Application Support/GeminiCli" if sys.platform == "darwin" else "/etc/gemini-cli")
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


class Gemini(VendorCli):
    """Its output does not show a cut-off. Its telemetry, sent to a file of ours and nowhere else, does."""

    inherits = (
        "GEMINI_CLI_HOME",
        "GEMINI_CLI_SYSTEM_SETTINGS_PATH",
        "GEMINI_CLI_SYSTEM_DEFAULTS_PATH",
        "GOOGLE_CLOUD_PROJECT",
        "GOOGLE_CLOUD_PROJECT_ID",
    )
    billing = "Google account"
    npm_arguments = "@google/gemini-cli"
    remedies = {"logged_out": USE_A_KEY}

    def ask(self, call: Call) -> Reply:
        (call.scratch / "policy.toml").write_text(_POLICY)
        place_file(call.folder / ".gemini/settings.json", json.dumps(_SETTINGS))
        try:
            return super().ask(call)
        finally:
            _forget_session(call)

    def arguments(self, call: Call) -> list[str]:
        own = [f"--policy={call.scratch / 'policy.toml'}", f"--session-id={_session(call)}"]
        return [*_FLAGS, *own, *model_option(call.seat), *call.seat.args]

    def connection(self, call: Call) -> Connection:
        """A key goes along only where gemini is set to use one."""
        folder = _home(call)
        auth = config.table(_settings(call, folder), "security", "auth")
        exported = config.exported(call)
        dotenv = config.read_dotenv(folder / ".gemini/.env") or config.read_dotenv(folder / ".env")
        variables = dotenv | exported

        kind = _login_kind(auth, variables, dotenv_has_key="GEMINI_API_KEY" in dotenv)
        if api_key(call.seat):
            if kind == _VERTEX and not call.seat.url:
                raise config.bypass_refusal("gemini is set up for Vertex AI")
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
            is_routed=bool(gateway),
            only_exported=bool(gateway) and url_variable not in dotenv | config.seat_variables(call),
            note=_LOGIN_ENDED if is_individual else None,
        )

    def environment(self, call: Call) -> dict[str, str]:
        env = {
            **super().environment(call),
            "TMPDIR": str(call.scratch),  # its error reports hold the prompt
            "NO_BROWSER": "true",
            "NO_COLOR": "1",
            "GEMINI_CLI_NO_RELAUNCH": "true",
            "GEMINI_CLI_TRUST_WORKSPACE": "true",  # --skip-trust comes too late for our settings
            "GEMINI_TELEMETRY_ENABLED": "true",
            "GEMINI_TELEMETRY_TARGET": "local",
            "GEMINI_TELEMETRY_LOG_PROMPTS": "false",
            "GEMINI_TELEMETRY_OUTFILE": str(call.scratch / _TELEMETRY),
            "PANEL_THINKING": "LOW" if call.seat.effort == "low" else "HIGH",  # not every model has a level between
        }
        if key := api_key(call.seat):
            env |= {"GEMINI_API_KEY": key, "GEMINI_CLI_AUTH_OVERRIDE": "gemini-api-key"}
        return env

    def read(self, call: Call, done: Finished) -> Reply:
        turns, errors = [""], []
        result: dict[str, Any] = {}
        for event in _from_document(done.stdout) or json_lines(done.stdout):
            match event:
                case {"type": "tool_use"}:
                    turns.append("")
                case {"role": "assistant"}:
                    turns[-1] += event["content"]
                case {"type": "error"}:
                    errors.append(event["message"])
                case {"type": "result"}:
                    result = result or event
        response = _last_response(call.scratch / _TELEMETRY)
        reply = Reply.of_turns(turns, model=response.get("model"))
        if stats := result.get("stats"):
            written = stats["total_tokens"] - stats["input_tokens"]  # thoughts count too
            reply = replace(reply, input_tokens=stats["input_tokens"], output_tokens=written)
        if result.get("status") != "success" or errors:
            return _failure(done, reply, result.get("error", {}).get("message") or "; ".join(errors))
        if reply.text and not response:
            return replace(reply, detail="gemini kept no telemetry, so a cut-off would not show")
        if reply.text and (reasons := response.get("finish_reasons")) != ["stop"]:
            return reply.cut_off(", ".join(reasons or ()))
        return reply


def _failure(done: Finished, reply: Reply, message: str) -> Reply:
    if "empty response" in message:
        return replace(reply, cause="empty")
    for sign, detail in _NO_LOGIN.items():
        if sign in message + done.stderr:
            return reply.failing("logged_out", detail)
    reply = failed(done, reply, message)
    if reply.cause == "overloaded":  # its exit code tells only that the server failed
        return reply
    return replace(reply, cause=_EXITS.get(done.returncode, reply.cause))


def _from_document(output: str) -> list[dict[str, Any]]:
    """The events that `-o json` amounts to, for a wrapper or `args` that choose it."""
    with suppress(ValueError):
        match json.loads(output):
            case {"response": str(text), "error": error} if error:
                return [{"role": "assistant", "content": text}, {"type": "result", "error": error}]
            case {"response": str(text)}:
                return [{"role": "assistant", "content": text}, {"type": "result", "status": "success"}]
    return []


def _last_response(telemetry: Path) -> dict[str, Any]:
    """The record of the reviewer's last answer. The file is a run of indented JSON objects."""
    text = telemetry.read_text(errors="replace") if telemetry.exists() else ""
    for record in reversed(re.findall(r"^\{\n.*?^\}", text, re.M | re.S)):
        if "api_response" in record:
            found: dict[str, Any] = json.loads(record).get("attributes", {})
            if found.get("event.name") == "gemini_cli.api_response" and found.get("role") == "main":
                return found
    return {}


def _home(call: Call) -> Path:
    return Path(call.env.get("GEMINI_CLI_HOME") or config.home(call))


def _session(call: Call) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_URL, str(call.scratch)))


def _forget_session(call: Call) -> None:
    """It always saves the conversation. Its own command to delete one takes seconds, too long after Ctrl-C."""
    for path in _home(call).glob(f".gemini/tmp/*/chats/session-*-{_session(call)[:8]}.json*"):
        path.unlink(missing_ok=True)


def _settings(call: Call, folder: Path) -> dict[str, Any]:
    files: list[str | Path | None] = [call.env.get("GEMINI_CLI_SYSTEM_DEFAULTS_PATH")]
    files += [_SYSTEM / "system-defaults.json", folder / ".gemini/settings.json", _SYSTEM / "settings.json"]
    files.append(call.env.get("GEMINI_CLI_SYSTEM_SETTINGS_PATH"))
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
