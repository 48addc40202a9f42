//! `thunderjar run` and `resume`: a client, plus a worker that takes only its own batch.

use std::num::NonZeroU32;

use anyhow::{Context, Result, ensure};
use clap::Args;
use thunderjar_common::{ids::BatchId, plan::Plan};
use thunderjar_worker::{Options, Policy, Role, Sandbox, Worker, harness::Preset};

use super::{
    Format, SandboxOption, Signals,
    compare::Judge,
    follow::{Follow, Stake},
    launch::Launch,
    options::parse_dollars,
    result_files::ResultFiles,
};
use crate::{
    checkout::Checkout,
    config::Loaded,
    entry::{MIN_FREE_MIB, host_name},
    exit::{Exit, StoppedShort},
    local,
    plan::{Frozen, freeze},
};

#[derive(Args)]
pub struct Machine {
    /// How many runs to execute at once
    #[arg(long, short = 'j', value_name = "N", default_value = "1")]
    slots: NonZeroU32,
    #[command(flatten)]
    sandbox: SandboxOption,
}

/// What runs on this machine may not open.
pub(super) fn local_policy(checkout: &Checkout) -> Result<Policy> {
    Ok(Policy {
        checkouts: checkout.folders(),
        sealed: vec![Checkout::cache_root()?, checkout.store_dir()],
        ..Policy::default()
    })
}

impl Machine {
    pub(super) fn with_one_slot(sandbox: SandboxOption) -> Self {
        Self { slots: NonZeroU32::MIN, sandbox }
    }

    pub(super) fn options(
        &self,
        checkout: &Checkout,
        batch: &BatchId,
        runs: u32,
    ) -> Result<Options> {
        Ok(Options {
            role: Role::Local(vec![batch.clone()]),
            name: host_name()?,
            data: checkout.worker_dir()?,
            spare_data: Some(checkout.spare_worker_dir()),
            outbox: checkout.store_dir().join("outbox"),
            slots: self.slots.get().min(runs.max(1)),
            labels: Vec::new(),
            sandbox: self.sandbox.into(),
            policy: local_policy(checkout)?,
            min_free_bytes: MIN_FREE_MIB << 20,
        })
    }

    /// A killed run may have left results behind. They are in the store when this returns.
    async fn worker(&self, checkout: &Checkout, batch: &BatchId, runs: u32) -> Result<Worker> {
        let options = self.options(checkout, batch, runs)?;
        let worker = Worker::start(options, local::worker_connection(checkout)?)?;
        worker.catch_up().await;
        Ok(worker)
    }
}

/// Half a comparison is money wasted, so one missing CLI stops them all.
fn require_programs(plans: &[Plan], sandbox: &Sandbox) -> Result<()> {
    let arms = plans.iter().filter(|plan| plan.size() > 0).flat_map(|plan| &plan.arms);
    for (id, harness) in arms.filter_map(|arm| Some((&arm.harness, arm.agent.harness()?))) {
        if let Some((program, preset)) = harness.program.as_ref().zip(Preset::of(harness)) {
            ensure!(
                sandbox.find_program(program).is_some(),
                "harness {id}: {}",
                preset.missing(program)
            );
        }
    }
    Ok(())
}

/// Works on the batch for as long as `follow` follows it.
async fn work(worker: &Worker, follow: Follow<'_>, signals: &mut Signals) -> Result<Exit> {
    let working = tokio::spawn({
        let worker = worker.clone();
        async move { worker.run().await }
    });
    let mut working = std::pin::pin!(async { working.await? });
    let mut following = std::pin::pin!(follow.run(signals));
    let followed = tokio::select! {
        followed = &mut following => {
            worker.stop();
            // What it cannot deliver now waits in the outbox.
            tokio::time::timeout(std::time::Duration::from_secs(10), working).await.ok();
            followed
        }
        worked = &mut working => match worked {
            Ok(()) => following.await,
            Err(error) => Err(error),
        },
    };
    followed.map_err(|error| StoppedShort(error).into())
}

fn result_files(checkout: &Checkout) -> Result<ResultFiles> {
    ResultFiles::create(&checkout.root)
        .context("cannot create bench/results; check its permissions")
}

#[derive(Args)]
pub struct Run {
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    launch: Launch,
}

impl Run {
    pub async fn run(self, checkout: &Checkout) -> Result<Exit> {
        let Frozen { mut plans, assets } =
            freeze(checkout, &Loaded::from(checkout)?, &self.launch.choice)?;
        let client = local::connect(checkout).await?;
        if !self.launch.prepare(&client, &mut plans).await? {
            return Ok(Exit::Done);
        }
        let files = result_files(checkout)?;
        let mut signals = None;
        let mut exit = Exit::Done;
        for plan in &plans {
            let batch = BatchId::random();
            let worker = self.machine.worker(checkout, &batch, plan.size()).await?;
            let signals = match &mut signals {
                Some(signals) => signals,
                none => {
                    require_programs(&plans, worker.sandbox())?;
                    none.insert(Signals::listen()?)
                }
            };
            client.submit(&batch, plan, &assets).await?;
            let follow = Follow::new(
                &client,
                batch,
                self.launch.format,
                &self.launch.judge,
                Stake::Worker(&worker, &files),
            );
            exit = exit.max(work(&worker, follow.of_plan(plan), signals).await?);
            if exit == Exit::Interrupted {
                break;
            }
        }
        Ok(exit)
    }
}

#[derive(Args)]
pub struct ResumeOptions {
    /// The batch's id, as `list batches` shows it
    pub batch: BatchId,
    /// A new budget for the whole batch, counting what it has spent
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    pub budget: Option<f64>,
    #[command(flatten)]
    pub format: Format,
    #[command(flatten)]
    pub judge: Judge,
}

#[derive(Args)]
pub struct Resume {
    #[command(flatten)]
    machine: Machine,
    #[command(flatten)]
    options: ResumeOptions,
}

impl Resume {
    pub async fn run(self, checkout: &Checkout) -> Result<Exit> {
        let ResumeOptions { batch, budget, format, judge } = self.options;
        let client = local::connect(checkout).await?;
        let files = result_files(checkout)?;
        let worker = self.machine.worker(checkout, &batch, u32::MAX).await?;
        let mut signals = Signals::listen()?;
        let news_from = client.resume(&batch, budget).await?;
        let follow = Follow::new(&client, batch, format, &judge, Stake::Worker(&worker, &files));
        work(&worker, Follow { news_from, ..follow }, &mut signals).await
    }
}
