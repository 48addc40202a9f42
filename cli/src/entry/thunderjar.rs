//! `thunderjar`.

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use super::runtime::{Logging, finish};
use crate::{
    checkout::Checkout,
    commands::{Demo, Doctor, Format, Query, Resume, Run, clean},
    local,
};

/// Find the coding agent, model and instruction files that work best on your repository.
#[derive(Parser)]
#[command(name = "thunderjar", version, after_help = "Start with: thunderjar demo")]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run an experiment on this machine and compare its arms
    #[command(after_help = "Example: thunderjar run model-comparison --trials 5 -j 4")]
    Run(Run),
    /// Run a batch's missing, cancelled and errored runs
    #[command(after_help = "Example: thunderjar resume 7k2m9xq4ab -j 4")]
    Resume(Resume),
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
            Command::Run(run) => run.run(&Checkout::here()?).await,
            Command::Resume(resume) => resume.run(&Checkout::here()?).await,
            Command::Query(query) => {
                query.run(async { local::connect(&Checkout::here()?).await }, false).await
            }
            Command::Demo(demo) => demo.run().await,
            Command::Doctor(doctor) => doctor.run().await,
            Command::Clean(format) => clean(&Checkout::here()?, format),
        }
    })
}
