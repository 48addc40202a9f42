//! Before agents are paid for a new task, its untouched base is graded once.

use std::collections::HashSet;

use anyhow::Result;
use indexmap::IndexSet;
use thunderjar_common::{
    comparison::ArmName,
    fingerprint::Fingerprint,
    ids::ExperimentId,
    plan::{FixedRun, Plan, Task},
    query::Selection,
    result::Outcome,
};

use super::watch::Watch;
use crate::{
    BatchEnd, Event, Interrupted, Session,
    plan::{Agentless, Subject},
};

/// `None` if every task is known: agents have run on it, or its base has failed, as it is today.
pub async fn plan(Session { client, checkout, .. }: &Session, plan: &Plan) -> Result<Option<Plan>> {
    let [of_experiment, of_validations] =
        [plan.experiment.clone(), ExperimentId::validation()].map(Selection::of_experiment);
    let (ran, mut validated) =
        tokio::try_join!(client.cells(&of_experiment), client.cells(&of_validations))?;
    let untouched = Subject::Base.arm()?;
    validated.retain(|cell| cell.arm == ArmName::from(&untouched) && cell.passed == 0);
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
                check.add(&task, &untouched, FixedRun::default(), ());
            }
        }
    }
    Ok(check.into_plan(checkout)?.map(|fixed| fixed.plan))
}

/// Follows a check. Returns how its batch ends, if the check keeps that from starting.
pub async fn follow(check: Watch<'_>) -> Result<Option<BatchEnd>> {
    check.monitor.send(Event::BaseCheckStarted);
    let results = match check.collect().await {
        Err(error) if error.is::<Interrupted>() => {
            return Ok(Some(BatchEnd::InterruptedBeforeAgents));
        }
        collected => collected?,
    };
    check.monitor.send(Event::BaseCheckEnded(&results));
    let tasks_with = |outcome| {
        let runs = results.iter().filter(|result| result.outcome == outcome);
        let tasks: IndexSet<_> = runs.map(|result| result.task_id.clone()).collect();
        (!tasks.is_empty()).then(|| Vec::from_iter(tasks))
    };
    let not_graded = tasks_with(Outcome::Error).map(BatchEnd::BasesNotGraded);
    Ok(not_graded.or_else(|| tasks_with(Outcome::Pass).map(BatchEnd::BasesPass)))
}
