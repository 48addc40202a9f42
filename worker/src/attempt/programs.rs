//! The programs that a run must be let to read because its commands name them.

use std::path::PathBuf;

use thunderjar_common::{measurement::Check, plan::RunSpec, shell};

/// The programs and scripts that the plan's commands start by absolute path.
pub fn programs_by_path(spec: &RunSpec) -> Vec<PathBuf> {
    let workspace = &spec.workspace;
    let hooks =
        [&workspace.setup, &workspace.before_run, &workspace.after_run, &spec.arm.install.apply];
    let runners =
        spec.task.measurements.iter().filter_map(|measurement| match &measurement.check {
            Check::CorrectnessTest { runner, .. } => Some(runner),
            _ => None,
        });
    let commands = hooks
        .into_iter()
        .flatten()
        .chain(spec.arm.agent.harness().map(|harness| &harness.command))
        .chain(runners);
    commands
        .flat_map(|command| shell::started_by(command))
        .filter(|word| word.starts_with('/'))
        .map(PathBuf::from)
        .collect()
}
