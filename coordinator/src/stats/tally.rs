//! One arm's counts on each task, and the rates that follow from them.

/// One arm on one task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    pub passed: u32,
    pub graded: u32,
}

impl Tally {
    /// Counts one more graded run.
    pub fn add(&mut self, passed: bool) {
        self.passed += u32::from(passed);
        self.graded += 1;
    }

    pub(super) fn failed(self) -> u32 {
        self.graded.saturating_sub(self.passed)
    }

    pub(super) fn rate(self) -> Option<f64> {
        (self.graded > 0).then(|| (f64::from(self.passed) / f64::from(self.graded)).min(1.0))
    }
}

/// The mean over the tasks that have a graded run.
pub fn pass_rate(tasks: &[Tally]) -> Option<f64> {
    mean(tasks.iter().filter_map(|task| task.rate()))
}

/// The chance that at least one of `k` runs passes: unbiased per task, then averaged.
///
/// `None` where `k` is zero or exceeds the trials of a task that has any.
pub fn pass_at_k(tasks: &[Tally], k: u32) -> Option<f64> {
    chance_that_all(tasks, k, Tally::failed).map(|all_fail| 1.0 - all_fail)
}

/// The chance that all of `k` runs pass. `None` as for [`pass_at_k`].
pub fn pass_hat_k(tasks: &[Tally], k: u32) -> Option<f64> {
    chance_that_all(tasks, k, |task| task.graded - task.failed())
}

/// The chance that `k` of a task's runs, drawn without replacement, are all among its `hits`.
fn chance_that_all(tasks: &[Tally], k: u32, hits: fn(Tally) -> u32) -> Option<f64> {
    let graded = || tasks.iter().filter(|task| task.graded > 0);
    if k == 0 || graded().any(|task| task.graded < k) {
        return None;
    }
    mean(graded().map(|&task| {
        let draw = |i| f64::from(hits(task).saturating_sub(i)) / f64::from(task.graded - i);
        (0..k).map(draw).product()
    }))
}

fn mean(values: impl Iterator<Item = f64>) -> Option<f64> {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    (count > 0.0).then(|| sum / count)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::testing::{assert_near, tally};

    #[test]
    fn every_task_with_a_graded_run_counts_the_same() {
        assert_eq!(pass_rate(&[tally(100, 100), tally(0, 1), tally(0, 0)]), Some(0.5));
        assert_eq!(pass_rate(&[tally(0, 0)]), None);
    }

    /// `hypergeom.sf(0, graded, passed, k)` and `hypergeom.pmf(k, graded, passed, k)`.
    #[test]
    fn pass_at_k_and_pass_hat_k_match_scipy() {
        for (passed, graded, k, expected) in [
            (2, 5, 2, [0.7, 0.1]),
            (3, 10, 4, [0.833333333333, 0.0]),
            (17, 200, 10, [0.597448901580, 8.66241871959e-13]),
            (15, 20, 5, [0.999935500516, 0.193691950464]),
        ] {
            let tasks = [tally(passed, graded), tally(0, 0)];
            let actual = [pass_at_k(&tasks, k), pass_hat_k(&tasks, k)].map(Option::unwrap);
            assert_near(actual, expected, 1e-11);
        }
    }

    #[test]
    fn k_must_fit_every_task() {
        let tasks = [tally(2, 5), tally(2, 2)];
        assert_near([pass_at_k(&tasks, 2).unwrap()], [0.85], 1e-12);
        assert_eq!([pass_at_k(&tasks, 3), pass_hat_k(&tasks, 3)], [None, None]);
        assert_eq!([pass_at_k(&tasks, 0), pass_at_k(&[], 1)], [None, None]);
    }
}
