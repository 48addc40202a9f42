//! The `--until-settled` rule.

use std::collections::BTreeMap;

use super::{
    evidence::Evidence,
    record::Pair,
    verdict::{Estimate, Level},
};

/// Follows a batch's results and says which arms still need runs. Arm 0 is the baseline.
///
/// Each comparison reads its draws strictly in order and waits at the first unfinished one, or
/// failures that finish sooner than passes would bias it. So the order of `record` calls changes
/// nothing, and replaying stored results restores the state.
#[derive(Clone, Debug)]
pub struct Settler {
    tasks: usize,
    level: Level,
    /// Arm `n` against the baseline is at `n - 1`.
    comparisons: Vec<Comparison>,
}

impl Settler {
    pub fn new(tasks: usize, level: Level) -> Self {
        let evidence = Evidence::new(tasks, level);
        let comparison = Comparison {
            next_draw: 0,
            waiting: BTreeMap::new(),
            evidence,
            estimate: None,
            left_out: Vec::new(),
        };
        Self { tasks, level, comparisons: vec![comparison; level.arms.saturating_sub(1)] }
    }

    /// Has `arm` settled without these tasks, which are in order. It comes before any result.
    pub fn leave_out(&mut self, arm: usize, tasks: Vec<usize>) {
        let comparison = &mut self.comparisons[arm - 1];
        comparison.evidence = Evidence::new((self.tasks - tasks.len()).max(1), self.level);
        comparison.left_out = tasks;
    }

    /// Takes one run's result; `draw` counts from 0. `passed` is `None` for a run that ended in
    /// `ERROR` for good, whose pair is skipped. A repeat, or an unknown arm or task, is ignored.
    pub fn record(&mut self, draw: u32, task: usize, arm: usize, passed: Option<bool>) {
        if task >= self.tasks {
            return;
        }
        for (comparison, candidate) in self.comparisons.iter_mut().zip(1..) {
            if (arm == 0 || arm == candidate) && comparison.awaits(draw) {
                let waiting = comparison.waiting.entry(draw).or_default();
                waiting[usize::from(arm != 0)].get_or_insert(Finished { task, passed });
                comparison.advance();
            }
        }
    }

    /// Whether more runs of `arm` could settle anything. Once false, it stays false. A lone arm has
    /// nothing to be settled against, and runs to the batch's cap.
    pub fn needs(&self, arm: usize) -> bool {
        let is_open = |comparison: &Comparison| {
            comparison.estimate.is_none() && comparison.left_out.len() < self.tasks
        };
        match arm.checked_sub(1) {
            Some(index) => self.comparisons.get(index).is_some_and(is_open),
            None => self.comparisons.is_empty() || self.comparisons.iter().any(is_open),
        }
    }

    /// What settled `arm` against the baseline, and after how many draws.
    pub fn settled(&self, arm: usize) -> Option<(Estimate, u32)> {
        let comparison = self.comparisons.get(arm.checked_sub(1)?)?;
        Some((comparison.estimate?, comparison.next_draw))
    }
}

#[derive(Clone, Copy, Debug)]
struct Finished {
    task: usize,
    passed: Option<bool>,
}

#[derive(Clone, Debug)]
struct Comparison {
    next_draw: u32,
    /// The baseline's and the candidate's run for each draw beyond the finished prefix.
    waiting: BTreeMap<u32, [Option<Finished>; 2]>,
    evidence: Evidence,
    estimate: Option<Estimate>,
    left_out: Vec<usize>,
}

impl Comparison {
    fn awaits(&self, draw: u32) -> bool {
        self.estimate.is_none() && draw >= self.next_draw
    }

