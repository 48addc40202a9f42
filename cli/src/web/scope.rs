//! Which results a comparison is about.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use thunderjar_common::{
    ids::{ExperimentId, ProjectId},
    query::Selection,
    status::BatchSummary,
    words::some_of,
};
use thunderjar_experiment::client::Client;

#[derive(Clone, Default)]
pub struct Scope {
    /// Set where the client sees several projects, whose results must never pool.
    pub project: Option<ProjectId>,
    pub selection: Selection,
}

impl Scope {
    pub fn of_experiment(project: Option<ProjectId>, id: ExperimentId) -> Self {
        Self { project, selection: Selection::of_experiment(id) }
    }

    /// One for each experiment that has results.
    pub async fn experiments(client: &Client, many_projects: bool) -> Result<Vec<Self>> {
        let names_projects = many_projects && client.project.is_none();
        let stored = client.experiments().await?.into_iter();
        let distinct: BTreeSet<_> =
            stored.map(|stored| (names_projects.then_some(stored.project), stored.id)).collect();
        Ok(distinct.into_iter().map(|(project, id)| Self::of_experiment(project, id)).collect())
    }

    /// The selection itself, or each experiment if it selects everything.
    pub async fn all_in(
        client: &Client,
        selection: &Selection,
        many_projects: bool,
    ) -> Result<Vec<Self>> {
        if selection.is_everything() {
            let experiments = Self::experiments(client, many_projects).await?;
            ensure!(!experiments.is_empty(), "no result is stored yet; run an experiment first");
            return Ok(experiments);
        }
        let scope = Self { project: None, selection: selection.clone() };
        scope.refuse_mixed_projects(client, many_projects).await?;
        Ok(vec![scope])
    }

    pub async fn refuse_mixed_projects(&self, client: &Client, many_projects: bool) -> Result<()> {
        if self.project.is_none() && self.selection.batches.is_empty() {
            let experiments = Self::experiments(client, many_projects).await?;
            let projects: BTreeSet<_> =
                experiments.into_iter().filter_map(|scope| scope.project).collect();
            ensure!(
                projects.len() <= 1,
                "this coordinator has several projects; choose one with --project: {}",
                some_of(projects, 20)
            );
        }
        Ok(())
    }

    /// Whether the batch may have runs in this scope.
    pub fn holds(&self, batch: &BatchSummary) -> bool {
        let Selection { experiment, batches, .. } = &self.selection;
        self.project.as_ref().is_none_or(|project| *project == batch.project)
            && experiment.as_ref().is_none_or(|id| *id == batch.experiment)
            && (batches.is_empty() || batches.contains(&batch.id))
    }

    pub fn client(&self, client: &Client) -> Client {
        let mut narrowed = client.clone();
        narrowed.project = self.project.clone().or(narrowed.project);
        narrowed
    }

    /// Not yet safe.
    pub fn title(&self) -> String {
        let Selection { experiment, task, batches, .. } = &self.selection;
        let batch_word = if batches.len() == 1 { "batch" } else { "batches" };
        let parts = [
            self.project.as_ref().map(ToString::to_string),
            experiment.as_ref().map(ToString::to_string),
            (!batches.is_empty()).then(|| format!("{batch_word} {}", some_of(batches, 4))),
            task.as_ref().map(|task| format!("task {task}")),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(" · ")
    }
}
