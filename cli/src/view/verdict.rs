//! Verdicts in plain words.

use console::style;
use thunderjar_common::{
    comparison::{Comparison, Contrast, Rule, Verdict},
    words::{count, some_of},
};

use super::text::safe;

pub fn points(fraction: f64) -> String {
    count((fraction.abs() * 100.0).round() as u64, "point")
}

pub fn sign(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Better => "▲",
        Verdict::Worse => "▼",
        Verdict::Equivalent => "≈",
        Verdict::Inconclusive => "?",
    }
}

fn range([low, high]: [f64; 2]) -> String {
    format!("{:+.0} to {:+.0}", low * 100.0, high * 100.0)
}

/// What there is to say of one contrast. The text is safe, and may be coloured.
pub struct Finding {
    pub verdict: Verdict,
    /// A sentence without its full stop.
    pub claim: String,
    /// The interval and the rule behind it.
    pub basis: Option<String>,
    /// Sentences on cost and on what more runs could show, each after a space.
    pub advice: String,
    /// The sentence on other tasks.
    pub general: Option<String>,
}

impl Finding {
    fn inconclusive(claim: String) -> Self {
        let verdict = Verdict::Inconclusive;
        Self { verdict, claim, basis: None, advice: String::new(), general: None }
    }

    /// All but the sentence on other tasks.
    pub fn on_these_tasks(&self) -> String {
        let basis = self.basis.as_ref().map(|basis| format!(" ({basis})")).unwrap_or_default();
        format!("{}{basis}.{}", self.claim, self.advice)
    }
}

pub fn findings(comparison: &Comparison, one_run_each: bool) -> Vec<Finding> {
    if one_run_each && !comparison.comparisons.is_empty() {
        return vec![Finding::inconclusive(
            "Verdict: inconclusive. One run each cannot tell arms apart; add --trials".to_owned(),
        )];
    }
    comparison.comparisons.iter().map(|contrast| describe(comparison, contrast)).collect()
}

pub fn contenders(comparison: &Comparison, one_run_each: bool) -> Option<String> {
    let labels = comparison.could_be_best.iter().map(|&arm| safe(&comparison.arms[arm].label));
    (comparison.arms.len() > 2 && !one_run_each)
        .then(|| format!("Could still be best: {}.", some_of(labels, 10)))
}

/// The text is safe, and may be coloured.
pub fn sentences(comparison: &Comparison, one_run_each: bool) -> Vec<String> {
    let lines = |finding: Finding| {
        [Some(finding.on_these_tasks()), finding.general.map(|general| format!("  {general}"))]
    };
    let findings = findings(comparison, one_run_each).into_iter().flat_map(lines).flatten();
    findings.chain(contenders(comparison, one_run_each)).collect()
}

fn describe(comparison: &Comparison, contrast: &Contrast) -> Finding {
    let (baseline, candidate) =
        (&comparison.arms[contrast.baseline], &comparison.arms[contrast.candidate]);
    let (theirs, ours) = (safe(&baseline.label), style(safe(&candidate.label)).bold());
    let Some(difference) = contrast.difference else {
        return Finding::inconclusive(format!(
            "{ours} against {theirs}: inconclusive, since they share no graded task"
        ));
    };
    let tasks = if contrast.shared_tasks == 1 {
        "this task".to_owned()
    } else {
        format!("these {} tasks", contrast.shared_tasks)
    };
    let claim = match contrast.verdict {
        Verdict::Better => format!(
            "{ours} is {} than {theirs} on {tasks}, by {}",
            style("better").green().bold(),
            points(difference)
        ),
        Verdict::Worse => format!(
            "{ours} is {} than {theirs} on {tasks}, by {}",
            style("worse").red().bold(),
            points(difference)
        ),
        Verdict::Equivalent => format!(
            "{ours} is {} to {theirs} on {tasks}, within {}",
            style("equivalent").bold(),
            points(comparison.margin)
        ),
        Verdict::Inconclusive => format!(
            "{ours} against {theirs} is {} on {tasks}, at {:+.0} points",
            style("inconclusive").bold(),
            difference * 100.0
        ),
    };
    let rule =
        if contrast.rule == Rule::FixedSample { "fixed-sample test" } else { "anytime-valid rule" };
    let price = match (candidate.cost_per_run_usd, baseline.cost_per_run_usd) {
        (Some(ours), Some(theirs)) if theirs > 0.0 => {
            format!(" It costs {:.2} times as much a run.", ours / theirs)
        }
        _ => String::new(),
    };
    let withheld = contrast.withheld_verdict.map(|verdict| format!(" It would be {verdict}, but that does not hold with {} counted; mend their cause, and run a new batch.", count(baseline.doubtful + candidate.doubtful, "doubtful run")));
    let reach = match contrast
        .detectable_difference
        .filter(|_| contrast.verdict == Verdict::Inconclusive)
    {
        Some(gap) => format!(
            " This many runs find a gap of {} or more; add trials to find a smaller one.",
            points(gap)
        ),
        None if contrast.verdict == Verdict::Inconclusive => " Add trials.".to_owned(),
        None => String::new(),
    };
    let general = match contrast.general_verdict {
        Verdict::Inconclusive => "inconclusive; only more tasks can settle that".to_owned(),
        verdict => format!("{verdict} ({})", range(contrast.general_interval)),
    };
    Finding {
        verdict: contrast.verdict,
        claim,
        basis: Some(format!("95%: {}; {rule}", range(contrast.interval))),
        advice: price + &withheld.unwrap_or(reach),
        general: Some(format!("On other tasks like these: {general}.")),
    }
}
