//! Where batches run: on this machine, with a worker in this process, or on a fleet.

use std::{num::NonZeroU32, time::Duration};

use anyhow::{Result, ensure};
use clap::Args;
use thunderjar_agents::Preset;
use thunderjar_common::{ids::BatchId, plan::Plan, result::RunResult};
use thunderjar_worker::{Options, Policy, Role, Sandbox, Worker};

use super::{
    SandboxOption, Signals,
    watch::{Stake, Watch},
};
use crate::{
    checkout::Checkout,
    client::Client,
    config::Loaded,
    entry::{MIN_FREE_MIB, host_name},
    exit::StoppedShort,
    local,
    plan::{Assets, remote_source},
};

#[derive(Args)]
#[command(next_help_heading = "This machine")]
pub struct Machine {
    /// How many runs to execute at once
    #[arg(long, short = 'j', value_name = "N", default_value = "1", value_parser = crate::commands::parse_count::<NonZeroU32>)]
    slots: NonZeroU32,
    #[command(flatten)]
    sandbox: SandboxOption,
}

#[derive(Args)]
#[command(next_help_heading = "Fleet")]
pub struct Remote {
    /// Where workers fetch the repository [default: the config's `repo`, else your remote]
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
}

pub enum Place {
    Here(Machine),
    Fleet(Remote, Client),
}

/// What runs on this machine may not open.
pub fn local_policy(checkout: &Checkout) -> Result<Policy> {
    Ok(Policy {
        checkouts: checkout.folders(),
        sealed: vec![Checkout::cache_root()?, checkout.store_dir()],
        ..Policy::default()
    })
}

impl Machine {
    pub fn with_one_slot(sandbox: SandboxOption) -> Self {
        Self { slots: NonZeroU32::MIN, sandbox }
    }

    pub fn options(
        &self,
        checkout: &Checkout,
        batches: Vec<BatchId>,
        runs: u32,
    ) -> Result<Options> {
        Ok(Options {
            role: Role::Local(batches),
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
}

/// The time for which some batches are worked on. On a fleet, others do the work.
pub struct Shift(Option<Worker>);

impl Shift {
    pub const FLEET: Self = Self(None);

    /// A killed run may have left results behind. They are in the store when this returns.
    pub async fn here(checkout: &Checkout, options: Options) -> Result<Self> {
        let worker = Worker::start(options, local::worker_connection(checkout)?)?;
        worker.catch_up().await;
        Ok(Self(Some(worker)))
    }

    pub fn watch<'a>(&'a self, client: &'a Client, batch: BatchId) -> Watch<'a> {
        Watch { client, batch, stake: self.0.as_ref().map_or(Stake::Submitter, Stake::Worker) }
    }

    /// Works for as long as `following` lasts.
    pub async fn during<T>(&self, following: impl Future<Output = Result<T>>) -> Result<T> {
        let followed = match &self.0 {
            Some(worker) => work(worker, following).await,
            None => following.await,
        };
        followed.map_err(StoppedShort::unless_interrupted)
    }
}

async fn work<T>(worker: &Worker, following: impl Future<Output = Result<T>>) -> Result<T> {
    let working = tokio::spawn({
        let worker = worker.clone();
        async move { worker.run().await }
    });
    let mut working = std::pin::pin!(async { working.await? });
    let mut following = std::pin::pin!(following);
    tokio::select! {
        followed = &mut following => {
            worker.stop();
            // What it cannot deliver now waits in the outbox.
            tokio::time::timeout(Duration::from_secs(10), working).await.ok();
            followed
        }
        worked = &mut working => {
            worked?;
            following.await
        }
    }
}

/// A checkout with its config, and the coordinator that takes its batches.
pub struct Venue<'a> {
    pub checkout: &'a Checkout,
    pub loaded: Loaded,
    pub client: Client,
    pub signals: Signals,
    place: Place,
}

impl<'a> Venue<'a> {
    pub async fn open(checkout: &'a Checkout, place: Place) -> Result<Self> {
        let mut loaded = Loaded::from(checkout)?;
        let client = match &place {
            Place::Here(_) => local::connect(checkout).await?,
            Place::Fleet(_, client) => client.clone(),
        };
        loaded.config.project = client.project.clone().or(loaded.config.project);
        Ok(Self { checkout, loaded, client, signals: Signals::not_yet(), place })
    }

    pub fn is_here(&self) -> bool {
        matches!(self.place, Place::Here(_))
    }

    /// Submits the batches in order. The first has every commit that the others need.
    pub async fn submit(
        &mut self,
        batches: &mut [(BatchId, Plan)],
        assets: &mut Assets,
    ) -> Result<Shift> {
        let (_, first) = &batches[0];
        let shift = match &self.place {
            Place::Here(machine) => {
                let ids = batches.iter().map(|(id, _)| id.clone()).collect();
                let options = machine.options(self.checkout, ids, first.size())?;
                let shift = Shift::here(self.checkout, options).await?;
                shift.0.iter().try_for_each(|worker| require_programs(first, worker.sandbox()))?;
                shift
            }
            Place::Fleet(remote, _) => {
                // A wrong address should fail now, not after the patience of a submit.
                self.client.workers().await?;
                let url = remote.repo.as_deref().or(self.loaded.config.repo.as_deref());
                let source = remote_source(self.checkout, first, url, assets)?;
                batches.iter_mut().for_each(|(_, plan)| plan.source = source.clone());
                Shift::FLEET
            }
        };
        self.signals.start()?;
        for (id, plan) in batches {
            self.client.submit(id, plan, assets).await?;
        }
        Ok(shift)
    }

    /// Runs a batch without agents to its end.
    pub async fn grade(&mut self, plan: Plan, assets: &mut Assets) -> Result<Vec<RunResult>> {
        let id = BatchId::random();
        let shift = self.submit(&mut [(id.clone(), plan)], assets).await?;
        shift.during(shift.watch(&self.client, id).collect(&mut self.signals)).await
    }
}

/// Half a comparison is money wasted, so one missing CLI stops them all.
fn require_programs(plan: &Plan, sandbox: &Sandbox) -> Result<()> {
    let arms = plan.arms.iter().filter(|_| plan.size() > 0);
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
