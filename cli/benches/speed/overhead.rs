//! What a run costs beside the two loops that people write in bash.

use std::path::Path;
use thunderjar_common::toolchains::is_test_or_setting;

use serde_json::json;
use thunderjar_common::shell::quote;

use crate::{
    support::{Project, binary},
    timing::{flush_disks, row, time, time_script},
};

pub const RUNS: usize = 200;

pub fn generated(files: usize) -> Project {
    let project = Project::new(&[(".gitignore", "node_modules\n")]);
    for number in 2..files {
        let lines: String = (0..20 + number % 200)
            .map(|line| format!("export const value{line} = {};\n", number * 7919 + line * 31))
            .collect();
        project.write(format!("src/m{}/n{}/file{number}.ts", number % 25, number / 25 % 24), lines);
    }
    project.commit(&[]);
    project.git(&["gc", "-q"]);
    project
}

/// The loops reset the repository, so they never get the user's own.
pub fn cloned(repo: &Path) -> Project {
    let project = Project::new(&[]);
    // Cargo starts a benchmark in its package's folder, and leaves PWD as the user had it.
    let repo = Path::new(&std::env::var_os("PWD").unwrap_or_default()).join(repo);
    project.git(&["fetch", "-q", "--update-shallow", repo.to_str().unwrap(), "HEAD"]);
    project.git(&["reset", "-q", "--hard", "FETCH_HEAD"]);
    project
}

/// An agent that edits two files, and a check that it did.
pub fn agent_and_check(project: &Project) -> (String, String) {
    let listing = project.git(&["ls-files", "-z"]);
    let files: Vec<_> = listing
        .split('\0')
        .filter(|path| !is_test_or_setting(Path::new(path)))
        .filter(|path| project.root.join(path).symlink_metadata().is_ok_and(|file| file.is_file()))
        .collect();
    let [first, second] = [1, 2].map(|third| quote(files[files.len() * third / 3]));
    (
        format!("echo edited >> {first}; echo edited >> {second}"),
        format!("grep -qx edited {second}"),
    )
}

/// Milliseconds a run. Git's worktree commands take no locks on each other, so they are retried.
pub fn worktree_loop(project: &Project, runs: usize, work: &str) -> f64 {
    let slot = format!(
        "for run in $(seq {}); do tree=../tree-$1-$run; until git worktree add -q --detach $tree; do rm -rf $tree; done; (cd $tree; {work}; git diff > ../patch-$1); until git worktree remove --force $tree; do :; done; done",
        runs / 2
    );
    flush_disks();
    time_script(project, &format!("slot() {{ {slot}; }}; slot a & other=$!; slot b; wait $other"))
        / runs as f64
}

/// The agent runs `prelude` before it edits.
pub fn measure(project: &Project, prelude: &str) {
    let files = project.git(&["ls-files"]).lines().count();
    let (agent, check) = agent_and_check(project);
    let agent = format!("{prelude}{agent}");
    let work = format!("sh -c {}; sh -c {}", quote(&agent), quote(&check));
    println!("Overhead on {files} files, in ms of wall time a run");
    project.write("bench/check.sh", format!("#!/bin/sh\n{check}\n"));
    let hidden = json!({ "type": "check", "path": "bench/check.sh" });
    project.configure(&agent, [hidden], json!({ "sandbox": null }));
    flush_disks();
    let mut run = project.program(binary("thunderjar"));
    run.args(["run", "-j2", "--fail-under=1"]);
    let ours = time(run.arg(format!("--trials={RUNS}"))) / RUNS as f64;
    let sandbox = project.results()[0]["sandbox"].as_str().unwrap().to_owned();
    project.git(&["clean", "-fdxq"]);

    flush_disks();
    let reset = time_script(
        project,
        &format!(
            "for run in $(seq 100); do git reset -q --hard; git clean -fdq; {work}; git diff --shortstat; done"
        ),
    ) / 100.0;
    // It goes last, since ext4 is slow to create files just after so many were deleted.
    let worktree = worktree_loop(project, if files > 1000 { 20 } else { RUNS }, &work);
    row(&format!("thunderjar, 2 slots, {sandbox}, {RUNS} runs from cold"), format!("{ours:7.1}"));
    row(
        "git worktree loop, 2 slots",
        format!("{worktree:7.1}   {:.2} times ours", worktree / ours),
    );
    row("git reset loop, serial", format!("{reset:7.1}   {:.2} times ours", reset / ours));
}
