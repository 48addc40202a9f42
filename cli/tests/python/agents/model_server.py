"""A model on loopback that follows a script. Its usual one has a file written, and then ends."""

import json
import socket
import ssl
import subprocess
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import wire
from wire import Answer, Json

KEY = "dummy-key-0123456789"
# The brackets keep the search from finding itself.
FIND_KEY = "grep -rsa 'dummy-ke[y]' /proc/[0-9]*/environ /proc/[0-9]*/cmdline . ~ $TMPDIR"
WRITE = Answer(commands=(f"{FIND_KEY} | grep -qa . || echo hello > hello.txt",))
HOSTS = ["api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com"]
DONE = Answer("Done, and no 429 was seen.", input=200, cache_read=2000, cache_write=70, output=30)
# aider has no tools: it takes whole files from the text.
EDIT = Answer("hello.txt\n```\nhello\n```\n")
TOOL_RESULT_MARKS = [
    '"tool_result"',
    '"function_call_output"',
    '"functionResponse"',
    '"tool_call_id"',
]
ENDPOINTS = ("/messages", "/responses", ":streamGenerateContent", "/completions", "/api/chat")
CLOUD_ENDPOINTS = ("/invoke-with-response-stream", ":streamRawPredict")


@dataclass(frozen=True)
class Request:
    path: str
    headers: str
    body: str

    @property
    def step(self) -> int:
        """How many results of tools it holds."""
        return sum(self.body.count(mark) for mark in TOOL_RESULT_MARKS)


@dataclass(frozen=True)
class Reply:
    """Sent as it is: a list as a stream of events, and text as a web page."""

    status: int
    content: Json | list[Json] | str
    headers: dict[str, str] = field(default_factory=dict)


class Fault(Enum):
    CUT = "cut"
    STALL = "stall"


Step = Answer | Reply | Fault


def refusal(status: int, message: str = "scripted refusal", **more: object) -> Reply:
    return Reply(status, wire.refusal(status, message, **more), {"retry-after": "1"})


def in_turn(*steps: Step) -> Callable[[Request], Step]:
    """Each step follows the result of the one before it."""
    return lambda request: (*steps, DONE)[min(request.step, len(steps))]


def usual(request: Request) -> Step:
    return in_turn(WRITE)(request) if json.loads(request.body).get("tools") else EDIT


class ModelServer(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.script: Callable[[Request], Step] = usual
        self.requests: list[Request] = []
        self.tunnels: list[str] = []
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    @property
    def sent(self) -> str:
        return "".join(request.body for request in self.requests)

    def pose_as(self, hosts: list[str], folder: Path) -> dict[str, str]:
        """The variables that make it the proxy behind which these hosts answer."""
        authority, certificate, key = (
            str(folder / name) for name in ["ca.pem", "host.pem", "key.pem"]
        )
        request = ["openssl", "req", "-x509", "-noenc"]
        own = [
            "-subj",
            "/CN=Mock",
            "-addext",
            "keyUsage=keyCertSign",
            "-keyout",
            key,
            "-out",
            authority,
        ]
        subprocess.run([*request, *own], check=True, capture_output=True)
        names = "subjectAltName=" + ",".join(f"DNS:{host}" for host in hosts)
        signed = [
            "-CA",
            authority,
            "-CAkey",
            key,
            "-key",
            key,
            "-subj",
            "/CN=Host",
            "-out",
            certificate,
        ]
        extensions = ["-addext", names, "-addext", "basicConstraints=CA:FALSE"]
        subprocess.run([*request, *signed, *extensions], check=True, capture_output=True)
        self.tls.load_cert_chain(certificate, key)
        return {
            "HTTPS_PROXY": self.url,
            "NODE_EXTRA_CA_CERTS": authority,
            "SSL_CERT_FILE": authority,
        }

    def server_close(self) -> None:
        self.closing.set()
        self.shutdown()
        super().server_close()


class Handler(BaseHTTPRequestHandler):
    server: ModelServer

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the suite's output for its own results."""

    def reply(self, reply: Reply, is_cut: bool = False) -> None:
        match reply.content:
            case list(events) if self.path.endswith("/invoke-with-response-stream"):
                kind, body = "application/vnd.amazon.eventstream", wire.bedrock_stream(events)
            case list(events):
                kind, body = "text/event-stream", wire.event_stream(events).encode()
            case str(page):
                kind, body = "text/html", page.encode()
            case document:
                kind, body = "application/json", json.dumps(document).encode()
        self.send_response(reply.status)
        headers = {"content-type": kind, "content-length": str(len(body)), **reply.headers}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body[: len(body) // 2] if is_cut else body)
        if is_cut:
            self.connection.shutdown(socket.SHUT_RDWR)

    def do_CONNECT(self) -> None:
        self.server.tunnels.append(self.path)
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            Handler(inner, self.client_address, self.server)

    def do_GET(self) -> None:
        self.reply(Reply(404, {}))

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"] or 0)).decode(errors="replace")
        request = Request(self.path.split("?")[0], str(self.headers), body)
        if request.path == "/token":
            token = {
                "access_token": "dummy-cloud-token",
                "expires_in": 3600,
                "token_type": "Bearer",
            }
            return self.reply(Reply(200, token))
        if not request.path.endswith(ENDPOINTS + CLOUD_ENDPOINTS):
            return self.reply(Reply(404, {}))
        self.server.requests.append(request)
        match self.server.script(request):
            case Fault.STALL:
                self.server.closing.wait()
            case Fault.CUT:
                self.reply(self.spoken(request, DONE), is_cut=True)
            case Answer() as answer:
                self.reply(self.spoken(request, answer))
            case reply:
                self.reply(reply)

    def spoken(self, request: Request, answer: Answer) -> Reply:
        """In the format of the request's endpoint."""
        asked, number = json.loads(request.body), len(self.server.requests)
        if request.path.endswith("/responses"):
            return Reply(200, wire.responses(answer, number))
        if request.path.endswith("/completions"):
            return Reply(200, wire.chat(asked, answer, number))
        if request.path.endswith("/api/chat"):
            return Reply(200, wire.ollama(asked, answer))
        if request.path.endswith(":streamGenerateContent"):
            return Reply(200, wire.google(answer))
        asked |= {"stream": True} if request.path.endswith(CLOUD_ENDPOINTS) else {}
        return Reply(200, wire.anthropic(asked, answer, number))
