//! Joins what a worker saw with what the plan says, into the published result.

use thunderjar_common::{
    fingerprint::Fingerprint,
    ids::{AttemptId, ResultId},
    network::NetworkKind,
    result::{Execution, Measured, Position, RunResult, RunVariables, SandboxKind, Timings},
};

use super::batch::{Batch, RunState};

/// `before` is the run's state without this attempt.
pub fn result(
    batch: &mut Batch,
    attempt: &AttemptId,
    before: &RunState,
    execution: Execution,
) -> RunResult {
    let run = batch.plan.run_at(attempt.run);
    let draw = batch.draw_of(run);
    let plan = &batch.plan;
    let (task, arm) = (&plan.tasks[run.task], &plan.arms[run.arm]);

    let mut measurements = execution.measurements;
    measurements.truncate(task.measurements.len());
    let unreached = task.measurements[measurements.len()..].iter();
    measurements
        .extend(unreached.map(|measurement| Measured::skipped(measurement.definition.clone())));

    let earlier = before.recorded.iter().filter(|(number, _)| *number != attempt.number).count();
    let queued =
        execution.started_at.duration_since(batch.record.summary.submitted_at).unwrap_or_default();
    let costs = [before.spent_usd, execution.usage.cost_usd];

    let unsandboxed = execution.sandbox == Some(SandboxKind::None);
    // A harness's own `network` is part of its arm, so that it can be compared with a sealed one.
    let opens_it = arm.agent.harness().is_some_and(|harness| harness.network.is_open);
    let network = execution.network.filter(|_| !opens_it);
    let network = network.or(execution.sandbox.map(NetworkKind::best_under));
    let network = network.unwrap_or(NetworkKind::Sealed);

    let mut result = RunResult {
        experiment_id: plan.experiment.clone(),
        run_id: format!("{}--{}--{}--{}", plan.experiment, arm.prompt, arm.model, arm.harness),
        run_at: execution.started_at,
        duration_seconds: execution.timings.agent_seconds,
        task_id: task.id.clone(),
        variables: RunVariables {
            commit_hash: plan.commit_of(run.task, run.arm).clone(),
            model: arm.model.clone(),
            harness: arm.harness.clone(),
            prompt: arm.prompt.clone(),
        },
        measurements,
        id: ResultId::of_run(&attempt.batch, attempt.run),
        project: plan.project.clone(),
        batch_id: Some(attempt.batch.clone()),
        submitted_by: Some(plan.submitted_by.clone()),
        trial: Some(run.round + 1),
        outcome: execution.outcome,
        error: execution.error,
        worker: execution.worker,
        sandbox: execution.sandbox,
        exit_code: execution.exit_code,
        harness_version: execution.harness_version,
        answering_model: execution.answering_model,
        attempts: Some(earlier as u32 + 1),
        fingerprint: Some(Fingerprint::of(plan, run.task, run.arm).confined(unsandboxed, network)),
        position: Some(Position { draw, arm: run.arm as u32, commit_varies: arm.commit.is_some() }),
        timings: Timings {
            queue_seconds: Some(queued.as_millis() as f64 / 1e3),
            ..execution.timings
        },
        diff: execution.diff,
        usage: execution.usage,
        spent_usd: costs.into_iter().flatten().reduce(|sum, cost| sum + cost),
        flags: execution.flags,
        artifacts: execution.artifacts,
        earlier_grades: Vec::new(),
        rerolls: before.rerolls,
        network: execution.network,
        refused_hosts: execution.refused_hosts,
        credential_visible: execution.credential_visible,
        usage_by_model: execution.usage_by_model,
        treatment: execution.treatment,
    };
    result.cut_to_fit();
    result
}
