//! Checking the store, and taking things out of it.

use std::time::Duration;

use anyhow::Result;
use thunderjar_common::{
    query::Selection,
    upkeep::{Deletion, Erased, StoreCheck},
};
use thunderjar_proto::{self as proto, Wire};

use super::Client;

impl Client {
    pub async fn verify(&self) -> Result<StoreCheck> {
        let answer = self.answer(self.connection.client().verify(proto::VerifyRequest {})).await?;
        Ok(Wire::from_wire(&answer.check)?)
    }

    /// It leaves the copies under `bench/results` to [`crate::ResultFiles::remove`].
    pub async fn delete(&self, deletion: &Deletion) -> Result<Erased> {
        let selection = Selection::from_wire(&self.wire(&deletion.selection))?;
        let deletion = Deletion { selection, ..deletion.clone() }.to_wire();
        let request = proto::DeleteRequest { deletion };
        Ok(Wire::from_wire(&self.answer(self.connection.client().delete(request)).await?.erased)?)
    }

    pub async fn prune(&self, older_than: Duration) -> Result<Erased> {
        let project = self.project.as_ref().map(ToString::to_string);
        let request = proto::PruneRequest { project, older_than_seconds: older_than.as_secs() };
        Ok(Wire::from_wire(&self.answer(self.connection.client().prune(request)).await?.erased)?)
    }
}
