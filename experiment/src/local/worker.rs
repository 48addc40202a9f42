//! A worker in this process, which takes only this process's batches.

use std::{collections::HashMap, num::NonZeroU32, time::Duration};

use anyhow::{Result, ensure};
use thunderjar_agents::Preset;
use thunderjar_common::{
    held_folder::HeldFolder,
    ids::{BatchId, WorkerName},
    limits::MIN_FREE_MIB,
    plan::Plan,
};
use thunderjar_worker::{Options, Policy, Role, Sandbox, SandboxChoice, Worker, installed_version};

use super::{DataFolders, coordinator::worker_connection, slots::slots_for};
use crate::Checkout;

#[derive(Clone, Copy)]
pub struct Machine {
    /// How many runs to execute at once. Without it, as many as suit the machine and the plan.
    pub slots: Option<NonZeroU32>,
    pub sandbox: SandboxChoice,
}

impl Default for Machine {
    fn default() -> Self {
        Self { slots: None, sandbox: SandboxChoice::Auto }
    }
}

impl Machine {
    /// The sandbox that its runs will have.
    pub(crate) fn probe(self, checkout: &Checkout) -> Result<Sandbox> {
        let scratch = DataFolders::cache_root()?;
        std::fs::create_dir_all(&scratch)?;
        Sandbox::probe(self.sandbox, policy_for(checkout)?, &scratch)
    }

    /// By arm, the version of its CLI, where it has a preset's and that tells.
    pub(crate) fn harness_versions(
        self,
        checkout: &Checkout,
        plan: &Plan,
    ) -> Result<Vec<Option<String>>> {
        let programs =
            Vec::from_iter(plan.arms.iter().map(|arm| arm.agent.harness()?.program.as_ref()));
        let mut versions = HashMap::new();
        if programs.iter().any(Option::is_some) {
            let sandbox = self.probe(checkout)?;
            for &program in programs.iter().flatten() {
                versions.entry(program).or_insert_with(|| {
                    installed_version(
                        &sandbox.find_program(program)?,
                        &sandbox,
                        &plan.environments[0].sandbox,
                    )
                    .ok()
                });
            }
        }
        Ok(programs.into_iter().map(|program| versions.get(program?)?.clone()).collect())
    }
}

/// What runs on this machine may not open.
pub fn policy_for(checkout: &Checkout) -> Result<Policy> {
    let sealed = vec![DataFolders::cache_root()?, checkout.data().store_dir()];
    Ok(Policy {
        checkouts: checkout.folders(),
        project: Some(checkout.root.clone()),
        sealed,
        ..Policy::default()
    })
}

pub struct LocalWorker(Worker);

impl LocalWorker {
    /// A killed run may have left results behind. They are in the store when this returns.
    /// `plan` is the largest of the batches, where that is at hand.
    pub async fn start(
        machine: Machine,
        checkout: &Checkout,
        data: &DataFolders,
        batches: Vec<BatchId>,
        plan: Option<&Plan>,
    ) -> Result<Self> {
        let mut policy = policy_for(checkout)?;
        policy.sealed.push(data.store_dir());
        let options = Options {
            role: Role::Local { batches, git_dir: HeldFolder::open(&checkout.git_dir)? },
            name: WorkerName::of_this_host()?,
            data: data.worker_dir()?,
            spare_data: Some(data.spare_worker_dir()),
            outbox: data.store_dir().join("outbox"),
            slots: slots_for(machine, plan),
            labels: Vec::new(),
            sandbox: machine.sandbox,
            policy,
            min_free_bytes: MIN_FREE_MIB << 20,
        };
        let worker = Worker::start(options, worker_connection(data)?)?;
        worker.catch_up().await;
        Ok(Self(worker))
    }

    /// Half a comparison is money wasted, so one missing CLI stops them all.
    pub fn require_programs(&self, plan: &Plan) -> Result<()> {
        let arms = plan.arms.iter().filter(|_| plan.size() > 0);
        for (id, harness) in arms.filter_map(|arm| Some((&arm.harness, arm.agent.harness()?))) {
            if let Some((program, preset)) = harness.program.as_ref().zip(Preset::of(harness)) {
                let is_there = self.0.sandbox().find_program(program).is_some();
                ensure!(is_there, "harness {id}: {}", preset.missing(program));
            }
        }
        Ok(())
    }

    /// Ends the running attempts as cancelled.
    pub fn stop(&self) {
        self.0.stop();
    }

    /// Works for as long as `following` lasts.
    pub async fn work_during<T>(&self, following: impl Future<Output = Result<T>>) -> Result<T> {
        let worker = self.0.clone();
        let working = tokio::spawn(async move { worker.run().await });
        let mut working = std::pin::pin!(async { working.await? });
        let mut following = std::pin::pin!(following);
        tokio::select! {
            followed = &mut following => {
                self.stop();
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
}
