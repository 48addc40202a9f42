//! Who gets which run, and when.

use std::time::Duration;

use thunderjar_common::{
    plan::{AgentStep, Harness, Plan},
    result::{ErrorKind, Outcome},
};

use super::world::{LOST_AFTER, World, plan};
use crate::schedule::{AttemptStanding, Refusal};

fn with_harness(mut plan: Plan, arm: usize, harness: Harness) -> Plan {
    plan.arms[arm].agent = AgentStep::Harness(harness);
    plan
}

#[test]
fn runs_are_dealt_in_shuffled_rounds_with_a_tasks_arms_together() {
    let mut world = World::new(&[1]);
    let plan = plan(6, &["x", "y"], 3);
    world.submit("a", plan.clone());
    (0..37).for_each(|_| world.finish_all(Ok(Outcome::Pass)));
    let runs: Vec<_> = world.launches.iter().map(|attempt| plan.run_at(attempt.run)).collect();
    assert_eq!(runs.len(), 36);
    assert!(
        runs.chunks(2)
            .all(|pair| pair[0].task == pair[1].task && (pair[0].arm, pair[1].arm) == (0, 1))
    );
    let rounds: Vec<Vec<_>> = runs
        .chunks(12)
        .map(|round| round.iter().step_by(2).map(|run| run.task).collect())
        .collect();
    assert!(rounds.iter().all(|round| (0..6).all(|task| round.contains(&task))));
    assert!(rounds[0] != rounds[1] && rounds[1] != rounds[2]);
}

#[test]
fn batches_share_the_fleet() {
    let mut world = World::new(&[2, 2]);
    let first = world.submit("a", plan(1, &["x"], 100));
    world.settle();
    world.submit("b", plan(1, &["x"], 100));
    world.finish_all(Ok(Outcome::Pass));
    let of_first = world.running().iter().filter(|(_, attempt)| attempt.batch == first).count();
    assert_eq!((of_first, world.running().len()), (2, 4));
}

#[test]
fn a_warm_slot_is_preferred() {
    let mut world = World::new(&[4, 1, 4]);
    world.workers[1].report.warm_commits.insert("c0".parse().unwrap());
    world.settle();
    world.submit("a", plan(1, &["x"], 1));
    world.settle();
    assert_eq!(world.running()[0].0, 1);
}

#[test]
fn an_arm_goes_only_where_its_program_is_and_holds_up_no_other() {
    let mut world = World::new(&[3]);
    let plan = with_harness(
        plan(1, &["x", "y"], 2),
        0,
        Harness { program: Some("x".into()), ..Harness::default() },
    );
    let batch = world.submit("a", plan.clone());
    world.settle();
    assert_eq!(
        world.launches.iter().map(|attempt| plan.run_at(attempt.run).arm).collect::<Vec<_>>(),
        [1, 1]
    );
    world.finish_all(Ok(Outcome::Pass));
    let (status, _) = world.scheduler.batch_status(&batch, world.now).unwrap();
    assert_eq!(
        (status.stuck, status.waiting),
        (true, vec!["worker w0 has no x on its PATH".to_owned()])
    );
}

#[test]
fn max_concurrent_holds_across_workers_and_batches() {
    let mut world = World::new(&[4, 4]);
    for id in ["a", "b"] {
        world.submit(
            id,
            with_harness(
                plan(1, &["x"], 9),
                0,
                Harness { max_concurrent: Some(3), ..Harness::default() },
            ),
        );
    }
    world.settle();
    assert_eq!(world.running().len(), 3);
}

#[test]
fn a_rate_limit_backs_that_harness_off_everywhere() {
    let mut world = World::new(&[1, 1]);
    let batch = world.submit("a", plan(1, &["x"], 1));
    world.settle();
    world.finish_all(Err(ErrorKind::RateLimit));
    let other = world.submit("b", plan(1, &["y"], 1));
    world.settle();
    assert!(world.running().iter().map(|(_, attempt)| &attempt.batch).eq([&other]));
    assert!(
        world.scheduler.batch_status(&batch, world.now).unwrap().0.waiting[0]
            .contains("backing off")
    );
    world.pass(Duration::from_secs(5));
    world.settle();
    assert_eq!(world.running().len(), 2);
}

#[test]
fn only_transient_errors_are_retried_and_twice_at_most() {
    for (outcome, launches) in [
        (Err(ErrorKind::Worker), 3),
        (Err(ErrorKind::Setup), 1),
        (Ok(Outcome::Fail), 1),
        (Ok(Outcome::Timeout), 1),
    ] {
        let mut world = World::new(&[1]);
        let batch = world.submit("a", plan(1, &["x"], 1));
        (0..6).for_each(|_| world.finish_all(outcome));
        assert_eq!(
            (world.launches.len(), world.disk.records[&batch].summary.counts.finished()),
            (launches, 1)
        );
    }
}

#[test]
fn a_late_result_counts_if_the_run_has_none_and_is_superseded_if_not() {
    for late_comes_first in [true, false] {
        let mut world = World::new(&[1, 1]);
        let batch = world.submit("a", plan(1, &["x"], 1));
        world.settle();
        let (silent, late) = world.running().remove(0);
        world.pass(LOST_AFTER + Duration::from_secs(1));
        world.send_report(1 - silent);
        world.receive_report(1 - silent);
        world.commit();
        world.receive_order(1 - silent);
        let mut both = [(silent, late), (1 - silent, world.launches[1].clone())];
        both.rotate_left(usize::from(!late_comes_first));
        for (worker, attempt) in &both {
            world.finish(*worker, attempt, Ok(Outcome::Pass));
            world.deliver(*worker, attempt, true);
        }
        let standings: Vec<_> =
            world.attempts(&batch).map(|record| (record.number, record.standing)).collect();
        assert_eq!(
            standings,
            [
                (1, AttemptStanding::Retried),
                (both[0].1.number, AttemptStanding::Counted),
                (both[1].1.number, AttemptStanding::Superseded)
            ]
        );
    }
}

#[test]
fn a_coordinator_that_stood_still_blames_no_worker() {
    let mut world = World::new(&[1]);
    let batch = world.submit("a", plan(1, &["x"], 1));
    world.settle();
    world.now.steady += 10 * LOST_AFTER;
    world.pass(Duration::from_secs(1));
    assert_eq!((world.attempts(&batch).count(), world.disk.leases.len()), (0, 1));
}

#[test]
fn submitting_again_changes_nothing() {
    let mut world = World::new(&[1]);
    let batch = world.submit("a", plan(1, &["x"], 1));
    (0..2).for_each(|_| world.finish_all(Ok(Outcome::Pass)));
    world.restart_coordinator();
    world.submit("a", plan(1, &["x"], 1));
    world.settle();
    assert_eq!(world.launches.len(), 1);
    assert_eq!(
        world.scheduler.submit(batch.clone(), plan(1, &["x"], 2).into(), world.now),
        Err(Refusal::OtherPlan(batch))
    );
}
