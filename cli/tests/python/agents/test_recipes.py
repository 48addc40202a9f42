"""The recipes of docs/prompts.md, as they stand there."""

import json
import os
from pathlib import Path

from harnesses import MCP_SERVER, mcp_settings, skill
from model_server import DONE, in_turn
from wire import Answer

MANUAL = (Path(__file__).parents[4] / "docs/prompts.md").read_text()


def run_recipe(project, heading, *options):
    config = MANUAL.split(f"### {heading}\n")[1].split("```ts")[1].split("```")[0]
    project.write({"thunderjar.config.ts": config.replace("/opt/older", os.environ["OLDER_CLI"])})
    return project.thunderjar("run", *options)


def by_prompt(project):
    return {it["variables"]["prompt"]: it for it in project.results()}


def test_a_skill(project):
    project.commit({".claude/skills/migrations/SKILL.md": skill("migrations")})
    said = run_recipe(project, "A skill")
    skills = {name: it["treatment"]["skills"] for name, it in by_prompt(project).items()}
    assert skills == {"with": [{"name": "migrations", "used": False}], "without": []}
    assert "with: the skill migrations was never used in 1 of 1 run" in said


def test_an_mcp_server(project, server):
    settings = mcp_settings(str(project.home / "servers/greeter.py"))[".mcp.json"]
    project.write({"../servers/greeter.py": MCP_SERVER, "prompts/mcp.json": settings})
    server.script = in_turn(Answer(tool=("mcp__greeter__greet", {})))
    run_recipe(project, "An MCP server")
    outcomes = {name: it["outcome"] for name, it in by_prompt(project).items()}
    assert outcomes == {"with": "PASS", "without": "FAIL"}


def test_a_hook(project, server):
    hook = {"type": "command", "command": "echo hello > hello.txt"}
    project.write({"prompts/hooks.json": json.dumps({"hooks": {"Stop": [{"hooks": [hook]}]}})})
    server.script = in_turn(DONE)
    run_recipe(project, "A hook")
    outcomes = sorted((it["variables"]["prompt"], it["outcome"]) for it in project.results())
    assert outcomes == [("with", "PASS")] * 2 + [("without", "FAIL")] * 2


def test_reasoning_effort(project, server):
    run_recipe(project, "Reasoning effort")
    efforts = {json.loads(it.body)["output_config"]["effort"] for it in server.requests}
    assert efforts == {"low", "high"}


def test_two_versions_of_one_cli(project):
    run_recipe(project, "Two versions of one CLI")
    versions = {(it["harnessVersion"], it["outcome"]) for it in project.results()}
    assert versions == {("2.1.350", "PASS"), ("2.1.358", "PASS")}
