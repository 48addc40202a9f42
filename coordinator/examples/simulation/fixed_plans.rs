//! Error rates and power at a batch's planned end.

use rand::RngExt;
use thunderjar_coordinator::stats::{
    Level, Tally, Verdict, across_tasks, detectable_difference, fixed_sample, pass_rate_interval,
};

use super::{
    report::{NEARLY_ALWAYS, RARELY, Scorecard, Target},
    world::{Random, TASKS, World, average, covers, differs},
};

const EXPERIMENTS: u32 = 4000;

/// How many trials each task gets.
type Trials = fn(usize) -> u32;

const PLANS: [(&str, Trials); 3] =
    [("1 trial", |_| 1), ("12 trials", |_| 12), ("1 to 39 trials", |task| 2 * task as u32 + 1)];

pub fn measure(report: &mut Scorecard) {
    report.heading("Fixed plans", EXPERIMENTS);
    for (name, trials) in PLANS {
        errors(report, name, trials);
    }
    power(report, "12 trials, gap 10", 12, 0.1, Target::None);
    for trials in [1, 3, 12] {
        let level = Level { margin: 0.1, arms: 2 };
        let gap = detectable_difference(TASKS, trials, level).expect("20 tasks can show a gap");
        let name = format!("20 × {trials} plan, detectable gap of {:.1}", 100.0 * gap);
        power(report, &name, trials, gap, Target::AtLeast(0.8));
    }

    report.heading("On other tasks like these, 5 trials", EXPERIMENTS);
    for tasks in [5, 20, 50] {
        general(report, tasks);
    }
}

fn batch(world: &World, random: &mut Random, trials: impl Fn(usize) -> u32) -> Vec<(Tally, Tally)> {
    let baseline = world.tallies(random, 0, &trials);
    baseline.into_iter().zip(world.tallies(random, 1, &trials)).collect()
}

fn errors(report: &mut Scorecard, name: &str, trials: Trials) {
    let [equal, cancelling, gap_covered, rate_covered] = average(EXPERIMENTS, |random| {
        let worlds =
            [World::with_gap(random, 0.0), World::cancelling(random), World::with_gap(random, 0.2)];
        let [equal, cancelling, apart] = worlds
            .each_ref()
            .map(|world| fixed_sample(&batch(world, random, trials), world.level()));
        let rate_interval = pass_rate_interval(&worlds[2].tallies(random, 1, trials));
        let gap_covered = covers(apart.interval, worlds[2].gap());
        let rate_covered = covers(rate_interval, worlds[2].pass_rate(1));
        [differs(&equal), differs(&cancelling), gap_covered, rate_covered].map(f64::from)
    });
    report.share(&format!("{name}, equal arms: called different"), equal, RARELY);
    report.share(&format!("{name}, cancelling: called different"), cancelling, RARELY);
    report.share(&format!("{name}, gap 20: interval covers"), gap_covered, NEARLY_ALWAYS);
    report.share(&format!("{name}: pass rate's interval covers"), rate_covered, NEARLY_ALWAYS);
}

fn power(report: &mut Scorecard, name: &str, trials: u32, gap: f64, target: Target) {
    let [found] = average(EXPERIMENTS, |random| {
        let world = World::mixed(random, TASKS, &[0.5 - gap / 2.0, 0.5 + gap / 2.0]);
        let estimate = fixed_sample(&batch(&world, random, |_| trials), world.level());
        [(estimate.verdict == Verdict::Better).into()]
    });
    report.share(&format!("{name}: ends better"), found, target);
}

/// The hard case for a small sample: the candidate gains 10 points on most tasks and loses 90 on
/// one in ten, which a few tasks often miss altogether.
fn general(report: &mut Scorecard, tasks: usize) {
    let [wrong, found] = average(EXPERIMENTS, |random| {
        let candidate =
            (0..tasks).map(|_| if random.random_bool(0.1) { 0.0 } else { 1.0 }).collect();
        let lopsided = World { rates: vec![vec![0.9; tasks], candidate] };
        let apart = World::mixed(random, tasks, &[0.5, 0.7]);
        let [lopsided, apart] = [lopsided, apart]
            .map(|world| across_tasks(&batch(&world, random, |_| 5), world.level()));
        [differs(&lopsided), apart.verdict == Verdict::Better].map(f64::from)
    });
    report.share(
        &format!("{tasks} tasks, rare large losses cancel: called different"),
        wrong,
        RARELY,
    );
    report.share(&format!("{tasks} tasks, gap 20: ends better"), found, Target::None);
}
