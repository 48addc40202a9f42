//! The table of figures, each held to its target.

use std::process::ExitCode;

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    None,
}

pub const RARELY: Target = Target::AtMost(0.05);
pub const NEARLY_ALWAYS: Target = Target::AtLeast(0.95);

#[derive(Default)]
pub struct Scorecard {
    missed: u32,
}

impl Scorecard {
    pub fn heading(&self, title: &str, experiments: u32) {
        println!("\n{title} ({experiments} experiments a row)");
    }

    pub fn share(&mut self, label: &str, share: f64, target: Target) {
        self.row(label, share, target, |share| format!("{:.1}%", 100.0 * share));
    }

    pub fn pairs(&mut self, label: &str, pairs: f64, target: Target) {
        self.row(label, pairs, target, |pairs| format!("{pairs:.1}"));
    }

    fn row(&mut self, label: &str, figure: f64, target: Target, show: fn(f64) -> String) {
        let (met, goal) = match target {
            Target::AtMost(limit) => (figure <= limit, format!("at most {}", show(limit))),
            Target::AtLeast(limit) => (figure >= limit, format!("at least {}", show(limit))),
            Target::None => (true, String::new()),
        };
        self.missed += u32::from(!met);
        let flag = if met { "" } else { "  MISSED" };
        println!("{}", format!("  {label:<66} {:>7}  {goal}{flag}", show(figure)).trim_end());
    }

    pub fn finish(self) -> ExitCode {
        println!("\nTargets missed: {}", self.missed);
        if self.missed == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE }
    }
}
