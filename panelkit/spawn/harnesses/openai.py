"""Any Chat Completions endpoint: Ollama, llama.cpp, vLLM, OpenRouter. The model gets the prompt and no tools."""

import json
import re
import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import httpx

from ..causes import Cause, classify
from ..process import OUTPUT_LIMIT, TICK, Cancel
from ..seats import Seat
from . import Call, Failure, Harness, Login, Reply, http, required_key

RETRY_PAUSES = (1.0, 2.0)  # the least seconds before the second try and the third

_LONGEST_PAUSE = 60  # a server that asks for more is not waited for, so that a fallback can answer
_RETRIED = (408, 429, 500, 502, 503, 504, 529)
_CLEAN_ENDS = ("stop", "eos", "end_turn")
_CHARACTERS_PER_TOKEN = 4
_UNNOTICED_TOKENS = 4000  # the estimate is rough, so a smaller shortfall proves nothing


class ChatCompletions(Harness):
    """The seat's url is the one that ends in `/v1`."""

    billing = "none: no key is sent"

    def diagnose(self, call: Call) -> Login:
        """A server may list its models to anyone, so only a refusal is telling."""
        with http.connection(call, required_key(call.seat)) as client:
            status = call.wait_for(lambda: client.get("models")).status_code
        if status == httpx.codes.UNAUTHORIZED:
            raise Failure("logged_out", f"{call.address} answers HTTP 401")
        return "unknown"

    def remedy(self, seat: Seat, cause: Cause) -> str:
        if cause == "logged_out" and seat.auth != "api_key":
            return 'the server wants a key: set auth = "api_key", and name its variable in key_env'
        return super().remedy(seat, cause)

    def ask(self, call: Call) -> Reply:
        completion = _Completion()
        try:
            with http.connection(call, required_key(call.seat)) as client:
                call.wait_for(lambda: completion.gather(_chunks(client, call)))
                _refuse_cut_prompt(client, call, completion)
        except Failure as failure:
            return failure.after(completion.so_far())
        if completion.end in _CLEAN_ENDS:
            return completion.so_far()
        how = f"finish_reason is {completion.end}" if completion.end else "the stream ended early"
        return completion.so_far().cut_off(how)


def _chunks(client: httpx.Client, call: Call, **options: object) -> Iterator[Any]:
    """The pieces of the answer. A request that the server turns away for the moment is sent again."""
    seat = call.seat
    request = {
        "model": seat.model,
        "messages": [{"role": "user", "content": call.prompt}],
        "stream": True,
        "stream_options": {"include_usage": True},
        "reasoning_effort": "high" if seat.effort == "max" else seat.effort,
        **options,
    }
    deadline = time.monotonic() + call.timeout
    pauses = list(RETRY_PAUSES)
    while True:
        with client.stream("POST", "chat/completions", json=request) as response:
            if response.is_success:
                streamed = "event-stream" in response.headers.get("content-type", "")
                yield from http.events(call, response) if streamed else [json.loads(http.body(response))]
                return
            failure = http.refusal(response)
        # A model that does not reason refuses the effort, and no list could say which ones do.
        refuses_effort = response.status_code in (400, 422) and re.search("reasoning|thinking", failure.detail)
        if refuses_effort and "reasoning_effort" in request:
            del request["reasoning_effort"]
            continue
        if not pauses or response.status_code not in _RETRIED or failure.cause == "context_too_long":
            raise failure
        pause = max(pauses.pop(0), http.retry_after(response) or 0)
        if pause > min(_LONGEST_PAUSE, deadline - time.monotonic()):
            raise failure
        _sleep(pause, call.cancel)


def _sleep(seconds: float, cancel: Cancel) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        if cancel.is_set():
            raise Failure("cancelled")
        time.sleep(TICK)


def _refuse_cut_prompt(client: httpx.Client, call: Call, completion: "_Completion") -> None:
    """Some servers silently drop the start of a prompt that does not fit. Only their count of tokens shows that.

    Ollama is known to, so it is asked to count a longer prompt: if the count stays the same, it is at its limit.
    """
    read = completion.usage.get("prompt_tokens")
    if not read:
        return
    sent = len(" ".join(call.prompt.split())) // _CHARACTERS_PER_TOKEN
    was_cut = read < sent / 2 and sent - read > _UNNOTICED_TOKENS
    if completion.is_ollama and not was_cut:
        longer, recount = replace(call, prompt=f"{call.prompt}\nA few more words."), _Completion()
        call.wait_for(lambda: recount.gather(_chunks(client, longer, max_tokens=1)))
        was_cut = recount.usage.get("prompt_tokens") == read
    if was_cut:
        remedy = "raise the server's context length (OLLAMA_CONTEXT_LENGTH in Ollama), or lower part_bytes"
        raise Failure("context_too_long", f"the server cut the prompt, and read only {read:,} tokens", remedy)


class _Completion:
    """The answer as it comes in, so that a broken stream leaves its text behind."""

    def __init__(self) -> None:
        self.pieces: list[str] = []
        self.size = 0
        self.end: str | None = None
        self.model: str | None = None
        self.usage: dict[str, Any] = {}
        self.is_ollama = False

    def gather(self, chunks: Iterator[Any]) -> None:
        for chunk in chunks:
            if error := chunk.get("error"):
                raise Failure(classify(json.dumps(error)), http.error_message(error))
            self.model = chunk.get("model") or self.model
            self.usage = chunk.get("usage") or self.usage
            self.is_ollama |= chunk.get("system_fingerprint") == "fp_ollama"
            for choice in (chunk.get("choices") or [])[:1]:
                self.end = choice.get("finish_reason") or self.end
                self._add((choice.get("delta") or choice.get("message") or {}).get("content"))

    def _add(self, content: object) -> None:
        """Content is text, or a list of parts. Parts of other types, such as `thinking`, are not the answer."""
        match content:
            case list(parts):
                for part in parts:
                    self._add(part)
            case str(piece) | {"type": "text" | "output_text", "text": str(piece)} if piece:
                self.size += len(piece)
                if self.size > OUTPUT_LIMIT:
                    raise Failure("flooded", "the reply does not end")
                self.pieces.append(piece)

    def so_far(self) -> Reply:
        return Reply(
            "".join(self.pieces),
            input_tokens=self.usage.get("prompt_tokens"),
            output_tokens=self.usage.get("completion_tokens"),
            cost_usd=self.usage.get("cost"),
            model=self.model,
        )
