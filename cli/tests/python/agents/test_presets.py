"""What each preset does in an ordinary run."""

import json
import time

import pytest
from harbor.utils.trajectory_validator import TrajectoryValidator
from harnesses import MODELS, each_agent
from model_server import HOSTS, KEY, refusal

BUCKETS = ["inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens"]
WEB_TOOLS = ["WebSearch", "WebFetch", "web_search", "web_fetch", "webfetch", "websearch"]
OPTIONAL_HOSTS = {"raw.githubusercontent.com", "models.opencode.ai", "registry.npmjs.org"}

# The pinned version and what the scripted answers add up to.
AGENTS = {
    "claude-code": ("2.1.358", [300, 3000, 120, 50]),
    "opencode": ("1.19.5", [300, 3000, 120, 50]),
    "codex": ("0.177.4", [300, 3000, 0, 50]),
    "gemini": ("0.72.0", [300, 3000, 0, 50]),
    "aider": ("0.86.2", [100, 1000, 50, 20]),
}


def web_tools_in(server):
    tools = [tool for it in server.requests for tool in json.loads(it.body).get("tools", [])]
    tools += [inner for tool in tools for inner in tool.get("functionDeclarations", [])]
    names = [tool.get("name", tool.get("type", "")) for tool in tools]
    # Claude Code lists most of its tools in a message, one to a line.
    names += [line for it in server.requests for line in it.body.split("\\n") if line in WEB_TOOLS]
    return [name for name in names if any(web in name for web in WEB_TOOLS)]


@pytest.mark.parametrize("harness", ["claude-code", "codex"])
def test_an_open_network_brings_the_web_tools_back(project, server, harness):
    project.configure({"network": "open"})
    project.run(harness)
    assert project.only_result("PASS")["network"] == "open"
    assert web_tools_in(server)


@each_agent
def test_an_edit_passes_with_its_tokens_and_transcript(project, server, harness):
    model, (version, tokens) = MODELS[harness], AGENTS[harness]
    project.reach_by_proxy(HOSTS)
    project.run(harness)
    result = project.only_result("PASS")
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

    assert json.dumps('-Write hello.txt, with "hello" in it.')[1:-1] in server.sent
    assert set(result["refusedHosts"]) <= OPTIONAL_HOSTS
    assert server.tunnels and {it.removesuffix(":443") for it in server.tunnels} < set(HOSTS)
    assert all(KEY in request.headers for request in server.requests)

    validator = TrajectoryValidator()
    assert validator.validate(project.transcript(result)), validator.get_errors()
    assert "hello.txt" in project.thunderjar("show", result["id"], "--transcript").split("2. ")[1]


def test_a_bad_key_ends_the_batch_at_the_first_run(project, server):
    server.script = lambda _: refusal(401)
    said = project.run("claude-code", "--trials", "5", "-j", "1", status=3)
    assert "could not authenticate; check $" in said
    assert "thunderjar resume" in said
    result = project.only_result("ERROR")
    assert (result["error"]["kind"], result["attempts"]) == ("authentication", 1)


def test_the_command_of_the_readme_needs_no_flags_of_its_own(project, server):
    line = 'claude -p "$THUNDERJAR_PROMPT" --model {model} --append-system-prompt "..."'
    project.configure({"commands": {"harnesses": {"claude-code": line}}})
    project.write({"bench/tasks/hello/prompt.md": "Write hello.txt."})
    assert "--permission-mode" in project.run("claude-code", "--dry-run")
    project.run("claude-code")
    assert project.only_result("PASS")["usage"]["outputTokens"] == 50


def test_denied_tools_are_an_error_that_names_the_flag(project):
    line = "claude -p --permission-mode dontAsk --model {model} < $THUNDERJAR_PROMPT_FILE"
    project.configure({"commands": {"harnesses": {"claude-code": line}}})
    assert "--permission-mode bypassPermissions" in project.run("claude-code", status=3)
    assert project.only_result("ERROR")["error"]["kind"] == "tools-denied"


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
    project.reach_by_proxy(HOSTS)
    project.run("claude-code")
    assert project.only_result("PASS")["credentialVisible"]
    assert all("Bearer dummy-access-token" in request.headers for request in server.requests)
    assert {name: (project.root / name).read_text() for name in files} == files


def test_doctor_finds_each_cli_and_its_key(project):
    findings = json.loads(project.thunderjar("doctor", "--format", "json"))
    details = {finding["check"]: finding["detail"] for finding in findings}
    for harness, (version, _) in AGENTS.items():
        assert details[harness].startswith(f"version {version}, key in $")
    assert "install it with" in details["cursor"]
