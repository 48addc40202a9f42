//! Before agents are paid, the untouched base of each new task must fail, and each task's solution
//! must still pass.

use crate::plan::FixedPlan;
use std::collections::{BTreeMap, HashSet};
use thunderjar_common::{
    ids::{ResultId, RunIndex},
    result::RunResult,
};

use anyhow::Result;
use indexmap::IndexSet;
use thunderjar_common::{
    comparison::ArmName,
    fingerprint::Fingerprint,
    ids::ExperimentId,
    plan::{FixedRun, GivenPatch, Plan},
    query::Selection,
    result::Outcome,
};

use super::watch::Watch;
use crate::{
    BatchEnd, Event, Interrupted, Session,
    plan::{Agentless, Subject},
};

/// A base is known if agents have run on its task, or it has failed, as that is today. `None` if
/// there is nothing to check.
pub async fn plan(
    Session { client, checkout, .. }: &Session,
    plan: &Plan,
) -> Result<Option<FixedPlan<Subject>>> {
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
            let (print, task) =
                (Fingerprint::of(plan, index, arm), task.on_commit(plan.commit_of(index, arm)));
            if known.insert((print.task, print.grader)) {
                check.add(&task, &untouched, FixedRun::default(), Subject::Base);
            }
            let has_runs = (0..plan.arms.len()).any(|arm| plan.stored(index, arm) < plan.trials);
            if let Some(blob) = task.solution.clone().filter(|_| has_runs) {
                let fixed = FixedRun {
                    patch: Some(GivenPatch { blob, needs_setup: true }),
                    regrades: None,
                };
                check.add(&task, &Subject::Solution.arm()?, fixed, Subject::Solution);
            }
        }
    }
    check.into_plan(checkout)
}

/// Follows a check. Returns how its batch ends, if the check keeps that from starting.
pub async fn follow(
    check: Watch<'_>,
    subjects: &BTreeMap<RunIndex, Subject>,
) -> Result<Option<BatchEnd>> {
    check.monitor.send(Event::BaseCheckStarted);
    let results = match check.collect().await {
        Err(error) if error.is::<Interrupted>() => {
            return Ok(Some(BatchEnd::InterruptedBeforeAgents));
        }
        collected => collected?,
    };
    let of_solutions = subjects.iter().filter(|(_, subject)| **subject == Subject::Solution);
    let of_solutions: HashSet<_> =
        of_solutions.map(|(run, _)| ResultId::of_run(check.batch, *run)).collect();
    let (solutions, bases): (Vec<_>, Vec<_>) =
        results.into_iter().partition(|it| of_solutions.contains(&it.id));
    check.monitor.send(Event::BaseCheckEnded { bases: &bases, solutions: &solutions });
    let tasks_where = |runs: &[RunResult], is_wrong: fn(Outcome) -> bool| {
        let runs = runs.iter().filter(|result| is_wrong(result.outcome));
        let tasks: IndexSet<_> = runs.map(|result| result.task_id.clone()).collect();
        (!tasks.is_empty()).then(|| Vec::from_iter(tasks))
    };
    let not_graded = tasks_where(&bases, |it| it == Outcome::Error).map(BatchEnd::BasesNotGraded);
    let passing = tasks_where(&bases, |it| it == Outcome::Pass).map(BatchEnd::BasesPass);
    let unsolved = tasks_where(&solutions, |it| it != Outcome::Pass).map(BatchEnd::SolutionsFail);
    Ok(not_graded.or(passing).or(unsolved))
}
