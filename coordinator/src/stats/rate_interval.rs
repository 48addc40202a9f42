//! The interval around one arm's pass rate.

use statrs::function::beta::beta_reg;

use super::{
    bisect::last_where,
    bounded_mean,
    sample::{Observations, Sample},
    tally::Tally,
    verdict::ERROR_RATE,
};

/// A 95% interval for the pass rate on these tasks; `[0, 1]` without data.
pub fn pass_rate_interval(tasks: &[Tally]) -> [f64; 2] {
    let graded: Vec<Tally> = tasks.iter().copied().filter(|task| task.graded > 0).collect();
    if graded.windows(2).all(|two| two[0].graded == two[1].graded) {
        clopper_pearson(&graded)
    } else {
        inverse_weighted(&graded)
    }
}

/// Pooling is safe with equal trials: tasks of mixed difficulty only make the total less variable.
fn clopper_pearson(tasks: &[Tally]) -> [f64; 2] {
    let failed: f64 = tasks.iter().map(|task| f64::from(task.failed())).sum();
    let passed = tasks.iter().map(|task| f64::from(task.graded)).sum::<f64>() - failed;
    let lower_bound = |hits: f64, misses: f64| {
        let too_low = |rate| hits > 0.0 && beta_reg(hits, misses + 1.0, rate) <= ERROR_RATE / 2.0;
        last_where(0.0, 1.0, too_low)
    };
    [lower_bound(passed, failed), 1.0 - lower_bound(failed, passed)]
}

fn inverse_weighted(tasks: &[Tally]) -> [f64; 2] {
    let sample = Sample::new(tasks.iter().flat_map(|task| {
        let weight = 1.0 / f64::from(task.graded);
        [(1.0, task.graded - task.failed()), (-1.0, task.failed())]
            .map(|(value, count)| Observations { value, weight, count: f64::from(count) })
    }));
    bounded_mean::interval(&sample, ERROR_RATE).map(|end| (end + 1.0) / 2.0)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::testing::{assert_near, tally};

    /// `binomtest(passed, graded).proportion_ci()`.
    #[test]
    fn equal_trials_match_scipy() {
        for (tasks, expected) in [
            (vec![tally(0, 1)], [0.0, 0.975]),
            (vec![tally(2, 5), tally(0, 0)], [0.0527449505, 0.8533672004]),
            (vec![tally(1, 1); 5], [0.4781762499, 1.0]),
            (vec![tally(0, 5); 2], [0.0, 0.3084971078]),
            (vec![tally(30, 50), tally(7, 50)], [0.2755665796, 0.4723516406]),
            (vec![tally(499, 500); 10], [0.9963250145, 0.9990405187]),
        ] {
            assert_near(pass_rate_interval(&tasks), expected, 1e-8);
        }
    }

    /// SciPy has no such interval: these ends come from Imhof's integral, by `integrate.quad`.
    #[test]
    fn unequal_trials_match_numerical_integration() {
        let tasks = [tally(1, 2), tally(4, 5), tally(3, 10), tally(20, 20)];
        assert_near(pass_rate_interval(&tasks), [0.36211, 0.86157], 0.002);
    }

    #[test]
    fn many_runs_of_one_task_say_nothing_of_another() {
        let [low, high] = pass_rate_interval(&[tally(1000, 1000), tally(1, 1)]);
        assert!(low < 0.5125, "the second task may pass 1 run in 40, yet the bound is {low}");
        assert_eq!(high, 1.0);
    }

    #[test]
    fn without_data_any_rate_is_possible() {
        assert_eq!(pass_rate_interval(&[]), [0.0, 1.0]);
    }
}
