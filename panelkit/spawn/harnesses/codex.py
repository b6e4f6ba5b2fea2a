"""OpenAI's `codex exec`, in a sandbox that shows it the working folder and nothing of the user's.

A review ignores its config.toml, so we hand on the part that says how it reaches its model.
"""

import json
import math
import re
import sys
from base64 import urlsafe_b64decode
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from itertools import pairwise
from pathlib import Path
from typing import Any

from ..process import Finished
from . import UNWATCHED_SECONDS, Call, Connection, Expiry, Failure, Login, Reply, api_key, json_lines, paragraphs
from . import user_config as config
from .cli import VendorCli, failed

_FLAGS = ("exec", "--json", "--skip-git-repo-check", "--ephemeral", "--ignore-user-config", "--ignore-rules")
_SETTINGS = {
    "features.hooks": False,  # a setting, unlike --disable, outlives the feature's name
    "features.plugins": False,
    "features.apps": False,
    "features.image_generation": False,
    "features.shell_snapshot": False,
    "features.unbounded_connection_retries": False,  # or it waits for the network for many minutes
    "analytics.enabled": False,
    "project_doc_max_bytes": 0,
    "skills.include_instructions": False,
    "web_search": "disabled",
    "approval_policy": "never",
    "shell_environment_policy.inherit": "core",  # or the model's shell can print the key
}

_API_ENDPOINT = "https://api.openai.com/v1"
_CHATGPT_ENDPOINT = "https://chatgpt.com/backend-api"
_SYSTEM = Path("/etc/codex")

_LOGIN = ("cli_auth_credentials_store", "forced_login_method", "forced_chatgpt_workspace_id", "chatgpt_base_url")
_MODEL = ("model", "model_catalog_json", "model_context_window")  # a gateway or a cloud has its own names for models
_CREDENTIALS = ("env_key", "auth", "http_headers", "env_http_headers", "credential_file")
_TOKEN = "PANEL_CODEX_TOKEN"

REMEDY = (
    "let bubblewrap use user namespaces; on Ubuntu 24.04: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0"
    if sys.platform == "linux"
    else "run git outside the sandbox that it is in now, as sandboxes do not nest"
)
# On Linux it is the sandbox's first process. Its package also puts a folder of tools first on PATH.
_WHERE_IS_CODEX = 'readlink /proc/1/exe; echo "${PATH%%:*}/../bin/codex"'
_DID_NOT_START = re.compile(r"\b(?:bwrap|sandbox-exec): .+")


