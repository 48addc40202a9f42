//! Simulates equal arms whose runs leave the comparison because of how they went.

use std::{
    collections::HashMap,
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use thunderjar_common::{
    comparison::Verdict,
    ids::{AttemptId, BatchId, Digest, RunIndex},
    query::Selection,
    result::{ErrorKind, Outcome, RunError},
    testing::seeds,
};

use super::compare;
use crate::{
    schedule::{
        Now, Scheduler, Write,
        tests::world::{execution, plan},
    },
    store::Store,
};

const TASKS: usize = 10;
const TRIALS: u32 = 6;

/// What befalls most failures of the second arm.
#[derive(Clone, Copy, Debug)]
enum Leak {
    Errors,
    Resumes,
    PartialRegrade,
}

/// Whether the arms are called different, and whether they would be with the doubts ignored.
fn experiment(leak: Leak, rng: &mut StdRng) -> (bool, bool) {
    let folder = tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap();
    let store = Store::open(folder.path()).unwrap();
    let write = |writes: &[Write]| store.write(writes, HashMap::new()).unwrap();
    let now = Now { wall: SystemTime::now(), steady: Instant::now() };
    let (mut scheduler, batch) = (Scheduler::new(Duration::MAX, now), BatchId::random());
    let plan = Arc::new(plan(TASKS, &["a", "b"], TRIALS));
    scheduler.submit(batch.clone(), plan.clone(), now).unwrap();
    let rates = Vec::from_iter((0..TASKS).map(|_| rng.random_range(0.2..0.8)));
    for run in (0..plan.size()).map(RunIndex) {
        let passes = rng.random_bool(rates[plan.run_at(run).task]);
        let outcome = if passes { Outcome::Pass } else { Outcome::Fail };
        let attempt = AttemptId { batch: batch.clone(), run, number: 1 };
        scheduler.deliver(&attempt, execution(Ok(outcome)), now).unwrap();
    }
    let mut writes = scheduler.take_effects(now).writes;
    let (mut later, regrade) = (Vec::new(), BatchId::random());
    for write in &mut writes {
        let Write::Journal { result: Some(result), .. } = write else { continue };
        let is_of_b = result.position.unwrap().arm == 1;
        let leaks = is_of_b && result.outcome == Outcome::Fail && rng.random_bool(0.8);
        let mut again = result.clone();
        match leak {
            Leak::PartialRegrade if !leaks => {
                again.batch_id = Some(regrade.clone());
                again.fingerprint.as_mut().unwrap().grader = Digest::of(&"another");
                later.push(Write::Regrade(result.id.clone(), again));
            }
            Leak::Errors | Leak::Resumes if leaks => {
                result.outcome = Outcome::Error;
                result.error = Some(RunError::new(ErrorKind::HarnessFailed, "it gave up"));
                // It is resumed until it passes.
                again.outcome = Outcome::Pass;
                let mut resumed = write.clone();
                if let (Leak::Resumes, Write::Journal { result, .. }) = (leak, &mut resumed) {
                    *result = Some(again);
                    later.push(resumed);
                }
            }
            _ => {}
        }
    }
    write(&writes);
    write(&later);
    let selection = Selection::of_experiment(plan.experiment.clone());
    let contrast = compare(&store, &selection, None, 0.1).unwrap().unwrap().comparisons.remove(0);
    let differs = |verdict| matches!(verdict, Verdict::Better | Verdict::Worse);
    (differs(contrast.verdict), differs(contrast.withheld_verdict.unwrap_or(contrast.verdict)))
}

#[test]
fn runs_that_leave_because_they_failed_make_no_false_difference() {
    for leak in [Leak::Errors, Leak::Resumes, Leak::PartialRegrade] {
        let verdicts = Vec::from_iter(
            seeds(100).map(|seed| experiment(leak, &mut StdRng::seed_from_u64(seed))),
        );
        let share = |count: usize| 100.0 * count as f64 / verdicts.len() as f64;
        let false_differences = share(verdicts.iter().filter(|it| it.0).count());
        let if_ignored = share(verdicts.iter().filter(|it| it.1).count());
        println!(
            "{leak:?}: {false_differences:.1}% false differences, {if_ignored:.1}% if ignored"
        );
        assert!(false_differences <= 5.0 && if_ignored > 30.0, "{leak:?}");
    }
}
