//! The verdict on other tasks like these.

use super::{
    fixed::one_look,
    sample::{Observations, Sample},
    tally::Tally,
    verdict::{Estimate, Level},
};

/// Compares (baseline, candidate) with each task's difference as one observation, so more trials
/// cannot make up for few tasks: with five or fewer, neither arm is ever better.
pub fn across_tasks(tasks: &[(Tally, Tally)], level: Level) -> Estimate {
    let differences = tasks.iter().filter_map(|(baseline, candidate)| {
        Some(Observations { value: candidate.rate()? - baseline.rate()?, weight: 1.0, count: 1.0 })
    });
    one_look(&Sample::new(differences), level)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::{
        Verdict,
        testing::{TWO_ARMS, assert_near, tally},
    };

    #[test]
    fn more_trials_do_not_make_up_for_few_tasks() {
        let verdict = |tasks, trials| {
            across_tasks(&vec![(tally(0, trials), tally(trials, trials)); tasks], TWO_ARMS).verdict
        };
        assert_eq!(verdict(1, 1000), Verdict::Inconclusive);
        assert_eq!(verdict(5, 1000), Verdict::Inconclusive);
        assert_eq!(verdict(6, 1), Verdict::Better);
    }

    /// `1 - beta.ppf(0.025, tasks, 1)`: the share of tasks that could differ and yet be missed.
    #[test]
    fn tasks_without_spread_match_scipy() {
        for (tasks, reach) in [(1, 0.975), (5, 0.52182), (20, 0.16843), (100, 0.03622)] {
            let estimate = across_tasks(&vec![(tally(3, 3), tally(3, 3)); tasks], TWO_ARMS);
            assert_near(estimate.interval, [-reach, reach], 0.003);
        }
    }

    /// These ends come from Imhof's integral, by SciPy's `integrate.quad`.
    #[test]
    fn mixed_tasks_match_numerical_integration() {
        let tasks = [(1, 2), (1, 3), (5, 5), (3, 2), (0, 3), (4, 5), (0, 0), (0, 5)]
            .map(|(baseline, candidate)| (tally(baseline, 5), tally(candidate, 5)));
        let estimate = across_tasks(&tasks, TWO_ARMS);
        assert_near([estimate.difference], [0.275], 1e-12);
        assert_near(estimate.interval, [-0.22583, 0.62526], 0.003);
    }
}
