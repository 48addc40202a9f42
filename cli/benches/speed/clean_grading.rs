//! What a Rust project's tests cost as a hidden check, and as a command among the agent's own build.

use std::path::Path;

use serde_json::{Value, json};

use crate::{
    overhead::cloned,
    support::{binary, command},
    timing::{row, time},
};

const RUNS: usize = 8;
const TESTS: &str = "cargo test --workspace";

pub fn measure(repo: &Path) {
    let project = cloned(repo).without_base_check();
    project.write("bench/check.sh", TESTS);
    let agent = format!(
        "for edit in 1 2 3; do echo \"/// New.\npub fn added_$edit() {{}}\" >> src/lib.rs; {TESTS}; done"
    );
    let seconds_a_run = |measurement: Value| {
        let setup =
            json!({ "commands": { "setup": format!("{TESTS} --no-run") }, "cache": ["target"] });
        project.configure(&agent, [measurement], setup);
        let run = |trials: usize| {
            time(project.program(binary("thunderjar")).args([
                "run",
                "--fail-under=1",
                &format!("--trials={trials}"),
            ]))
        };
        // The first pays for the setup, and for a control.
        run(1);
        (run(RUNS + 1) - run(1)) / RUNS as f64 / 1e3
    };
    println!(
        "Seconds a run, with an agent that edits and tests three times, and waits for no model"
    );
    let in_place = seconds_a_run(command(TESTS));
    let clean = seconds_a_run(json!({ "type": "check", "path": "bench/check.sh" }));
    row("graded among the agent's files", format!("{in_place:7.2}"));
    row(
        "graded on the baseline plus the patch",
        format!("{clean:7.2}   {:.2} times as long", clean / in_place),
    );
}
