//! What measurements are called.

use console::style;
use thunderjar_common::{
    measurement::{Definition, Expect, MeasurementKind},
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
        MeasurementKind::Command => {
            format!("command: {}", definition.run.as_deref().unwrap_or_default())
        }
        MeasurementKind::FileCreated => format!("fileCreated: {}", target(definition)),
        MeasurementKind::FileExists => format!("fileExists: {}", target(definition)),
        MeasurementKind::Grep => {
            let expect = definition
                .expect
                .map_or("", |expect| if expect == Expect::Absent { "absent " } else { "present " });
            format!("grep {expect}'{pattern}' in {}", target(definition))
        }
        MeasurementKind::CorrectnessTest => "correctness-test".to_owned(),
        MeasurementKind::Check => short_label(definition),
    }
}

fn short_label(definition: &Definition) -> String {
    let target = target(definition);
    let name = target.rsplit('/').next().unwrap_or_default();
    let pattern = definition.pattern.as_deref().unwrap_or_default();
    match definition.kind {
        MeasurementKind::Command => definition.run.clone().unwrap_or_default(),
        MeasurementKind::FileCreated => format!("fileCreated {name}"),
        MeasurementKind::FileExists => format!("fileExists {name}"),
        MeasurementKind::Grep if definition.expect == Some(Expect::Absent) => {
            format!("grep: no '{pattern}'")
        }
        MeasurementKind::Grep => format!("grep: '{pattern}'"),
        MeasurementKind::CorrectnessTest => long_label(definition),
        MeasurementKind::Check => name.to_owned(),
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
