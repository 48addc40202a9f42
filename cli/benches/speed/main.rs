//! Thunderjar's speed, as ratios from one run: `cargo bench --bench speed -- [SECTION]... [--repo PATH]`.

mod clean_grading;
mod commands;
mod commits;
mod coordinator;
mod network;
mod overhead;
mod queries;
mod scaling;
mod setup;
#[expect(dead_code, unused_imports, reason = "the benchmark needs only part of it")]
#[path = "../../tests/it/support/mod.rs"]
mod support;
mod timing;

use std::path::PathBuf;

use clap::{Parser, ValueEnum};

#[derive(Clone, Copy, ValueEnum)]
enum Section {
    /// A run's cost beside a `git worktree` loop and a `git reset` loop
    Overhead,
    /// The same, with an agent that first reads every file
    Reading,
    /// The same, on a repository of 20 files
    Small,
    /// Runs after a setup that writes 100,000 ignored files
    Setup,
    /// Setups on 50 commits of the Rust project that --repo names
    Commits,
    /// A hidden check beside a command, on the Rust project that --repo names
    Grading,
    /// What sealing adds to a run, and the gateway to a reply
    Network,
    /// Start-up, config loading, queries, import and export
    Queries,
    /// `mine`, `validate`, `regrade`, a grep, `show` and a run's pages, at two sizes
    Commands,
    /// The coordinator with 500 simulated workers
    Coordinator,
    /// 1, 2, 4 and 8 worker processes, and an idle worker's memory
    Scaling,
}

#[derive(Parser)]
struct Options {
    #[arg(value_enum, default_value = "overhead")]
    sections: Vec<Section>,
    /// Measure overhead on a clone of this repository, in place of 7,000 generated files
    #[arg(long, value_name = "PATH")]
    repo: Option<PathBuf>,
    /// Passed by cargo.
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() {
    let options = Options::parse();
    let large =
        || options.repo.as_deref().map_or_else(|| overhead::generated(7000), overhead::cloned);
    for section in &options.sections {
        match section {
            Section::Overhead => overhead::measure(&large(), ""),
            Section::Reading => {
                overhead::measure(&large(), "grep -rqF --exclude-dir=.git 'no such words' .; ")
            }
            Section::Small => overhead::measure(&overhead::generated(20), ""),
            Section::Setup => setup::measure(),
            Section::Commits => {
                commits::measure(options.repo.as_deref().expect("this needs --repo"))
            }
            Section::Grading => {
                clean_grading::measure(options.repo.as_deref().expect("this needs --repo"))
            }
            Section::Network => network::measure(),
            Section::Queries => queries::measure(),
            Section::Commands => commands::measure(),
            Section::Coordinator => coordinator::measure(),
            Section::Scaling => scaling::measure(),
        }
        println!();
    }
}
