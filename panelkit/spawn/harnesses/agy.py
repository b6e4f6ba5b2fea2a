"""Google's Antigravity CLI, driven by its documented stream of JSON lines."""

import json
import math
import re
from dataclasses import replace
from typing import Any

from ..causes import classify
from ..process import Finished
from . import Call, Login, Reply, json_lines, place_file
from .cli import CliHarness, failed

_MARGIN = 60  # seconds; our limit must come first, as some versions report their own time-out as a success
# Its default agent searches with shell commands, which are denied, and a denial ends the turn with no text.
_AGENT = "panel-reviewer"
_AGENT_FILE = f"""\
---
name: {_AGENT}
description: Reads the files of its workspace to answer a request, and changes nothing.
mainAgent: true
subagent: false
tools:
  - view_file
  - list_dir
  - grep_search
  - find_by_name
---

Follow the instructions in the request. You can read and search the workspace, but not run commands or edit files.
"""


class Agy(CliHarness):
    """It runs as an agent that has only reading tools. That is untried, so it still gets a snapshot of its own."""

    billing = "Google account"
    remedies = {
        "not_installed": "install the Antigravity CLI from antigravity.google, or seat gemini",
        "logged_out": "run `agy` once and sign in",
        "unknown_model": "set the seat's model to one that `agy models` lists",
    }

    def ask(self, call: Call) -> Reply:
        place_file(call.folder / ".agents/agents" / _AGENT / "agent.md", _AGENT_FILE)
        return super().ask(call)

    def arguments(self, call: Call) -> list[str]:
        seat = call.seat
        arguments = ["--input-format", "stream-json", "--output-format", "stream-json"]
        arguments += ["--add-dir", str(call.folder), "--agent", _AGENT]  # headless, it has no workspace otherwise
        arguments += ["--print-timeout", f"{math.ceil(call.timeout) + _MARGIN}s"]
        if seat.model:
            arguments += ["--model", seat.model]
        if _takes_effort(seat.model):
            arguments += ["--effort", "high" if seat.effort == "max" else seat.effort]
        return [*arguments, *seat.args]

    def stdin(self, call: Call) -> str:
        return json.dumps({"event": "user", "message": {"content": call.prompt}}) + "\n"

    def login(self, call: Call) -> Login:
        """Logged out, a review would open a browser and wait. `agy models` exits 1 instead, as it does offline."""
        done = self.query(call, "models")
        if done.ok:
            return "yes"
        refused = done.ended == "exit" and done.returncode == 1
        return "no" if refused and classify(done.stdout + done.stderr) in ("logged_out", "crashed") else "unknown"

    def read(self, call: Call, done: Finished) -> Reply:
        model: str | None = None
        said, result = [], None
        for event in json_lines(done.stdout):
            match event:
                case {"event": "init", "init": {"model": str(name)}}:
                    model = name
                case {"event": "step_update", "step_update": {"step_type": "agent_response", "text_delta": str(text)}}:
                    said.append(text)
                case {"event": "result"}:
                    result = event.get("result", event)
        reply = Reply("".join(said), model=model)
        if result is not None:
            return _concluded(done, reply, result)
        if done.returncode:
            return failed(done, reply)
        return reply.failing("cut_off", "its output ended without a result") if done.stdout else reply


def _takes_effort(model: str | None) -> bool:
    """agy refuses `--effort` beside an id that ends in an effort, a display name, or another vendor's model."""
    return model is None or (model.startswith("gemini-") and not model.endswith(("-low", "-medium", "-high")))


def _concluded(done: Finished, reply: Reply, result: dict[str, Any]) -> Reply:
    usage, early = result.get("usage") or {}, result.get("finished_reason")
    reply = replace(
        reply,
        text=result.get("response") or reply.text,
        input_tokens=usage.get("input_tokens"),
        output_tokens=usage.get("output_tokens"),
    )
    if early == "print_timeout" or re.search(r"^\[agy\] print timeout", done.stderr, re.MULTILINE):
        return reply.failing("timeout", "agy's own time limit expired")
    if early and early != "error":
        return reply.failing("cut_off", f"the turn ended early: {early}")
    if early or str(result.get("status")).upper() != "SUCCESS":
        return failed(done, reply, str(result.get("error") or ""))
    if (denied := result.get("denied_actions")) and not (result.get("response") or "").strip():
        names = ", ".join(str(action.get("action")) if isinstance(action, dict) else str(action) for action in denied)
        detail = f"agy ended its turn when it was denied a tool ({names})"
        return reply.failing("empty", detail, "try again; if it stays so, update agy")
    return reply
