//! Tasks on the 50 newest commits of a Rust project, with its build output as `cache`.

use std::{collections::HashSet, path::Path};

use serde_json::{Value, json};

use crate::{
    overhead::cloned,
    support::{Project, binary, command},
    timing::{row, time},
};

const TASKS: usize = 50;
const COLD_TASKS: usize = 4;

/// Runs one task on each of the `commits`, as a user would, and returns the results that did a
/// setup: the base check's.
fn run(project: &Project, commits: &[&str], cache: &[&str]) -> Vec<Value> {
    let task = |commit| json!({ "prompt": "Finish.", "commitHash": commit, "measurements": [command("test -e done")] });
    // Their ids say nothing of their age.
    let mut commits = commits.to_vec();
    commits.sort();
    let mut tasks: serde_json::Map<_, _> =
        commits.iter().map(|commit| (commit.to_string(), task(commit))).collect();
    tasks.insert("t".into(), Value::Null);
    let commands = json!({ "setup": "cargo build && echo >> \"$SHARED/setups\"" });
    project.configure(
        "touch done",
        json!([]),
        json!({ "tasks": tasks, "cache": cache, "commands": commands }),
    );
    time(project.program(binary("thunderjar")).args(["run", "--trials=2"]));
    project.validations()
}

fn mean_setup(results: &[Value]) -> f64 {
    results.iter().map(|result| result["timings"]["setupSeconds"].as_f64().unwrap()).sum::<f64>()
        / results.len() as f64
}

pub fn measure(repo: &Path) {
    let project = cloned(repo);
    let listing = project.git(&["rev-list", "--first-parent", &format!("-{TASKS}"), "HEAD"]);
    let commits: Vec<_> = listing.lines().collect();
    println!("{} tasks on consecutive commits, in shuffled order, 2 trials, 1 slot", commits.len());
    let seeded = run(&project, &commits, &["target"]);
    let logs: Vec<_> = seeded.iter().map(|result| project.show(result, "log")).collect();
    let downloads = logs
        .iter()
        .flat_map(|log| log.lines())
        .filter(|line| line.trim().starts_with("Downloaded ") && line.contains(" v"));
    let distinct = downloads.clone().collect::<HashSet<_>>().len();
    row("setups", project.shared_lines("setups").len().to_string());
    row("crates downloaded", format!("{}, {distinct} of them distinct", downloads.count()));

    let sample: Vec<_> =
        commits.iter().copied().step_by(commits.len().div_ceil(COLD_TASKS)).collect();
    let (cold, seeded) = (mean_setup(&run(&cloned(repo), &sample, &[])), mean_setup(&seeded));
    row("mean setup with `cache`, s", format!("{seeded:7.1}"));
    row("mean setup without, s", format!("{cold:7.1}   {:.1} times as long", cold / seeded));
}
