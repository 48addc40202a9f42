//! Has each harness write one file: an ordinary batch, in a store that is thrown away.

use anyhow::{Result, anyhow};
use serde_json::json;
use thunderjar_common::{
    durable::if_found,
    ids::{BatchId, ExperimentId},
    result::{Outcome, RunResult},
    words::count,
};
use thunderjar_worker::remove_path;

use super::finding::Finding;
use crate::{
    checkout::Checkout,
    commands::{
        SandboxOption, Signals,
        venue::{Machine, Shift, local_policy},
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

pub async fn smoke_test(
    checkout: &Checkout,
    loaded: Loaded,
    arms: Vec<ArmConfig>,
    sandbox: SandboxOption,
) -> Result<Vec<Finding>> {
    say(format!("Asking {} to write a file.\n", count(arms.len(), "harness")));
    let Frozen { plans, assets } = plan(checkout, loaded, arms)?;
    let folder = tempfile::Builder::new().prefix("thunderjar-smoke-").tempdir()?;
    git2::Repository::init(folder.path())?;
    let scratch = Checkout::around(folder.path())?;
    let (client, batch) = (local::connect(&scratch).await?, BatchId::random());
    let mut options = Machine::with_one_slot(sandbox).options(&scratch, vec![batch.clone()], 1)?;
    options.policy = local_policy(checkout)?;
    options.policy.sealed.push(scratch.root.clone());
    let shift = Shift::here(&scratch, options).await?;
    let mut signals = Signals::listen()?;
    client.submit(&batch, &plans[0], &assets).await?;
    let results = shift.during(shift.watch(&client, batch).collect(&mut signals)).await;
    for data in [scratch.worker_dir()?, scratch.spare_worker_dir()] {
        if_found(remove_path(&data))?;
    }
    let finding = |result: &RunResult| {
        Finding::of(format!("smoke {}", result.variables.harness), judge(result))
    };
    Ok(results?.iter().map(finding).collect())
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
