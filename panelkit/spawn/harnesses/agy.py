"""Google's Antigravity CLI, driven by its documented stream of JSON lines."""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar

from ..causes import Cause, classify
from ..process import Finished
from .base import Call, Login, Reply, json_lines
from .cli import CliHarness, failed

_MARGIN = 60  # seconds; our limit must come first, as some versions report their own time-out as a success


class Agy(CliHarness):
    """It has no read-only switch. Headless, it denies what it would ask about, and it gets a snapshot of its own."""

    streams = True
    remedies: ClassVar[Mapping[Cause, str]] = {
        "not_installed": "install the Antigravity CLI from antigravity.google, or seat gemini",
        "logged_out": "run `agy` once and sign in",
        "unknown_model": "set the seat's model to one that `agy models` lists",
        "empty": "try again; agy also says nothing when it was denied a tool, which the leg's log would show",
    }

    def arguments(self, call: Call) -> list[str]:
        seat = call.seat
        model = ["--model", seat.model] if seat.model else []
        effort = ["--effort", "high" if seat.effort == "max" else seat.effort] if _takes_effort(seat.model) else []
        formats = ["--input-format", "stream-json", "--output-format", "stream-json"]
        return [*formats, "--print-timeout", f"{math.ceil(call.timeout) + _MARGIN}s", *model, *effort, *seat.args]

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
        return replace(reply, cause="cut_off", detail="its output ended without a result") if done.stdout else reply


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
        return replace(reply, cause="timeout", detail="agy's own time limit expired")
    if early and early != "error":
        return replace(reply, cause="cut_off", detail=f"the turn ended early: {early}")
    if early or str(result.get("status")).upper() != "SUCCESS":
        return failed(done, reply, str(result.get("error") or ""))
    return reply
