//! `thunderjar`.

use std::process::ExitCode;

use clap::{Parser, Subcommand};
use thunderjar_experiment::{Checkout, local};

use super::{
    manuals::Manuals,
    runtime::{Logging, finish},
};
use crate::commands::{
    Demo, Doctor, Format, Grading, Init, Launch, MachineArgs, Query, Resume, clean,
};

/// Find the coding agent, model and instruction files that work best on your repository.
#[derive(Parser)]
#[command(name = "thunderjar", version, after_help = "Example: thunderjar demo")]
pub(super) struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Write a config that suits this repository
    #[command(after_help = "Example: thunderjar init --toml")]
    Init(Init),
    /// Run an experiment on this machine and compare its arms
    #[command(after_help = "Example: thunderjar run model-comparison --trials 5 -j 4")]
    Run {
        #[command(flatten)]
        launch: Launch,
        #[command(flatten)]
        machine: MachineArgs,
    },
    #[command(flatten)]
    Grading(Grading<MachineArgs>),
    /// Run a batch's missing, cancelled and errored runs
    #[command(after_help = "Example: thunderjar resume 7k2m9xq4ab -j 4")]
    Resume {
        #[command(flatten)]
        resume: Resume,
        #[command(flatten)]
        machine: MachineArgs,
    },
    #[command(flatten)]
    Query(Query),
    /// Try it all on a sample repository, with scripted agents
    #[command(after_help = "Example: thunderjar demo --trials 10")]
    Demo(Demo),
    /// Check git, the sandbox, the config and each harness
    #[command(after_help = "Example: thunderjar doctor --harness claude-code --smoke")]
    Doctor(Doctor),
    /// Remove the worktrees and caches that no run is using
    #[command(after_help = "Example: thunderjar clean")]
    Clean(Format),
    #[command(flatten)]
    Manuals(Manuals),
}

pub fn thunderjar_main() -> ExitCode {
    thunderjar_experiment::become_helper_if_asked();
    let Cli { command } = Cli::parse();
    Logging::default().start("warn");
    finish(async {
        match command {
            Command::Init(init) => init.run(&Checkout::here()?),
            Command::Run { launch, machine } => {
                let session = launch.open(Checkout::here()?, machine.target()).await?;
                launch.run(&session, false).await
            }
            Command::Grading(grading) => grading.run(MachineArgs::target).await,
            Command::Resume { resume, machine } => resume.here(&Checkout::here()?, machine).await,
            Command::Manuals(manuals) => manuals.write(),
            Command::Query(query) => {
                query.run(async { local::connect(&Checkout::here()?.data()).await }, false).await
            }
            Command::Demo(demo) => demo.run().await,
            Command::Doctor(doctor) => doctor.run().await,
            Command::Clean(format) => clean(&Checkout::here()?, format),
        }
    })
}
