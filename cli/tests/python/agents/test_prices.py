"""Says when the prices or the aliases have fallen behind the pinned CLIs."""

import json

import pytest
from list_prices import TABLE, current_table


def test_the_list_prices_are_those_of_the_pinned_litellm():
    assert TABLE.read_text() == current_table(), "run list_prices.py"


# The other two choose by the keys that they find.
@pytest.mark.parametrize("harness", ["claude-code", "codex", "gemini"])
def test_each_clis_default_model_has_a_price(project, harness):
    project.thunderjar("run", "--harness", harness)
    [result] = project.results()
    assert result["usageByModel"], project.explain(result)
    assert all(usage.get("costUsd") for usage in result["usageByModel"]), result["usageByModel"]


@pytest.mark.parametrize("alias", ["sonnet", "opus", "haiku", "fable"])
def test_an_alias_means_what_it_does_to_claude_code(project, server, alias):
    project.configure({"commands": {"harnesses": {"own": f"claude -p hello --model {alias}"}}})
    project.thunderjar("run", "--harness", "own")
    model = json.loads(server.requests[0].body)["model"]
    planned = project.thunderjar("run", "--harness", "claude-code", "--model", alias, "--dry-run")
    assert model in planned.split()
    [usage] = project.only_result("PASS")["usageByModel"]
    assert usage["costUsd"] == pytest.approx(project.results()[0]["usage"]["costUsd"])
