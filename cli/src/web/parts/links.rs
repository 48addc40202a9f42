//! Where a view's links lead: to other pages, or to places in the same file.

use thunderjar_common::{
    comparison::ArmSummary,
    ids::{BatchId, ResultId, TaskId},
};

use crate::web::{
    Scope,
    address::{Address, COMPARE, Key, RUNS},
};

#[derive(Clone, Copy)]
pub enum Links<'a> {
    Served(&'a Scope),
    File,
}

pub fn run_anchor(id: &ResultId) -> String {
    format!("run-{id}")
}

impl Links<'_> {
    pub fn run(self, id: &ResultId) -> String {
        match self {
            Self::Served(_) => Address::of_run(id).to_string(),
            Self::File => format!("#{}", run_anchor(id)),
        }
    }

    fn page(self, path: &str) -> Option<Address> {
        let Self::Served(scope) = self else { return None };
        Some(Address::of_scope(path, scope))
    }

    pub fn batch(self, id: &BatchId) -> Option<Address> {
        self.page(COMPARE).map(|_| Address::of_batch(id))
    }

    pub fn task(self, task: &TaskId) -> Option<Address> {
        Some(self.page(COMPARE)?.with(Key::TASK, task))
    }

    pub fn runs_of(self, arm: &ArmSummary, task: Option<&TaskId>) -> Option<Address> {
        let runs = self.page(RUNS)?;
        let runs = arm.batch.iter().fold(runs, |runs, id| runs.with(Key::BATCH, id));
        let runs = task.iter().fold(runs, |runs, id| runs.with(Key::TASK, id));
        let name = &arm.name;
        let runs = runs.with(Key::HARNESS, &name.harness).with(Key::PROMPT, &name.prompt);
        Some(runs.with(Key::MODEL, &name.model).and(Key::COMMIT, &name.commit))
    }
}
