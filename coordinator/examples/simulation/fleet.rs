//! One `--until-settled` batch, dispatched as the scheduler dispatches it.

use rand::RngExt;
use thunderjar_coordinator::stats::{Estimate, Pair, Settler, anytime, shuffled_round};

use super::world::{Random, World};

const CAP: usize = 480;

#[derive(Clone, Copy)]
pub struct Fleet {
    pub slots: usize,
    /// How many times longer a pass takes than a failure.
    pub pass_duration: f64,
    /// The chance that a run ends in `ERROR`.
    pub errors: f64,
}

pub struct Batch {
    /// What `compare` says afterwards of each arm but the baseline, with every run that was dispatched.
    pub findings: Vec<Estimate>,
    pub settler: Settler,
    pub runs: usize,
}

struct Run {
    draw: usize,
    task: usize,
    arm: usize,
    passed: Option<bool>,
    ends: f64,
}

impl Fleet {
    pub const ONE_SLOT: Self = Self { slots: 1, pass_duration: 1.0, errors: 0.0 };

    pub fn run(self, world: &World, random: &mut Random) -> Batch {
        let (tasks, level, seed) = (world.tasks(), world.level(), random.random());
        let order = (0..).flat_map(|round| shuffled_round(seed, round, tasks)).take(CAP);
        let mut settler = Settler::new(tasks, level);
        let mut running = Vec::<Run>::new();
        let mut draws = Vec::new();
        let (mut now, mut runs) = (0.0, 0);

        for (draw, task) in order.enumerate() {
            while running.len() >= self.slots {
                now = finish_soonest(&mut running, &mut settler);
            }
            if !settler.needs(0) {
                break;
            }
            let mut results = vec![None; level.arms];
            for arm in (0..level.arms).filter(|&arm| settler.needs(arm)) {
                let passed =
                    (!random.random_bool(self.errors)).then(|| world.run(random, arm, task));
                let duration = if passed == Some(true) { self.pass_duration } else { 1.0 };
                let ends = now + duration * random.random_range(0.5..1.5);
                running.push(Run { draw, task, arm, passed, ends });
                results[arm] = passed;
                runs += 1;
            }
            draws.push((task, results));
        }
        while !running.is_empty() {
            finish_soonest(&mut running, &mut settler);
        }

        let compare = |arm: usize| {
            let pairs = draws.iter().filter_map(|(task, results)| {
                Some(Pair { task: *task, baseline: results[0]?, candidate: results[arm]? })
            });
            anytime(&pairs.collect::<Vec<_>>(), tasks, level)
        };
        Batch { findings: (1..level.arms).map(compare).collect(), settler, runs }
    }
}

/// Reports the run that ends first, and returns the time at which it did.
fn finish_soonest(running: &mut Vec<Run>, settler: &mut Settler) -> f64 {
    running.sort_by(|one, other| other.ends.total_cmp(&one.ends));
    let run = running.pop().expect("a run is in flight");
    settler.record(run.draw as u32, run.task, run.arm, run.passed);
    run.ends
}
