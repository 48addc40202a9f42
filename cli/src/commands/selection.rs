//! The options that say what to run.

use std::num::NonZeroU32;

use thunderjar_agents::Preset;
use thunderjar_common::ids::{ExperimentId, HarnessId, ModelId, PromptId};
use thunderjar_experiment::RunSelection;
#[derive(Clone, Default, clap::Args)]
pub struct SelectionArgs {
    /// The experiment to run; needless if the config has only one
    #[arg(conflicts_with_all = ["harness", "model", "prompt"])]
    experiment: Option<ExperimentId>,
    /// As other commands spell it.
    #[arg(long = "experiment", hide = true, conflicts_with_all = ["experiment", "harness", "model", "prompt"])]
    experiment_by_option: Option<ExperimentId>,
    /// Only these tasks (ids or globs). Alone, it runs every experiment that has them
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    task: Vec<String>,
    #[arg(long, help = harness_help(), value_name = "A,B", value_delimiter = ',')]
    harness: Vec<HarnessId>,
    /// The models for --harness
    #[arg(long, value_name = "M,N", value_delimiter = ',', requires = "harness")]
    model: Vec<ModelId>,
    /// The prompts for --harness
    #[arg(long, value_name = "P,Q", value_delimiter = ',', requires = "harness")]
    prompt: Vec<PromptId>,
    /// How often each arm runs each task
    #[arg(long, value_name = "N", value_parser = crate::commands::parse_count::<NonZeroU32>)]
    trials: Option<NonZeroU32>,
}

fn harness_help() -> String {
    let presets = Vec::from_iter(Preset::all().map(|preset| preset.id)).join(", ");
    format!(
        "Run these harnesses with no experiment; the results are stored as `adhoc`. Built in: {presets}"
    )
}

impl From<SelectionArgs> for RunSelection {
    fn from(args: SelectionArgs) -> Self {
        Self {
            experiment: args.experiment.or(args.experiment_by_option),
            tasks: args.task,
            harnesses: args.harness,
            models: args.model,
            prompts: args.prompt,
            trials: args.trials,
        }
    }
}
