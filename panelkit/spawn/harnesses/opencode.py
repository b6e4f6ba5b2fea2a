"""`opencode run`, which reaches the models of many providers, as an agent that can only read."""

import json
import re
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any

from ..process import Finished
from ..seats import Seat, vendor_of
from . import Call, Connection, Expiry, Failure, Login, Reply, api_key, effort_of, json_lines
from . import user_config as config
from .cli import VendorCli, failed, with_status

_FLAGS = ("run", "--pure", "--format=json", "--title=panel", "--agent=panel", "--thinking")
_LOGGING = ("--print-logs", "--log-level=ERROR")  # the only sign that it is retrying
_SWITCHES = {
    "OPENCODE_DISABLE_PROJECT_CONFIG": "1",
    "OPENCODE_DISABLE_CLAUDE_CODE": "1",
    "OPENCODE_DISABLE_EXTERNAL_SKILLS": "1",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_AUTOCOMPACT": "1",  # or it judges a summary in place of the diff
    "OPENCODE_DB": ":memory:",
}
# An agent of our own, because an agent's rules outrank whatever the user's configuration allows.
_AGENT = {"mode": "primary", "permission": {"*": "deny", "read": "allow", "grep": "allow", "glob": "allow"}}
_CONFIG = {"share": "disabled", "snapshot": False, "lsp": False, "formatter": False, "agent": {"panel": _AGENT}}
_KEY = "PANEL_OPENCODE_KEY"
_TRIES = 3
_STREAM_ERROR = re.compile(r'^timestamp=([\d:.TZ-]+) .*message="stream error".* error\.error="(.*)"', re.M)

_FILES = ("config.json", "opencode.json", "opencode.jsonc")
_PROJECT_FILES = ("opencode.json", "opencode.jsonc", ".opencode/opencode.json", ".opencode/opencode.jsonc")
_CLOUDS = {
    "amazon-bedrock": config.AWS,
    "azure": config.AZURE,
    "google-vertex": rf"{config.GOOGLE_CLOUD}|(?:GOOGLE_)?VERTEX_\w+",
}
_URL_VARIABLES = {"anthropic": "ANTHROPIC_BASE_URL", "openai": "OPENAI_BASE_URL"}


