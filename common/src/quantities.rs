//! The amounts of time and money that make sense, wherever a user gives one.

use std::time::Duration;

use anyhow::{Result, ensure};

const SHORTEST_DEADLINE: Duration = Duration::from_millis(100);
const LONGEST_DEADLINE: Duration = Duration::from_hours(7 * 24);

pub fn check_deadline(deadline: Duration) -> Result<()> {
    let given = humantime::format_duration(deadline);
    ensure!(
        deadline >= SHORTEST_DEADLINE,
        "nothing finishes in {given}; use a duration such as \"30m\""
    );
    ensure!(
        deadline <= LONGEST_DEADLINE,
        "{given} is longer than the limit of 7 days; use a duration such as \"30m\" (\"m\" is minutes and \"M\" is months)"
    );
    Ok(())
}

pub fn check_dollars(amount: f64) -> Result<()> {
    ensure!(is_plausible(amount), "give an amount of dollars that is not negative or absurd");
    Ok(())
}

/// For dollars and for seconds. Sums of such figures stay finite.
pub(crate) fn is_plausible(figure: f64) -> bool {
    (0.0..1e12).contains(&figure)
}
