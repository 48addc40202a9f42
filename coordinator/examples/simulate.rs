//! Measures the verdicts' error rates and run counts, and exits with 1 if a target is missed.
//!
//! `cargo run --release -p thunderjar-coordinator --example simulate [SECTION]`

mod simulation {
    pub mod fixed_plans;
    pub mod fleet;
    pub mod pooled;
    pub mod report;
    pub mod until_settled;
    pub mod world;
}

use std::process::ExitCode;

use simulation::{fixed_plans, pooled, report::Scorecard, until_settled};

type Section = (&'static str, fn(&mut Scorecard));

const SECTIONS: [Section; 3] = [
    ("until-settled", until_settled::measure),
    ("fixed", fixed_plans::measure),
    ("pooled", pooled::measure),
];

fn main() -> ExitCode {
    let only = std::env::args().nth(1);
    let chosen = |(name, _): &Section| only.as_ref().is_none_or(|only| only == name);
    if !SECTIONS.iter().any(chosen) {
        eprintln!("usage: simulate [{}]", SECTIONS.map(|(name, _)| name).join(" | "));
        return ExitCode::from(2);
    }
    let mut report = Scorecard::default();
    SECTIONS.into_iter().filter(chosen).for_each(|(_, measure)| measure(&mut report));
    report.finish()
}
