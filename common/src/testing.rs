//! What the tests of several crates share.

/// The seeds of a property test. `THUNDERJAR_SEEDS` asks for more than the `usual` number.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    let asked = std::env::var("THUNDERJAR_SEEDS");
    0..asked.map_or(usual, |seeds| seeds.parse().expect("THUNDERJAR_SEEDS is a number"))
}
