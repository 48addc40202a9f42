//! The commands that only `thunderjar-ctl` has.

use std::{io::Write, path::PathBuf};

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use serde_json::json;
use thunderjar_common::ids::BatchId;

use super::{
    Format, Signals,
    compare::Judge,
    follow::{Follow, Stake},
    launch::Launch,
    run::ResumeOptions,
};
use crate::{
    checkout::Checkout,
    client::Client,
    config::Loaded,
    exit::{Exit, StoppedShort},
    plan::{Frozen, freeze, remote_source},
    view::{
        lists::{batches_table, running_table, workers_table},
        progress::say,
        text::safe,
    },
};

#[derive(Subcommand)]
pub enum FleetCommand {
    /// Send an experiment to the fleet and follow it
    #[command(after_help = "Example: thunderjar-ctl submit model-comparison --trials 5")]
    Submit(Submit),
    /// Run a batch's missing, cancelled and errored runs
    #[command(after_help = "Example: thunderjar-ctl resume 7k2m9xq4ab")]
    Resume {
        /// Do not follow the batch
        #[arg(long)]
        detach: bool,
        #[command(flatten)]
        options: ResumeOptions,
    },
    /// Follow a batch; leaving does not stop it
    #[command(after_help = "Example: thunderjar-ctl watch 7k2m9xq4ab")]
    Watch {
        /// The batch's id
        batch: BatchId,
        #[command(flatten)]
        format: Format,
        #[command(flatten)]
        judge: Judge,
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

#[derive(Args)]
pub struct Submit {
    /// Where workers fetch the repository [default: the config's `repo`, else your remote]
    #[arg(long, value_name = "URL")]
    repo: Option<String>,
    /// Print the batch's id and do not follow it
    #[arg(long)]
    detach: bool,
    #[command(flatten)]
    launch: Launch,
}

async fn follow(follow: Follow<'_>, signals: &mut Signals) -> Result<Exit> {
    follow.run(signals).await.map_err(|error| StoppedShort(error).into())
}

impl FleetCommand {
    /// Whether it needs to know the project.
    pub fn is_of_a_project(&self) -> bool {
        matches!(self, Self::Submit(_))
    }

    pub async fn run(self, client: &Client) -> Result<Exit> {
        match self {
            Self::Submit(submit) => return submit.run(client).await,
            Self::Resume { detach, options } => {
                let news_from = client.resume(&options.batch, options.budget).await?;
                if !detach {
                    let resumed = Follow::new(
                        client,
                        options.batch,
                        options.format,
                        &options.judge,
                        Stake::Submitter,
                    );
                    return follow(Follow { news_from, ..resumed }, &mut Signals::listen()?).await;
                }
            }
            Self::Watch { batch, format, judge } => {
                return Follow::new(client, batch, format, &judge, Stake::Onlooker)
                    .run(&mut Signals::listen()?)
                    .await;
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
        batches_table(&batches).write(out)?;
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

impl Submit {
    async fn run(self, client: &Client) -> Result<Exit> {
        let checkout = Checkout::here()?;
        let loaded = Loaded::from(&checkout)?;
        let Frozen { mut plans, mut assets } = freeze(&checkout, &loaded, &self.launch.choice)?;
        // A wrong address should fail now, not after the patience of a submit.
        client.workers().await?;
        for plan in &mut plans {
            plan.project = client.project.clone().unwrap_or_else(|| plan.project.clone());
        }
        if !self.launch.prepare(client, &mut plans).await? {
            return Ok(Exit::Done);
        }
        for plan in &mut plans {
            plan.source = remote_source(
                &checkout,
                plan,
                self.repo.as_deref().or(loaded.config.repo.as_deref()),
                &mut assets,
            )?;
        }
        let mut signals = Signals::listen()?;
        let mut exit = Exit::Done;
        for plan in &plans {
            let batch = BatchId::random();
            client.submit(&batch, plan, &assets).await?;
            if self.detach {
                writeln!(std::io::stdout(), "{batch}")?;
                continue;
            }
            let submitted = Follow::new(
                client,
                batch,
                self.launch.format,
                &self.launch.judge,
                Stake::Submitter,
            );
            exit = exit.max(follow(submitted.of_plan(plan), &mut signals).await?);
            if exit == Exit::Interrupted {
                break;
            }
        }
        Ok(exit)
    }
}
