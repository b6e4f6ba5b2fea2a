"""Any Chat Completions endpoint: Ollama, llama.cpp, vLLM, OpenRouter. The model gets the prompt and no tools."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import httpx

from ..causes import Cause, classify
from ..process import OUTPUT_LIMIT
from ..seats import Seat
from . import http
from .base import Call, Failure, Harness, Login, Reply, required_key

_CLEAN_ENDS = ("stop", "eos", "end_turn")


class ChatCompletions(Harness):
    """The seat's url is the one that ends in `/v1`."""

    billing = "none: no key is sent"

    def locate(self, call: Call) -> str:
        return http.address(call)

    def diagnose(self, call: Call) -> Login:
        """A server may list its models to anyone, so only a refusal is telling."""
        with http.connection(call, required_key(call.seat)) as client:
            status = http.bounded(call, lambda: client.get("models")).status_code
        if status == httpx.codes.UNAUTHORIZED:
            raise Failure("logged_out", f"{http.address(call)} answers HTTP 401")
        return "unknown"

    def remedy(self, seat: Seat, cause: Cause) -> str:
        if cause == "logged_out" and seat.auth != "api_key":
            return 'the server wants a key: set auth = "api_key", and name its variable in key_env'
        return super().remedy(seat, cause)

    def ask(self, call: Call) -> Reply:
        completion = _Completion()
        try:
            with http.connection(call, required_key(call.seat)) as client:
                http.bounded(call, lambda: completion.gather(_chunks(client, call)))
        except Failure as failure:
            return failure.after(completion.so_far())
        return completion.finished()


def _chunks(client: httpx.Client, call: Call, effort: bool = True) -> Iterator[Any]:
    seat = call.seat
    request = {
        "model": seat.model,
        "messages": [{"role": "user", "content": call.prompt}],
        "stream": True,
        "stream_options": {"include_usage": True},
        **({"reasoning_effort": "high" if seat.effort == "max" else seat.effort} if effort else {}),
    }
    with client.stream("POST", "chat/completions", json=request) as response:
        if response.is_success:
            streamed = "event-stream" in response.headers.get("content-type", "")
            yield from http.events(call, response) if streamed else [json.loads(http.body(response))]
            return
        failure = http.refusal(response)
    # A model that does not reason refuses the effort, and no list could say which ones do.
    if not (effort and response.status_code in (400, 422) and re.search("reasoning|thinking", failure.reply.detail)):
        raise failure
    yield from _chunks(client, call, effort=False)


class _Completion:
    """The answer as it comes in, so that a broken stream leaves its text behind."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.size = 0
        self.end: str | None = None
        self.model: str | None = None
        self.usage: dict[str, Any] = {}

    def gather(self, chunks: Iterator[Any]) -> None:
        for chunk in chunks:
            if error := chunk.get("error"):
                raise Failure(classify(json.dumps(error)), http.error_message(error))
            self.model = chunk.get("model") or self.model
            self.usage = chunk.get("usage") or self.usage
            for choice in (chunk.get("choices") or [])[:1]:
                self.end = choice.get("finish_reason") or self.end
                self._add((choice.get("delta") or choice.get("message") or {}).get("content") or "")

    def _add(self, piece: str) -> None:
        self.size += len(piece)
        if self.size > OUTPUT_LIMIT:
            raise Failure("flooded", "the reply does not end")
        if piece:
            self.pieces.append(piece)

    def so_far(self) -> Reply:
        return Reply(
            "".join(self.pieces),
            input_tokens=self.usage.get("prompt_tokens"),
            output_tokens=self.usage.get("completion_tokens"),
            cost_usd=self.usage.get("cost"),
            model=self.model,
        )

    def finished(self) -> Reply:
        """A reply that was cut off has no verdict, even where its last word happens to be one."""
        if self.end in _CLEAN_ENDS:
            return self.so_far()
        how = f"finish_reason is {self.end}" if self.end else "the stream ended early"
        return replace(self.so_far(), cause="cut_off", detail=f"the reply was cut off: {how}")
