//! `thunderjar`.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use super::{
    manuals::Manuals,
    runtime::{Logging, finish},
};
use crate::{
    checkout::Checkout,
    commands::{
        Demo, Doctor, Format, Grading, Init, Launch, Machine, Place, Query, Resume, Venue, clean,
    },
    local,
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
        machine: Machine,
    },
    #[command(flatten)]
    Grading(Grading<Machine>),
    /// Run a batch's missing, cancelled and errored runs
    #[command(after_help = "Example: thunderjar resume 7k2m9xq4ab -j 4")]
    Resume {
        #[command(flatten)]
        resume: Resume,
        #[command(flatten)]
        machine: Machine,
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
    thunderjar_worker::supervise_if_asked();
    crate::config::evaluate_if_asked();
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|argument| argument == local::SERVE_ARGUMENT) {
        return finish(local::serve(arguments.next().unwrap_or_default().into()));
    }
    let Cli { command } = Cli::parse();
    Logging::default().start("warn");
    finish(async {
        match command {
            Command::Init(init) => init.run(&Checkout::here()?),
            Command::Run { launch, machine } => {
                launch
                    .run(Venue::open(&Checkout::here()?, Place::Here(machine)).await?, false)
                    .await
            }
            Command::Grading(grading) => grading.run(Place::Here).await,
            Command::Resume { resume, machine } => resume.here(&Checkout::here()?, &machine).await,
            Command::Manuals(manuals) => manuals.write(),
            Command::Query(query) => {
                query.run(async { local::connect(&Checkout::here()?).await }, false).await
            }
            Command::Demo(demo) => demo.run().await,
            Command::Doctor(doctor) => doctor.run().await,
            Command::Clean(format) => clean(&Checkout::here()?, format),
        }
    })
}
