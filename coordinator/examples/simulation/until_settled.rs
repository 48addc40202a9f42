//! How soon `--until-settled` stops, and how often it is wrong.

use thunderjar_coordinator::stats::Verdict;

use super::{
    fleet::Fleet,
    report::{NEARLY_ALWAYS, RARELY, Scorecard, Target},
    world::{Random, TASKS, World, average, covers, differs},
};

const EXPERIMENTS: u32 = 4000;

/// The pairs that a fixed design needs for 80% power at a gap of 10 points.
const FIXED_PAIRS: f64 = 240.0;

const BUSY: Fleet = Fleet { slots: 16, pass_duration: 10.0, errors: 0.0 };

pub fn measure(report: &mut Scorecard) {
    report.heading("Until settled, at most 480 pairs", EXPERIMENTS);
    for (points, allowance) in [(0, 1.25), (10, 1.25), (20, 1.0 / 3.0), (30, 1.0 / 5.0)] {
        speed(report, points, FIXED_PAIRS * allowance);
    }

    let equal = |random: &mut Random| World::with_gap(random, 0.0);
    false_alarms(report, "equal arms", Fleet::ONE_SLOT, equal);
    let coin_tosses = |_: &mut Random| World { rates: vec![vec![0.5; TASKS]; 2] };
    false_alarms(report, "every task a coin toss", Fleet::ONE_SLOT, coin_tosses);
    false_alarms(report, "cancelling", Fleet::ONE_SLOT, World::cancelling);
    false_alarms(report, "16 slots, failures 10 times faster", BUSY, equal);
    let flaky = Fleet { errors: 0.1, ..BUSY };
    false_alarms(report, "the same, cancelling, 10% errors", flaky, World::cancelling);
    false_alarms(report, "4 equal arms", BUSY, |random| World::mixed(random, TASKS, &[0.5; 4]));
    false_alarms(report, "200 tasks", BUSY, |random| World::mixed(random, 200, &[0.5; 2]));
    in_flight(report);
}

fn speed(report: &mut Scorecard, points: u32, most_pairs: f64) {
    let (right, name) =
        if points == 0 { (Verdict::Equivalent, "equivalent") } else { (Verdict::Better, "better") };
    let [pairs, ends_right, covered] = average(EXPERIMENTS, |random| {
        let world = World::with_gap(random, f64::from(points) / 100.0);
        let batch = Fleet::ONE_SLOT.run(&world, random);
        let estimate = batch.findings[0];
        let covered = covers(estimate.interval, world.gap());
        [batch.runs as f64 / 2.0, (estimate.verdict == right).into(), covered.into()]
    });
    report.pairs(&format!("gap {points}: mean pairs"), pairs, Target::AtMost(most_pairs));
    report.share(&format!("gap {points}: ends {name}"), ends_right, Target::AtLeast(0.8));
    report.share(&format!("gap {points}: interval covers"), covered, NEARLY_ALWAYS);
}

fn false_alarms(report: &mut Scorecard, name: &str, fleet: Fleet, world: fn(&mut Random) -> World) {
    let [wrong] = average(EXPERIMENTS, |random| {
        [fleet.run(&world(random), random).findings.iter().any(differs).into()]
    });
    report.share(&format!("{name}: called different"), wrong, RARELY);
}

/// Runs that were in flight at the stop are paid for, and reach the report.
fn in_flight(report: &mut Scorecard) {
    let [pairs, agrees] = average(EXPERIMENTS, |random| {
        let batch = BUSY.run(&World::with_gap(random, 0.2), random);
        let stopped = batch.settler.settled(1).map_or(Verdict::Inconclusive, |(at, _)| at.verdict);
        [batch.runs as f64 / 2.0, (batch.findings[0].verdict == stopped).into()]
    });
    report.pairs("gap 20, 16 slots: mean pairs, those in flight included", pairs, Target::None);
    report.share("gap 20, 16 slots: report agrees with the stop", agrees, Target::AtLeast(0.99));
}
