//! Made-up tasks whose true pass rates are known.

use rand::{RngExt, SeedableRng, rngs::Xoshiro256PlusPlus};
use statrs::distribution::{ContinuousCDF, Normal};
use thunderjar_coordinator::stats::{Estimate, Level, Tally, Verdict};

pub type Random = Xoshiro256PlusPlus;

pub const TASKS: usize = 20;
const SPREAD: f64 = 2.2;

/// Runs `experiment` with each of the seeds `0..times`, and averages each figure that it returns.
pub fn average<const N: usize>(
    times: u32,
    mut experiment: impl FnMut(&mut Random) -> [f64; N],
) -> [f64; N] {
    let mut sums = [0.0; N];
    for seed in 0..times {
        let figures = experiment(&mut Random::seed_from_u64(seed.into()));
        sums.iter_mut().zip(figures).for_each(|(sum, figure)| *sum += figure);
    }
    sums.map(|sum| sum / f64::from(times))
}

pub fn differs(estimate: &Estimate) -> bool {
    matches!(estimate.verdict, Verdict::Better | Verdict::Worse)
}

pub fn covers([low, high]: [f64; 2], truth: f64) -> bool {
    (low..=high).contains(&truth)
}

/// The chance of a pass, as `rates[arm][task]`.
pub struct World {
    pub rates: Vec<Vec<f64>>,
}

impl World {
    /// Tasks of mixed difficulty, with each arm's log-odds shifted to give the pass rate asked for.
    pub fn mixed(random: &mut Random, tasks: usize, pass_rates: &[f64]) -> Self {
        let normal = Normal::standard();
        let ease: Vec<f64> = (0..tasks)
            .map(|_| SPREAD * normal.inverse_cdf(random.random_range(1e-9..1.0)))
            .collect();
        Self { rates: pass_rates.iter().map(|&rate| shifted_to(&ease, rate)).collect() }
    }

    /// A baseline that passes half the time, and a candidate `gap` above it.
    pub fn with_gap(random: &mut Random, gap: f64) -> Self {
        Self::mixed(random, TASKS, &[0.5, 0.5 + gap])
    }

    /// Equal on average: the candidate is 30 points ahead on the first half of the tasks, and as
    /// far behind on the second.
    pub fn cancelling(random: &mut Random) -> Self {
        let mut world = Self::mixed(random, TASKS / 2, &[0.35, 0.65]);
        let second_half = Self::mixed(random, TASKS / 2, &[0.65, 0.35]);
        world.rates.iter_mut().zip(second_half.rates).for_each(|(arm, more)| arm.extend(more));
        world
    }

    pub fn tasks(&self) -> usize {
        self.rates[0].len()
    }

    pub fn level(&self) -> Level {
        Level { margin: 0.1, arms: self.rates.len() }
    }

    pub fn pass_rate(&self, arm: usize) -> f64 {
        self.rates[arm].iter().sum::<f64>() / self.tasks() as f64
    }

    pub fn gap(&self) -> f64 {
        self.pass_rate(1) - self.pass_rate(0)
    }

    pub fn run(&self, random: &mut Random, arm: usize, task: usize) -> bool {
        random.random_bool(self.rates[arm][task])
    }

    /// Runs one arm `trials(task)` times on every task.
    pub fn tallies(
        &self,
        random: &mut Random,
        arm: usize,
        trials: impl Fn(usize) -> u32,
    ) -> Vec<Tally> {
        let tally = |task| {
            let mut tally = Tally::default();
            (0..trials(task)).for_each(|_| tally.add(self.run(random, arm, task)));
            tally
        };
        (0..self.tasks()).map(tally).collect()
    }
}

fn shifted_to(ease: &[f64], pass_rate: f64) -> Vec<f64> {
    let rates = |shift: f64| ease.iter().map(move |ease| 1.0 / (1.0 + (-ease - shift).exp()));
    let (mut low, mut high) = (-20.0, 20.0);
    for _ in 0..40 {
        let middle = f64::midpoint(low, high);
        if rates(middle).sum::<f64>() < pass_rate * ease.len() as f64 {
            low = middle;
        } else {
            high = middle;
        }
    }
    rates(low).collect()
}
