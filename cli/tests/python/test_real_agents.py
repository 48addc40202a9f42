"""Drives the makers' own CLIs through Thunderjar. `.ci/agents` installs them and runs this."""

import json
import socket
import time

import pytest
from harbor.utils.trajectory_validator import TrajectoryValidator
from model_server import HOSTS, KEY, ModelServer
from project import Project

BUCKETS = ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"]
WEB_TOOLS = ["WebSearch", "WebFetch", "web_search", "web_fetch", "webfetch", "websearch"]
OPTIONAL_HOSTS = {"raw.githubusercontent.com", "models.opencode.ai", "registry.npmjs.org"}
SONNET = "claude-sonnet-4-6"

# The model, the pinned version and what the scripted answers add up to.
AGENTS = {
    "claude-code": (SONNET, "2.1.358", [300, 3000, 120, 50]),
    "opencode": (SONNET, "1.19.5", [300, 3000, 120, 50]),
    "codex": ("gpt-5.2", "0.177.4", [300, 3000, 0, 50]),
    "gemini": ("gemini-2.5-pro", "0.72.0", [300, 3000, 0, 50]),
    "aider": (SONNET, "0.86.2", [100, 1000, 50, 20]),
}
PERSONAL_FILES = [
    ".claude/CLAUDE.md",
    ".codex/AGENTS.md",
    ".gemini/GEMINI.md",
    ".config/opencode/AGENTS.md",
    # HOME is above both the checkout and the worktrees.
    "CLAUDE.md",
    "AGENTS.md",
    "GEMINI.md",
]
each_agent = pytest.mark.parametrize("harness", AGENTS)


@pytest.fixture
def server():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this through .ci/agents"
    with ModelServer() as server:
        yield server


@pytest.fixture
def project(tmp_path, server):
    project = Project(tmp_path)
    project.commit({name: "REPOSITORY-MARKER" for name in ["CLAUDE.md", "AGENTS.md", "GEMINI.md"]})
    project.write({f"../{name}": "PERSONAL-MARKER" for name in PERSONAL_FILES})
    project.write(
        {
            "prompts/rules.md": "PROMPT-MARKER",
            "bench/tasks/hello/prompt.md": '-Write hello.txt, with "hello" in it.',
            "bench/tasks/hello/check.sh": "grep -qx hello hello.txt",
        }
    )
    configure(project)
    project.env |= {f"{maker}_API_KEY": KEY for maker in ["ANTHROPIC", "OPENAI", "GEMINI"]}
    project.env |= {
        "ANTHROPIC_BASE_URL": server.url,
        "OPENAI_BASE_URL": f"{server.url}/v1",
        "GOOGLE_GEMINI_BASE_URL": server.url,
    }
    return project


def configure(project, **more):
    quiet = {
        "DO_NOT_TRACK": "1",
        "CLAUDE_CODE_MAX_RETRIES": "2",
    }
    prompts = {"rules": {"instructions": "prompts/rules.md"}}
    project.configure({"env": quiet, "prompts": prompts, **more})


def run(harness):
    return ["run", "--harness", harness, "--model", AGENTS[harness][0], "--prompt", "rules"]


def only_result(project, outcome):
    [result] = project.results()
    assert result["outcome"] == outcome, project.thunderjar("show", result["id"], "--log")
    return result


def web_tools_in(server):
    tools = [tool for it in server.requests for tool in json.loads(it.body).get("tools", [])]
    tools += [inner for tool in tools for inner in tool.get("functionDeclarations", [])]
    names = [tool.get("name", tool.get("type", "")) for tool in tools]
    # Claude Code lists most of its tools in a message, one to a line.
    names += [line for it in server.requests for line in it.body.split("\\n") if line in WEB_TOOLS]
    return [name for name in names if any(web in name for web in WEB_TOOLS)]


def use_providers_own_hosts(project, server):
    project.env = {name: it for name, it in project.env.items() if not name.endswith("BASE_URL")}
    project.env |= server.pose_as_providers(project.home.parent)


@each_agent
def test_the_providers_own_host_is_reached_through_the_workers_proxy(project, server, harness):
    use_providers_own_hosts(project, server)
    project.thunderjar(*run(harness))
    result = only_result(project, "PASS")
    assert set(result["refusedHosts"]) <= OPTIONAL_HOSTS
    assert server.tunnels and {it.removesuffix(":443") for it in server.tunnels} < set(HOSTS)
    assert all(KEY in request.headers for request in server.requests)


@pytest.mark.parametrize("harness", ["claude-code", "codex"])
def test_an_open_network_brings_the_web_tools_back(project, server, harness):
    configure(project, network="open")
    project.thunderjar(*run(harness))
    assert only_result(project, "PASS")["network"] == "open"
    assert web_tools_in(server)


