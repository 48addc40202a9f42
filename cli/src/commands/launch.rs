//! `run` and `submit`.

use std::io::{IsTerminal, Write};

use anyhow::{Result, ensure};
use clap::Args;
use serde_json::json;
use thunderjar_common::plan::Plan;
use thunderjar_experiment::{
    Checkout, FrozenPlans, RunOptions, Session, Target, forecast::Forecast,
};

use super::{Format, compare::VerdictArgs, options::parse_dollars};
use crate::{
    commands::{
        batch_end::{EndOfBatch, FLEET_PROGRAM, LOCAL_PROGRAM},
        selection::SelectionArgs,
        terminal_monitor,
    },
    exit::Exit,
    view::{
        plan::{estimate, size, write_plan},
        progress::{agrees, say},
        text::safe,
    },
};

/// On a terminal, a batch of more runs than this asks first.
const RUNS_WITHOUT_ASKING: u32 = 50;

#[derive(Args)]
pub struct Launch {
    #[command(flatten)]
    selection: SelectionArgs,
    /// Show the plan and its estimate, and run nothing
    #[arg(long)]
    dry_run: bool,
    /// Run only the trials that are not stored yet
    #[arg(long, conflicts_with = "until_settled")]
    missing: bool,
    /// Stop starting runs once this much is spent or under way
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
    verdicts: VerdictArgs,
}

impl Launch {
    pub async fn open(&self, checkout: Checkout, target: Target) -> Result<Session> {
        Session::open(checkout, target, terminal_monitor(self.format)).await
    }

    /// With `detach`, it prints each batch's id and follows none.
    pub async fn run(self, session: &Session, detach: bool) -> Result<Exit> {
        let options = RunOptions {
            selection: self.selection.clone().into(),
            missing: self.missing,
            budget_usd: self.budget,
            until_settled: self.until_settled,
            skip_base_check: self.no_base_check,
            compare: self.verdicts.compare_options(),
            gates: self.verdicts.gate_options(),
        };
        let FrozenPlans { plans, mut assets } = session.plan(&options).await?;
        for plan in plans.iter().filter(|plan| self.dry_run || self.would_ask(plan)) {
            let forecast = session.forecast(plan, options.compare.margin).await?;
            if self.dry_run {
                self.format
                    .print(&describe(plan, &forecast), |out| write_plan(out, plan, &forecast))?;
            } else {
                confirm(plan, &forecast)?;
            }
        }
        let program = if session.is_here() { LOCAL_PROGRAM } else { FLEET_PROGRAM };
        let end = EndOfBatch { program, format: self.format, verdicts: &self.verdicts };
        let mut exit = Exit::Done;
        for plan in plans.into_iter().filter(|_| !self.dry_run) {
            if detach {
                writeln!(
                    std::io::stdout(),
                    "{}",
                    session.submit(plan, &mut assets, &options).await?
                )?;
            } else if exit != Exit::Interrupted {
                exit = exit.max(end.report(session.run(plan, &mut assets, &options).await?)?);
            }
        }
        Ok(exit)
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
    ensure!(agrees("Start?")?, "nothing was started; --yes skips this question");
    Ok(())
}

fn describe(plan: &Plan, forecast: &Forecast) -> serde_json::Value {
    let arms = plan.arms.iter().zip(plan.arm_labels()).map(|(arm, label)| {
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
