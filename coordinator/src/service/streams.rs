//! The client's calls that answer with a stream.

use std::{io::BufWriter, time::Duration};

use thunderjar_common::{
    ids::{AttemptId, BatchId, ResultId},
    limits::CHUNK_BYTES,
    query::Selection,
};
use thunderjar_proto::{BackupResponse, TailLogResponse, WatchResponse, Wire};
use tokio::sync::mpsc::{
    Sender, {self},
};
use tokio_stream::{StreamExt, wrappers::ReceiverStream};
use tokio_util::io::{ReaderStream, SyncIoBridge};
use tonic::{Response, Status, codegen::Bytes};

use super::{
    Services,
    wire::{Replies, damaged},
};
use crate::store::{Damaged, Row, Store};

/// Results are limited in size, so this many stay under the limit for a message.
const RESULTS_PER_WATCH_MESSAGE: u64 = 24;
const LIST_MESSAGE_BYTES: usize = 256 * 1024;
/// Spares the scheduler a status for every commit of a busy fleet.
const WATCH_PAUSE: Duration = Duration::from_millis(10);

/// Streams what `produce` sends, then its error if any. It is dropped when the client leaves.
pub fn replies<T: Send + 'static, F>(produce: impl FnOnce(Outlet<T>) -> F) -> Replies<T>
where
    F: Future<Output = Result<(), Status>> + Send + 'static,
{
    let (sender, receiver) = mpsc::channel(4);
    let producing = produce(Outlet(sender.clone()));
    tokio::spawn(async move {
        tokio::select! {
            ended = producing => {
                if let Err(status) = ended {
                    sender.send(Err(status)).await.ok();
                }
            }
            () = sender.closed() => {}
        }
    });
    Box::pin(ReceiverStream::new(receiver))
}

pub struct Outlet<T>(Sender<Result<T, Status>>);

impl<T> Outlet<T> {
    pub async fn send(&self, message: T) -> Result<(), Status> {
        self.0.send(Ok(message)).await.map_err(|_| Status::cancelled("the client left"))
    }
}

impl Services {
    pub async fn watch_batch(
        mut self,
        id: BatchId,
        mut cursor: u64,
        outlet: Outlet<WatchResponse>,
    ) -> Result<(), Status> {
        let mut last_sent = None;
        loop {
            let asked = id.clone();
            let (status, length) = self.driver.call(move |core| core.status(&asked)).await??;
            while cursor < length || last_sent.as_ref() != Some(&status) {
                let (batch, range) = (
                    id.clone(),
                    cursor.min(length)..length.min(cursor + RESULTS_PER_WATCH_MESSAGE),
                );
                cursor = range.end;
                let results = self.query(move |store| store.counted_results(&batch, range)).await?;
                let (result_cursors, results) =
                    results.into_iter().map(|(at, result)| (at, result.to_wire())).unzip();
                outlet
                    .send(WatchResponse {
                        status: status.to_wire(),
                        results,
                        cursor,
                        result_cursors,
                    })
                    .await?;
                last_sent = Some(status.clone());
            }
            if status.has_ended() {
                return Ok(());
            }
            self.driver.changes.changed().await.ok();
            tokio::time::sleep(WATCH_PAUSE).await;
        }
    }

    /// Streams the selected results, each as `encode` gives it, and the ids of the damaged ones.
    pub fn send_results<T: Send + 'static>(
        &self,
        selection: &[u8],
        encode: fn(&Store, Row) -> anyhow::Result<Bytes>,
        message: fn(Vec<Bytes>, Vec<String>) -> T,
    ) -> Result<Response<Replies<T>>, Status> {
        let (selection, services) = (Selection::from_wire(selection)?, self.clone());
        Ok(Response::new(replies(|outlet| async move {
            let mut rows = services.query(move |store| store.rows(&selection)).await?.into_iter();
            while rows.len() > 0 {
                let (mut group, mut left_out, mut bytes) = (Vec::new(), Vec::new(), 0);
                while bytes < LIST_MESSAGE_BYTES
                    && let Some(row) = rows.next()
                {
                    let id = row.id.clone();
                    match encode(&services.store, row) {
                        Ok(result) => {
                            bytes += result.len();
                            group.push(result);
                        }
                        Err(error) if error.is::<Damaged>() => {
                            bytes += id.as_str().len();
                            left_out.push(id.to_string());
                        }
                        Err(error) => return Err(damaged(error)),
                    }
                }
                outlet.send(message(group, left_out)).await?;
            }
            Ok(())
        })))
    }

    pub async fn running_attempt(&self, id: &ResultId) -> Result<Option<AttemptId>, Status> {
        let id = id.clone();
        self.driver.call(move |core| core.scheduler.running_attempt(id.as_str())).await
    }

    pub async fn send_live_log(
        self,
        attempt: AttemptId,
        follow: bool,
        outlet: Outlet<TailLogResponse>,
    ) -> Result<(), Status> {
        let id = ResultId::of_run(&attempt.batch, attempt.run);
        let mut log = self.live_logs.reader(&attempt).map_err(damaged)?;
        loop {
            let text = log.next_chunk().map_err(damaged)?;
            if !text.is_empty() {
                outlet.send(TailLogResponse { text: text.into() }).await?;
            } else if follow && self.running_attempt(&id).await?.as_ref() == Some(&attempt) {
                tokio::time::sleep(Duration::from_millis(100)).await;
            } else {
                return Ok(());
            }
        }
    }

    pub async fn send_backup(self, outlet: Outlet<BackupResponse>) -> Result<(), Status> {
        let (writer, reader) = tokio::io::duplex(4 * CHUNK_BYTES);
        let writer = BufWriter::with_capacity(CHUNK_BYTES, SyncIoBridge::new(writer));
        let sending = async {
            let mut chunks = ReaderStream::with_capacity(reader, CHUNK_BYTES);
            while let Some(chunk) = chunks.next().await {
                outlet.send(BackupResponse { chunk: chunk.map_err(damaged)? }).await?;
            }
            Ok(())
        };
        tokio::try_join!(self.query(move |store| store.write_backup(writer)), sending).map(drop)
    }
}
