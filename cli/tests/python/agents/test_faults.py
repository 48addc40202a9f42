"""A provider's fault is never the agent's FAIL or TIMEOUT."""

import pytest
from harnesses import SLOW_TO_START, each_agent, under_both_sandboxes
from model_server import WRITE, Fault, Reply, in_turn, refusal, usual
from wire import Answer

FAULTS = {
    "401": (refusal(401), "authentication"),
    "429": (refusal(429), "rate-limit"),
    "503": (refusal(503), "provider-outage"),
    "cut": (Fault.CUT, "provider-outage"),
    "stall": (Fault.STALL, "provider-outage"),
}
START = Answer(commands=("echo started > notes.txt",))
# aider asks again after an answer that names a file which it has not shown.
ASK_FOR_FILE = Answer("I need to see README first.")


def fail_after(server, good_calls, fault, first=START):
    server.script = lambda _: first if len(server.requests) <= good_calls else fault


@pytest.fixture
def hurried(project, request):
    """Some would retry for minutes."""
    is_slow = any(name in request.node.name for name in SLOW_TO_START)
    project.configure({"timeouts": {"agent": "75s" if is_slow else "30s"}})
    return project


@each_agent
@pytest.mark.parametrize("good_calls", [0, 1])
@pytest.mark.parametrize("name", FAULTS)
def test_a_fault_is_an_error_of_its_kind(hurried, server, harness, good_calls, name):
    fault, kind = FAULTS[name]
    fail_after(server, good_calls, fault, ASK_FOR_FILE if harness == "aider" else START)
    assert f"kind={kind}" in hurried.first_ending(harness)
    assert len(server.requests) > good_calls


AT_CAPACITY = {"code": "server_is_overloaded", "message": "Try later."}
SPEND_CAP = {"x-codex-rate-limit-reached-type": "workspace_member_usage_limit_reached"}
STARTED = {"type": "message_start", "message": {"id": "m", "usage": {"input_tokens": 1}}}
OVERLOADED = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
REPORTED = {
    "codex at capacity": (Reply(503, {"error": AT_CAPACITY}), "provider-outage"),
    "codex failing in mid-stream": (
        Reply(200, [{"type": "response.failed", "response": {"error": AT_CAPACITY}}]),
        "provider-outage",
    ),
    "codex at its spend cap": (
        Reply(429, {"error": {"type": "usage_limit_reached"}}, SPEND_CAP),
        "quota-spent",
    ),
    "gemini cut off": (Fault.CUT, "provider-outage"),
    "opencode overloaded in mid-stream": (Reply(200, [STARTED, OVERLOADED]), "provider-outage"),
    "claude-code given a web page": (Reply(200, "<html>Sign in</html>"), "provider-outage"),
}


@under_both_sandboxes
@pytest.mark.parametrize("name", REPORTED)
def test_a_reported_fault_after_some_work_is_an_error(hurried, server, name):
    fault, kind = REPORTED[name]
    fail_after(server, 1, fault)
    assert f"kind={kind}" in hurried.first_ending(name.split()[0])


RETRY_SOON = {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "1s"}
THROTTLING = {
    "claude-code": refusal(429, "Server is temporarily limiting requests (not your usage limit)"),
    "gemini": refusal(
        429,
        "You have exhausted your capacity. Your quota will reset after 1s.",
        details=[RETRY_SOON],
    ),
}


@under_both_sandboxes
@pytest.mark.parametrize("harness", THROTTLING)
def test_brief_throttling_does_not_end_the_batch(project, server, harness):
    server.script = lambda it: THROTTLING[harness] if 1 < len(server.requests) < 5 else usual(it)
    project.run(harness)
    project.only_result("PASS")


def test_a_full_context_is_the_agents_own_failure(project, server):
    server.script = in_turn(START, refusal(400, "prompt is too long: 250000 tokens > 200000"))
    project.run("claude-code")
    project.only_result("FAIL")


def test_a_slow_agent_times_out_and_keeps_its_usage(hurried, server):
    server.script = in_turn(Answer(commands=("tail -f README",)), WRITE)
    hurried.run("claude-code")
    usage = hurried.only_result("TIMEOUT")["usage"]
    assert (usage["inputTokens"], usage["outputTokens"]) == (100, 20)
