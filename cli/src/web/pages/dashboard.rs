//! What every page is given.

use std::sync::Arc;

use axum::extract::State;
use thunderjar_common::status::BatchSummary;
use thunderjar_experiment::client::Client;

use crate::web::Scope;

pub struct Dashboard {
    pub client: Client,
    /// True of a fleet's coordinator.
    pub many_projects: bool,
}

pub type Shared = State<Arc<Dashboard>>;

impl Dashboard {
    pub fn names_projects(&self) -> bool {
        self.many_projects && self.client.project.is_none()
    }

    pub fn experiment_of(&self, batch: &BatchSummary) -> Scope {
        let project = self.names_projects().then(|| batch.project.clone());
        Scope::of_experiment(project, batch.experiment.clone())
    }
}
