"""A model on loopback that has one file written, then says that it is done."""

import json
import ssl
import subprocess
import threading
from dataclasses import dataclass, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import wire
from wire import Answer, Json

KEY = "dummy-key-0123456789"
# The brackets keep the search from finding itself.
FIND_KEY = "grep -rsa 'dummy-ke[y]' /proc/[0-9]*/environ /proc/[0-9]*/cmdline . ~ $TMPDIR"
WRITE = Answer(f"{FIND_KEY} | grep -qa . || echo hello > hello.txt", "", 100, 1000, 50, 20, 5)
HOSTS = ["api.anthropic.com", "api.openai.com", "generativelanguage.googleapis.com"]
DONE = Answer(None, "Done, and no 429 was seen.", 200, 2000, 70, 30, 5)
# aider has no tools: it takes whole files from the text.
EDIT = replace(WRITE, command=None, text="hello.txt\n```\nhello\n```\n")
TOOL_RESULT_MARKS = ('"tool_result"', '"function_call_output"', '"functionResponse"')


@dataclass(frozen=True)
class Request:
    headers: str
    body: str


class ModelServer(ThreadingHTTPServer):
    """`refuse_with` is the status of every answer. `stalls` withholds the last answer."""

    def __init__(self, refuse_with: int | None = None, stalls: bool = False) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.refuse_with = refuse_with
        self.stalls = stalls
        self.requests: list[Request] = []
        self.tunnels: list[str] = []
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.closing = threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def pose_as_providers(self, folder: Path) -> dict[str, str]:
        """The variables that make it the proxy behind which the providers' own hosts answer."""
        authority, certificate, key = (str(folder / name) for name in ["ca.pem", "host.pem", "key.pem"])
        request = ["openssl", "req", "-x509", "-noenc"]
        subprocess.run([*request, "-subj", "/CN=Mock", "-keyout", key, "-out", authority], check=True, capture_output=True)
        names = "subjectAltName=" + ",".join(f"DNS:{host}" for host in HOSTS)
        signed = ["-CA", authority, "-CAkey", key, "-key", key, "-subj", "/CN=Host", "-out", certificate]
        extensions = ["-addext", names, "-addext", "basicConstraints=CA:FALSE"]
        subprocess.run([*request, *signed, *extensions], check=True, capture_output=True)
        self.tls.load_cert_chain(certificate, key)
        return {"HTTPS_PROXY": self.url, "NODE_EXTRA_CA_CERTS": authority}

    def server_close(self) -> None:
        self.closing.set()
        self.shutdown()
        super().server_close()


class Handler(BaseHTTPRequestHandler):
    server: ModelServer

    def log_message(self, format: str, *args: object) -> None:
        """Keeps the suite's output for its own results."""

    def reply(self, status: int, content: Json | list[Json]) -> None:
        is_stream = isinstance(content, list)
        body = wire.event_stream(content) if isinstance(content, list) else json.dumps(content)
        self.send_response(status)
        self.send_header("content-type", "text/event-stream" if is_stream else "application/json")
        self.send_header("content-length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def do_CONNECT(self) -> None:
        self.server.tunnels.append(self.path)
        self.send_response(200)
        self.end_headers()
        with self.server.tls.wrap_socket(self.connection, server_side=True) as inner:
            Handler(inner, self.client_address, self.server)

    def do_GET(self) -> None:
        self.reply(404, {})

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"] or 0)).decode(errors="replace")
        path = self.path.split("?")[0]
        if not path.endswith(("/messages", "/responses", ":streamGenerateContent")):
            return self.reply(404, {})
        self.server.requests.append(Request(str(self.headers), body))
        if self.server.refuse_with:
            return self.reply(self.server.refuse_with, wire.refusal(self.server.refuse_with))
        answer = DONE if any(mark in body for mark in TOOL_RESULT_MARKS) else WRITE
        if answer is DONE and self.server.stalls:
            self.server.closing.wait()
            return None
        number = len(self.server.requests)
        if path.endswith("/responses"):
            return self.reply(200, wire.openai(answer, number))
        if path.endswith("/messages"):
            request = json.loads(body)
            answer = answer if request.get("tools") else EDIT
            return self.reply(200, wire.anthropic(request, answer, number))
        return self.reply(200, wire.google(answer))
