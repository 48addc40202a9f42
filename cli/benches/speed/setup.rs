//! Runs after a setup that writes many files, beside doing that setup for each.

use serde_json::json;

use crate::{
    overhead::{agent_and_check, generated, worktree_loop},
    support::command,
    timing::{flush_disks, row, time_thunderjar},
};

const RUNS: usize = 60;
/// About as cheap as 100,000 files can be, which favours the loop.
const SETUP: &str = "for package in $(seq 1000); do mkdir -p node_modules/p$package; for file in $(seq 100); do echo $package $file > node_modules/p$package/f$file.js; done; done";

pub fn measure() {
    let project = generated(7000).without_base_check();
    let (agent, check) = agent_and_check(&project);
    println!("With a setup that writes 100,000 ignored files, in ms of wall time");
    let fresh = worktree_loop(&project, 4, &format!("sh -c '{SETUP}'; {agent}; {check}"));
    project.configure(
        &agent,
        [command(&check)],
        json!({ "commands": { "setup": format!("{SETUP}; echo >> \"$SHARED/setups\"") } }),
    );
    flush_disks();
    let first = time_thunderjar(&project, "run --trials 2 -j 2 --fail-under 1");
    flush_disks();
    let later = time_thunderjar(&project, &format!("run --trials {RUNS} -j 2 --fail-under 1"))
        / RUNS as f64;
    row(
        "thunderjar, the first run of each of 2 slots",
        format!("{first:7.0}   {} setups in all", project.shared_lines("setups").len()),
    );
    row("thunderjar, each later run, 2 slots", format!("{later:7.1}"));
    row(
        "fresh worktree and setup, each run, 2 slots",
        format!("{fresh:7.1}   {:.1} times ours", fresh / later),
    );
}
