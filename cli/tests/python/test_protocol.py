"""A client that is generated from the .proto files alone. `.ci/protocol` generates it."""

import json
import subprocess
import tomllib
from datetime import timedelta
from types import SimpleNamespace

import grpc
import pytest
from project import Project
from thunderjar.v2 import client_pb2 as api
from thunderjar.v2 import model_pb2 as model
from thunderjar.v2.client_pb2_grpc import ClientServiceStub


@pytest.fixture
def fleet(tmp_path):
    project = Project(tmp_path)
    data = tmp_path / "coordinator"
    coordinator = subprocess.Popen(
        ["thunderjar-coordinator", "--data", data, "--listen", "127.0.0.1:0"],
        env=project.env,
        stderr=subprocess.PIPE,
        text=True,
    )
    assert "listening" in coordinator.stderr.readline()
    worker = subprocess.Popen(
        ["thunderjar-worker", "--access", data / "worker.access", "--data", tmp_path / "worker"],
        env=project.env,
    )
    access = tomllib.loads((data / "client.access").read_text())
    credentials = grpc.composite_channel_credentials(
        grpc.ssl_channel_credentials(access["ca_certificate"].encode()),
        grpc.access_token_call_credentials(access["token"]),
    )

    def ctl(*arguments):
        command = ["thunderjar-ctl", "--access", data / "client.access", *arguments]
        return subprocess.check_output(command, cwd=project.root, env=project.env, timeout=120)

    address = access["address"].removeprefix("https://")
    with grpc.secure_channel(address, credentials, [("grpc.enable_http_proxy", 0)]) as channel:
        yield SimpleNamespace(project=project, client=ClientServiceStub(channel), ctl=ctl)
    for process in (worker, coordinator):
        process.kill()
        process.wait()


def results_of(client, selection):
    pages = client.ListResults(api.ListResultsRequest(selection=selection))
    return [result for page in pages for result in page.results]


def test_it_lists_results_and_reads_a_verdict(fleet):
    fleet.project.configure({
        "commands": {"harnesses": {"idle": "true", "good": "echo é > done"}},
        "tasks": {"t": {"prompt": "Do it.", "measurements": [{"type": "fileExists", "path": "done"}]}},
        "experiments": {"e": {"variables": {"harnesses": ["idle", "good"]}, "trials": 8}},
    })
    printed = json.loads(fleet.ctl("submit", "--format", "json"))
    listed = json.loads(fleet.ctl("list", "results", "--format", "json"))
    selection = model.Selection(experiment="e")

    results = results_of(fleet.client, selection)
    assert len(results) == 16
    for result, expected in zip(results, listed, strict=True):
        assert result.id == expected["id"]
        assert model.Outcome.Name(result.outcome) == f"OUTCOME_{expected['outcome']}"
        assert result.run_at.ToJsonString()[:19] == expected["runAt"][:19]
        assert result.diff.files_changed == (result.variables.harness == "good")
        assert result.measurements[0].measurement.path == "done"
        assert not result.usage.HasField("cost_usd")

    comparison = fleet.client.Compare(api.CompareRequest(selection=selection, margin=0.1)).comparison
    [contrast] = comparison.comparisons
    assert comparison.arms[contrast.candidate].label == "good"
    assert contrast.verdict == model.VERDICT_BETTER
    assert [contrast.interval.low, contrast.interval.high] == printed["comparisons"][0]["interval"]


def plan_for(repositories):
    minute = timedelta(minutes=1)
    plan = model.Plan(project="p", experiment="own", submitted_by="python", trials=3)
    for index, repository in enumerate(repositories):
        commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=repository.root, text=True)
        check = f"grep -q 'repository {index}' seen && grep -q 'setup {index}' seen"
        plan.environments.add(
            source={"origin": {"remote": str(repository.root)}},
            setup=f"echo setup {index} > set-up",
            history=model.HISTORY_NONE,
            timeouts={"setup": minute, "hook": minute, "agent": minute, "measurement": minute},
        )
        measurement = {
            "definition": {"kind": model.MEASUREMENT_KIND_COMMAND, "run": check},
            "check": {"command": {"run": check}},
        }
        plan.tasks.add(
            id=f"t{index}",
            text="Do it.",
            commit=commit.strip(),
            timeout=minute,
            measurements=[measurement],
            environment=index,
        )
    agent = {"harness": {"command": "cat name set-up > seen", "model": "m"}}
    plan.arms.add(model="m", harness="h", prompt="default", agent=agent)
    return plan


def test_it_submits_one_batch_over_two_repositories(fleet, tmp_path):
    repositories = [Project(tmp_path / name) for name in ("first", "second")]
    for index, repository in enumerate(repositories):
        repository.commit({"name": f"repository {index}\n"})
    plan = plan_for(repositories)
    plan.stored_trials.extend([0, 1])
    fleet.client.Submit(api.SubmitRequest(batch_id="frompython", plan=plan))

    *_, last = fleet.client.Watch(api.WatchRequest(batch_id="frompython"), timeout=120)
    assert last.status.summary.state == model.BATCH_STATE_DONE
    results = results_of(fleet.client, model.Selection(batches=["frompython"]))
    assert sorted(result.task_id for result in results) == ["t0", "t0", "t0", "t1", "t1"]
    assert {result.outcome for result in results} == {model.OUTCOME_PASS}


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda plan: plan.tasks[0].ClearField("commit"), "tasks.commit: it is not set"),
        (lambda plan: plan.environments[0].hidden.append("../x"), "is not a valid path"),
        (lambda plan: setattr(plan.environments[0], "history", 9), "9 is not a known value"),
        (lambda plan: setattr(plan, "budget_usd", float("nan")), "budget_usd: it is not a finite"),
        (lambda plan: setattr(plan.tasks[0], "environment", 1), "an environment that the plan lacks"),
    ],
)
def test_a_bad_plan_is_refused_with_its_field(fleet, spoil, reason):
    plan = plan_for([fleet.project])
    spoil(plan)
    with pytest.raises(grpc.RpcError) as refusal:
        fleet.client.Submit(api.SubmitRequest(batch_id="b", plan=plan))
    assert refusal.value.code() == grpc.StatusCode.INVALID_ARGUMENT
    assert reason in refusal.value.details()
