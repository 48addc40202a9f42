//! `thunderjar-ctl`.

use std::{path::PathBuf, process::ExitCode};

use anyhow::{Context, Result};
use clap::{Args, Parser, Subcommand};
use thunderjar_common::{connect::Access, ids::ProjectId};
use thunderjar_experiment::{Checkout, client::Client, config::LoadedConfig};

use super::runtime::{Logging, finish};
use crate::commands::{FleetCommand, Query};

/// Run experiments on a fleet of Thunderjar workers, and query their results.
#[derive(Parser)]
#[command(
    name = "thunderjar-ctl",
    version,
    after_help = "Example: thunderjar-ctl --access client.access status"
)]
pub(super) struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    coordinator: CoordinatorArgs,
}

#[derive(Args)]
#[command(next_help_heading = "Coordinator")]
struct CoordinatorArgs {
    /// The coordinator's client.access file
    #[arg(long, value_name = "FILE", env = "THUNDERJAR_ACCESS", global = true)]
    access: Option<PathBuf>,
    /// The project to work on [default: this checkout's]
    #[arg(long, value_name = "NAME", global = true)]
    project: Option<ProjectId>,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Fleet(FleetCommand),
    #[command(flatten)]
    Query(Query),
}

impl CoordinatorArgs {
    fn client(self, is_of_a_project: bool) -> Result<Client> {
        let path = self.access.context(
            "name the coordinator's client.access file, with --access or THUNDERJAR_ACCESS",
        )?;
        let checkout =
            (is_of_a_project && self.project.is_none()).then(|| Checkout::here().ok()).flatten();
        Client::new(
            &Access::read(&path)?,
            checkout.as_ref().map(LoadedConfig::project_of).transpose()?.or(self.project),
        )
    }
}

pub fn ctl_main() -> ExitCode {
    thunderjar_experiment::become_helper_if_asked();
    let Cli { command, coordinator } = Cli::parse();
    Logging::default().start("warn");
    finish(async {
        match command {
            Command::Fleet(command) => {
                let client = coordinator.client(command.is_of_a_project())?;
                command.run(&client).await
            }
            Command::Query(query) => {
                let is_of_a_project = query.is_of_a_project();
                query.run(async { coordinator.client(is_of_a_project) }, true).await
            }
        }
    })
}
