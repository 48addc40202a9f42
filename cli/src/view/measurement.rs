//! What measurements are called.

use console::style;
use thunderjar_common::{
    measurement::{Definition, Expect, Kind},
    result::Mark,
};

pub fn mark(mark: Mark) -> String {
    match mark {
        Mark::Pass => style("✓").green().to_string(),
        Mark::Fail => style("✗").red().to_string(),
        Mark::Skipped => style("—").dim().to_string(),
    }
}

fn target(definition: &Definition) -> String {
    let glob = || definition.glob.as_ref().map(ToString::to_string);
    definition.path.as_ref().map(ToString::to_string).or_else(glob).unwrap_or_default()
}

/// As in a run's report.
pub fn long_label(definition: &Definition) -> String {
    let pattern = definition.pattern.as_deref().unwrap_or_default();
    match definition.kind {
        Kind::Command => format!("command: {}", definition.run.as_deref().unwrap_or_default()),
        Kind::FileCreated => format!("fileCreated: {}", target(definition)),
        Kind::FileExists => format!("fileExists: {}", target(definition)),
        Kind::Grep => {
            let expect = definition
                .expect
                .map_or("", |expect| if expect == Expect::Absent { "absent " } else { "present " });
            format!("grep {expect}'{pattern}' in {}", target(definition))
        }
        Kind::CorrectnessTest => "correctness-test".to_owned(),
        Kind::Check => short_label(definition),
    }
}

fn short_label(definition: &Definition) -> String {
    let target = target(definition);
    let name = target.rsplit('/').next().unwrap_or_default();
    let pattern = definition.pattern.as_deref().unwrap_or_default();
    match definition.kind {
        Kind::Command => definition.run.clone().unwrap_or_default(),
        Kind::FileCreated => format!("fileCreated {name}"),
        Kind::FileExists => format!("fileExists {name}"),
        Kind::Grep if definition.expect == Some(Expect::Absent) => format!("grep: no '{pattern}'"),
        Kind::Grep => format!("grep: '{pattern}'"),
        Kind::CorrectnessTest => long_label(definition),
        Kind::Check => name.to_owned(),
    }
}

/// As in the compare view: short, unless two would then read the same.
pub fn short_labels(definitions: &[Definition]) -> Vec<String> {
    let short: Vec<_> = definitions.iter().map(short_label).collect();
    let label = |(definition, own): (&Definition, &String)| match &definition.template_path {
        _ if short.iter().filter(|label| *label == own).count() == 1 => own.clone(),
        Some(template) => {
            format!("{own} {}", template.as_str().rsplit('/').next().unwrap_or_default())
        }
        None => long_label(definition),
    };
    definitions.iter().zip(&short).map(label).collect()
}
