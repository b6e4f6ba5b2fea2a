"""What a scripted model can answer, and how each of four protocols carries it. The errors are imitations."""

import json
import uuid
from dataclasses import dataclass

INPUT_TOKENS, OUTPUT_TOKENS = 1200, 34


@dataclass
class Say:
    """Text. It ends with "stop", "length" (the token limit) or "dropped" (the stream just ends)."""

    text: str
    finish: str = "stop"
    model: str | None = None  # the model that answers, where it is not the one asked for


@dataclass
class Call:
    """A tool call. Its arguments are a dict, or text for a free-form tool of the Responses protocol."""

    name: str
    arguments: dict | str
    finish = "tool"
    model = None


@dataclass
class Fail:
    """An HTTP error: "key", "limit", "server", "model" or "context"."""

    kind: str


STATUS = {"key": 401, "limit": 429, "server": 500, "model": 404, "context": 400}


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


class Protocol:
    def respond(self, request, answer):
        """The status, payload and content type of the response."""
        if isinstance(answer, Fail):
            return STATUS[answer.kind], json.dumps(self.error(answer.kind)).encode(), "application/json"
        model = answer.model or request.model
        if request.body.get("stream") or "alt=sse" in request.path:
            return 200, "".join(map(self.frame, self.stream(answer, model))).encode(), "text/event-stream"
        whole = json.dumps(self.whole(answer, model)).encode()
        return 200, whole[: len(whole) // 2] if answer.finish == "dropped" else whole, "application/json"

    def frame(self, event):
        if isinstance(event, str):
            return f"data: {event}\n\n"
        return (f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n"


class OpenAI(Protocol):
    def error(self, kind):
        code, message = {
            "key": ("invalid_api_key", "Incorrect API key provided."),
            "limit": ("usage_limit_reached", "You've hit your usage limit."),
            "server": ("server_error", "The server had an error while processing your request."),
            "model": ("model_not_found", "The model does not exist or you do not have access to it."),
            "context": ("context_length_exceeded", "Your input exceeds the context window of this model."),
        }[kind]
        return {"error": {"message": message, "type": code, "code": code, "param": None}}


class Responses(OpenAI):
    def tool_results(self, body):
        items = [item for item in body["input"] if isinstance(item, dict)]
        return [item["output"] for item in items if item.get("type", "").endswith("_call_output")]

    def item(self, answer):
        if isinstance(answer, Say):
            content = [{"type": "output_text", "text": answer.text, "annotations": []}]
            return {"type": "message", "id": new_id("msg"), "role": "assistant", "content": content}
        call = {"id": new_id("fc"), "call_id": new_id("call"), "name": answer.name}
        if isinstance(answer.arguments, str):
            return {**call, "type": "custom_tool_call", "input": answer.arguments}
        return {**call, "type": "function_call", "arguments": json.dumps(answer.arguments)}

    def whole(self, answer, model):
        cut = answer.finish == "length"
        return {
            "id": new_id("resp"),
            "object": "response",
            "created_at": 1,
            "model": model,
            "status": "incomplete" if cut else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "output": [{**self.item(answer), "status": "completed"}],
            "usage": {
                "input_tokens": INPUT_TOKENS,
                "input_tokens_details": {"cached_tokens": 0},
                "output_tokens": OUTPUT_TOKENS,
                "output_tokens_details": {"reasoning_tokens": 0},
                "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
            },
        }

    def stream(self, answer, model):
        response = self.whole(answer, model)
        item = response["output"][0]
        yield {"type": "response.created", "response": {**response, "status": "in_progress", "output": []}}
        if isinstance(answer, Say):
            yield {"type": "response.output_item.added", "output_index": 0, "item": {**item, "content": []}}
            place = {"item_id": item["id"], "output_index": 0, "content_index": 0}
            yield {"type": "response.output_text.delta", **place, "delta": answer.text}
        yield {"type": "response.output_item.done", "output_index": 0, "item": item}
        if answer.finish != "dropped":
            yield {"type": f"response.{response['status']}", "response": response}


class Chat(OpenAI):
    def tool_results(self, body):
        return [message["content"] for message in body["messages"] if message["role"] == "tool"]

    def whole(self, answer, model):
        if isinstance(answer, Say):
            message, finish = {"content": answer.text}, answer.finish
        else:
            function = {"name": answer.name, "arguments": json.dumps(answer.arguments)}
            call = {"index": 0, "id": new_id("call"), "type": "function", "function": function}
            message, finish = {"content": None, "tool_calls": [call]}, "tool_calls"
        return {
            "id": new_id("chatcmpl"),
            "object": "chat.completion",
            "created": 1,
            "model": model,
            "choices": [{"index": 0, "message": {"role": "assistant", **message}, "finish_reason": finish}],
            "usage": {
                "prompt_tokens": INPUT_TOKENS,
                "completion_tokens": OUTPUT_TOKENS,
                "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
            },
        }

    def stream(self, answer, model):
        whole = {**self.whole(answer, model), "object": "chat.completion.chunk"}
        choice = whole["choices"][0]
        yield {**whole, "usage": None, "choices": [{"index": 0, "delta": choice["message"], "finish_reason": None}]}
        if answer.finish != "dropped":
            yield {**whole, "choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
            yield "[DONE]"


class Messages(Protocol):
    def error(self, kind):
        name, message = {
            "key": ("authentication_error", "invalid x-api-key"),
            "limit": ("rate_limit_error", "You've hit your 5-hour limit."),
            "server": ("api_error", "Internal server error"),
            "model": ("not_found_error", "model: no-such-model"),
            "context": ("invalid_request_error", "prompt is too long: 250000 tokens > 200000 maximum"),
        }[kind]
        return {"type": "error", "error": {"type": name, "message": message}}

    def tool_results(self, body):
        blocks = [block for turn in body["messages"] if isinstance(turn["content"], list) for block in turn["content"]]
        return [block["content"] for block in blocks if block["type"] == "tool_result"]

    def whole(self, answer, model):
        if isinstance(answer, Say):
            block = {"type": "text", "text": answer.text}
        else:
            block = {"type": "tool_use", "id": new_id("toolu"), "name": answer.name, "input": answer.arguments}
        return {
            "id": new_id("msg"),
            "type": "message",
            "role": "assistant",
            "model": model,
            "content": [block],
            "stop_reason": {"length": "max_tokens", "tool": "tool_use"}.get(answer.finish, "end_turn"),
            "stop_sequence": None,
            "usage": {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS},
        }

    def stream(self, answer, model):
        message = self.whole(answer, model)
        if isinstance(answer, Say):
            empty, delta = {"text": ""}, {"type": "text_delta", "text": answer.text}
        else:
            empty, delta = {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(answer.arguments)}
        yield {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}}
        yield {"type": "content_block_start", "index": 0, "content_block": {**message["content"][0], **empty}}
        yield {"type": "content_block_delta", "index": 0, "delta": delta}
        if answer.finish != "dropped":
            yield {"type": "content_block_stop", "index": 0}
            yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
            yield {"type": "message_stop"}


class Gemini(Protocol):
    def error(self, kind):
        status, message = {
            "key": ("UNAUTHENTICATED", "Request had invalid authentication credentials."),
            "limit": ("RESOURCE_EXHAUSTED", "You exceeded your current quota."),
            "server": ("INTERNAL", "An internal error has occurred."),
            "model": ("NOT_FOUND", "models/no-such-model is not found for API version v1beta."),
            "context": ("INVALID_ARGUMENT", "The input token count exceeds the maximum number of tokens allowed."),
        }[kind]
        return {"error": {"code": STATUS[kind], "message": message, "status": status}}

    def tool_results(self, body):
        parts = [part for turn in body["contents"] for part in turn["parts"]]
        return [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]

    def whole(self, answer, model):
        if isinstance(answer, Say):
            part = {"text": answer.text}
        else:
            part = {"functionCall": {"name": answer.name, "args": answer.arguments}}
        finish = {"length": "MAX_TOKENS", "dropped": None}.get(answer.finish, "STOP")
        return {
            "candidates": [{"index": 0, "content": {"role": "model", "parts": [part]}, "finishReason": finish}],
            "modelVersion": model,
            "usageMetadata": {
                "promptTokenCount": INPUT_TOKENS,
                "candidatesTokenCount": OUTPUT_TOKENS,
                "totalTokenCount": INPUT_TOKENS + OUTPUT_TOKENS,
            },
        }

    def stream(self, answer, model):
        yield self.whole(answer, model)


ENDINGS = {"/responses": Responses(), "/completions": Chat(), "/messages": Messages(), "enerateContent": Gemini()}


def protocol_of(path):
    return next((protocol for end, protocol in ENDINGS.items() if path.partition("?")[0].endswith(end)), None)
