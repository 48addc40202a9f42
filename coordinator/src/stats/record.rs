//! The running score of one comparison.

use std::collections::BTreeMap;

use super::sample::{Sample, Score};

/// Whether each arm passed on one draw of a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pair {
    pub task: usize,
    pub baseline: bool,
    pub candidate: bool,
}

/// Tasks with equally many pairs are kept summed, so a look costs the same for 5 tasks or 5,000.
#[derive(Clone, Debug, Default)]
pub(super) struct Record {
    by_task: BTreeMap<usize, Score>,
    by_pairs: BTreeMap<u32, Score>,
}

impl Record {
    pub fn add(&mut self, pair: Pair) {
        let score = self.by_task.entry(pair.task).or_default();
        let pairs = score.pairs() as u32;
        if let Some(group) = self.by_pairs.get_mut(&pairs) {
            group.add(*score, -1.0);
            if group.pairs() == 0.0 {
                self.by_pairs.remove(&pairs);
            }
        }
        match (pair.baseline, pair.candidate) {
            (false, true) => score.wins += 1.0,
            (true, false) => score.losses += 1.0,
            _ => score.ties += 1.0,
        }
        self.by_pairs.entry(pairs + 1).or_default().add(*score, 1.0);
    }

    pub fn has_seen(&self, task: usize) -> bool {
        self.by_task.contains_key(&task)
    }

    pub fn sample(&self) -> Sample {
        Sample::from_scores(&self.by_pairs)
    }
}
