//! Has each harness write one file: an ordinary batch, in a store that is thrown away.

use anyhow::{Context, Result, anyhow};
use serde_json::json;
use thunderjar_common::{
    durable::if_found,
    ids::{BatchId, ExperimentId},
    result::{Outcome, RunResult},
    status::BatchStatus,
    words::count,
};
use thunderjar_worker::{Worker, remove_path};

use super::finding::Finding;
use crate::{
    checkout::Checkout,
    client::Client,
    commands::{
        SandboxOption, Signals,
        run::{Machine, local_policy},
    },
    config::{ArmConfig, Experiment, Loaded},
    local,
    plan::{Choice, Frozen, freeze},
    view::{
        progress::say,
        text::{dollars, or_dash, seconds},
    },
};

const NAME: &str = "thunderjar-smoke";
const FILE: &str = "smoke-test.txt";

/// `None` if the user interrupted it.
pub async fn smoke_test(
    checkout: &Checkout,
    loaded: Loaded,
    arms: Vec<ArmConfig>,
    sandbox: SandboxOption,
) -> Result<Option<Vec<Finding>>> {
    say(format!("Asking {} to write a file.\n", count(arms.len(), "harness")));
    let Frozen { plans, assets } = plan(checkout, loaded, arms)?;
    let folder = tempfile::Builder::new().prefix("thunderjar-smoke-").tempdir()?;
    git2::Repository::init(folder.path())?;
    let scratch = Checkout::around(folder.path())?;
    let (client, batch) = (local::connect(&scratch).await?, BatchId::random());
    let mut options = Machine::with_one_slot(sandbox).options(&scratch, &batch, 1)?;
    options.policy = local_policy(checkout)?;
    options.policy.sealed.push(scratch.root.clone());
    let worker = Worker::start(options, local::worker_connection(&scratch)?)?;
    let mut signals = Signals::listen()?;
    client.submit(&batch, &plans[0], &assets).await?;
    let findings = tokio::select! {
        findings = collect(&client, &batch) => findings.map(Some),
        worked = worker.run() => worked.and(Err(anyhow!("the worker left early; try again"))),
        () = signals.next() => Ok(None),
    };
    worker.stop();
    worker.until_idle().await;
    for data in [scratch.worker_dir()?, scratch.spare_worker_dir()] {
        if_found(remove_path(&data))?;
    }
    findings
}

/// The config stays as it is, since `setup`, `env` and `sandbox` are part of what is tested.
fn plan(checkout: &Checkout, mut loaded: Loaded, arms: Vec<ArmConfig>) -> Result<Frozen> {
    let task = json!({
        "prompt": format!("Create a file named {FILE} at the root of this repository, with the word hello in it. Do nothing else."),
        "timeout": "3m",
        "measurements": [{ "type": "command", "run": format!("test -s {FILE}") }],
    });
    let id: ExperimentId = NAME.parse()?;
    loaded.config.tasks.insert(NAME.parse()?, loaded.at.parse(task)?);
    let experiment =
        Experiment { task_id: Some(NAME.to_owned()), arms: Some(arms), ..Experiment::default() };
    loaded.config.experiments.insert(id.clone(), experiment);
    freeze(checkout, &loaded, &Choice::of_experiment(id))
}

async fn collect(client: &Client, batch: &BatchId) -> Result<Vec<Finding>> {
    let explain = |status| client.explain(status);
    let (mut stream, mut findings) = (client.watch(batch, 0).await.map_err(explain)?, Vec::new());
    loop {
        let message = stream.message().await.map_err(explain)?;
        let message = message.context("the coordinator left early; try again")?;
        for json in &message.results_json {
            let result: RunResult = serde_json::from_slice(json)?;
            findings
                .push(Finding::of(format!("smoke {}", result.variables.harness), judge(&result)));
        }
        let status: BatchStatus = serde_json::from_slice(&message.status_json)?;
        if status.stuck {
            findings.push(Finding::of("smoke", Err(anyhow!("{}", status.waiting.join("; ")))));
        }
        if status.stuck || status.has_ended() {
            return Ok(findings);
        }
    }
}

fn judge(result: &RunResult) -> Result<String> {
    match (result.outcome, &result.error) {
        (_, Some(error)) => Err(error.clone().into()),
        (Outcome::Pass, _) => {
            let took = format!("wrote the file in {}", or_dash(result.duration_seconds, seconds));
            let cost = result.usage.cost_usd.map(dollars);
            let parts = [Some(took), result.answering_model.clone(), cost];
            Ok(parts.into_iter().flatten().collect::<Vec<_>>().join(", "))
        }
        (outcome, _) => Err(anyhow!(
            "{outcome}: it did not write {FILE}; run it on a task, and read `show ID --log`"
        )),
    }
}
