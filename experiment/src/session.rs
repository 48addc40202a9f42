//! A checkout with its config, and the place where its batches run.

use std::collections::HashMap;

use anyhow::Result;
use thunderjar_common::{
    ids::{BatchId, ResultId},
    plan::Plan,
    result::RunResult,
};

use crate::{
    Checkout, Event, Monitor,
    batch::{Watch, WatchRole},
    client::Client,
    config::LoadedConfig,
    local::{
        LocalWorker, Machine, {self},
    },
    plan::{Assets, FixedPlan, RemoteSource},
};

pub enum Target {
    Here(Machine),
    /// Workers fetch the repository from `repo`, or else from the config's, or the checkout's remote.
    Fleet {
        client: Client,
        repo: Option<String>,
    },
}

pub struct Session {
    pub checkout: Checkout,
    /// A caller may add to it before planning.
    pub loaded: LoadedConfig,
    pub client: Client,
    pub(crate) monitor: Monitor,
    target: Target,
}

impl Session {
    pub async fn open(checkout: Checkout, target: Target, monitor: Monitor) -> Result<Self> {
        let mut loaded = LoadedConfig::read(&checkout)?;
        let client = match &target {
            Target::Here(_) => local::connect(&checkout.data()).await?,
            Target::Fleet { client, .. } => client.clone(),
        };
        loaded.config.project = client.project.clone().or(loaded.config.project);
        Ok(Self { checkout, loaded, client, monitor, target })
    }

    pub fn is_here(&self) -> bool {
        matches!(self.target, Target::Here(_))
    }

    pub(crate) fn machine(&self) -> Option<Machine> {
        match self.target {
            Target::Here(machine) => Some(machine),
            Target::Fleet { .. } => None,
        }
    }

    /// Submits the batches in order. The first has every commit that the others need. Here, they
    /// run only while the returned role is watching.
    pub(crate) async fn submit_all(
        &self,
        batches: &mut [(BatchId, Plan)],
        assets: &mut Assets,
    ) -> Result<WatchRole> {
        let (_, first) = &batches[0];
        let role = match &self.target {
            Target::Here(machine) => {
                let ids = batches.iter().map(|(id, _)| id.clone()).collect();
                let data = self.checkout.data();
                let worker =
                    LocalWorker::start(*machine, &self.checkout, &data, ids, Some(first)).await?;
                worker.require_programs(first)?;
                WatchRole::Worker(worker)
            }
            Target::Fleet { repo, .. } => {
                // A wrong address should fail now, not after the patience of a submit.
                self.client.workers().await?;
                let url = repo.as_deref().or(self.loaded.config.repo.as_deref());
                let source =
                    RemoteSource::for_plan(&self.checkout, first, url, assets, &self.monitor)?;
                batches.iter_mut().for_each(|(_, plan)| source.give_to(plan));
                WatchRole::Submitter
            }
        };
        self.monitor.send(Event::Starting);
        for (id, plan) in batches {
            self.client.submit(id, plan, assets).await?;
        }
        Ok(role)
    }

    pub(crate) fn watch<'a>(&'a self, batch: &'a BatchId, role: &'a WatchRole) -> Watch<'a> {
        Watch { client: &self.client, monitor: &self.monitor, batch, role }
    }

    /// Runs a batch without agents to its end. Each result comes with what its run was added for.
    pub(crate) async fn grade<T>(
        &self,
        fixed: FixedPlan<T>,
        assets: &mut Assets,
    ) -> Result<Vec<(T, RunResult)>> {
        let id = BatchId::random();
        let role = self.submit_all(&mut [(id.clone(), fixed.plan)], assets).await?;
        let results = role.during(self.watch(&id, &role).collect()).await?;
        let by_id = |(run, purpose)| (ResultId::of_run(&id, run), purpose);
        let mut purposes: HashMap<_, _> = fixed.purposes.into_iter().map(by_id).collect();
        Ok(results
            .into_iter()
            .filter_map(|result| Some((purposes.remove(&result.id)?, result)))
            .collect())
    }
}