@each_agent
def test_an_edit_passes_with_its_tokens_and_transcript(project, server, harness):
    model, version, tokens = AGENTS[harness]
    project.thunderjar(*run(harness))
    result = only_result(project, "PASS")
    assert (result["network"], result.get("credentialVisible")) == ("sealed", None)
    assert result["diff"] == {"filesChanged": 1, "insertions": 1, "deletions": 0}
    assert (result["harnessVersion"], result["flags"]) == (version, [])
    assert result["answeringModel"].endswith(model)
    assert result["usage"]["costUsd"] > 0
    # This aider is older than the model, so it knows no price for it.
    assert result["usage"]["costEstimated"] == (harness in ["codex", "gemini", "aider"])
    assert result["usage"]["turns"] == len(server.requests)
    assert [result["usage"][bucket] for bucket in BUCKETS] == tokens
    assert [[usage[bucket] for bucket in BUCKETS] for usage in result["usageByModel"]] == [tokens]
    assert not web_tools_in(server)

    sent = "".join(request.body for request in server.requests)
    assert "PROMPT-MARKER" in sent
    assert json.dumps('-Write hello.txt, with "hello" in it.')[1:-1] in sent
    assert "PERSONAL-MARKER" not in sent
    assert "REPOSITORY-MARKER" not in sent
    assert all(KEY in request.headers for request in server.requests)

    transcript = project.thunderjar("show", result["id"], "--transcript", "--format", "json")
    validator = TrajectoryValidator()
    assert validator.validate(json.loads(transcript)), validator.get_errors()
    assert "hello.txt" in project.thunderjar("show", result["id"], "--transcript").split("2. ")[1]


@each_agent
def test_a_bad_key_ends_the_batch_at_the_first_run(project, server, harness):
    server.refuse_with = 401
    said = project.thunderjar(*run(harness), "--trials", "5", "-j", "1", status=3)
    assert "could not authenticate; check $" in said
    assert "thunderjar resume" in said
    result = only_result(project, "ERROR")
    assert (result["error"]["kind"], result["attempts"]) == ("authentication", 1)


@each_agent
def test_a_rate_limit_is_retried_and_never_scored(project, server, harness):
    server.refuse_with = 429
    project.env["THUNDERJAR_LOG"] = "thunderjar_worker=info"
    # Some would retry for minutes. Their time doing so must not become a TIMEOUT.
    configure(project, timeouts={"agent": "45s"})
    with project.start(*run(harness)) as process:
        ending = next(line for line in process.stderr if "attempt ended" in line)
        server.refuse_with = None
        assert "kind=rate-limit" in ending
        process.communicate()
    assert only_result(project, "PASS")["attempts"] == 2


def test_the_command_of_the_readme_needs_no_flags_of_its_own(project, server):
    line = 'claude -p "$THUNDERJAR_PROMPT" --model {model} --append-system-prompt "..."'
    configure(project, commands={"harnesses": {"claude-code": line}})
    project.write({"bench/tasks/hello/prompt.md": "Write hello.txt."})
    assert "--permission-mode" in project.thunderjar(*run("claude-code"), "--dry-run")
    project.thunderjar(*run("claude-code"))
    assert only_result(project, "PASS")["usage"]["outputTokens"] == 50


def test_denied_tools_are_an_error_that_names_the_flag(project):
    line = "claude -p --permission-mode dontAsk --model {model} < $THUNDERJAR_PROMPT_FILE"
    configure(project, commands={"harnesses": {"claude-code": line}})
    assert "--permission-mode acceptEdits" in project.thunderjar(*run("claude-code"), status=3)
    assert only_result(project, "ERROR")["error"]["kind"] == "tools-denied"


def test_usage_survives_a_timeout(project, server):
    server.stalls = True
    configure(project, timeouts={"agent": "40s"})
    project.thunderjar(*run("claude-code"))
    usage = only_result(project, "TIMEOUT")["usage"]
    assert [usage[bucket] for bucket in BUCKETS] == [100, 1000, 50, 20]


def test_a_login_is_lent_without_its_refresh_token(project, server):
    login = {
        "accessToken": "dummy-access-token",
        "refreshToken": "dummy-refresh-token",
        "expiresAt": int(time.time() + 3600) * 1000,
        "scopes": ["user:inference"],
    }
    files = {"../.claude/.credentials.json": json.dumps({"claudeAiOauth": login})}
    project.write(files)
    del project.env["ANTHROPIC_API_KEY"]
    use_providers_own_hosts(project, server)
    project.thunderjar(*run("claude-code"))
    assert only_result(project, "PASS")["credentialVisible"]
    assert all("Bearer dummy-access-token" in request.headers for request in server.requests)
    assert {name: (project.root / name).read_text() for name in files} == files


def test_doctor_finds_each_cli_and_its_key(project):
    findings = json.loads(project.thunderjar("doctor", "--format", "json"))
    details = {finding["check"]: finding["detail"] for finding in findings}
    for harness, (_, version, _) in AGENTS.items():
        assert details[harness].startswith(f"version {version}, key in $")
    assert "install it with" in details["cursor"]
