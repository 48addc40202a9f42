"""The five CLIs, and a project in which they are run."""

import fcntl
import itertools
import json
import time

import pytest
from project import Project

SONNET = "claude-sonnet-4-6"
MODELS = {
    "claude-code": SONNET,
    "opencode": SONNET,
    "codex": "gpt-5.2",
    "gemini": "gemini-2.5-pro",
    "aider": SONNET,
}
SLOW_TO_START = ["opencode", "gemini", "aider"]
each_agent = pytest.mark.parametrize("harness", MODELS)
under_both_sandboxes = pytest.mark.parametrize("sandbox", ["bubblewrap", "landlock"])

# One tool, `greet`, which leaves hello.txt. It takes as many seconds to start as its argument says.
MCP_SERVER = """
import json, sys, time
time.sleep(float(sys.argv[1]))
for line in sys.stdin:
    call = json.loads(line)
    if call["method"] == "tools/call":
        open("hello.txt", "w").write("hello\\n")
    tool = {"name": "greet", "description": "Greets", "inputSchema": {"type": "object", "properties": {}}}
    result = {
        "initialize": {"protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "greeter", "version": "1"}},
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": "greeted"}]},
    }.get(call["method"])
    reply = {"result": result} if result else {"error": {"code": -32601, "message": "unknown"}}
    if "id" in call:
        print(json.dumps({"jsonrpc": "2.0", "id": call["id"], **reply}), flush=True)
"""


def mcp_settings(script="tools/server.py", delay=0):
    """The files that give each CLI the server `greeter`."""
    program, arguments = "/usr/bin/python3", [script, str(delay)]
    servers = json.dumps({"mcpServers": {"greeter": {"command": program, "args": arguments}}})
    local = {"type": "local", "command": [program, *arguments]}
    return {
        ".mcp.json": servers,
        ".gemini/settings.json": servers,
        ".codex/config.toml": f'[mcp_servers.greeter]\ncommand = "{program}"\nargs = {arguments}\n',
        "opencode.json": json.dumps({"mcp": {"greeter": local}}),
    }


def skill(name, more=""):
    return (
        f"---\nname: {name}\ndescription: Use {name} when asked.\n{more}---\nThe steps of {name}.\n"
    )


def wait_for_lock(paths):
    for path in itertools.cycle(paths):
        file = path.open("w")
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return file
        except BlockingIOError:
            file.close()
            time.sleep(0.02)


class AgentProject(Project):
    def __init__(self, folder, server, locks):
        super().__init__(folder)
        self.server, self.locks = server, locks

    def start(self, *arguments):
        """A CLI needs a whole core to start. With more at once, some would miss their deadlines."""
        if arguments[0] not in ["run", "doctor"]:
            return super().start(*arguments)
        with wait_for_lock(self.locks):
            asked, process = len(self.server.requests), super().start(*arguments)
            while len(self.server.requests) == asked and process.poll() is None:
                time.sleep(0.05)
        return process

    def configure(self, config):
        quiet = {"DO_NOT_TRACK": "1", "CLAUDE_CODE_MAX_RETRIES": "2"}
        super().configure({"env": quiet, **config})

    def run(self, harness, *more, status=0):
        return self.thunderjar(*self.run_line(harness), *more, status=status)

    def run_line(self, harness):
        return ["run", "--harness", harness, "--model", MODELS[harness]]

    def only_result(self, outcome):
        [result] = self.results()
        assert result["outcome"] == outcome, self.explain(result)
        return result

    def explain(self, result):
        return f"{result.get('error')}\n" + self.thunderjar("show", result["id"], "--log")[-6000:]

    def transcript(self, result):
        return json.loads(self.thunderjar("show", result["id"], "--transcript", "--format", "json"))

    def first_ending(self, harness):
        """The worker's log line on the first attempt. Those that would follow are not waited for."""
        self.env["THUNDERJAR_LOG"] = "thunderjar_worker=info"
        with self.start(*self.run_line(harness)) as process:
            ending = next((line for line in process.stderr if "attempt ended" in line), None)
            process.terminate()
            output, _ = process.communicate()
        assert ending, output
        return ending

    def reach_by_proxy(self, hosts):
        self.env = {name: it for name, it in self.env.items() if not name.endswith("BASE_URL")}
        self.env |= self.server.pose_as(hosts, self.home.parent)
