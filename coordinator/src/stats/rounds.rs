//! The order in which tasks are dispatched.

/// Round `round`'s order of the tasks `0..tasks`. Draw `d` is task
/// `shuffled_round(seed, d / tasks, tasks)[d % tasks]`, for all arms together.
///
/// Stored batches resume from their seed, so this must never change. That is why the generator is
/// spelled out here and not taken from a library.
pub fn shuffled_round(seed: u64, round: u32, tasks: usize) -> Vec<usize> {
    let stream = split_mix(split_mix(seed, 0), u64::from(round));
    let mut order: Vec<usize> = (0..tasks).collect();
    order.sort_by_cached_key(|&task| split_mix(stream, task as u64));
    order
}

/// Output number `index` of SplitMix64 started at `seed`.
fn split_mix(seed: u64, index: u64) -> u64 {
    let state = seed.wrapping_add((index + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let mixed = (state ^ (state >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    mixed ^ (mixed >> 31)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored batches depend on these very orders.
    #[test]
    fn the_order_never_changes() {
        assert_eq!(shuffled_round(0, 0, 8), [0, 7, 2, 5, 4, 6, 3, 1]);
        assert_eq!(shuffled_round(42, 0, 8), [6, 2, 5, 7, 0, 4, 3, 1]);
        assert_eq!(shuffled_round(42, 1, 8), [0, 3, 6, 5, 2, 7, 1, 4]);
        assert_eq!(shuffled_round(u64::MAX, u32::MAX, 8), [7, 3, 0, 4, 6, 2, 5, 1]);
        assert!(shuffled_round(1, 1, 0).is_empty());
    }

    #[test]
    fn every_order_is_as_likely_as_any_other() {
        let mut counts = std::collections::BTreeMap::<_, u32>::new();
        (0..6000).for_each(|round| *counts.entry(shuffled_round(9, round, 3)).or_default() += 1);
        assert_eq!(counts.len(), 6);
        assert!(counts.values().all(|count| (900..1100).contains(count)), "{counts:?}");
    }
}
