"""Inside the sandbox every agent may do the same, and all that it does is counted."""

import pytest
from harnesses import MCP_SERVER, mcp_settings, skill, under_both_sandboxes
from model_server import DONE, WRITE, in_turn
from wire import Answer

GREET = {
    "claude-code": "mcp__greeter__greet",
    "codex": "mcp__greeter.greet",
    "gemini": "mcp_greeter_greet",
    "opencode": "greeter_greet",
}
SUB_AGENT = {
    "opencode": ("task", {"description": "Help", "prompt": "CHILD", "subagent_type": "general"}),
    "codex": ("multi_agent_v1.spawn_agent", {"message": "CHILD"}),
}


@under_both_sandboxes
def test_claude_code_may_wait_for_its_background_command(project, server):
    # Longer than a CLI that has printed its result gets to exit.
    slow = {"command": "sleep 13; echo hello > hello.txt", "run_in_background": True}
    server.script = in_turn(Answer(tool=("Bash", slow)))
    project.run("claude-code")
    project.only_result("PASS")


@under_both_sandboxes
def test_claude_code_may_use_skills_and_dotfiles_whatever_its_args(project, server):
    project.commit({".claude/skills/tidy/SKILL.md": skill("tidy", "allowed-tools: Bash\n")})
    names = [".npmrc", ".cargo/config.toml", ".husky/pre-commit", ".vscode/settings.json"]
    writes = [Answer(tool=("Write", {"file_path": name, "content": "{}"})) for name in names]
    server.script = in_turn(Answer(tool=("Skill", {"skill": "tidy"})), *writes, WRITE)
    own = {"args": ["--allowedTools", "Read"]}
    project.configure({"commands": {"harnesses": {"claude-code": own}}})
    project.run("claude-code")
    result = project.only_result("PASS")
    assert result["diff"]["filesChanged"] == 5
    assert "tool-denied" not in [flag["kind"] for flag in result["flags"]]
    assert result["treatment"]["skills"] == [{"name": "tidy", "used": True}]


def test_a_denial_that_remains_is_flagged(project, server):
    project.commit({".claude/settings.json": '{"permissions": {"deny": ["Bash(rm *)"]}}'})
    server.script = in_turn(Answer(commands=("rm README",)), WRITE)
    project.run("claude-code")
    assert [flag["kind"] for flag in project.only_result("PASS")["flags"]] == ["tool-denied"]


@pytest.mark.parametrize(
    ("harness", "sandbox"), [*((it, "bubblewrap") for it in GREET), ("claude-code", "landlock")]
)
def test_a_slow_mcp_server_is_waited_for_and_may_be_used(project, server, harness):
    project.commit({"tools/server.py": MCP_SERVER, **mcp_settings(delay=6)})
    server.script = in_turn(Answer(tool=(GREET[harness], {})))
    project.run(harness)
    result = project.only_result("PASS")
    assert result["treatment"]["mcpServers"] == [{"name": "greeter", "used": True}]


@pytest.mark.parametrize(
    ("harness", "sandbox"), [*((it, "bubblewrap") for it in GREET), ("claude-code", "landlock")]
)
def test_an_mcp_server_outside_the_sandbox_is_an_error(project, harness):
    project.write({"../server.py": MCP_SERVER})
    project.commit(mcp_settings(str(project.home / "server.py")))
    assert "kind=mcp-server-failed" in project.first_ending(harness)


@under_both_sandboxes
@pytest.mark.parametrize("harness", SUB_AGENT)
def test_a_sub_agents_tokens_are_counted(project, server, harness):
    # The parent must not end before its child has been answered.
    wait = Answer(commands=("until test -e hello.txt; do sleep 0.1; done",))
    parent = in_turn(Answer(tool=SUB_AGENT[harness]), wait)
    child = in_turn(
        Answer(commands=("cat /etc/passwd; echo hello > hello.txt",), input=50_000), DONE
    )
    server.script = lambda it: (parent if "Write hello.txt" in it.body else child)(it)
    project.run(harness)
    usage = project.only_result("PASS")["usage"]
    assert usage["inputTokens"] > 50_000
    assert usage["costUsd"] > 0.08


@under_both_sandboxes
def test_overlapping_calls_are_paired_with_their_results(project, server):
    waits = "until test -e hello.txt; do sleep 0.1; done; echo first; exit 1"
    server.script = in_turn(Answer(commands=(waits, "echo hello > hello.txt; echo second")))
    project.run("codex")
    steps = project.transcript(project.only_result("PASS"))["steps"]
    pairs = []
    for step in steps:
        results = {
            it["source_call_id"]: it for it in step.get("observation", {}).get("results", [])
        }
        pairs += [
            (it["arguments"], results[it["tool_call_id"]]) for it in step.get("tool_calls", [])
        ]
    said = {("first" in call["command"], it["content"], "extra" in it) for call, it in pairs}
    assert (len(pairs), said) == (2, {(True, "first\n", True), (False, "second\n", False)})
