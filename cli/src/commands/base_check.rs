//! Before agents are paid for a new task, its untouched base is graded once.

use std::collections::HashSet;

use anyhow::Result;
use indexmap::IndexSet;
use thunderjar_common::{
    fingerprint::Fingerprint,
    ids::ExperimentId,
    plan::{Given, Plan, Task},
    result::Outcome,
    words::{count, some_of},
};

use super::{Signals, Venue, watch::Watch};
use crate::{
    client::Selection,
    exit::{Exit, Interrupted},
    plan::{Agentless, Subject},
    view::{progress::say, report::why, text::safe},
};

/// `None` if every task is known: agents have run on it, or its base has failed, as it is today.
pub async fn plan(Venue { client, checkout, .. }: &Venue<'_>, plan: &Plan) -> Result<Option<Plan>> {
    let of = |id| Selection { experiment: Some(id), ..Selection::default() };
    let (of_experiment, of_validations) =
        (of(plan.experiment.clone()), of(ExperimentId::validation()));
    let (ran, mut validated) =
        tokio::try_join!(client.cells(&of_experiment), client.cells(&of_validations))?;
    validated.retain(|cell| Subject::of(&cell.arm.harness) == Subject::Base && cell.passed == 0);
    let prints = ran.into_iter().chain(validated).filter_map(|cell| cell.fingerprint);
    let mut known: HashSet<_> = prints.map(|print| (print.task, print.grader)).collect();

    // A missing test runner would go unnoticed behind the first failure.
    let mut check =
        Agentless::new(Plan { short_circuit: false, ..plan.clone() }, ExperimentId::validation());
    let arms_by_commit: indexmap::IndexMap<_, _> =
        plan.arms.iter().map(|arm| &arm.commit).zip(0..).collect();
    for (index, task) in plan.tasks.iter().enumerate() {
        for &arm in arms_by_commit.values() {
            let print = Fingerprint::of(plan, index, arm);
            if known.insert((print.task, print.grader)) {
                let task = Task { commit: plan.commit_of(index, arm).clone(), ..task.clone() };
                check.add(&task, &Subject::Base.arm()?, Given::default());
            }
        }
    }
    check.into_plan(checkout)
}

/// Follows the check that `batch` awaits. Returns the exit status if that keeps it from starting.
pub async fn follow(batch: &Watch<'_>, plan: &Plan, signals: &mut Signals) -> Result<Option<Exit>> {
    let Some(id) = &plan.awaits else { return Ok(None) };
    say("Grading the untouched base of each new task, which costs nothing.");
    let results =
        Watch { batch: id.clone(), ..*batch }.collect(signals).await.inspect_err(|error| {
            if error.is::<Interrupted>() {
                say(format!("Interrupted before batch {} had started any agent.", batch.batch));
            }
        })?;
    for result in &results {
        let standing = match result.outcome {
            Outcome::Pass => "already passes",
            Outcome::Fail => "fails, as it should",
            _ => "cannot be graded",
        };
        say(format!("{} {standing} ({}){}", safe(result.task_id.as_str()), result.id, why(result)));
    }

    let with = |outcome| {
        results
            .iter()
            .filter(|result| result.outcome == outcome)
            .map(|result| &result.task_id)
            .collect::<IndexSet<_>>()
    };
    let (exit, problem) = match (with(Outcome::Error), with(Outcome::Pass)) {
        (broken, _) if !broken.is_empty() => (
            Exit::StoppedShort,
            format!(
                "{} could not be graded. Put that right and run again",
                count(broken.len(), "task")
            ),
        ),
        (_, green) if !green.is_empty() => (
            Exit::GateFailed,
            format!(
                "an agent that does nothing would pass {}. Add a measurement that fails until the work is done",
                some_of(green, 5)
            ),
        ),
        _ => {
            say("");
            return Ok(None);
        }
    };
    say(safe(&format!(
        "\nNo agent was started: {problem}. To go ahead as it is: {}",
        batch.resume_command()
    )));
    Ok(Some(exit))
}