class Codex(VendorCli):
    """Only `turn.completed` is a success: failed turns hold messages too, and an `error` may be a mere warning."""

    help_arguments = ("exec", "--help")
    inherits = ("CODEX_HOME", "CODEX_CA_CERTIFICATE", "OPENAI_ORGANIZATION", "OPENAI_PROJECT")
    billing = "ChatGPT subscription"
    npm_arguments = "@openai/codex"
    remedies = {"logged_out": "log in: codex login"}

    def __init__(self) -> None:
        self._installations: dict[str, str | None] = {}

    def arguments(self, call: Call) -> list[str]:
        seat = call.seat
        settings = {
            **_SETTINGS,
            **self._permissions(call),
            **self.connection(call).settings,
            "model_reasoning_effort": "xhigh" if seat.effort == "max" else seat.effort,
        }
        model = ["--model", seat.model] if seat.model else []
        return [*_FLAGS, *_overrides(settings), *model, *seat.args, "-"]

    def _permissions(self, call: Call) -> dict[str, Any]:
        """The sandbox shows the system's programs, codex itself and the working folder."""
        program = self.locate(call)
        if program not in self._installations:
            self._installations[program] = _installation(program) or self._behind_wrapper(call)
        paths = dict.fromkeys(filter(None, (":minimal", self._installations[program], str(call.folder))), "read")
        if call.write:
            paths[str(call.folder / "tree")] = "write"
        return _profile_with(paths)

    def _behind_wrapper(self, call: Call) -> str | None:
        """The installation that a version manager's shim starts. A command in its sandbox can see where it is."""
        done = self._in_sandbox(call, _profile_with({":root": "read"}), _WHERE_IS_CODEX)
        for program in done.stdout.splitlines() if done else []:
            if found := _installation(program):
                return found
        return None

    def _in_sandbox(self, call: Call, permissions: Mapping[str, Any], command: str) -> Finished | None:
        if not re.search(r"^ +sandbox {2}", self.query(call, "--help").stdout, re.MULTILINE):
            return None  # a release without that command would take the word for a prompt
        unconfigured = replace(call, env={**call.env, "CODEX_HOME": str(call.scratch)}, seat=replace(call.seat, env={}))
        return self.query(unconfigured, "sandbox", *_overrides(permissions), "--", "/bin/sh", "-c", command)

    def connection(self, call: Call) -> Connection:
        """The user's provider and login, unless the seat names another endpoint or brings its own key."""
        user = _user_config(call)
        settings = config.picked(user, _LOGIN)
        name = str(user.get("model_provider", "openai"))
        provider = config.table(user, "model_providers", name)
        url = user.get("openai_base_url") if name == "openai" else provider.get("base_url")

        if call.seat.url and not config.same_address(call.seat.url, url):
            return Connection(call.seat.url, self.billing, settings=settings | {"openai_base_url": call.seat.url})
        if name != "openai" or config.is_gateway(url, "api.openai.com"):
            settings |= config.picked(user, _MODEL)
        if name != "openai":
            return _through_provider(call, name, provider, settings)
        if url:
            return Connection(url, self.billing, settings=settings | {"openai_base_url": url})
        return Connection(user.get("chatgpt_base_url", _CHATGPT_ENDPOINT), self.billing, settings=settings)

    def describe(self, call: Call) -> Connection:
        connection = self.connection(call)
        if not _uses_stored_login(_chosen_provider(connection)):
            return connection
        if api_key(call.seat) or "API key" in self.query(call, "login", "status").stderr:
            connection = replace(connection, billing="API key (stored by codex)")
            if not connection.settings.keys() & {"model_provider", "openai_base_url"}:
                return replace(connection, endpoint=_API_ENDPOINT)
        return connection

    def environment(self, call: Call) -> dict[str, str]:
        env = super().environment(call)
        if key := api_key(call.seat):
            env["CODEX_API_KEY"] = key
        return env

    def stall_limit(self, call: Call) -> float | None:
        """It prints nothing while it thinks, and at its highest effort one thought can outlast the limit."""
        return None if call.seat.effort == "max" else super().stall_limit(call)

    def login(self, call: Call) -> Login:
        connection = self.connection(call)
        provider = _chosen_provider(connection)
        if _uses_stored_login(provider):
            return self.login_by(call, "login", "status", logged_out="Not logged in")
        variable = str(provider.get("env_key", ""))
        if variable and not connection.env.get(variable, "").strip():
            detail = f"{variable}, which codex's provider {connection.settings['model_provider']} needs, is not set"
            raise Failure("logged_out", detail, f"export {variable}")
        return "yes" if any(config.picked(provider, _CREDENTIALS).values()) else "unknown"

    def expiry(self, call: Call) -> Expiry | None:
        connection = self.connection(call)
        if api_key(call.seat) or not _uses_stored_login(_chosen_provider(connection)):
            return None
        store = connection.settings.get("cli_auth_credentials_store")
        login = config.read_state(_home(call) / "auth.json")
        if store == "keyring" or (store == "auto" and not login):  # so it may be due at any time
            return Expiry(_home(call), 0, wait=UNWATCHED_SECONDS, grace=UNWATCHED_SECONDS)
        if token := config.table(login, "tokens").get("access_token"):
            return Expiry(_home(call), _refresh_time(str(token), str(login.get("last_refresh"))))
        return None

    def cannot_read(self, call: Call) -> Failure | None:
        done = self._in_sandbox(call, self._permissions(call), ":")
        return _start_failure(done.stderr) if done and not done.ok else None

    def read(self, call: Call, done: Finished) -> Reply:
        turns, usage, error, ran_a_command = [""], None, "", False
        for event in json_lines(done.stdout):
            match event:
                case {"type": "item.completed", "item": {"type": "agent_message", "text": text}}:
                    turns[-1] = paragraphs(turns[-1], text)
                case {"type": "item.started", "item": {"type": "command_execution" | "file_change"}}:
                    turns.append("")
                case {"type": "item.completed", "item": {"type": "command_execution", "exit_code": 0}}:
                    ran_a_command = True
                case {"type": "turn.completed"}:
                    usage = event.get("usage", {})
                case {"type": "turn.failed"}:
                    error = event.get("error", {}).get("message") or "the turn failed"
        reply = Reply.of_turns(turns)
        if not done.stdout.strip() and (failure := _start_failure(done.stderr)):
            return failure.after(reply)
        if usage is None or error:
            return failed(done, reply, error)
        reply = replace(reply, input_tokens=usage.get("input_tokens"), output_tokens=usage.get("output_tokens"))
        if not call.seat.model:  # it names no model, and behind a gateway the user's own may be another maker's
            reply = replace(reply, model=self.connection(call).settings.get("model"))
        # A command whose sandbox did not start leaves no event, just as if the model had run none.
        if not ran_a_command and (failure := self.cannot_read(call)):
            # It has read the diff in its prompt, so its verdict stands. It cannot have made an edit.
            return replace(failure.after(reply), cause=failure.cause if call.write else None)
        return reply


