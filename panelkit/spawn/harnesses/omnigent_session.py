"""One review as one Omnigent session: create it, run a turn, read the reply, delete it."""

import io
import json
import secrets
import tarfile
from dataclasses import replace
from typing import Any

import httpx

from ..causes import classify
from . import http
from .base import Call, Failure, Reply

# A session needs a folder on its host. The snapshot is not there, so it gets one with nothing in it.
_PARENT, _FOLDER = "~/.cache/git-panel", "empty"

# An agent that declares no tools is still offered a browser, a scheduler and the user's other sessions.
_NO_TOOLS = {
    "type": "function",
    "function": {"path": "omnigent.policies.builtins.safety.max_tool_calls_per_session", "arguments": {"limit": 0}},
}
_AGENT = {
    "spec_version": 1,
    "name": "panel",
    "prompt": "Answer from the message alone. You cannot open files, and tool calls are denied.",
    "skills": "none",
    "async": False,
    "guardrails": {"policies": {"no_tools": _NO_TOOLS}},
}

# Omnigent reports a reply that hit the token limit as completed. So a reply must end in a mark.
_CLOSING = (
    "\n\nThis paragraph is not part of the text above. Write your reply as that text asks, its last line included. "
    "Then, to show that nothing was cut off, add one more line that holds only: {mark}"
)


class OmnigentSession:
    """Creating and deleting are never left behind on a cancel: a session whose id was lost could not be deleted."""

    def __init__(self, client: httpx.Client, call: Call) -> None:
        self.client = client
        self.call = call
        self.path = ""
        self.mark = f"END-{secrets.token_hex(4)}"  # a diff cannot know it
        self.said: list[str] = []
        self.usage: dict[str, Any] = {}

    def review(self, host: str, executor: dict[str, Any]) -> Reply:
        """Send the call's prompt to this executor on this host."""
        workspace = http.bounded(self.call, lambda: self._workspace(host))
        self._create(host, workspace, executor)
        try:
            reply = self._whole(http.bounded(self.call, self._turn))
        except Failure as failure:
            reply = failure.after(self._reply("".join(self.said)))
        finally:
            left_behind = self._delete()
        return replace(reply, detail="; ".join(filter(None, (reply.detail, left_behind))))

    def _workspace(self, host: str) -> str:
        """The folder's absolute path, which only the host knows."""
        made = self.client.post(f"v1/hosts/{host}/directories", json={"path": f"{_PARENT}/{_FOLDER}"})
        if made.is_success:
            return str(made.json()["path"])
        if made.status_code == httpx.codes.CONFLICT:
            for entry in http.fetch(self.client, "GET", f"v1/hosts/{host}/filesystem/{_PARENT}")["data"]:
                if entry["name"] == _FOLDER:
                    return str(entry["path"])
        raise http.refusal(made)

    def _create(self, host: str, workspace: str, executor: dict[str, Any]) -> None:
        seat = self.call.seat
        metadata = {"title": seat.name, "host_id": host, "workspace": workspace, "reasoning_effort": seat.effort}
        bundle = ("agent.tar.gz", _archive({**_AGENT, "executor": executor}), "application/gzip")
        form = {"data": {"metadata": json.dumps(metadata)}, "files": {"bundle": bundle}}
        self.path = f"v1/sessions/{http.fetch(self.client, 'POST', 'v1/sessions', **form)['session_id']}"

    def _turn(self) -> str:
        prompt = self.call.prompt + _CLOSING.format(mark=self.mark)
        message = {"role": "user", "content": [{"type": "input_text", "text": prompt}]}
        with self.client.stream("GET", f"{self.path}/stream") as stream:
            if not stream.is_success:
                raise http.refusal(stream)
            http.fetch(self.client, "POST", f"{self.path}/events", json={"type": "message", "data": message})
            if not any(map(self._completes, http.events(self.call, stream))):
                raise Failure("cut_off", "the server's stream ended before the turn did", "try again")
        return self._messages()

    def _completes(self, event: Any) -> bool:
        match event:
            case {"type": "response.output_text.delta", "delta": str(text)}:
                self.said.append(text)
            case {"type": "response.completed", "response": dict(response)}:
                self.usage = response.get("usage") or {}
                return True
            case {"type": "response.incomplete" | "response.cancelled" as ending}:
                raise Failure("cut_off", f"the turn ended with {ending}")
            case {"type": "response.failed", "response": {"error": error}} | {"status": "failed", "error": error}:
                raise Failure(classify(json.dumps(error)), http.error_message(error or "the turn failed"))
            case {"type": "response.elicitation_request"}:
                raise Failure("crashed", "the session waits for a person's approval", "check the server's policies")
        return False

    def _messages(self) -> str:
        """All that the model said, so that an objection in an early message still counts."""
        texts, query = [], {"order": "asc"}
        while True:
            page = http.fetch(self.client, "GET", f"{self.path}/items", params=query)
            messages = (item for item in page["data"] if item.get("role") == "assistant")
            texts += ["".join(part.get("text", "") for part in message["content"]) for message in messages]
            if not page.get("has_more") or page["last_id"] == query.get("after"):
                return "\n\n".join(texts)
            query["after"] = page["last_id"]

    def _whole(self, text: str) -> Reply:
        """The reply without its closing mark."""
        before, _, last = text.rstrip().rpartition("\n")
        if last.strip(" \t*_`.") == self.mark or not last:
            return self._reply(before.rstrip())
        detail = "the reply lacks the closing mark that was asked for, so it may have been cut off"
        return replace(self._reply(text), cause="cut_off", detail=detail)

    def _reply(self, text: str) -> Reply:
        return Reply(
            text,
            log=f"session {self.path.rpartition('/')[2]}",
            input_tokens=self.usage.get("input_tokens"),
            output_tokens=self.usage.get("output_tokens"),
            cost_usd=self.usage.get("cost_usd"),
            model=self.usage.get("model"),
        )

    def _delete(self) -> str:
        """Returns a warning where the session stays. That does not undo its answer."""
        try:
            with http.labelled(self.call):
                http.fetch(self.client, "DELETE", self.path)
        except Failure as failure:
            return f"{self.path} could not be deleted from the server ({failure})"
        return ""


def _archive(config: dict[str, Any]) -> bytes:
    content, buffer = json.dumps(config).encode(), io.BytesIO()  # JSON is YAML
    member = tarfile.TarInfo("config.yaml")
    member.size = len(content)
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))
    return buffer.getvalue()
