//! Has each harness write one file: an ordinary batch, in a store that is thrown away.

use std::time::Duration;

use anyhow::Result;
use thunderjar_common::{
    durable::if_found,
    ids::BatchId,
    measurement::{Definition, MeasurementKind},
    plan::Plan,
    result::RunResult,
};

use crate::{
    Checkout, Event, Monitor,
    batch::{Watch, WatchRole},
    config::{ArmConfig, LoadedConfig, TaskConfig},
    local::{
        DataFolders, LocalWorker, Machine, {self},
    },
    plan::{PlanTemplate, materialize_bases},
};

const NAME: &str = "thunderjar-smoke";
/// What each harness is asked to write.
pub const SMOKE_FILE: &str = "smoke-test.txt";

/// One result for each arm. The config's `setup`, `env` and `sandbox` are part of what is tested.
pub async fn smoke_test(
    checkout: &Checkout,
    loaded: &LoadedConfig,
    arms: Vec<ArmConfig>,
    machine: Machine,
    monitor: &Monitor,
) -> Result<Vec<RunResult>> {
    let mut template = PlanTemplate::new(checkout, loaded)?;
    let tasks = vec![template.task(&NAME.parse()?, &task(), None)?.0];
    let arms = arms.into_iter().map(|arm| template.arm(arm)).collect::<Result<_>>()?;
    let mut plan = Plan { experiment: NAME.parse()?, tasks, arms, ..template.blank };
    materialize_bases(checkout, &mut plan)?;

    let scratch = tempfile::Builder::new().prefix("thunderjar-smoke-").tempdir()?;
    let data = DataFolders::in_folder(scratch.path().canonicalize()?);
    let (client, batch) = (&local::connect(&data).await?, &BatchId::random());
    let role = &WatchRole::Worker(
        LocalWorker::start(machine, checkout, &data, vec![batch.clone()], None).await?,
    );
    monitor.send(Event::Starting);
    client.submit(batch, &plan, &template.assets).await?;
    let results = role.during(Watch { client, monitor, batch, role }.collect()).await;
    data.clean()?;
    for folder in [data.worker_dir()?, data.spare_worker_dir()] {
        if_found(std::fs::remove_dir_all(folder))?;
    }
    results
}

fn task() -> TaskConfig {
    let run = Some(format!("test -s {SMOKE_FILE}"));
    TaskConfig {
        prompt: Some(format!(
            "Create a file named {SMOKE_FILE} at the root of this repository, with the word hello in it. Do nothing else."
        )),
        timeout: Some(Duration::from_mins(3)),
        measurements: vec![Definition { run, ..Definition::bare(MeasurementKind::Command) }],
        ..TaskConfig::default()
    }
}
