//! Validates task folders before they are written to the checkout.

use anyhow::{Context, Result};
use thunderjar_common::{
    ids::{CommitId, ExperimentId},
    measurement::Check,
    plan::{Given, GivenPatch, Plan, Task},
    result::RunResult,
};

use super::folder::Folder;
use crate::{
    commands::Venue,
    config::Loaded,
    plan::{Agentless, Assets, Solution, Subject, freeze_task},
};

/// Folders that were written to a scratch place and read back, as `run` will read them.
pub struct Drafts {
    pub tasks: Vec<(Task, CommitId)>,
    pub assets: Assets,
}

impl Drafts {
    pub fn of(folders: &[Folder], blank: &Plan, venue: &Venue) -> Result<Self> {
        let scratch = tempfile::tempdir()?;
        folders.iter().try_for_each(|folder| folder.write(scratch.path()))?;
        let loaded = Loaded::of_task_folders(scratch.path(), venue.loaded.config.timeouts)?;
        let (mut tasks, mut assets) = (Vec::new(), Assets::new(scratch.path())?);
        for folder in folders {
            let (task, solution) = freeze_task(
                venue.checkout,
                &loaded,
                &folder.id,
                None,
                &blank.workspace.hidden,
                &mut assets,
            )?;
            tasks.push((task, solution.context("a mined task has a solution")?));
        }
        Ok(Self { tasks, assets })
    }

    /// Has each result name the tests that passed.
    pub fn listing_tests(mut self) -> Self {
        for measurement in self.tasks.iter_mut().flat_map(|(task, _)| &mut task.measurements) {
            if let Check::Script { suite: Some(suite), .. } = &mut measurement.check {
                suite.lists_passed = true;
            }
        }
        self
    }

    /// Grades each task once for each of `subjects`.
    pub async fn grade(
        mut self,
        subjects: &[Subject],
        blank: &Plan,
        venue: &mut Venue<'_>,
    ) -> Result<Vec<RunResult>> {
        let mut plan = Agentless::new(blank.clone(), ExperimentId::validation());
        for (task, solution) in &self.tasks {
            let solution =
                Solution::between(venue.checkout, &task.commit, solution, &blank.workspace.hidden)?;
            // No agent could know of a package that only the hidden tests need.
            let patch =
                GivenPatch { blob: self.assets.add_bytes(&solution.patch()?)?, needs_setup: false };
            for &subject in subjects {
                let patch = (subject == Subject::Solution).then(|| patch.clone());
                plan.add(task, &subject.arm()?, Given { patch, regrades: None });
            }
        }
        match plan.into_plan(venue.checkout)? {
            Some(plan) => venue.grade(plan, &mut self.assets).await,
            None => Ok(Vec::new()),
        }
    }
}
