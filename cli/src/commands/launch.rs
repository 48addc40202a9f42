//! `run` and `submit`.

use std::io::{IsTerminal, Write};

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;
use thunderjar_common::{comparison::ArmName, ids::BatchId, plan::Plan};

use super::{
    Forecast, Format, Venue, base_check, compare::Judge, follow::Follow, forecast::Stored,
    options::parse_dollars, result_files::ResultFiles,
};
use crate::{
    client::{Client, Selection},
    exit::Exit,
    plan::{Choice, Frozen, freeze},
    view::{
        plan::{arm_labels, estimate, size, write_plan},
        progress::say,
        text::safe,
    },
};

/// On a terminal, a batch of more runs than this asks first.
const RUNS_WITHOUT_ASKING: u32 = 50;

#[derive(Args)]
pub struct Launch {
    #[command(flatten)]
    choice: Choice,
    /// Show the plan and its estimate, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Run only the trials that are not stored yet
    #[arg(long, conflicts_with = "until_settled")]
    missing: bool,
    /// Stop dealing runs once this much is spent or under way
    #[arg(long, value_name = "USD", value_parser = parse_dollars)]
    budget: Option<f64>,
    /// Stop as soon as every arm has a verdict; --trials is then the cap [default: about 480 pairs]
    #[arg(long)]
    until_settled: bool,
    /// Do not first check that each new task fails on its untouched base
    #[arg(long, env = "THUNDERJAR_NO_BASE_CHECK", value_parser = clap::builder::FalseyValueParser::new())]
    no_base_check: bool,
    /// Do not ask before a large batch
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    format: Format,
    #[command(flatten)]
    judge: Judge,
}

/// Enough to settle a gap of 10 points, or equivalence, more than four times in five.
const PAIRS_TO_SETTLE: u32 = 480;

impl Launch {
    /// With `detach`, it prints each batch's id and follows none.
    pub async fn run(self, mut venue: Venue<'_>, detach: bool) -> Result<Exit> {
        let Frozen { mut plans, mut assets } = freeze(venue.checkout, &venue.loaded, &self.choice)?;
        if !self.prepare(&venue.client, &mut plans).await? {
            return Ok(Exit::Done);
        }
        let files =
            venue.is_here().then(|| ResultFiles::create(&venue.checkout.root)).transpose()?;
        let mut exit = Exit::Done;
        for mut plan in plans {
            let check =
                if self.no_base_check { None } else { base_check::plan(&venue, &plan).await? };
            let check = check.map(|check| (BatchId::random(), check));
            plan.awaits = check.as_ref().map(|(id, _)| id.clone());
            let mut batches = Vec::from_iter([(BatchId::random(), plan)].into_iter().chain(check));
            let shift = venue.submit(&mut batches, &mut assets).await?;
            let (id, plan) = &batches[0];
            if detach {
                writeln!(std::io::stdout(), "{id}")?;
                continue;
            }
            let following = async {
                let watch = shift.watch(&venue.client, id.clone());
                if let Some(refusal) = base_check::follow(&watch, plan, &mut venue.signals).await? {
                    return Ok(refusal);
                }
                let follow = Follow::new(watch, self.format, &self.judge).of_plan(plan);
                Follow { files: files.as_ref(), ..follow }.run(&mut venue.signals).await
            };
            exit = exit.max(shift.during(following).await?);
            if exit == Exit::Interrupted {
                break;
            }
        }
        Ok(exit)
    }

    /// Applies the options to the plans. Returns whether they should now be submitted.
    async fn prepare(&self, client: &Client, plans: &mut [Plan]) -> Result<bool> {
        let mut forecasts = Vec::new();
        for plan in plans.iter_mut() {
            self.apply(plan)?;
            let needs_history =
                self.dry_run || self.missing || plan.budget_usd.is_some() || self.would_ask(plan);
            let selection =
                Selection { experiment: Some(plan.experiment.clone()), ..Selection::default() };
            let cells = if needs_history { client.cells(&selection).await? } else { Vec::new() };
            let stored = Stored::new(plan, &cells);
            if self.missing {
                plan.stored_trials = stored.trials(plan);
            }
            stored.check_budget(plan)?;
            forecasts.push(
                (self.dry_run || self.would_ask(plan))
                    .then(|| stored.forecast(plan, self.judge.margin)),
            );
        }
        for (plan, forecast) in
            plans.iter().zip(forecasts).filter_map(|(plan, forecast)| Some((plan, forecast?)))
        {
            if self.dry_run {
                self.format
                    .print(&describe(plan, &forecast), |out| write_plan(out, plan, &forecast))?;
            } else {
                confirm(plan, &forecast)?;
            }
        }
        Ok(!self.dry_run)
    }

    fn apply(&self, plan: &mut Plan) -> Result<()> {
        plan.budget_usd = self.budget.or(plan.budget_usd);
        let compares = self.until_settled || self.judge.fail_on_regression;
        ensure!(
            !compares || plan.arms.len() > 1,
            "experiment {} has one arm, so there is no verdict to reach; add another",
            plan.experiment
        );
        if let Some(name) = &self.judge.baseline {
            let names: Vec<ArmName> = plan.arms.iter().map(Into::into).collect();
            let labels = arm_labels(plan);
            let arms = names.iter().zip(&labels).map(|(arm, label)| (arm, label.as_str(), None));
            // The coordinator settles against the first arm.
            plan.arms[..=ArmName::find(name, arms)?].rotate_right(1);
        }
        if self.until_settled {
            plan.settle_within = Some(self.judge.margin);
            if self.choice.trials.is_none() {
                plan.trials = plan.trials.max(PAIRS_TO_SETTLE.div_ceil(plan.tasks.len() as u32));
            }
        }
        plan.check()
    }

    fn would_ask(&self, plan: &Plan) -> bool {
        !self.yes
            && plan.size() > RUNS_WITHOUT_ASKING
            && std::io::stdin().is_terminal()
            && std::io::stderr().is_terminal()
    }
}

fn confirm(plan: &Plan, forecast: &Forecast) -> Result<()> {
    say(format!(
        "{} has {}. Estimate: {}.",
        safe(plan.experiment.as_str()),
        size(plan),
        estimate(forecast)
    ));
    eprint!("Start? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    ensure!(
        ["y", "yes"].contains(&answer.trim().to_lowercase().as_str()),
        "nothing was started; --yes skips this question"
    );
    Ok(())
}

fn describe(plan: &Plan, forecast: &Forecast) -> serde_json::Value {
    let arms = plan.arms.iter().zip(arm_labels(plan)).map(|(arm, label)| {
        let command = arm.agent.harness().map(|harness| &harness.command);
        json!({ "label": label, "model": arm.model, "harness": arm.harness, "prompt": arm.prompt, "commit": arm.commit, "command": command })
    });
    let tasks = plan.tasks.iter().map(|task| json!({ "id": task.id, "commit": task.commit }));
    json!({
        "project": plan.project,
        "experiment": plan.experiment,
        "runs": plan.size(),
        "trials": plan.trials,
        "arms": arms.collect::<Vec<_>>(),
        "tasks": tasks.collect::<Vec<_>>(),
        "forecast": forecast,
    })
}
