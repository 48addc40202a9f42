//! `resume`.

use anyhow::Result;
use clap::Args;
use thunderjar_common::ids::BatchId;
use thunderjar_experiment::{Checkout, client::Client, resume_here, resume_on_fleet};

use super::{Format, MachineArgs, compare::VerdictArgs, options::parse_dollars};
use crate::{
    commands::{
        batch_end::{EndOfBatch, FLEET_PROGRAM, LOCAL_PROGRAM},
        terminal_monitor,
    },
    exit::Exit,
};

#[derive(Args)]
#[group(skip)]
pub struct Resume {
    /// The batch's id, as `list batches` shows it
    batch: BatchId,
    /// A new budget for the whole batch, counting what it has spent
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    budget: Option<f64>,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    verdicts: VerdictArgs,
}

impl Resume {
    pub async fn here(self, checkout: &Checkout, machine: MachineArgs) -> Result<Exit> {
        let (options, monitor) = (self.verdicts.compare_options(), terminal_monitor(self.format));
        let resumed =
            resume_here(checkout, machine.into(), &self.batch, self.budget, &options, &monitor);
        self.end(LOCAL_PROGRAM).report(resumed.await?)
    }

    pub async fn on_fleet(self, client: &Client, detach: bool) -> Result<Exit> {
        if detach {
            return client.resume(&self.batch, self.budget).await.map(|_| Exit::Done);
        }
        let (options, monitor) = (self.verdicts.compare_options(), terminal_monitor(self.format));
        let resumed = resume_on_fleet(client, &self.batch, self.budget, &options, &monitor);
        self.end(FLEET_PROGRAM).report(resumed.await?)
    }

    fn end(&self, program: &'static str) -> EndOfBatch<'_> {
        EndOfBatch { program, format: self.format, verdicts: &self.verdicts }
    }
}
