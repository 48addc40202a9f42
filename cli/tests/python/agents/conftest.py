"""These tests drive the makers' own CLIs through Thunderjar. `.ci/agents` installs and runs them."""

import os
import socket

import pytest
from harnesses import AgentProject
from model_server import KEY, ModelServer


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