class Opencode(VendorCli):
    """It has no limit on retries and loops on a stream that just ends, so we are the ones to give up."""

    help_arguments = ("run", "--help")
    inherits = ("OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR")
    billing = "opencode's login for the model's provider"
    npm_arguments = "opencode-ai --allow-scripts=opencode-ai"
    remedies = {
        "too_old": "update it: opencode upgrade",
        "logged_out": "log in to the model's provider: opencode auth login",
        "unknown_model": "name the model as PROVIDER/MODEL; `opencode models` lists them",
    }

    def arguments(self, call: Call) -> list[str]:
        """It ignores a variant that the model lacks."""
        return [*_FLAGS, *_LOGGING, f"--model={call.seat.model}", f"--variant={effort_of(call.seat)}", *call.seat.args]

    def connection(self, call: Call) -> Connection:
        """`settings` has the provider's table, and switches off the user's MCP servers."""
        provider, billing = _split(call.seat)[0], self.billing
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
            env |= config.picked(exported, map(str, names))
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
        if inline := config.table(_inline_config(call), "provider", provider):
            settings["provider"] = {provider: inline}
        return Connection(
            endpoint=gateway or provider,
            billing=billing,
            env=env,
            settings=settings,
            is_routed=bool(gateway),
            only_exported=bool(gateway) and not configured,
        )

    def environment(self, call: Call) -> dict[str, str]:
        inline = config.merged(self.connection(call).settings, _CONFIG, {"provider": _provider_config(call.seat)})
        env = {**super().environment(call), **_SWITCHES, "OPENCODE_CONFIG_CONTENT": json.dumps(inline)}
        if key := api_key(call.seat):
            env |= {_KEY: key, "OPENCODE_AUTH_CONTENT": "{}"}  # a stored login would outrank the key
        return env

    def preflight(self, call: Call) -> Login:
        seat, (provider, model) = call.seat, _split(call.seat)
        if not model:
            raise Failure("unknown_model", f"{seat.model} names no provider")
        if seat.auth == "api_key" and not (seat.key_env or seat.url or provider == vendor_of(seat)):
            detail = f"a key of {vendor_of(seat)} is not for {provider}"
            raise Failure("logged_out", detail, f"name the variable that holds {provider}'s key in key_env")
        return super().preflight(call)

    def login(self, call: Call) -> Login:
        if call.seat.url:
            return "unknown"
        return self.login_by(call, "models", "--pure", _split(call.seat)[0], logged_out="Provider not found")

    def expiry(self, call: Call) -> Expiry | None:
        folder = Path(call.env.get("XDG_DATA_HOME") or config.home(call) / ".local/share", "opencode")
        match config.read_state(folder / "auth.json").get(_split(call.seat)[0]):
            case {"type": "oauth", "expires": int(milliseconds)} if milliseconds and not api_key(call.seat):
                return Expiry(folder, milliseconds / 1000)
        return None

    def hopeless(self, stdout_tail: bytes, stderr_tail: bytes) -> bool:
        """Errors that it got over do not count, only those since the last step that it finished."""
        finished = max(map(int, re.findall(rb'"step_finish","timestamp":(\d+)', stdout_tail)), default=0) / 1000
        errors = _STREAM_ERROR.findall(stderr_tail.decode(errors="replace"))
        failures = sum(datetime.fromisoformat(time).timestamp() > finished for time, _ in errors)
        return max(failures, stdout_tail.count(b'"reason":"unknown"')) >= _TRIES

    def read(self, call: Call, done: Finished) -> Reply:
        turns, steps, errors = [""], [], []
        for event in json_lines(done.stdout):
            match event.get("type"):
                case "tool_use":
                    turns.append("")
                case "text":
                    turns[-1] += event["part"]["text"]
                case "step_finish":
                    steps.append(event["part"])
                case "error":
                    errors.append(event["error"])
        reply = _with_usage(Reply.of_turns(turns), steps)
        if errors:
            return failed(done, reply, _words(errors[0], done.stderr))
        reason = steps[-1]["reason"] if steps else "tool-calls"
        if reason == "stop":
            return reply
        if reason != "tool-calls":
            return reply.cut_off(reason)
        logged = _STREAM_ERROR.findall(done.stderr)
        reply = failed(done, reply, logged[-1][1] if logged else "")
        if reply.cause == "crashed" and done.ended == "abandoned":  # it was retrying
            return replace(reply, cause="server_error")
        return reply


def _split(seat: Seat) -> tuple[str, str]:
    provider, _, model = (seat.model or "").partition("/")
    return provider, model


def _provider_config(seat: Seat) -> dict[str, Any]:
    """A provider that opencode does not know is taken to speak Chat Completions."""
    provider, model = _split(seat)
    options = {"apiKey": f"{{env:{_KEY}}}"} if api_key(seat) else {}
    if seat.url:
        return {provider: {"options": {**options, "baseURL": seat.url}, "models": {model: {}}}}
    return {provider: {"options": options}} if options else {}


def _with_usage(reply: Reply, steps: list[dict[str, Any]]) -> Reply:
    """A cost of 0 only means that it knows no price."""
    read = written = cost = 0
    for step in steps:
        read += step["tokens"]["input"] + sum(step["tokens"]["cache"].values())
        written += step["tokens"]["output"] + step["tokens"]["reasoning"]
        cost += step["cost"]
    return replace(reply, input_tokens=read or None, output_tokens=written or None, cost_usd=cost or None)


def _words(error: dict[str, Any], log: str) -> str:
    """Some errors only refer to a line of the log."""
    data = error.get("data", {})
    if "ref" in data and (logged := re.search(rf'ref={re.escape(data["ref"])} error="(.*?)"', log)):
        return logged[1]
    return f"{error.get('name')}: {with_status(data)}"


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
