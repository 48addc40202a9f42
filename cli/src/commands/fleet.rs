//! The commands that only `thunderjar-ctl` has.

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result};
use clap::Subcommand;
use serde_json::json;
use thunderjar_common::ids::BatchId;
use thunderjar_experiment::{BatchEnd, Checkout, client::Client, watch};

use super::{Format, Grading, Launch, RemoteArgs, Resume, compare::VerdictArgs};
use crate::{
    commands::{
        batch_end::{EndOfBatch, FLEET_PROGRAM},
        terminal_monitor,
    },
    exit::Exit,
    view::{
        lists::{running_table, workers_table, write_batches},
        progress::say,
        text::safe,
    },
};

#[derive(Subcommand)]
pub enum FleetCommand {
    /// Send an experiment to the fleet and follow it
    #[command(after_help = "Example: thunderjar-ctl submit model-comparison --trials 5")]
    Submit {
        /// Print the batch's id and do not follow it
        #[arg(long)]
        detach: bool,
        #[command(flatten)]
        launch: Launch,
        #[command(flatten)]
        remote: RemoteArgs,
    },
    #[command(flatten)]
    Grading(Grading<RemoteArgs>),
    /// Run a batch's missing, cancelled and errored runs
    #[command(after_help = "Example: thunderjar-ctl resume 7k2m9xq4ab")]
    Resume {
        /// Do not follow the batch
        #[arg(long)]
        detach: bool,
        #[command(flatten)]
        resume: Resume,
    },
    /// Follow a batch; leaving does not stop it
    #[command(after_help = "Example: thunderjar-ctl watch 7k2m9xq4ab")]
    Watch {
        /// The batch's id
        batch: BatchId,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        verdicts: VerdictArgs,
    },
    /// Show the open batches, what is running, and why runs are waiting
    #[command(after_help = "Example: thunderjar-ctl status --format json")]
    Status(Format),
    /// Show the workers
    #[command(after_help = "Example: thunderjar-ctl workers")]
    Workers(Format),
    /// Let a worker finish its runs and exit
    #[command(after_help = "Example: thunderjar-ctl drain build-03")]
    Drain {
        /// Its name or id
        worker: String,
    },
    /// Save the whole store, with logs and patches, while the coordinator runs
    #[command(after_help = "Example: thunderjar-ctl backup thunderjar.tar")]
    Backup {
        /// The archive to write; `thunderjar-coordinator --restore` reads it
        file: PathBuf,
    },
}

impl FleetCommand {
    /// Whether it needs to know the project.
    pub fn is_of_a_project(&self) -> bool {
        matches!(self, Self::Submit { .. } | Self::Grading(_))
    }

    pub async fn run(self, client: &Client) -> Result<Exit> {
        match self {
            Self::Submit { detach, launch, remote } => {
                let session = launch.open(Checkout::here()?, remote.target(client)).await?;
                return launch.run(&session, detach).await;
            }
            Self::Grading(grading) => return grading.run(|remote| remote.target(client)).await,
            Self::Resume { detach, resume } => return resume.on_fleet(client, detach).await,
            Self::Watch { batch, format, verdicts } => {
                let (options, monitor) = (verdicts.compare_options(), terminal_monitor(format));
                let followed = watch(client, &batch, &options, &monitor).await?;
                // The batch goes on, so there is nothing to say.
                if let BatchEnd::Interrupted { .. } = followed.end {
                    return Ok(Exit::Interrupted);
                }
                return EndOfBatch { program: FLEET_PROGRAM, format, verdicts: &verdicts }
                    .report(followed);
            }
            Self::Status(format) => status(client, format).await?,
            Self::Workers(format) => {
                let workers = client.workers().await?;
                format.print(&workers, |out| workers_table(&workers).write(out))?;
            }
            Self::Drain { worker } => {
                client.drain(worker).await?;
                say("It takes no more runs, and exits once it has delivered those that it has.");
            }
            Self::Backup { file } => client
                .backup(&file)
                .await
                .with_context(|| format!("cannot back up to {}", file.display()))?,
        }
        Ok(Exit::Done)
    }
}

async fn status(client: &Client, format: Format) -> Result<()> {
    let (mut batches, workers) = tokio::try_join!(client.batches(), client.workers())?;
    batches.retain(|batch| !batch.has_ended());
    format.print(&json!({ "batches": batches, "workers": workers }), |out| {
        workers_table(&workers).write(out)?;
        if batches.is_empty() {
            return writeln!(out, "\nNo batch is open.");
        }
        writeln!(out)?;
        write_batches(out, &batches)?;
        batches.retain(|batch| !batch.interrupted);
        if batches.iter().any(|batch| !batch.running.is_empty()) {
            writeln!(out)?;
            running_table(&batches).write(out)?;
        }
        for batch in batches.iter().filter(|batch| batch.queued() > 0) {
            let reasons = if batch.waiting.is_empty() {
                "for a free slot".to_owned()
            } else {
                format!("because {}", batch.waiting.join("; "))
            };
            writeln!(
                out,
                "\n{}: {} queued, waiting {}.",
                batch.summary.id,
                batch.queued(),
                safe(&reasons)
            )?;
        }
        Ok(())
    })
}
