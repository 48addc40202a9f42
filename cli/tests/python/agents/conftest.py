"""These tests drive the makers' own CLIs through Thunderjar. `.ci/agents` installs and runs them."""

import os
import socket

import pytest
from harnesses import SLOW_TO_START, AgentProject
from model_server import KEY, ModelServer


def pytest_collection_modifyitems(items):
    """Each start of these takes ten seconds of a core, so CI has time for only some of their cases."""

    def is_left_out(item):
        case = item.name.partition("[")[2]
        is_basic = item.path.stem in ["test_presets", "test_treatment"] or case.startswith("cut-1")
        return any(it in case for it in SLOW_TO_START) and not is_basic

    if not os.environ["THOROUGH"]:
        items[:] = [item for item in items if not is_left_out(item)]
    # Those that mostly wait go first, so that the rest run meanwhile.
    items.sort(key=lambda item: not any(it in item.name for it in ["cut-1", "stall", "exactly", "503"]))


@pytest.fixture
def server():
    assert [name for _, name in socket.if_nameindex()] == ["lo"], "run this through .ci/agents"
    with ModelServer() as server:
        yield server


@pytest.fixture
def sandbox():
    return "auto"


@pytest.fixture
def project(tmp_path, tmp_path_factory, server, sandbox):
    shared = tmp_path_factory.getbasetemp().parent
    locks = [shared / f"core-{number}" for number in os.sched_getaffinity(0)]
    project = AgentProject(tmp_path, server, locks)
    project.write(
        {
            "bench/tasks/hello/prompt.md": '-Write hello.txt, with "hello" in it.',
            "bench/tasks/hello/check.sh": "grep -qx hello hello.txt",
        }
    )
    project.configure({})
    project.env |= {f"{maker}_API_KEY": KEY for maker in ["ANTHROPIC", "OPENAI", "GEMINI"]}
    project.env |= {
        "ANTHROPIC_BASE_URL": server.url,
        "OPENAI_BASE_URL": f"{server.url}/v1",
        "GOOGLE_GEMINI_BASE_URL": server.url,
        "THUNDERJAR_SANDBOX": sandbox,
    }
    return project
