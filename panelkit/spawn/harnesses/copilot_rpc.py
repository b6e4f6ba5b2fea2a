"""Ask Copilot CLI about its login and its models. It has no commands for that, only JSON-RPC."""

import json
import re
import subprocess
from concurrent.futures import CancelledError
from typing import IO, Any

from ..process import process_group
from ..waiting import within
from .base import PROBE_SECONDS, Call, Failure

# What a family stands for where the models cannot be listed, as with a provider of the user's own.
FAMILY_DEFAULTS = {"gpt": "gpt-5.5", "claude": "claude-sonnet-5", "gemini": "gemini-3.8-flash"}

_SMALL = {"mini", "nano", "luna", "haiku", "flash", "lite", "fast"}


def request(call: Call, program: str, env: dict[str, str], method: str) -> dict[str, Any]:
    """The result of a method, or an empty one where there is no clear answer. It spends no tokens."""
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": {}}).encode()
    argv = [program, "--headless", "--stdio", "--no-auto-update"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    try:
        with process_group(argv, cwd=call.scratch, env=env, **pipes) as group:
            stdin, stdout = group.process.stdin, group.process.stdout
            assert stdin and stdout
            stdin.write(b"Content-Length: %d\r\n\r\n%s" % (len(body), body))
            stdin.flush()  # it stays open, as copilot exits at the end of its input without answering
            return within(lambda: _result(stdout), min(call.timeout, PROBE_SECONDS), call.cancel)
    except CancelledError as error:
        raise Failure("cancelled") from error
    except (OSError, ValueError):
        return {}


def _result(stream: IO[bytes]) -> dict[str, Any]:
    for line in stream:
        if line.startswith(b"Content-Length:"):
            stream.readline()
            message = json.loads(stream.read(int(line.partition(b":")[2])))
            if message.get("id") == 1:
                return message.get("result") or {}
    return {}


def newest_model(family: str, models: list[dict[str, Any]]) -> str | None:
    """The newest model of a family that the user may run. A small one is taken only where there is no other."""
    names = []
    for model in models:
        enabled = (model.get("policy") or {}).get("state", "enabled") == "enabled"
        if enabled and model["id"].startswith(f"{family}-"):
            names.append(model["id"])
    return max(names, key=_rank, default=None)


def _rank(name: str) -> tuple[bool, float]:
    version = re.search(r"\d+(?:\.\d+)?", name)
    return _SMALL.isdisjoint(name.split("-")), float(version[0]) if version else 0
