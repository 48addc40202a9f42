"""One scripted answer, in the wire format of each provider."""

import base64
import json
import struct
import zlib
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]


@dataclass(frozen=True)
class Answer:
    """Shell commands to run, a call of another tool, or else text. `output` includes `reasoning`."""

    text: str = ""
    commands: tuple[str, ...] = ()
    tool: tuple[str, Json] | None = None
    input: int = 100
    cache_read: int = 1000
    cache_write: int = 50
    output: int = 20
    reasoning: int = 5

    def calls(self, shell: str, argument: str, **more: str) -> list[tuple[str, Json]]:
        return (
            [self.tool] if self.tool else [(shell, {argument: it, **more}) for it in self.commands]
        )


def event_stream(events: list[Json]) -> str:
    def frame(event: Json) -> str:
        name = f"event: {event['type']}\n" if "type" in event else ""
        return f"{name}data: {json.dumps(event)}\n\n"

    return "".join(map(frame, events))


def bedrock_stream(events: list[Json]) -> bytes:
    def frame(event: Json) -> bytes:
        pairs = [(b":event-type", b"chunk"), (b":message-type", b"event")]
        headers = b"".join(
            struct.pack(f">B{len(k)}sBH", len(k), k, 7, len(v)) + v for k, v in pairs
        )
        body = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
        start = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
        message = start + struct.pack(">I", zlib.crc32(start)) + headers + body
        return message + struct.pack(">I", zlib.crc32(message))

    return b"".join(map(frame, events))


def anthropic(request: Json, answer: Answer, number: int) -> Json | list[Json]:
    usage = {
        "input_tokens": answer.input,
        "cache_read_input_tokens": answer.cache_read,
        "cache_creation_input_tokens": answer.cache_write,
        "output_tokens": answer.output,
    }
    message = {"id": f"msg_{number}", "type": "message", "role": "assistant"}
    message["model"] = request.get("model", "claude-sonnet-4-6")
    if not request.get("stream"):
        content = [{"type": "text", "text": answer.text}]
        return {**message, "content": content, "stop_reason": "end_turn", "usage": usage}
    shell = "bash" if any(tool["name"] == "bash" for tool in request.get("tools", [])) else "Bash"
    blocks: list[tuple[Json, Json]] = [
        (
            {"type": "tool_use", "id": f"toolu_{number}_{index}", "name": name, "input": {}},
            {"type": "input_json_delta", "partial_json": json.dumps(arguments)},
        )
        for index, (name, arguments) in enumerate(
            answer.calls(shell, "command", description="Work")
        )
    ]
    stop = {"stop_reason": "tool_use" if blocks else "end_turn"}
    text = ({"type": "text", "text": ""}, {"type": "text_delta", "text": answer.text})
    start = {**message, "content": [], "usage": {**usage, "output_tokens": 1}}
    events: list[Json] = [{"type": "message_start", "message": start}]
    for index, (block, delta) in enumerate(blocks or [text]):
        events += [
            {"type": "content_block_start", "index": index, "content_block": block},
            {"type": "content_block_delta", "index": index, "delta": delta},
            {"type": "content_block_stop", "index": index},
        ]
    return events + [
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": answer.output}},
        {"type": "message_stop"},
    ]


def responses(answer: Answer, number: int) -> list[Json]:
    content = [{"type": "output_text", "text": answer.text}]
    items: list[Json] = []
    for index, (name, arguments) in enumerate(answer.calls("exec_command", "cmd")):
        namespace, _, name = name.rpartition(".")
        item = {"type": "function_call", "call_id": f"call_{number}_{index}", "name": name}
        items.append(item | {"arguments": json.dumps(arguments), "namespace": namespace or None})
    usage = {
        "input_tokens": answer.input + answer.cache_read,
        "input_tokens_details": {"cached_tokens": answer.cache_read},
        "output_tokens": answer.output,
        "output_tokens_details": {"reasoning_tokens": answer.reasoning},
        "total_tokens": answer.input + answer.cache_read + answer.output,
    }
    response = {"id": f"resp_{number}"}
    items = items or [{"type": "message", "role": "assistant", "content": content}]
    return [
        {"type": "response.created", "response": response},
        *(
            {"type": "response.output_item.done", "item": {**item, "id": f"item_{number}_{index}"}}
            for index, item in enumerate(items)
        ),
        {"type": "response.completed", "response": {**response, "usage": usage}},
    ]


def chat(request: Json, answer: Answer, number: int) -> Json | list[Json]:
    calls = [
        {"index": index, "id": f"call_{number}_{index}", "type": "function"}
        | {"function": {"name": name, "arguments": json.dumps(arguments)}}
        for index, (name, arguments) in enumerate(
            answer.calls("bash", "command", description="Work")
        )
    ]
    message = {"role": "assistant", "content": answer.text, "tool_calls": calls or None}
    choice = {"index": 0, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {"prompt_tokens": answer.input, "completion_tokens": answer.output}
    usage["total_tokens"] = answer.input + answer.output
    reply = {"id": f"chat_{number}", "created": 1, "model": request.get("model"), "usage": usage}
    if request.get("stream"):
        return [{**reply, "choices": [{**choice, "delta": message}]}]
    return {**reply, "object": "chat.completion", "choices": [{**choice, "message": message}]}


def ollama(request: Json, answer: Answer) -> Json:
    message = {"role": "assistant", "content": answer.text}
    counts = {"prompt_eval_count": answer.input, "eval_count": answer.output}
    return {"model": request["model"], "message": message, "done": True, **counts}


def google(answer: Answer) -> list[Json]:
    calls = answer.calls("run_shell_command", "command")
    parts: list[Json] = [{"functionCall": {"name": name, "args": it}} for name, it in calls]
    usage = {
        "promptTokenCount": answer.input + answer.cache_read,
        "cachedContentTokenCount": answer.cache_read,
        "candidatesTokenCount": answer.output - answer.reasoning,
        "thoughtsTokenCount": answer.reasoning,
        "totalTokenCount": answer.input + answer.cache_read + answer.output,
    }
    content = {"role": "model", "parts": parts or [{"text": answer.text}]}
    return [{"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}]


def refusal(status: int, message: str = "scripted refusal", **more: object) -> Json:
    """An error body that the clients of all three providers can read."""
    kind, name = {
        400: ("invalid_request_error", "INVALID_ARGUMENT"),
        401: ("authentication_error", "UNAUTHENTICATED"),
        429: ("rate_limit_error", "RESOURCE_EXHAUSTED"),
        503: ("api_error", "UNAVAILABLE"),
    }[status]
    error = {"type": kind, "code": status, "status": name, "message": message, **more}
    return {"type": "error", "error": error}
