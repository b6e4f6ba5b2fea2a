"""The interactive `claude`, in a pseudo-terminal. Its hooks tell us what it says."""

import json
import math
import os
import re
import selectors
import shlex
import sys
import tempfile
import termios
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from ..process import TAIL_BYTES, Ending, Finished, process_group
from ..waiting import TICK
from . import Call, Reply, joined, json_lines
from .claude import ClaudeCode, api_failure
from .cli import failed

START_SECONDS = 60  # it starts within a few, unless a dialog is waiting for a person
_STATUS_SECONDS = 2  # the status line, which has the cost, follows the end of a turn by about 0.3

_ENDS = ("Stop", "StopFailure")
_HOOKS = ("SessionStart", "MessageDisplay", "PreToolUse", *_ENDS)
_KEY = "PANEL_CLAUDE_KEY"
_SWITCHES = {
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


class ClaudeTui(ClaudeCode):
    """Nothing is typed and nothing is taken from the screen, which only labels a failure to start."""

    billing = "Claude subscription, as interactive use"

    def settings(self, call: Call) -> dict[str, Any]:
        folder = shlex.quote(str(call.scratch))
        report = {"type": "command", "command": f"cat >{folder}/$$ && mv {folder}/$$ {folder}/$$.json"}
        settings = {"hooks": {name: [{"hooks": [report]}] for name in _HOOKS}, "statusLine": report}
        helper = {"apiKeyHelper": f'printf %s "${_KEY}"'} if _KEY in self.environment(call) else {}
        return settings | super().settings(call) | helper

    def environment(self, call: Call) -> dict[str, str]:
        env = super().environment(call) | _SWITCHES
        if key := env.pop("ANTHROPIC_API_KEY", None):  # under its own name, it raises a dialog
            env[_KEY] = key
        return env

    def launch(self, call: Call) -> Finished:
        reports = _Reports(call.scratch)
        argv = [self.locate(call), *self.arguments(call)]
        done = run_in_terminal(argv, self.environment(call), call, reports.complete)
        return replace(done, stdout="\n".join(map(json.dumps, reports.events)))

    def read(self, call: Call, done: Finished) -> Reply:
        events = list(json_lines(done.stdout))
        if not events and not done.returncode:
            detail = f"claude did not start; its screen ends: {done.stderr[-300:]}"
            return Reply(cause="crashed", detail=detail, remedy="run claude once by hand, and answer what it asks")
        end = next((event for event in events if event.get("hook_event_name") in _ENDS), None)
        turns = _turns(events)
        reply = _with_usage(Reply(joined(map("".join, turns))), events)
        if not end:
            return failed(done, reply)
        last = end.get("last_assistant_message", "")
        if end["hook_event_name"] == "StopFailure":
            return api_failure(reply, end.get("error", ""), last)
        earlier = (message for message in turns[-1] if message.strip() not in last)
        return replace(reply, text="".join(earlier) + last, model=end.get("model"))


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


def _turns(events: Sequence[dict[str, Any]]) -> list[list[str]]:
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
    return [["".join(pieces[index] for index in sorted(pieces)) for pieces in turn] for turn in turns]


def _with_usage(reply: Reply, events: Sequence[dict[str, Any]]) -> Reply:
    """The status line has the cost of the whole session, but the tokens of its last request only."""
    status: dict[str, Any] = next((event for event in reversed(events) if "cost" in event), {})
    window = status.get("context_window", {})
    return replace(
        reply,
        input_tokens=window.get("total_input_tokens") or None,
        output_tokens=window.get("total_output_tokens") or None,
        cost_usd=status.get("cost", {}).get("total_cost_usd") or None,
    )


def run_in_terminal(argv: Sequence[str], env: Mapping[str, str], call: Call, over: Callable[[], bool]) -> Finished:
    """Run it on the call's prompt until `over`, which counts as a clean exit. `stderr` is the last that it drew."""
    started, drawn = time.monotonic(), b""
    ours, theirs = os.openpty()
    with (
        open(ours, "rb", buffering=0) as screen,
        open(theirs, "wb", buffering=0) as terminal,
        tempfile.TemporaryFile() as prompt,
        selectors.SelectSelector() as selector,  # macOS can watch a terminal in no other way
    ):
        termios.tcsetwinsize(terminal, _SIZE)
        prompt.write(call.prompt.encode())
        prompt.seek(0)
        launcher = [sys.executable, "-IS", "-c", _LAUNCHER, *argv]
        with process_group(launcher, cwd=call.folder, env=env, stdin=prompt, stdout=terminal, stderr=terminal) as group:
            selector.register(screen, selectors.EVENT_READ)
            ended: Ending | None = None
            while not ended:
                exited = group.process.returncode is not None  # looked at first, so that its last words are read
                chunk = _read(screen) if selector.select(TICK) else b""
                drawn = (drawn + chunk)[-TAIL_BYTES:]
                if (exited and not chunk) or over():
                    ended = "exit"
                elif call.cancel.is_set():
                    ended = "cancelled"
                elif time.monotonic() - started > call.timeout:
                    ended = "timeout"
            returncode = group.process.returncode or 0
            screen.close()  # a program can hang on its way out while its terminal holds unread output
    return Finished(ended, returncode, "", _plain(drawn), time.monotonic() - started)


def _read(screen: IO[bytes]) -> bytes:
    with suppress(OSError):  # the terminal was hung up
        return screen.read(TAIL_BYTES)
    return b""


def _plain(drawn: bytes) -> str:
    lines = _ESCAPES.sub(" ", drawn.decode(errors="replace")).split("\n")
    return "\n".join(" ".join(line.split()) for line in lines if line.strip())
