//! Takes one attempt from its order to its delivery.

use std::{sync::Arc, time::Duration};

use anyhow::{Context, Result, anyhow};
use thunderjar_common::{
    connect::until_answered,
    held_folder::HeldFolder,
    plan::RunSpec,
    result::{ErrorKind, RunError},
    status::Phase,
};
use thunderjar_proto::{BlobKind, wire::WireError};
use tokio::task::{block_in_place, spawn_blocking};

use super::{Role, state::AttemptHandle, worker::Shared};
use crate::{
    attempt::{
        Checkpoint, Finished, Observer, {self},
    },
    workspace::{Slot, touch},
};

impl Shared {
    pub async fn run(self: Arc<Self>, handle: AttemptHandle, mut spec: RunSpec) {
        self.use_own_checkout(&mut spec);
        let mut slot = self.state.wait_for(|state| state.take_slot(&spec.task.commit)).await;
        let caches = block_in_place(|| {
            if let Err(error) = self.host.data.repair(&mut slot) {
                tracing::warn!("cannot make the deleted slot again: {error:#}");
            }
            self.host.data.use_caches()
        });
        let stop = handle.stop_flag();
        let fetched = tokio::select! {
            fetched = self.fetch_assets(&spec) => fetched,
            () = self.state.wait_for(|_| stop.is_raised().then_some(())) => Ok(()),
        };
        let for_attempt = spec.clone();
        self.execute(handle, slot, spec, move |shared, slot, handle| {
            let _caches = caches;
            let mut unstarted = Finished::begun(&shared.host);
            match fetched {
                Ok(()) if stop.is_raised() => {}
                Ok(()) => {
                    return attempt::execute(
                        &shared.host,
                        slot,
                        &handle.attempt,
                        &for_attempt,
                        handle,
                    );
                }
                Err(error) => unstarted
                    .execution
                    .end_in_error(RunError::new(ErrorKind::Fetch, format!("{error:#}"))),
            }
            unstarted
        })
        .await;
    }

    /// A run is never made with a part of its spec left out.
    pub async fn refuse(self: Arc<Self>, handle: AttemptHandle, error: WireError) {
        let message = format!(
            "this worker cannot read the run's spec ({error}); install the same version on it and on the coordinator"
        );
        let mut unstarted = Finished::begun(&self.host);
        unstarted.execution.end_in_error(RunError::new(ErrorKind::Unsupported, message));
        // If it cannot be kept, the handle goes and the coordinator writes the attempt off.
        if block_in_place(|| self.outbox.put(&handle.attempt, &unstarted)).is_ok() {
            handle.phase(Phase::Deliver);
            self.deliver(handle).await;
        }
    }

    pub async fn resume_grading(
        self: Arc<Self>,
        handle: AttemptHandle,
        slot: Slot,
        checkpoint: Checkpoint,
    ) {
        let spec = checkpoint.spec.clone();
        self.execute(handle, slot, spec, |shared, slot, handle| {
            attempt::resume_grading(&shared.host, slot, checkpoint, handle)
        })
        .await;
    }

    async fn fetch_assets(&self, spec: &RunSpec) -> Result<()> {
        let assets = &self.host.assets;
        for id in spec.blobs().filter(|id| touch(&assets.path(id)).is_err()) {
            let download = || async {
                let mut writer = match assets.writer(id.clone()) {
                    Ok(writer) => writer,
                    Err(error) => return Ok(Err(error)),
                };
                let received = self
                    .connection
                    .get_blob(BlobKind::Asset, id, |chunk| writer.append(chunk))
                    .await?;
                Ok(received.and_then(|()| block_in_place(|| writer.finish())))
            };
            until_answered(download)
                .await
                .map_err(|status| anyhow!("{}", status.message()))?
                .context("cannot store an asset")?;
        }
        Ok(())
    }

    async fn execute(
        self: Arc<Self>,
        handle: AttemptHandle,
        mut slot: Slot,
        spec: RunSpec,
        work: impl FnOnce(&Self, &mut Slot, &AttemptHandle) -> Finished + Send + 'static,
    ) {
        let (folder, stop) = (HeldFolder::open(&slot.private("")), handle.stop_flag());
        // An agent would otherwise go on spending, for a grade that it cannot get.
        let stop_if_deleted = tokio::spawn(async move {
            if let Ok(folder) = folder {
                folder.until_it_leaves().await;
                stop.raise();
            }
        });
        let shared = self.clone();
        let executed = spawn_blocking(move || {
            let finished = work(&shared, &mut slot, &handle);
            match &finished.execution.error {
                Some(error) => {
                    tracing::info!(attempt = %handle.attempt, kind = %error.kind, reason = error.message.lines().next(), "attempt ended in error")
                }
                None => {
                    tracing::debug!(attempt = %handle.attempt, outcome = %finished.execution.outcome, "attempt ended")
                }
            }
            // The run is paid for, so it waits for room on the disk, however long that takes.
            while let Err(error) = shared.outbox.put(&handle.attempt, &finished) {
                tracing::error!("cannot write to the outbox; free some disk space: {error:#}");
                slot.wipe().ok();
                std::thread::sleep(Duration::from_secs(2));
            }
            Checkpoint::discard(&slot).ok();
            shared.state.update(|state| {
                let in_fleet = matches!(shared.options.role, Role::Fleet);
                state.health.observe(
                    &handle.attempt.batch,
                    &spec.arm.harness,
                    &finished.execution,
                    in_fleet,
                );
                state
                    .held
                    .get_mut(&handle.attempt)
                    .into_iter()
                    .for_each(|held| (held.phase, held.log) = (Phase::Deliver, None));
                state.idle.push(slot);
                state.has_nothing_to_free = false;
            });
            handle
        });
        let executed = executed.await;
        stop_if_deleted.abort();
        match executed {
            Ok(handle) => self.deliver(handle).await,
            Err(panic) => self
                .state
                .update(|state| state.rejected = Some(format!("an attempt broke down: {panic}"))),
        }
    }

    pub async fn deliver(self: Arc<Self>, handle: AttemptHandle) {
        if let Err(status) = self.outbox.deliver(&handle.attempt, &self.connection).await {
            self.state.update(|state| state.rejected = Some(status.message().to_owned()));
            // It is still in the outbox, so it is still held.
            std::future::pending::<()>().await;
        }
    }
}
