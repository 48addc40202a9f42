//! Random faults, with the promises checked after every event.

use std::{collections::BTreeSet, time::Duration};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IteratorRandom};
use thunderjar_common::{
    ids::{AttemptId, BatchId},
    result::{ErrorKind, Outcome},
    status::BatchState,
};

use super::world::{World, plan};
use crate::schedule::AttemptStanding;

struct Storm {
    world: World,
    rng: StdRng,
    batches: [BatchId; 2],
    /// Whether workers die or fall silent, runs fail, and people cancel.
    is_harsh: bool,
    /// What workers were told is on disk.
    acknowledged: BTreeSet<AttemptId>,
}

impl Storm {
    fn step(&mut self) {
        let (world, rng) = (&mut self.world, &mut self.rng);
        let worker = rng.random_range(0..world.workers.len());
        let batch = &self.batches[rng.random_range(0..2)];
        match rng.random_range(0..if self.is_harsh { 104 } else { 100 }) {
            0..20 => world.send_report(worker),
            20..42 => world.receive_report(worker),
            42..60 => world.receive_order(worker),
            60..70 => {
                let outcomes = [
                    Ok(Outcome::Pass),
                    Ok(Outcome::Fail),
                    Err(ErrorKind::Worker),
                    Err(ErrorKind::Setup),
                ];
                let outcome = outcomes[rng.random_range(0..if self.is_harsh { 4 } else { 2 })];
                if let Some(attempt) = world.workers[worker].running.iter().choose(rng).cloned() {
                    world.finish(worker, &attempt, outcome);
                }
            }
            70..82 => {
                if let Some(attempt) = world.workers[worker].outbox.keys().choose(rng).cloned() {
                    let is_answered = rng.random_bool(0.6);
                    world.deliver(worker, &attempt, is_answered);
                    self.acknowledged.extend(is_answered.then_some(attempt));
                }
            }
            82..95 => world.commit(),
            95..98 => world.cut(worker, rng.random()),
            98..100 => world.restart_coordinator(),
            100 => {
                world.cut(worker, rng.random());
                world.workers[worker].running.clear();
                world.workers[worker].report.process += 1;
            }
            101 => {
                world.commit();
                world.pass(Duration::from_secs(rng.random_range(1..30)));
            }
            102 if rng.random_bool(0.3) => {
                world.load(batch);
                world.scheduler.cancel(batch, None).unwrap();
            }
            _ => {
                world.load(batch);
                world.scheduler.resume(batch, None, world.now).unwrap();
            }
        }
    }

    fn check(&self) {
        let world = &self.world;
        let mut delivered = BTreeSet::new();
        for batch in &self.batches {
            let mut graded = BTreeSet::new();
            for record in world.attempts(batch) {
                let attempt =
                    AttemptId { batch: batch.clone(), run: record.run, number: record.number };
                assert!(
                    !record.delivered || delivered.insert(attempt),
                    "an attempt was recorded twice"
                );
                if graded.contains(&record.run) {
                    assert_eq!(record.standing, AttemptStanding::Superseded, "a run counted twice");
                } else if record.outcome.is_graded() {
                    assert_eq!(
                        record.standing,
                        AttemptStanding::Counted,
                        "a result was passed over"
                    );
                    graded.insert(record.run);
                }
            }
            let summary = &world.disk.records[batch].summary;
            assert_eq!(summary.counts.graded() as usize, graded.len());
            let paid = world.attempts(batch).filter(|record| record.delivered).count();
            assert_eq!(
                summary.spent_usd.unwrap_or(0.0),
                paid as f64,
                "spend must cover every attempt"
            );
            for lease in world.disk.leases.keys().filter(|lease| lease.batch == *batch) {
                assert!(!delivered.contains(lease), "a delivered attempt holds a lease");
            }
        }
        assert!(self.acknowledged.is_subset(&delivered), "an acknowledged result was lost");
        assert_eq!(
            world.launches.iter().collect::<BTreeSet<_>>().len(),
            world.launches.len(),
            "an attempt id was used twice"
        );
        if !self.is_harsh {
            let runs: BTreeSet<_> =
                world.launches.iter().map(|attempt| (&attempt.batch, attempt.run)).collect();
            assert_eq!(runs.len(), world.launches.len(), "work on a live worker was repeated");
            assert!(
                world.workers.iter().all(|worker| worker.stopped.is_empty()),
                "work on a live worker was stopped"
            );
        }
        assert!(
            world.workers.iter().all(|worker| worker.running.len() <= worker.report.slots as usize)
        );
    }
}

fn weather(seed: u64, is_harsh: bool) {
    let mut world = World::new(&[1, 2, 2]);
    let batches =
        [world.submit("a", plan(3, &["x", "y"], 2)), world.submit("b", plan(2, &["x"], 4))];
    let mut storm = Storm {
        world,
        rng: StdRng::seed_from_u64(seed),
        batches,
        is_harsh,
        acknowledged: BTreeSet::new(),
    };
    for _ in 0..800 {
        storm.step();
        storm.check();
    }
    // Once the faults end, a resume must bring every run to a result.
    for _ in 0..2 {
        for batch in &storm.batches {
            storm.world.load(batch);
            storm.world.scheduler.resume(batch, None, storm.world.now).unwrap();
        }
        (0..12).for_each(|_| storm.world.finish_all(Ok(Outcome::Pass)));
    }
    storm.check();
    for record in storm.world.disk.records.values() {
        assert_eq!(
            (record.summary.state, record.summary.counts.graded()),
            (BatchState::Done, record.summary.runs)
        );
    }
    assert!(storm.world.disk.leases.is_empty());
}

fn for_each_seed(is_harsh: bool) {
    for seed in thunderjar_common::testing::seeds(60) {
        assert!(std::panic::catch_unwind(|| weather(seed, is_harsh)).is_ok(), "seed {seed}");
    }
}

#[test]
fn drops_duplicates_reordering_and_restarts_neither_stop_nor_repeat_work() {
    for_each_seed(false);
}

#[test]
fn with_dying_workers_and_cancels_too_a_result_is_kept_and_counts_once() {
    for_each_seed(true);
}
