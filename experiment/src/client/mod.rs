//! The coordinator's API in our own types. Requests and responses go no further than this module.

mod artifacts;
mod batches;
mod results;
mod upkeep;

use anyhow::{Result, anyhow};
pub(crate) use batches::WatchUpdate;
pub use results::{CompareOptions, ExportedResults, ImportGroup, StoredResults, unless_damaged};
use thunderjar_common::{
    connect::{Access, Connection, is_outage},
    ids::ProjectId,
    query::Selection,
};
use thunderjar_proto::{
    Wire, {self as proto},
};
use tonic::{Code, Status, Streaming, codegen::Bytes};

/// The coordinator's answer that what was asked for does not exist.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct NotFound(String);

/// The coordinator's answer that it cannot read what was asked for.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Unreadable(String);

/// Turns [`NotFound`] into `None`.
pub fn if_stored<T>(answer: Result<T>) -> Result<Option<T>> {
    match answer {
        Err(error) if error.is::<NotFound>() => Ok(None),
        other => other.map(Some),
    }
}

#[derive(Clone)]
pub struct Client {
    connection: Connection,
    address: String,
    /// `None` selects every project's results.
    pub project: Option<ProjectId>,
}

fn read_all<T: Wire>(messages: &[Bytes]) -> Result<Vec<T>> {
    messages.iter().map(|bytes| Ok(T::from_wire(bytes)?)).collect()
}

impl Client {
    pub fn new(access: &Access, project: Option<ProjectId>) -> Result<Self> {
        Ok(Self { connection: access.connect()?, address: access.address.clone(), project })
    }

    pub(crate) fn explain(&self, status: Status) -> anyhow::Error {
        if status.code() == Code::NotFound {
            return NotFound(status.message().to_owned()).into();
        }
        if status.code() == Code::DataLoss {
            return Unreadable(status.message().to_owned()).into();
        }
        if !is_outage(&status) {
            return anyhow!("{}", status.message());
        }
        let causes =
            std::iter::successors(std::error::Error::source(&status), |cause| cause.source());
        let cause = causes.last().map_or_else(|| status.message().to_owned(), ToString::to_string);
        anyhow!(
            "cannot reach the coordinator at {} ({cause}); check that it is running and that the access file is its own",
            self.address
        )
    }

    async fn answer<T>(
        &self,
        call: impl Future<Output = Result<tonic::Response<T>, Status>>,
    ) -> Result<T> {
        call.await.map(tonic::Response::into_inner).map_err(|status| self.explain(status))
    }

    async fn next<T>(&self, stream: &mut Streaming<T>) -> Result<Option<T>> {
        stream.message().await.map_err(|status| self.explain(status))
    }

    async fn each<T>(
        &self,
        mut stream: Streaming<T>,
        mut receive: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        while let Some(message) = self.next(&mut stream).await? {
            receive(message)?;
        }
        Ok(())
    }

    /// Batches are found in any project.
    fn wire(&self, selection: &Selection) -> Bytes {
        let own = self.project.clone().filter(|_| selection.batches.is_empty());
        Selection { project: selection.project.clone().or(own), ..selection.clone() }.to_wire()
    }

    pub(crate) async fn keep_alive(&self) -> Result<Streaming<proto::KeepAliveResponse>, Status> {
        Ok(self.connection.client().keep_alive(proto::KeepAliveRequest {}).await?.into_inner())
    }
}
