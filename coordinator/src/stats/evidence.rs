//! What the looks at one comparison have shown so far.
//!
//! The error rate covers every look, so what one look ruled out stays ruled out. That lets the two
//! sides of the margin fall at different times, and keeps a verdict while runs in flight land.

use super::{
    betting,
    fixed::one_look,
    record::{Pair, Record},
    sample::Sample,
    verdict::{Estimate, Level},
};

/// Up to here there is a look after every pair.
const DENSE_LOOKS: usize = 1000;

/// After that the data must grow by one part in this many, which keeps a long replay cheap.
const GROWTH_BETWEEN_LOOKS: usize = 100;

const NOTHING_RULED_OUT: [f64; 2] = [-1.0, 1.0];

#[derive(Clone, Debug)]
pub(super) struct Evidence {
    tasks: usize,
    level: Level,
    record: Record,
    pairs: usize,
    next_look: usize,
    pairs_since_new_task: usize,
    /// The bounds from looks that had every task seen so far.
    complete: [f64; 2],
    /// The bounds from looks that had only some. They speak for the other tasks only if the order
    /// was shuffled, which pooled data cannot promise. So they lapse after a round, and until then
    /// count only where a one-look test of all the data agrees.
    partial: [f64; 2],
}

impl Evidence {
    pub fn new(tasks: usize, level: Level) -> Self {
        Self {
            tasks,
            level,
            record: Record::default(),
            pairs: 0,
            next_look: 0,
            pairs_since_new_task: 0,
            complete: NOTHING_RULED_OUT,
            partial: NOTHING_RULED_OUT,
        }
    }

    pub fn add(&mut self, pair: Pair) {
        self.pairs_since_new_task += 1;
        if !self.record.has_seen(pair.task) {
            self.partial = overlap(self.partial, self.complete);
            self.complete = NOTHING_RULED_OUT;
            self.pairs_since_new_task = 0;
        } else if self.pairs_since_new_task >= self.tasks {
            self.partial = NOTHING_RULED_OUT;
        }
        self.record.add(pair);
        self.pairs += 1;
        if self.pairs <= DENSE_LOOKS || self.pairs >= self.next_look {
            self.next_look = self.pairs + self.pairs / GROWTH_BETWEEN_LOOKS;
            let (sample, [low, high]) = (self.record.sample(), self.complete);
            self.complete = [self.raised(low, &sample), -self.raised(-high, &sample.mirrored())];
        }
    }

    /// The present look, narrowed by earlier ones if it has no verdict and together they do.
    pub fn estimate(&self) -> Estimate {
        let sample = self.record.sample();
        let now = betting::estimate(&sample, self.level);
        if now.is_settled() {
            return now;
        }
        let with_complete = self.narrowed(now, self.complete);
        if with_complete.is_settled() {
            return with_complete;
        }
        let with_all = self.narrowed(with_complete, self.partial);
        let is_borne_out = || one_look(&sample, self.level).verdict == with_all.verdict;
        if with_all.is_settled() && is_borne_out() { with_all } else { now }
    }

    /// [`Self::estimate`] once the looks have reached a verdict. Until then it is cheap.
    pub fn settled(&self) -> Option<Estimate> {
        let may_be_settled = [self.complete, overlap(self.complete, self.partial)]
            .iter()
            .any(|&bounds| Estimate::new(0.0, bounds, self.level).is_settled());
        may_be_settled.then(|| self.estimate()).filter(Estimate::is_settled)
    }

    /// Searches for a new lower bound only when it has passed a point that a verdict turns on.
    fn raised(&self, low: f64, sample: &Sample) -> f64 {
        let next = [-self.level.margin, 0.0].into_iter().find(|&point| point >= low);
        match next {
            Some(point) if betting::shows_above(sample, point, self.level) => {
                betting::lower_bound(sample, self.level)
            }
            _ => low,
        }
    }

    /// An old bound never pushes the present estimate out of its own interval.
    fn narrowed(&self, estimate: Estimate, bounds: [f64; 2]) -> Estimate {
        let (difference, [low, high]) = (estimate.difference, overlap(estimate.interval, bounds));
        Estimate::new(difference, [low.min(difference), high.max(difference)], self.level)
    }
}

fn overlap(one: [f64; 2], other: [f64; 2]) -> [f64; 2] {
    [one[0].max(other[0]), one[1].min(other[1])]
}