def _overrides(settings: Mapping[str, Any]) -> list[str]:
    return [f"--config={key}={_toml(value)}" for key, value in settings.items() if value is not None]


def _toml(value: object) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False)


def _chosen_provider(connection: Connection) -> dict[str, Any]:
    """The table of the provider in use."""
    if name := connection.settings.get("model_provider"):
        return config.table(connection.settings, "model_providers", name)
    return {"requires_openai_auth": True}


def _uses_stored_login(provider: Mapping[str, Any]) -> bool:
    """Whether requests carry what `codex login` has stored."""
    return bool(provider.get("requires_openai_auth")) and "env_key" not in provider


def _home(call: Call) -> Path:
    return Path(call.env.get("CODEX_HOME") or config.home(call) / ".codex")


def _refresh_time(token: str, last_refresh: str) -> float:
    """codex refreshes a login five minutes before its token expires or, if that does not say, after eight days."""
    with suppress(LookupError, TypeError, ValueError):
        return float(json.loads(urlsafe_b64decode(token.split(".")[1] + "=="))["exp"]) - 300
    with suppress(ValueError):
        return (datetime.fromisoformat(last_refresh) + timedelta(days=8)).timestamp()
    return math.inf


def _user_config(call: Call) -> dict[str, Any]:
    """codex applies the system's files itself, but they decide which exported variables it needs."""
    folder = _home(call)
    user = config.merged(config.read_toml(_SYSTEM / "config.toml"), config.read_toml(folder / "config.toml"))
    if profile := _profile(call.seat.args) or user.get("profile"):  # older releases keep profiles in config.toml
        own_file = config.read_toml(folder / f"{profile}.config.toml")
        user = config.merged(user, config.table(user, "profiles", str(profile)), own_file)
    if catalog := user.get("model_catalog_json"):
        user["model_catalog_json"] = str(folder / Path(str(catalog)).expanduser())
    return config.merged(user, config.read_toml(_SYSTEM / "managed_config.toml"))


def _profile(arguments: Sequence[str]) -> str | None:
    words = []
    for argument in arguments:
        words += argument.split("=", 1)
    following = dict(pairwise(words))
    return following.get("--profile") or following.get("-p")


def _through_provider(call: Call, name: str, provider: Mapping[str, Any], settings: Mapping[str, Any]) -> Connection:
    if api_key(call.seat) and not provider.get("base_url"):
        raise config.bypass_refusal(f"codex is set up for the provider {name}")

    exported = config.exported(call)
    key_variable = str(provider.get("env_key", ""))
    named = [key_variable, *map(str, config.table(provider, "env_http_headers").values())]
    env = config.picked(exported, named)
    env |= config.named_in(json.dumps(provider, default=str), exported)
    env |= config.matching(r"CODEX_OSS_\w+|CODEX_\w+_BASE_URL", exported)
    if name.startswith("amazon-bedrock") or "aws" in provider:
        env |= config.matching(config.AWS, exported)
    if "project_id" in provider:
        env |= config.matching(config.GOOGLE_CLOUD, exported)

    billing = f"the account behind codex's provider {name}"
    if key_variable:
        billing += f" ({key_variable})"
    provider, secrets = _without_secrets(provider, api_key(call.seat))
    return Connection(
        endpoint=provider.get("base_url") or env.get("CODEX_OSS_BASE_URL") or name,
        billing=Codex.billing if _uses_stored_login(provider) else billing,
        env=env | secrets,
        secrets=[env.get(key_variable, "")],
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


def _start_failure(output: str) -> Failure | None:
    """Why the sandbox did not start, if that is what codex has printed."""
    if found := _DID_NOT_START.search(output):
        return Failure("crashed", f"codex cannot read tree/, because its sandbox does not start ({found[0]})", REMEDY)
    return None


def _profile_with(paths: Mapping[str, str]) -> dict[str, Any]:
    return {"default_permissions": "panel", "permissions.panel.filesystem": paths}


def _installation(program: str) -> str | None:
    """What the sandbox must show for codex to start itself there. None for a wrapper, or any other program."""
    real = Path(program).resolve()
    if real.name == "codex.js" and "node_modules" in real.parts:
        return str(Path(*real.parts[: real.parts.index("node_modules") + 1]))
    if not real.name.startswith("codex") or not real.is_file():
        return None
    with real.open("rb") as file:
        if file.read(2) == b"#!":
            return None
    for folder in real.parents[:2]:  # the standalone package, which has its own rg
        if (folder / "codex-package.json").exists():
            return str(folder)
    return str(real)
