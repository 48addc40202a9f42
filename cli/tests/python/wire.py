"""One scripted answer, in the wire format of each provider."""

import json
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Answer:
    """A shell command to run or, without one, text. `output` includes `reasoning`."""

    command: str | None
    text: str
    input: int
    cache_read: int
    cache_write: int
    output: int
    reasoning: int


def event_stream(events: list[Json]) -> str:
    def frame(event: Json) -> str:
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n"

    return "".join(map(frame, events))


def anthropic(request: Json, answer: Answer, number: int) -> Json | list[Json]:
    usage = {
        "input_tokens": answer.input,
        "cache_read_input_tokens": answer.cache_read,
        "cache_creation_input_tokens": answer.cache_write,
        "output_tokens": answer.output,
    }
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant"}
    message["model"] = request["model"]
    if not request.get("stream"):
        content = [{"type": "text", "text": answer.text}]
        return {**message, "content": content, "stop_reason": "end_turn", "usage": usage}
    block: Json = {"type": "text", "text": ""}
    delta: Json = {"type": "text_delta", "text": answer.text}
    if answer.command:
        shell = next(tool["name"] for tool in request["tools"] if tool["name"].lower() == "bash")
        arguments = {"command": answer.command, "description": "Write the file"}
        block = {"type": "tool_use", "id": f"toolu_{number}", "name": shell, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    start = {**message, "content": [], "usage": {**usage, "output_tokens": 1}}
    stop = {"stop_reason": "tool_use" if answer.command else "end_turn"}
    return [
        {"type": "message_start", "message": start},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": answer.output}},
        {"type": "message_stop"},
    ]


def openai(answer: Answer, number: int) -> list[Json]:
    content = [{"type": "output_text", "text": answer.text}]
    item: Json = {"type": "message", "role": "assistant", "content": content}
    if answer.command:
        item = {"type": "function_call", "call_id": f"call_{number}", "name": "exec_command"}
        item["arguments"] = json.dumps({"cmd": answer.command})
    usage = {
        "input_tokens": answer.input + answer.cache_read,
        "input_tokens_details": {"cached_tokens": answer.cache_read},
        "output_tokens": answer.output,
        "output_tokens_details": {"reasoning_tokens": answer.reasoning},
        "total_tokens": answer.input + answer.cache_read + answer.output,
    }
    response = {"id": f"resp_{number}"}
    return [
        {"type": "response.created", "response": response},
        {"type": "response.output_item.done", "item": {**item, "id": f"item_{number}"}},
        {"type": "response.completed", "response": {**response, "usage": usage}},
    ]


def google(answer: Answer) -> list[Json]:
    part: Json = {"text": answer.text}
    if answer.command:
        part = {"functionCall": {"name": "run_shell_command", "args": {"command": answer.command}}}
    usage = {
        "promptTokenCount": answer.input + answer.cache_read,
        "cachedContentTokenCount": answer.cache_read,
        "candidatesTokenCount": answer.output - answer.reasoning,
        "thoughtsTokenCount": answer.reasoning,
        "totalTokenCount": answer.input + answer.cache_read + answer.output,
    }
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


def refusal(status: int) -> Json:
    """An error body that the clients of all three providers can read."""
    kind, name, message = {
        401: ("authentication_error", "UNAUTHENTICATED", "scripted refusal"),
        429: ("rate_limit_error", "RESOURCE_EXHAUSTED", "scripted refusal"),
    }[status]
    error = {"type": kind, "code": status, "status": name, "message": message}
    return {"type": "error", "error": error}
