//! Starts a worker, and brings it to an orderly end.

use std::{
    fs::File,
    path::PathBuf,
    sync::{Arc, Mutex},
    time::Duration,
};

use anyhow::{Result, bail};
use thunderjar_common::{
    connect::Connection,
    durable::create_own_dir,
    held_folder::HeldFolder,
    ids::{BatchId, Label, WorkerId, WorkerName},
    network::NetworkKind,
    status::Phase,
};

use super::{
    outbox::Outbox,
    state::{AttemptHandle, SharedState},
};
use crate::{
    attempt::{Checkpoint, Host},
    sandbox::{Policy, Sandbox, SandboxChoice, machine_memory},
    workspace::DataDir,
};

const PRUNE_EVERY: Duration = Duration::from_mins(10);

pub enum Role {
    /// Takes any batch, and owns its data folder.
    Fleet,
    /// Part of a `thunderjar run`: takes these batches only, and shares its data folder.
    Local {
        batches: Vec<BatchId>,
        /// The checkout's. A plan names the place where that was when the plan was made.
        git_dir: HeldFolder,
    },
}

#[derive(Clone, Copy)]
pub enum Slots {
    Exactly(u32),
    /// One, unless each run can have a network of its own.
    WhereSealed(u32),
}

pub struct Options {
    pub role: Role,
    pub name: WorkerName,
    pub data: PathBuf,
    /// Used in place of `data` where the folders above that would trip tools up; see
    /// [`Sandbox::unreadable_parent_config`].
    pub spare_data: Option<PathBuf>,
    pub outbox: PathBuf,
    pub slots: Slots,
    pub labels: Vec<Label>,
    pub sandbox: SandboxChoice,
    pub policy: Policy,
    /// With less room than this on its disk, it takes no work.
    pub min_free_bytes: u64,
}

pub(super) struct Shared {
    pub options: Options,
    pub id: Mutex<WorkerId>,
    pub process: u64,
    pub host: Host,
    pub state: Arc<SharedState>,
    pub outbox: Outbox,
    pub connection: Connection,
    _owner_lock: Option<File>,
}

#[derive(Clone)]
pub struct Worker(Arc<Shared>);

impl Worker {
    /// Proves the sandbox, claims the slots and takes up what an earlier process left.
    pub fn start(mut options: Options, connection: Connection) -> Result<Self> {
        let mut data = DataDir::open(&options.data)?;
        let outbox = Outbox::open(options.outbox.clone())?;
        let (id, owner_lock) = match options.role {
            Role::Fleet => data.identity().map(|(id, lock)| (id, Some(lock)))?,
            Role::Local { .. } => (WorkerId::random(), None),
        };
        options.policy.sealed.extend(
            [data.path().to_owned(), options.outbox.clone()]
                .into_iter()
                .chain(options.spare_data.clone()),
        );
        let sandbox = Sandbox::probe(options.sandbox, options.policy.clone(), data.path())?;
        // Tests that serve or glob files pass over all that lies below a dot-folder.
        let is_dotted = !sandbox.can_mount() && data.path().to_string_lossy().contains("/.");
        match (sandbox.unreadable_parent_config(data.path()), &options.spare_data) {
            (config, Some(spare)) if config.is_some() || is_dotted => {
                spare.parent().map(create_own_dir).transpose()?;
                data = DataDir::open(spare)?;
            }
            (Some(file), _) => bail!(
                "tools in a run would find {} and fail to read it; choose a --data folder that is not below it",
                file.display()
            ),
            _ if is_dotted => tracing::warn!(
                "runs will lie below a dot-folder, which some tests trip over; choose another --data folder"
            ),
            _ => {}
        }
        let count = match options.slots {
            Slots::WhereSealed(_) if sandbox.network() != NetworkKind::Sealed => 1,
            Slots::Exactly(count) | Slots::WhereSealed(count) => count,
        };
        let slots = data.claim_slots(count)?;
        let host = Host {
            name: options.name.clone(),
            assets: data.assets()?,
            data,
            sandbox,
            controls: Default::default(),
            packages: Default::default(),
            ports: Default::default(),
            slots: count,
            // One share is for all that is not a run.
            memory_share: machine_memory()?.total / (u64::from(count) + 1),
        };
        let shared = Arc::new(Shared {
            options,
            id: Mutex::new(id),
            process: rand::random(),
            host,
            state: Arc::default(),
            outbox,
            connection,
            _owner_lock: owner_lock,
        });

        for handle in shared
            .outbox
            .waiting()?
            .into_iter()
            .filter_map(|attempt| AttemptHandle::issue(&shared.state, attempt, Phase::Deliver))
        {
            tokio::spawn(shared.clone().deliver(handle));
        }
        for slot in slots {
            let checkpoint = Checkpoint::find(&slot);
            match checkpoint.and_then(|found| {
                Some((
                    AttemptHandle::issue(&shared.state, found.attempt.clone(), Phase::Measure)?,
                    found,
                ))
            }) {
                Some((handle, checkpoint)) => {
                    drop(tokio::spawn(shared.clone().resume_grading(handle, slot, checkpoint)))
                }
                None => {
                    Checkpoint::discard(&slot)?;
                    shared.state.update(|state| state.idle.push(slot));
                }
            }
        }
        Ok(Self(shared))
    }

    pub fn sandbox(&self) -> &Sandbox {
        &self.0.host.sandbox
    }

    /// Returns once everything that an earlier process left has reached the coordinator.
    pub async fn catch_up(&self) {
        self.0
            .state
            .wait_for(|state| (state.held.is_empty() || state.rejected.is_some()).then_some(()))
            .await;
    }

    /// Takes runs until it has drained. If the coordinator turns it away or its checkout is moved,
    /// running attempts still finish, and wait in the outbox for the next start.
    pub async fn run(&self) -> Result<()> {
        let shared = &self.0;
        let rejected = tokio::select! {
            linked = shared.stay_linked() => linked.err().map(|status| status.message().to_owned()),
            reason = shared.state.wait_for(|state| state.rejected.clone()) => Some(reason),
            reason = shared.until_checkout_leaves() => Some(reason),
            () = self.prune_caches() => None,
            () = shared.keep_room() => None,
        };
        self.until_idle().await;
        let slots = shared.state.update(|state| std::mem::take(&mut state.idle));
        let mut whole = slots.iter().filter(|slot| shared.host.data.is_whole(slot));
        tokio::task::block_in_place(|| whole.try_for_each(|slot| slot.save()))?;
        match rejected {
            Some(reason) => bail!("{reason}"),
            None => Ok(()),
        }
    }

    async fn prune_caches(&self) {
        loop {
            self.until_idle().await;
            let data = self.0.host.data.clone();
            if let Ok(Err(error)) = tokio::task::spawn_blocking(move || data.prune_caches()).await {
                tracing::warn!("cannot prune the caches: {error}");
            }
            tokio::time::sleep(PRUNE_EVERY).await;
        }
    }

    /// Returns once no attempt is executing. Results may still wait in the outbox.
    pub async fn until_idle(&self) {
        self.0.state.wait_for(|state| (!state.is_executing()).then_some(())).await;
    }

    /// Finishes and delivers what it holds, takes no more, and lets [`Self::run`] return.
    pub fn drain(&self) {
        self.0.state.update(|state| state.draining = true);
    }

    /// Drains, and ends the running attempts as cancelled.
    pub fn stop(&self) {
        self.drain();
        self.0.state.update(|state| state.held.values().for_each(|held| held.stop.raise()));
    }
}
