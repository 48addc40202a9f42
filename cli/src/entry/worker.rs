//! `thunderjar-worker`.

use std::{num::NonZeroU32, path::PathBuf, process::ExitCode};
use thunderjar_worker::Slots;

use anyhow::Result;
use clap::Parser;
use thunderjar_common::{
    connect::{Access, TOKENS_FILE},
    ids::{Label, VariableName, WorkerName},
    limits::MIN_FREE_MIB,
};
use thunderjar_worker::{Allowance, Options, Policy, Role, Worker};

use super::runtime::{Logging, finish};
use crate::{
    commands::{SandboxOption, Signals},
    exit::Exit,
};

/// Execute runs for a Thunderjar coordinator.
///
/// SIGTERM or Ctrl-C drains it: it finishes its runs, delivers them and exits. A second signal
/// ends the runs at once, and they move to other workers.
#[derive(Parser)]
#[command(name = "thunderjar-worker", version)]
#[command(
    after_help = "Example: thunderjar-worker --access worker.access --data /var/lib/thunderjar-worker --slots 4"
)]
pub(super) struct Cli {
    /// The coordinator's worker.access file
    #[arg(long, value_name = "FILE")]
    access: PathBuf,
    /// The folder for clones, worktrees and undelivered results; one for each worker
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    /// How many runs to execute at once
    #[arg(long, short = 'j', value_name = "N", default_value = "1", value_parser = crate::commands::parse_count::<NonZeroU32>)]
    slots: NonZeroU32,
    /// What results and `status` call it [default: the host name]
    #[arg(long)]
    name: Option<WorkerName>,
    /// A label that a config's `requires` can ask for
    #[arg(long = "label", value_name = "LABEL", value_delimiter = ',')]
    labels: Vec<Label>,
    #[command(flatten)]
    sandbox: SandboxOption,
    /// Let batches use only these paths beyond the defaults; with no value, none
    #[arg(long, value_name = "PATH", num_args = 0..)]
    allow_path: Option<Vec<PathBuf>>,
    /// Let batches read only these variables of this process; with no value, none
    #[arg(long, value_name = "NAME", num_args = 0.., value_delimiter = ',')]
    allow_env: Option<Vec<VariableName>>,
    /// Take no work while the data folder's disk has less room than this
    #[arg(long, value_name = "MIB", default_value_t = MIN_FREE_MIB)]
    min_free_mib: u64,
    #[command(flatten)]
    logging: Logging,
}

impl Cli {
    async fn run(self) -> Result<Exit> {
        let connection = Access::read(&self.access)?.connect()?;
        // Beside a coordinator's own store, the access file gives away where that is.
        let store = self
            .access
            .canonicalize()?
            .parent()
            .map(PathBuf::from)
            .filter(|folder| folder.join(TOKENS_FILE).exists());
        let sealed = [self.access].into_iter().chain(store).collect();
        let options = Options {
            role: Role::Fleet,
            name: self.name.map_or_else(WorkerName::of_this_host, Ok)?,
            outbox: self.data.join("outbox"),
            data: self.data,
            spare_data: None,
            slots: Slots::Exactly(self.slots.get()),
            labels: self.labels,
            sandbox: self.sandbox.into(),
            policy: Policy {
                checkouts: Vec::new(),
                project: None,
                sealed,
                allowance: Allowance { paths: self.allow_path, variables: self.allow_env },
            },
            min_free_bytes: self.min_free_mib.saturating_mul(1 << 20),
        };
        let mut signals = Signals::listen()?;
        let worker = Worker::start(options, connection)?;
        tracing::info!(slots = self.slots, sandbox = %worker.sandbox().kind(), "started");
        let on_signals = async {
            signals.next().await;
            tracing::info!("draining; signal again to end the runs now");
            worker.drain();
            signals.next().await;
            worker.stop();
            worker.until_idle().await;
            tokio::time::sleep(std::time::Duration::from_secs(5)).await;
            tracing::warn!("leaving results in the outbox for the next start");
        };
        tokio::select! {
            worked = worker.run() => worked.map(|()| Exit::Done),
            () = on_signals => Ok(Exit::StoppedShort),
        }
    }
}

pub fn worker_main() -> ExitCode {
    thunderjar_worker::supervise_if_asked();
    let cli = Cli::parse();
    cli.logging.start("info");
    finish(cli.run())
}
