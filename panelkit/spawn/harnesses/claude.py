"""Anthropic's `claude`, in print mode and in a pseudo-terminal.

A review ignores its settings files, so we hand on the part that says how it reaches its model.
"""

import json
import math
import os
import re
import selectors
import shlex
import sys
import termios
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from ..causes import Cause, classify
from ..process import TAIL_BYTES, TICK, Ending, Finished, input_file, process_group
from . import NETWORK, UNWATCHED_SECONDS, Call, Connection, Expiry, Failure, Login, Reply, api_key, json_lines
from . import user_config as config
from .cli import VendorCli, failed, model_option

_FLAGS = ("--restricted", "--strict-mcp-config", "--disable-slash-commands", "--permission-mode=dontAsk")
_PRINT_FLAGS = (
    "--print",
    "--safe-mode",
    "--no-session-persistence",
    "--output-format=stream-json",
    "--verbose",
    "--include-partial-messages",  # so that a long thought counts as progress
)
_READING = ("--tools=Read,Grep,Glob",)
_EDITING = ("--tools=Read,Grep,Glob,Edit,Write", "--allowedTools=Edit(./tree/**)")  # the rule covers Write too
_DEFAULTS = {"CLAUDE_CODE_MAX_RETRIES": "2", "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
_SWITCHES = {
    "CLAUDE_CODE_DISABLE_ATTACHMENTS": "1",  # or an @path in the diff pulls that file in
    "DISABLE_COMPACT": "1",  # or it judges a summary in place of the diff
}
_ERRORS: dict[str, Cause] = {
    "authentication_failed": "logged_out",
    "billing_error": "out_of_quota",
    "rate_limit": "out_of_quota",
    "model_not_found": "unknown_model",
    "max_output_tokens": "cut_off",
}
_REFRESH_AHEAD = 300  # seconds before a login expires
_INPUT_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")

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


# The interactive program.
START_SECONDS = 60  # it starts within a few, unless a dialog is waiting for a person
_STATUS_SECONDS = 2  # the status line, which has the cost, follows the end of a turn by about 0.3

_ENDS = ("Stop", "StopFailure")
_HOOKS = ("SessionStart", "MessageDisplay", "PreToolUse", *_ENDS)
_KEY = "PANEL_CLAUDE_KEY"
_TUI_SWITCHES = {
    "TERM": "xterm-256color",
    "CLAUDE_CODE_SANDBOXED": "1",  # no trust dialog for our own folder, and no record of it in the user's settings
    "CLAUDE_CODE_DISABLE_CLAUDE_MDS": "1",  # --safe-mode would turn our hooks off too
    "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
    "CLAUDE_CODE_SKIP_PROMPT_HISTORY": "1",
    "CLAUDE_CODE_DISABLE_OFFICIAL_MARKETPLACE_AUTOINSTALL": "1",
    "CLAUDE_CODE_DISABLE_TERMINAL_TITLE": "1",  # this and the next would each send the prompt once more
    "CLAUDE_CODE_ENABLE_PROMPT_SUGGESTION": "false",
}

_SIZE = (50, 200)

# With the prompt on stdin the program opens /dev/tty, so the terminal must be its controlling one.
# A launcher sees to that, because `preexec_fn` is not safe among threads.
_LAUNCHER = "import fcntl, os, sys, termios; fcntl.ioctl(1, termios.TIOCSCTTY, 0); os.execv(sys.argv[1], sys.argv[1:])"
_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*|[(-/]?.)|[\x00-\x09\x0b-\x1f]")


class ClaudeCode(VendorCli):
    """The program, its confinement and its login, in either mode."""

    inherits = ("CLAUDE_CONFIG_DIR", "CLAUDE_CODE_OAUTH_TOKEN")
    billing = "Claude subscription"
    npm_arguments = "@anthropic-ai/claude-code --allow-scripts=@anthropic-ai/claude-code"
    remedies = {"too_old": "update it: claude update", "logged_out": "log in: claude auth login"}

    def arguments(self, call: Call) -> list[str]:
        arguments = []
        if settings := self.settings(call):
            arguments += ["--settings", json.dumps(settings)]
        arguments += [*_FLAGS, *(_EDITING if call.write else _READING), f"--effort={call.seat.effort}"]
        return [*arguments, *model_option(call.seat), *call.seat.args]

    def connection(self, call: Call) -> Connection:
        """The user's route and login, unless the seat names another endpoint or brings its own key."""
        settings = _user_settings(call)
        configured = _variables(settings)
        variables = config.exported(call) | configured | config.seat_variables(call)
        env = config.matching(_ALWAYS, variables)

        if _has_own_endpoint(call, dict(os.environ) | configured):
            settings, configured, variables = {"proxyAuthHelper": settings.get("proxyAuthHelper")}, {}, dict(call.env)
        cloud, gateway, is_routed = _cloud(variables), _gateway(variables), _is_routed(variables)
        if not (is_routed or call.seat.url):
            config.refuse_project_route(call, _PROJECT_FILES, _has_route, "copy its `env` to ~/.claude/settings.json")
        if cloud and call.seat.auth == "api_key":
            raise config.bypass_refusal(f"claude is set up for {cloud.name}")

        helpers = config.picked(settings, _HELPERS)
        carried = {}
        env |= config.matching("ANTHROPIC_CUSTOM_HEADERS", variables)
        if is_routed:
            env |= config.matching(_ROUTE, variables)
            carried = config.picked(settings, _MODELS)
        endpoint = gateway or _ENDPOINT
        if cloud:
            env |= config.matching(cloud.variables, variables)
            endpoint = variables.get(cloud.url_variable) or cloud.name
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

        return Connection(
            endpoint=call.seat.url or endpoint,
            billing=_billing(cloud, {**call.env, **env}, helpers) or self.billing,
            env=env,
            settings=carried,
            is_routed=is_routed,
            only_exported=is_routed and not _is_routed(configured | config.seat_variables(call)),
        )

    def describe(self, call: Call) -> Connection:
        connection = self.connection(call)
        if connection.billing == self.billing and "primaryApiKey" in _state(call) and not _credentials(call):
            return replace(connection, billing="API key (stored by claude)")
        return connection

    def settings(self, call: Call) -> dict[str, Any]:
        """The only settings that it obeys, besides those that an administrator manages."""
        return dict(self.connection(call).settings)

    def environment(self, call: Call) -> dict[str, str]:
        env = {**_DEFAULTS, **super().environment(call), **_SWITCHES}
        if call.seat.url:
            env["ANTHROPIC_BASE_URL"] = call.seat.url
        if key := api_key(call.seat):
            env.pop("CLAUDE_CODE_OAUTH_TOKEN", None)
            if key != env.get("ANTHROPIC_AUTH_TOKEN", "").strip():
                env["ANTHROPIC_API_KEY"] = key
        return env

    def diagnose(self, call: Call) -> Login:
        """From its files alone: `claude auth status` can start a refresh, exit, and so destroy the login."""
        login, connection = super().diagnose(call), self.connection(call)
        has_other_login = connection.billing != self.billing or config.matching(_LOGIN, {**call.env, **connection.env})
        if login == "yes" or has_other_login or _has_stored_login(call):
            return "yes"
        raise Failure("logged_out", "claude is logged out")

    def expiry(self, call: Call) -> Expiry | None:
        """It may refresh its login even where it has a key to use. With a keychain, it takes turns by itself."""
        match _credentials(call):
            case {"expiresAt": int(milliseconds), "refreshToken": str(token)} if token:
                expiry = Expiry(_settings_folder(call), milliseconds / 1000 - _REFRESH_AHEAD)
                has_key = api_key(call.seat) or call.env.get("CLAUDE_CODE_OAUTH_TOKEN")
                if has_key or self.connection(call).billing != self.billing:
                    return expiry._replace(wait=0, grace=UNWATCHED_SECONDS)
                return expiry
        if "oauthAccount" in _state(call):
            return Expiry(_settings_folder(call), 0, wait=0, grace=UNWATCHED_SECONDS)
        return None


class Claude(ClaudeCode):
    """`is_error` decides: `subtype` says "success" for errors too.

    The event `result` holds only the last piece of a reply that was resumed, which may be the end of "DISAGREE".
    """

    def arguments(self, call: Call) -> list[str]:
        return [*_PRINT_FLAGS, *super().arguments(call)]

    def read(self, call: Call, done: Finished) -> Reply:
        turns, streamed, model, error = [""], "", None, ""
        result: dict[str, Any] = {}
        for event in json_lines(done.stdout):
            match event:
                case {"type": "stream_event", "event": {"type": "message_start"}}:
                    streamed = ""
                case {"type": "stream_event", "event": {"delta": {"text": text}}}:
                    streamed += text
                case {"type": "assistant", "error": str(kind)} if kind:
                    error = kind
                case {"type": "assistant", "message": message}:
                    streamed, model, error = "", message.get("model"), ""
                    for block in message["content"]:
                        turns[-1] += block.get("text", "")
                        if block["type"] == "tool_use":
                            turns.append("")
                case {"type": "result"}:
                    result = result or event
        turns[-1] += streamed
        reply = Reply.of_turns(turns, model=model, cost_usd=result.get("total_cost_usd"))
        if not result:
            return failed(done, reply)
        if usage := result.get("usage"):
            read = sum(usage.get(kind) or 0 for kind in _INPUT_TOKENS)
            reply = replace(reply, input_tokens=read, output_tokens=usage.get("output_tokens"))
        if result.get("is_error", True):
            return _api_failure(reply, error, result.get("result") or "; ".join(result.get("errors", ())))
        if not model and turns == [""]:  # as with --output-format json
            reply = replace(reply, text=result.get("result") or "")
        if result.get("stop_reason", "end_turn") != "end_turn":
            return reply.cut_off(result["stop_reason"])
        return reply

    def transcript(self, done: Finished) -> str:
        return re.sub(r'(?m)^\{"type":"stream_event".*\n?', "", done.stdout)[-TAIL_BYTES:] + done.stderr


def _api_failure(reply: Reply, kind: str, message: str) -> Reply:
    """Label a failed turn by claude's own name for the error, else by its words."""
    cause = _ERRORS.get(kind) or classify(message)
    if cause == "crashed" and kind == "server_error":
        cause = "server_error"
    return reply.failing(cause, message)


def _settings_folder(call: Call) -> Path:
    return Path(call.env.get("CLAUDE_CONFIG_DIR") or config.home(call) / ".claude")


def _state(call: Call) -> dict[str, Any]:
    """`.claude.json`, which has the account, and can have an `env` too."""
    return config.read_state(Path(call.env.get("CLAUDE_CONFIG_DIR") or config.home(call), ".claude.json"))


def _user_settings(call: Call) -> dict[str, Any]:
    """claude applies the first and the managed ones itself, but they decide which exported variables it needs."""
    layers = [{"env": config.table(_state(call), "env")}, config.read_json(_settings_folder(call) / "settings.json")]
    for folder in _MANAGED:
        files = [folder / "managed-settings.json", *sorted(folder.glob("managed-settings.d/*.json"))]
        layers += map(config.read_json, files)
    return config.merged(*layers)


def _variables(settings: Mapping[str, Any]) -> dict[str, str]:
    """The `env` of the settings, where people also write 1 and true without quotes."""
    variables = config.table(settings, "env")
    for name, value in variables.items():
        if not isinstance(value, str):
            variables[name] = json.dumps(value)
    return variables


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
    return config.picked(exported, names)


def _credentials(call: Call) -> dict[str, Any]:
    """The tokens of its login, unless they are in a keychain."""
    return config.table(config.read_state(_settings_folder(call) / ".credentials.json"), "claudeAiOauth")


def _has_stored_login(call: Call) -> bool:
    if call.env.get("CLAUDE_CODE_OAUTH_TOKEN") or "primaryApiKey" in _state(call):
        return True
    if credentials := _credentials(call):
        return bool(credentials.get("accessToken") or credentials.get("refreshToken"))
    return "oauthAccount" in _state(call)


def _billing(cloud: Cloud | None, env: Mapping[str, str], helpers: Mapping[str, str]) -> str | None:
    if cloud:
        return f"your {cloud.name} account"
    for name in _KEYS:
        if env.get(name):
            return f"API key ({name})"
    return "API key (apiKeyHelper)" if "apiKeyHelper" in helpers else None


class ClaudeTui(ClaudeCode):
    """Its hooks tell us what it says. Nothing is typed, and the screen only labels a failure to start."""

    billing = "Claude subscription, as interactive use"

    def settings(self, call: Call) -> dict[str, Any]:
        folder = shlex.quote(str(call.scratch))
        report = {"type": "command", "command": f"cat >{folder}/$$ && mv {folder}/$$ {folder}/$$.json"}
        settings: dict[str, Any] = {"hooks": {name: [{"hooks": [report]}] for name in _HOOKS}, "statusLine": report}
        settings |= super().settings(call)
        if _KEY in self.environment(call):
            settings["apiKeyHelper"] = f'printf %s "${_KEY}"'
        return settings

    def environment(self, call: Call) -> dict[str, str]:
        env = super().environment(call) | _TUI_SWITCHES
        if key := env.pop("ANTHROPIC_API_KEY", None):  # under its own name, it raises a dialog
            env[_KEY] = key
        return env

    def launch(self, call: Call) -> Finished:
        reports = _Reports(call.scratch)
        argv = [self.locate(call), *self.arguments(call)]
        done = _run_in_terminal(argv, self.environment(call), call, reports.complete)
        return replace(done, stdout="\n".join(map(json.dumps, reports.events)))

    def read(self, call: Call, done: Finished) -> Reply:
        events = list(json_lines(done.stdout))
        if not events and not done.returncode:
            detail = f"claude did not start; its screen ends: {done.stderr[-300:]}"
            return Reply(cause="crashed", detail=detail, remedy="run claude once by hand, and answer what it asks")
        turns = _displayed_turns(events)
        reply = Reply.of_turns(["".join(messages) for messages in turns])
        end: dict[str, Any] = {}
        for event in events:
            if "cost" in event:
                reply = _with_status(reply, event)
            elif event.get("hook_event_name") in _ENDS:
                end = end or event
        if not end:
            return failed(done, reply)
        last = end.get("last_assistant_message", "")
        if end["hook_event_name"] == "StopFailure":
            return _api_failure(reply, end.get("error", ""), last)
        resumed = [message for message in turns[-1] if message.strip() not in last]
        return replace(reply, text="".join(resumed) + last, model=end.get("model"))


class _Reports:
    """What the hooks and the status line have been given. They run at once, so each writes a file of its own."""

    def __init__(self, folder: Path) -> None:
        self.events: list[dict[str, Any]] = []
        self._folder = folder
        self._deadline = time.monotonic() + START_SECONDS
        self._stopped = False

    def complete(self) -> bool:
        """Take in new reports, and say whether there is nothing more to wait for."""
        for path in sorted(self._folder.glob("*.json"), key=os.path.getmtime):
            self.events.append(event := json.loads(path.read_bytes()))
            path.unlink()
            if event.get("hook_event_name") in _ENDS:
                self._stopped, self._deadline = True, time.monotonic() + _STATUS_SECONDS
            elif not self._stopped:
                self._deadline = math.inf
            elif "cost" in event:
                self._deadline = 0
        return time.monotonic() > self._deadline


def _displayed_turns(events: Sequence[dict[str, Any]]) -> list[list[str]]:
    """The messages between tool calls. `Stop` has only the last of a resumed reply: perhaps the end of "DISAGREE"."""
    turns: list[list[dict[int, str]]] = [[]]
    messages: dict[str, dict[int, str]] = {}
    for event in events:
        if event.get("hook_event_name") == "PreToolUse":
            turns.append([])
        elif event.get("hook_event_name") == "MessageDisplay":
            if event["message_id"] not in messages:
                turns[-1].append(messages.setdefault(event["message_id"], {}))
            messages[event["message_id"]][event["index"]] = event["delta"]
    return [[_in_order(pieces) for pieces in turn] for turn in turns]


def _in_order(pieces: Mapping[int, str]) -> str:
    return "".join(pieces[index] for index in sorted(pieces))


def _with_status(reply: Reply, status: dict[str, Any]) -> Reply:
    """The status line has the cost of the whole session, but the tokens of its last request only."""
    window = status.get("context_window", {})
    return replace(
        reply,
        input_tokens=window.get("total_input_tokens") or None,
        output_tokens=window.get("total_output_tokens") or None,
        cost_usd=status["cost"].get("total_cost_usd") or None,
    )


def _run_in_terminal(argv: Sequence[str], env: Mapping[str, str], call: Call, over: Callable[[], bool]) -> Finished:
    """Run it on the call's prompt until `over`, which counts as a clean exit. `stderr` is the last that it drew."""
    started, drawn = time.monotonic(), b""
    ours, theirs = os.openpty()
    with (
        open(ours, "rb", buffering=0) as screen,
        open(theirs, "wb", buffering=0) as terminal,
        input_file(call.prompt.encode()) as prompt,
        selectors.SelectSelector() as selector,  # macOS can watch a terminal in no other way
    ):
        termios.tcsetwinsize(terminal, _SIZE)
        launcher = [sys.executable, "-IS", "-c", _LAUNCHER, *argv]
        with process_group(launcher, cwd=call.folder, env=env, stdin=prompt, stdout=terminal, stderr=terminal) as child:
            selector.register(screen, selectors.EVENT_READ)
            ended: Ending | None = None
            while not ended:
                exited = child.poll() is not None  # looked at first, so that its last words are read
                chunk = b""
                with suppress(OSError):  # the terminal was hung up
                    chunk = screen.read(TAIL_BYTES) if selector.select(TICK) else b""
                drawn = (drawn + chunk)[-TAIL_BYTES:]
                if (exited and not chunk) or over():
                    ended = "exit"
                elif call.cancel.is_set():
                    ended = "cancelled"
                elif time.monotonic() - started > call.timeout:
                    ended = "timeout"
            returncode = child.returncode or 0
            screen.close()  # a program can hang on its way out while its terminal holds unread output
    return Finished(ended, returncode, "", _plain(drawn), time.monotonic() - started)


def _plain(drawn: bytes) -> str:
    text = re.sub(" +", " ", _ESCAPES.sub(" ", drawn.decode(errors="replace")))
    return re.sub(r"\s*\n\s*", "\n", text).strip()
