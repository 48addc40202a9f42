//! Root finding for conditions that switch once.

/// Narrows a range of length 2 to about 2e-12.
const STEPS: u32 = 40;

/// The farthest point from `start` towards `end` at which `holds`, or `start` if there is none.
pub(super) fn last_where(mut start: f64, mut end: f64, holds: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..STEPS {
        let middle = start.midpoint(end);
        if holds(middle) {
            start = middle;
        } else {
            end = middle;
        }
    }
    start
}