    fn advance(&mut self) {
        while let Some(&[Some(first), Some(second)]) = self.waiting.get(&self.next_draw) {
            self.waiting.remove(&self.next_draw);
            self.next_draw += 1;
            let Some((baseline, candidate)) = first.passed.zip(second.passed) else { continue };
            let Err(left_out_before) = self.left_out.binary_search(&first.task) else { continue };
            self.evidence.add(Pair { task: first.task - left_out_before, baseline, candidate });
            self.estimate = self.evidence.settled();
            if self.estimate.is_some() {
                self.waiting.clear();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::stats::{
        Verdict, anytime,
        testing::{TWO_ARMS, cancelling, dispatch},
    };

    fn settle<'a>(tasks: usize, draws: impl Iterator<Item = (usize, &'a Pair)>) -> Settler {
        let mut settler = Settler::new(tasks, TWO_ARMS);
        for (draw, pair) in draws {
            settler.record(draw as u32, pair.task, 1, Some(pair.candidate));
            settler.record(draw as u32, pair.task, 0, Some(pair.baseline));
        }
        settler
    }

    #[test]
    fn it_stops_where_anytime_first_has_a_verdict() {
        for (seed, (tasks, rates)) in (0..).zip(
            [
                (1, (0.2, 0.8)),
                (20, (0.9, 0.9)),
                (20, (0.7, 0.4)),
                (200, (0.1, 0.1)),
                (200, (0.3, 0.6)),
            ]
            .repeat(4),
        ) {
            let pairs = dispatch(seed, &vec![rates; tasks], 1000 / tasks as u32);
            let (estimate, draws) = settle(tasks, pairs.iter().enumerate()).settled(1).unwrap();
            let after = |draws| anytime(&pairs[..draws as usize], tasks, TWO_ARMS);
            assert_eq!(after(draws), estimate);
            assert_eq!(after(draws - 1).verdict, Verdict::Inconclusive);
        }
    }

    #[test]
    fn arrival_order_and_repeats_change_nothing() {
        let pairs = dispatch(7, &[(0.3, 0.7); 20], 10);
        let in_order = settle(20, pairs.iter().enumerate()).settled(1);
        let backwards = pairs.iter().enumerate().rev().flat_map(|draw| [draw, draw]);
        assert!(in_order.is_some());
        assert_eq!(settle(20, backwards).settled(1), in_order);
    }

    #[test]
    fn an_unfinished_draw_holds_back_the_rest_and_an_error_does_not() {
        let pairs = dispatch(0, &[(0.0, 1.0); 20], 2);
        let mut settler = settle(20, pairs.iter().enumerate().skip(1));
        settler.record(0, pairs[0].task, 0, Some(true));
        assert!(settler.needs(0) && settler.needs(1));
        settler.record(0, pairs[0].task, 1, None);
        assert!(!settler.needs(0) && !settler.needs(1));
        assert_eq!(settler.settled(1).unwrap().0.difference, 1.0);
    }

    #[test]
    fn a_task_that_always_errs_does_not_block_a_verdict() {
        let mut settler = Settler::new(2, TWO_ARMS);
        for (draw, task) in (0..200).zip([0, 1].into_iter().cycle()) {
            (0..2).for_each(|arm| settler.record(draw, task, arm, (task == 0).then_some(true)));
        }
        assert_eq!(settler.settled(1).unwrap().0.verdict, Verdict::Equivalent);
    }

    #[test]
    fn a_beaten_arm_is_dropped_while_the_others_go_on() {
        let mut settler = Settler::new(1, Level { arms: 3, ..TWO_ARMS });
        for draw in 0..15 {
            (0..3).for_each(|arm| settler.record(draw, 0, arm, Some(arm != 1)));
        }
        assert_eq!([0, 1, 2, 3].map(|arm| settler.needs(arm)), [true, false, true, false]);
    }

    #[test]
    fn a_lone_arm_runs_to_the_cap() {
        assert!(Settler::new(5, Level { arms: 1, ..TWO_ARMS }).needs(0));
    }

    #[test]
    fn equal_arms_are_rarely_called_different() {
        for rates in [vec![(0.5, 0.5); 20], cancelling()] {
            let wrong = (0..400)
                .filter_map(|seed| {
                    settle(20, dispatch(seed, &rates, 5).iter().enumerate()).settled(1)
                })
                .filter(|(estimate, _)| estimate.verdict != Verdict::Equivalent)
                .count();
            assert!(wrong <= 20, "{wrong} of 400");
        }
    }
}
