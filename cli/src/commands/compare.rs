//! `compare`, and the gates that `run` and `submit` share with it.

use anyhow::Result;
use clap::Args;
use thunderjar_common::{
    comparison::{ArmSummary, Comparison, Verdict},
    ids::ExperimentId,
    words::count,
};

use super::options::{Filter, Format, parse_margin, parse_rate, stored_experiment};
use crate::{
    client::{Client, Selection},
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
pub struct Judge {
    /// The arm to set the others against, by its label or a part of it [default: the first]
    #[arg(long, value_name = "ARM")]
    pub baseline: Option<String>,
    /// The difference in pass rate, in points, within which arms are equivalent
    #[arg(long, value_name = "POINTS", default_value = "10", value_parser = parse_margin)]
    pub margin: f64,
    /// Exit with 1 if any arm's pass rate is below this, such as 0.8 or 80%
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    fail_under: Option<f64>,
    /// Exit with 1 if any arm is worse than the baseline
    #[arg(long)]
    pub fail_on_regression: bool,
}

impl Judge {
    pub async fn compare(&self, client: &Client, selection: &Selection) -> Result<Comparison> {
        client.compare(selection, self.baseline.clone(), self.margin).await
    }

    fn hinges_on_errors(&self, arm: &ArmSummary) -> bool {
        let graded_share = f64::from(arm.graded) / f64::from(arm.graded + arm.errors);
        let bounds = self.fail_under.map(|least| least - 1e-9).zip(arm.pass_rate);
        bounds.is_some_and(|(least, rate)| rate >= least && rate * graded_share < least)
    }

    /// A gate with nothing to judge fails: passing it would hide that.
    pub fn gates(&self, comparison: &Comparison) -> Exit {
        let mut failures = Vec::new();
        for arm in comparison.arms.iter() {
            match (self.fail_under, arm.pass_rate) {
                (Some(least), Some(rate)) if rate < least - 1e-9 => failures.push(format!(
                    "{} passes {:.1}%, under {}",
                    arm.label,
                    rate * 100.0,
                    percent(least)
                )),
                (Some(_), None) => failures.push(format!("{} has no graded run", arm.label)),
                _ => {}
            }
        }
        if self.fail_on_regression && comparison.comparisons.is_empty() {
            failures.push("there is only one arm, so nothing to regress from".to_owned());
        }
        for contrast in comparison.comparisons.iter().filter(|_| self.fail_on_regression) {
            let (candidate, baseline) = (
                &comparison.arms[contrast.candidate].label,
                &comparison.arms[contrast.baseline].label,
            );
            let reach = contrast
                .detectable_difference
                .map_or("no drop reliably; add trials".to_owned(), |gap| {
                    format!("a drop of {} or more", points(gap))
                });
            say(safe(&format!(
                "Regression gate for {candidate}: this many runs could have shown {reach}."
            )));
            match contrast.verdict {
                Verdict::Worse => failures.push(format!("{candidate} is worse than {baseline}")),
                _ if contrast.difference.is_none() => {
                    failures.push(format!("{candidate} and {baseline} share no graded task"))
                }
                _ => {}
            }
        }
        failures.iter().for_each(|failure| say(safe(&format!("Gate failed: {failure}."))));
        if let Some(arm) = comparison.arms.iter().find(|arm| self.hinges_on_errors(arm)) {
            say(safe(&format!(
                "Gate undecided: {} of {} could put it under the rate; `resume` runs them again.",
                count(arm.errors, "error"),
                arm.label
            )));
            return Exit::StoppedShort;
        }
        if failures.is_empty() { Exit::Done } else { Exit::GateFailed }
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
    judge: Judge,
}

impl Compare {
    /// `many_projects` is true of a fleet's coordinator.
    pub async fn run(self, client: &Client, many_projects: bool) -> Result<Exit> {
        let mut selection = self.filter.selection();
        selection.experiment = selection.experiment.or(self.named);
        if selection.experiment.is_some() || selection.is_everything() {
            selection.experiment =
                Some(stored_experiment(client, selection.experiment.as_ref()).await?);
        }
        let scope = Scope { project: None, selection: selection.clone() };
        scope.refuse_mixed_projects(client, many_projects).await?;
        let comparison = self.judge.compare(client, &selection).await?;
        self.format.print(&comparison, |out| write_comparison(out, &comparison))?;
        Ok(self.judge.gates(&comparison))
    }
}
