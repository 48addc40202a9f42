//! Error rates for stored results that someone looks at again and again.

use thunderjar_coordinator::stats::{Pair, Tally, anytime, could_be_best};

use super::{
    report::{RARELY, Scorecard},
    world::{Random, TASKS, World, average, covers},
};

const EXPERIMENTS: u32 = 1000;
const ROUNDS: usize = 12;

pub fn measure(report: &mut Scorecard) {
    report.heading("Pooled and unshuffled, with a look after each of 12 batches", EXPERIMENTS);
    let every_task = |_| (0..TASKS).collect();
    let one_task_first =
        |round| if round == 0 { [vec![0; 100], every_task(0)].concat() } else { every_task(0) };
    let favourites = |round| (0..if round % 4 == 0 { TASKS } else { TASKS / 2 }).collect();
    misses(report, "gap 20", |random| World::with_gap(random, 0.2), every_task);
    misses(report, "cancelling", World::cancelling, every_task);
    misses(report, "cancelling, one task run 100 times first", World::cancelling, one_task_first);
    misses(report, "cancelling, the gains run 4 times as often", World::cancelling, favourites);
    for arms in [2, 4] {
        ruled_out(report, arms);
    }
}

fn misses(
    report: &mut Scorecard,
    name: &str,
    world: fn(&mut Random) -> World,
    tasks_of_batch: impl Fn(usize) -> Vec<usize>,
) {
    let [missed] = average(EXPERIMENTS, |random| {
        let world = world(random);
        let mut pairs = Vec::new();
        let missed = (0..ROUNDS).any(|round| {
            pairs.extend(tasks_of_batch(round).into_iter().map(|task| {
                let [baseline, candidate] = [0, 1].map(|arm| world.run(random, arm, task));
                Pair { task, baseline, candidate }
            }));
            !covers(anytime(&pairs, TASKS, world.level()).interval, world.gap())
        });
        [missed.into()]
    });
    report.share(&format!("{name}: interval ever misses"), missed, RARELY);
}

fn ruled_out(report: &mut Scorecard, arms: usize) {
    let [wrong] = average(EXPERIMENTS, |random| {
        let world = World::mixed(random, TASKS, &vec![0.5; arms]);
        let mut tallies = vec![vec![Tally::default(); TASKS]; arms];
        let wrong = (0..ROUNDS).any(|_| {
            for (arm, tasks) in tallies.iter_mut().enumerate() {
                for (task, tally) in tasks.iter_mut().enumerate() {
                    tally.add(world.run(random, arm, task));
                }
            }
            could_be_best(&tallies, world.level()).len() < arms
        });
        [wrong.into()]
    });
    report.share(&format!("{arms} equal arms: one is ever ruled out as best"), wrong, RARELY);
}
