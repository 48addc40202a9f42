//! `compare`, and the gates that `run` and `submit` share with it.

use anyhow::Result;
use clap::Args;
use thunderjar_common::{comparison::Comparison, ids::ExperimentId, words::count};
use thunderjar_experiment::{
    client::{Client, CompareOptions},
    gates::{GateFailure, GateOptions, GateReport, Undecided},
};

use super::options::{Filter, Format, parse_margin, parse_rate};
use crate::{
    exit::Exit,
    view::{
        comparison::write_comparison,
        progress::say,
        text::{percent, safe},
        verdict::points,
    },
    web::Scope,
};

/// How to judge a comparison.
#[derive(Clone, Args)]
#[command(next_help_heading = "Verdicts and gates")]
pub struct VerdictArgs {
    /// The arm to set the others against, by its label or a part of it [default: the first]
    #[arg(long, value_name = "ARM")]
    baseline: Option<String>,
    /// The difference in pass rate, in points, within which arms are equivalent
    #[arg(long, value_name = "POINTS", default_value = "10", value_parser = parse_margin)]
    margin: f64,
    /// Exit with 1 if any arm's pass rate is below this, such as 0.8 or 80%
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    fail_under: Option<f64>,
    /// Exit with 1 if any arm is worse than the baseline
    #[arg(long)]
    fail_on_regression: bool,
}

impl VerdictArgs {
    pub fn compare_options(&self) -> CompareOptions {
        CompareOptions { baseline: self.baseline.clone(), margin: self.margin }
    }

    pub fn gate_options(&self) -> GateOptions {
        GateOptions { fail_under: self.fail_under, fail_on_regression: self.fail_on_regression }
    }

    pub fn apply_gates(&self, comparison: &Comparison) -> Exit {
        for contrast in comparison.comparisons.iter().filter(|_| self.fail_on_regression) {
            let reach = contrast
                .detectable_difference
                .map_or("no drop reliably; add trials".to_owned(), |gap| {
                    format!("a drop of {} or more", points(gap))
                });
            let candidate = &comparison.arms[contrast.candidate].label;
            say(safe(&format!(
                "Regression gate for {candidate}: this many runs could have shown {reach}."
            )));
        }
        let GateReport { failures, undecided } = self.gate_options().check(comparison);
        failures
            .iter()
            .for_each(|failure| say(safe(&format!("Gate failed: {}.", describe(failure)))));
        undecided
            .iter()
            .for_each(|why| say(safe(&format!("Gate undecided: {}.", describe_undecided(why)))));
        if !undecided.is_empty() {
            return Exit::StoppedShort;
        }
        if failures.is_empty() { Exit::Done } else { Exit::GateFailed }
    }
}

fn describe_undecided(why: &Undecided) -> String {
    match why {
        Undecided::MayBeUnderRate(arm) if arm.errors >= arm.doubtful => format!(
            "{} of {} could put it under the rate; `resume` runs them again",
            count(arm.errors, "error"),
            arm.label
        ),
        Undecided::MayBeUnderRate(arm) => format!(
            "{} of {} could put it under the rate; a new batch without any would settle that",
            count(arm.doubtful, "doubtful run"),
            arm.label
        ),
        Undecided::MayBeWorse { candidate, baseline } => format!(
            "{} may be worse than {}, depending on how {} went; mend their cause, and run a new batch",
            candidate.label,
            baseline.label,
            count(candidate.doubtful + baseline.doubtful, "doubtful run")
        ),
        Undecided::MostlyErrors(arm) => {
            format!("most runs of {} ended in ERROR; `resume` runs them again", arm.label)
        }
    }
}

fn describe(failure: &GateFailure) -> String {
    match failure {
        GateFailure::UnderRate { arm, rate, least } => {
            format!("{} passes {:.1}%, under {}", arm.label, rate * 100.0, percent(*least))
        }
        GateFailure::NoGradedRun(arm) => format!("{} has no graded run", arm.label),
        GateFailure::OnlyOneArm => "there is only one arm, so nothing to regress from".to_owned(),
        GateFailure::Worse { candidate, baseline } => {
            format!("{} is worse than {}", candidate.label, baseline.label)
        }
        GateFailure::NoSharedTask { candidate, baseline } => {
            format!("{} and {} share no graded task", candidate.label, baseline.label)
        }
    }
}

#[derive(Args)]
pub struct Compare {
    /// The same as --experiment; needless if only one has results
    #[arg(value_name = "EXPERIMENT", conflicts_with = "experiment")]
    named: Option<ExperimentId>,
    #[command(flatten)]
    filter: Filter,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    verdicts: VerdictArgs,
}

impl Compare {
    /// `many_projects` is true of a fleet's coordinator.
    pub async fn run(self, client: &Client, many_projects: bool) -> Result<Exit> {
        let mut selection = self.filter.selection();
        selection.experiment = selection.experiment.or(self.named);
        if selection.experiment.is_some() || selection.is_everything() {
            selection.experiment =
                Some(client.stored_experiment(selection.experiment.as_ref()).await?);
        }
        let scope = Scope { project: None, selection: selection.clone() };
        scope.refuse_mixed_projects(client, many_projects).await?;
        let comparison = client.compare(&selection, &self.verdicts.compare_options()).await?;
        self.format.print(&comparison, |out| write_comparison(out, &comparison))?;
        Ok(self.verdicts.apply_gates(&comparison))
    }
}
