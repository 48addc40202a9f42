"""Marker text shows exactly which files reach the model under each prompt."""

import json
import re

from harnesses import each_agent, skill
from model_server import DONE, in_turn
from wire import Answer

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
# The files that each CLI loads, by their markers.
LOADS = {
    "claude-code": {"CLAUDE", "IMPORT", "RULE", "NESTED", "OWN-SKILL"},
    "opencode": {"AGENTS", "LISTED", "OWN-SKILL", "SHARED-SKILL"},
    "codex": {"AGENTS", "SHARED-SKILL"},
    "gemini": {"GEMINI", "IMPORT", "SHARED-SKILL"},
    "aider": {"AGENTS"},
}
INSTRUCTION_FILES = {"CLAUDE", "AGENTS", "GEMINI", "IMPORT", "RULE", "NESTED"}
PATHS = {
    "CLAUDE": "CLAUDE.md",
    "AGENTS": "AGENTS.md",
    "GEMINI": "GEMINI.md",
    "IMPORT": "docs/{}.md",
    "RULE": ".claude/rules/style.md",
    "NESTED": "pkg/.claude/rules/inner.md",
    "LISTED": "docs/listed-{}.md",
}


def set_up(age):
    files = {path.format(age): f"{age}-{name}-MARKER\n" for name, path in PATHS.items()}
    for name in ["CLAUDE.md", "GEMINI.md"]:
        files[name] += f"@docs/{age}.md\n"
    for folder, kind in [(".claude", "own"), (".agents", "shared")]:
        name = f"{age.lower()}-{kind}-skill-marker"
        files[f"{folder}/skills/{name}/SKILL.md"] = skill(name)
    return files | {"opencode.json": json.dumps({"instructions": [f"docs/listed-{age}.md"]})}


@each_agent
def test_each_prompt_brings_exactly_its_files(project, server, harness):
    project.commit({"pkg/code.txt": "code", "CONTEXT.md": "OLD-CONTEXT-MARKER", **set_up("OLD")})
    project.git("tag", "old")
    project.git("rm", "--quiet", "-r", ".claude", ".agents")
    project.commit(set_up("NEW"))
    project.write({f"../{name}": "PERSONAL-MARKER" for name in PERSONAL_FILES})
    project.write({"prompts/own.md": "PROMPT-MARKER\n@more.md", "prompts/more.md": "MORE-MARKER"})
    project.write({"bench/tasks/hello/task.toml": 'commitHash = "old"'})
    project.configure({"prompts": {"own": {"instructions": "prompts/own.md"}}})
    # Claude Code loads a folder's rules as it reads a file there.
    read = Answer(tool=("Read", {"file_path": "pkg/code.txt"}))
    server.script = in_turn(read if harness == "claude-code" else DONE)

    loads = LOADS[harness]
    for prompt, expected in {
        "none": set(),
        "default": {f"OLD-{name}" for name in loads},
        "current": {f"NEW-{name}" for name in loads},
        "own": {"PROMPT", "MORE"} | {f"OLD-{name}" for name in loads - INSTRUCTION_FILES},
    }.items():
        server.requests.clear()
        project.run(harness, "--prompt", prompt)
        assert server.requests
        # A mere listing of folders may have a skill's name too.
        sent = re.sub(r"\\n|[\w-]+/", " ", server.sent).upper()
        assert set(re.findall(r"([A-Z-]+)-MARKER", sent)) == expected, prompt

    recorded = {it["variables"]["prompt"]: it["treatment"] for it in project.results()}
    assert (recorded["none"]["instructionFiles"], recorded["none"]["skills"]) == ([], [])
    paths = {PATHS[name].format("NEW") for name in loads if name in PATHS}
    assert set(recorded["current"]["instructionFiles"]) == paths
    skills = {f"new-{name.lower()}-marker" for name in loads if "SKILL" in name}
    assert {it["name"] for it in recorded["current"]["skills"] if not it["used"]} == skills


def test_none_takes_away_what_aiders_settings_read(project, server):
    project.commit({".aider.conf.yml": "read: [CONVENTIONS.md]", "CONVENTIONS.md": "READ-MARKER"})
    project.run("aider", "--prompt", "none,default", "-j", "1")
    assert sorted("READ-MARKER" in it.body for it in server.requests) == [False, True]


def test_a_file_that_codex_cuts_short_is_flagged(project):
    project.commit({"AGENTS.md": "".join(f"Follow rule {number}.\n" for number in range(3000))})
    project.run("codex")
    result = project.only_result("PASS")
    assert result["treatment"]["instructionFiles"] == ["AGENTS.md"]
    assert [flag["kind"] for flag in result["flags"]] == ["instructions-cut-short"]
