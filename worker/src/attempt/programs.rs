//! The programs that a run must be let to read because its commands name them.

use std::path::PathBuf;

use thunderjar_common::{measurement::Check, plan::RunSpec, shell::Script};

/// The programs and scripts that the plan's commands start by absolute path.
pub fn programs_by_path(spec: &RunSpec) -> Vec<PathBuf> {
    let environment = &spec.environment;
    let hooks = [
        &environment.setup,
        &environment.before_run,
        &environment.after_run,
        &spec.arm.install.apply,
    ];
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
    let by_path = |command: &String| {
        let script = Script::read(command);
        let words = script.started().filter(|word| word.text.starts_with('/'));
        Vec::from_iter(words.map(|word| PathBuf::from(&word.text)))
    };
    commands.flat_map(by_path).collect()
}
