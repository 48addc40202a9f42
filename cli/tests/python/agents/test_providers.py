"""A run goes to the provider that the user has set up, and to no other."""

import json
import time

import pytest
from harnesses import SONNET
from model_server import HOSTS, in_turn
from wire import Answer

KEY = "cloud-key-0123456789"
AWS = {
    "../.aws/config": "[profile work]\nregion = eu-west-1\n",
    "../.aws/credentials": f"[work]\naws_access_key_id = AKIAWORKWORKWORK\naws_secret_access_key = {KEY}\n",
}
USER = {"type": "authorized_user", "client_id": "id", "client_secret": KEY, "refresh_token": KEY}
GCLOUD = {"../.config/gcloud/application_default_credentials.json": json.dumps(USER)}
BEDROCK = {"CLAUDE_CODE_USE_BEDROCK": "1", "AWS_PROFILE": "work"}
CODEX_AZURE = """model_provider = "azure"
[model_providers.azure]
name = "Azure"
base_url = "https://acme.openai.azure.com/openai/v1"
env_key = "AZURE_OPENAI_API_KEY"
"""
OLLAMA = {"npm": "@ai-sdk/openai-compatible", "models": {"qwen3": {}}}

# By CLI and provider: the model, the variables, the files, the host, and what proves the user.
SET_UPS = {
    "claude-code bedrock": (
        SONNET,
        {},
        AWS | {"../.claude/settings.json": json.dumps({"env": BEDROCK})},
        "bedrock-runtime.eu-west-1.amazonaws.com",
        "Credential=AKIAWORKWORKWORK/",
    ),
    "claude-code vertex": (
        SONNET,
        {
            "CLAUDE_CODE_USE_VERTEX": "1",
            "CLOUD_ML_REGION": "europe-west1",
            "ANTHROPIC_VERTEX_PROJECT_ID": "acme",
        },
        GCLOUD,
        "europe-west1-aiplatform.googleapis.com",
        "dummy-cloud-token",
    ),
    "claude-code foundry": (
        SONNET,
        {
            "CLAUDE_CODE_USE_FOUNDRY": "1",
            "ANTHROPIC_FOUNDRY_RESOURCE": "acme",
            "ANTHROPIC_FOUNDRY_API_KEY": KEY,
        },
        {},
        "acme.services.ai.azure.com",
        KEY,
    ),
    "gemini vertex": (
        "gemini-2.5-pro",
        {
            "GOOGLE_GENAI_USE_VERTEXAI": "true",
            "GOOGLE_CLOUD_PROJECT": "acme",
            "GOOGLE_CLOUD_LOCATION": "europe-west1",
        },
        GCLOUD,
        "europe-west1-aiplatform.googleapis.com",
        "dummy-cloud-token",
    ),
    "codex azure": (
        "gpt-5.2",
        {"AZURE_OPENAI_API_KEY": KEY},
        {"../.codex/config.toml": CODEX_AZURE},
        "acme.openai.azure.com",
        KEY,
    ),
    "aider azure": (
        "azure/ours",
        {
            "AZURE_API_KEY": KEY,
            "AZURE_API_BASE": "https://acme.openai.azure.com",
            "AZURE_API_VERSION": "2024-12-01-preview",
        },
        {},
        "acme.openai.azure.com",
        KEY,
    ),
    "aider openrouter": (
        "openrouter/qwen/qwen3-coder",
        {"OPENROUTER_API_KEY": KEY},
        {},
        "openrouter.ai",
        KEY,
    ),
    "opencode openrouter": (
        "openrouter/qwen/qwen3-coder",
        {"OPENROUTER_API_KEY": KEY},
        {},
        "openrouter.ai",
        KEY,
    ),
}


@pytest.mark.parametrize("name", SET_UPS)
def test_a_cloud_is_reached_as_the_user_has_set_it_up(project, server, name):
    model, variables, files, host, proof = SET_UPS[name]
    login = {"accessToken": "dummy-login-token", "expiresAt": int(time.time() + 3600) * 1000}
    project.write(files | {"../.claude/.credentials.json": json.dumps({"claudeAiOauth": login})})
    project.reach_by_proxy([host, "oauth2.googleapis.com", *HOSTS])
    project.env |= variables
    project.thunderjar("run", "--harness", name.split()[0], "--model", model)
    project.only_result("PASS")
    assert all(host in it.headers and proof in it.headers for it in server.requests)
    assert not {f"{it}:443" for it in HOSTS} & set(server.tunnels)


@pytest.mark.parametrize(
    ("harness", "model"), [("aider", "ollama_chat/qwen3"), ("opencode", "ollama/qwen3")]
)
def test_ollama_on_the_workers_loopback_is_reached(project, server, harness, model):
    project.env = {name: it for name, it in project.env.items() if not name.endswith("BASE_URL")}
    project.env["OLLAMA_API_BASE"] = server.url
    settings = {"provider": {"ollama": OLLAMA | {"options": {"baseURL": f"{server.url}/v1"}}}}
    project.write({"../.config/opencode/opencode.json": json.dumps(settings)})
    project.thunderjar("run", "--harness", harness, "--model", model)
    project.only_result("PASS")
    assert {json.loads(it.body)["model"] for it in server.requests} == {"qwen3"}


def test_a_gateways_prefix_stays_in_the_models_name(project, server):
    server.script = in_turn(Answer(commands=("echo hello > hello.txt",)))
    project.thunderjar("run", "--harness", "codex", "--model", "openai/gpt-oss-120b")
    assert project.only_result("PASS")["flags"] == []
    assert json.loads(server.requests[0].body)["model"] == "openai/gpt-oss-120b"
