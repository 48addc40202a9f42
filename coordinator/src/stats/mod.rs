//! Pass rates, verdicts and the stopping rule, all pure. `docs/verdicts.md` has the method.

mod across;
mod anytime;
mod best;
mod betting;
mod bisect;
mod bounded_mean;
mod evidence;
mod fixed;
mod power;
mod rate_interval;
mod record;
mod rounds;
mod sample;
mod settler;
mod tally;
#[cfg(test)]
mod testing;
mod verdict;

pub use across::across_tasks;
pub use anytime::anytime;
pub use best::could_be_best;
pub use fixed::fixed_sample;
pub use power::detectable_difference;
pub use rate_interval::pass_rate_interval;
pub use record::Pair;
pub use rounds::shuffled_round;
pub use settler::Settler;
pub use tally::{Tally, pass_at_k, pass_hat_k, pass_rate};
pub use verdict::{Estimate, Level, Verdict};
