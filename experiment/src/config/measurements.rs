//! Turns a measurement's definition into the check that it stands for.

use anyhow::Result;
use thunderjar_common::{
    measurement::{Check, Definition, FileTarget, Grep, MeasurementKind, Suite},
    paths::RepoPath,
    plan::Asset,
};

use super::{KeyPath, MUST_PASS_FILE, check::check_deadline};

/// `sh` reports a death by signal as one of these, and a signal never satisfies a measurement.
const SIGNAL_CODES: std::ops::RangeInclusive<u8> = 129..=192;

/// Where a check's files come from. Loading a config needs none of them yet.
pub trait Files {
    fn template(&mut self, path: &RepoPath) -> Result<Asset>;
    fn beside_script(&mut self, script: &RepoPath) -> Result<Vec<Asset>>;
}

fn keys_of(kind: MeasurementKind) -> &'static [&'static str] {
    match kind {
        MeasurementKind::Command => &["run", "expectExitCode", "timeout"],
        MeasurementKind::FileCreated | MeasurementKind::FileExists => &["path", "glob"],
        MeasurementKind::Grep => &["glob", "pattern", "literal", "expect", "scope"],
        MeasurementKind::CorrectnessTest => &["templatePath", "destination", "timeout"],
        MeasurementKind::Check => &["path", "report", "knownFailures", "timeout"],
    }
}

pub fn check_of(
    definition: &Definition,
    test_runner: Option<&str>,
    at: &KeyPath,
    files: &mut dyn Files,
) -> Result<Check> {
    let allowed = keys_of(definition.kind);
    let given = serde_json::to_value(definition)?;
    if let Some(key) = given
        .as_object()
        .into_iter()
        .flat_map(|keys| keys.keys())
        .find(|key| *key != "type" && !allowed.contains(&key.as_str()))
    {
        return Err(at.key(key).error(format!(
            "a {} measurement has no such key; its keys are {}",
            given["type"],
            allowed.join(", ")
        )));
    }
    check_deadline(definition.timeout, at.key("timeout"))?;
    let missing = |key: &str| at.error(format!("missing key `{key}`"));
    let target = || match (&definition.path, &definition.glob) {
        (Some(path), None) => Ok(FileTarget::Path(path.clone())),
        (None, Some(glob)) => Ok(FileTarget::Glob(glob.clone())),
        _ => Err(at.error("give either `path` or `glob`")),
    };
    Ok(match definition.kind {
        MeasurementKind::Command => {
            let exit_code = definition.expect_exit_code.unwrap_or(0);
            if SIGNAL_CODES.contains(&exit_code) {
                return Err(at.key("expectExitCode").error(
                    "codes from 129 to 192 stand for signals; test for it inside the command",
                ));
            }
            Check::Command {
                run: definition
                    .run
                    .clone()
                    .filter(|run| !run.trim().is_empty())
                    .ok_or_else(|| missing("run"))?,
                exit_code,
            }
        }
        MeasurementKind::FileCreated => Check::FileCreated(target()?),
        MeasurementKind::FileExists => Check::FileExists(target()?),
        MeasurementKind::Grep => Check::Grep(Grep {
            glob: definition.glob.clone().ok_or_else(|| missing("glob"))?,
            regex: regex_of(
                definition.pattern.as_deref().ok_or_else(|| missing("pattern"))?,
                definition.literal,
                &at.key("pattern"),
            )?,
            expect: definition.expect.ok_or_else(|| missing("expect"))?,
            scope: definition.scope.unwrap_or_default(),
        }),
        MeasurementKind::CorrectnessTest => {
            let source =
                definition.template_path.as_ref().ok_or_else(|| missing("templatePath"))?;
            let runner = test_runner.ok_or_else(|| {
                at.error("a correctness test needs `commands.testRunner`, such as \"bun test\"")
            })?;
            let template =
                files.template(source).map_err(|error| at.key("templatePath").error(error))?;
            let path = definition.template_destination().ok_or_else(|| missing("destination"))?;
            Check::CorrectnessTest {
                runner: runner.to_owned(),
                template: Asset { path, ..template },
            }
        }
        MeasurementKind::Check => {
            let script = definition.path.clone().ok_or_else(|| missing("path"))?;
            let files = files.beside_script(&script).map_err(|error| at.error(error))?;
            let list = script.as_path().with_file_name(MUST_PASS_FILE);
            let must_pass =
                files.iter().find(|file| file.path.as_path() == list).map(|file| file.blob.clone());
            if definition.report.is_none()
                && (definition.known_failures.is_some() || must_pass.is_some())
            {
                return Err(at.error(format!("`knownFailures` and {MUST_PASS_FILE} name tests, so set `report` to say how the runner reports them")));
            }
            let known_failures = definition.known_failures.clone().unwrap_or_default();
            let suite = definition.report.map(|report| Suite {
                known_failures,
                must_pass,
                ..Suite::with_no_failure(report)
            });
            Check::Script { script, files, suite }
        }
    })
}

fn regex_of(pattern: &str, literal: Option<bool>, at: &KeyPath) -> Result<String> {
    if pattern.is_empty() || pattern.contains('\n') {
        return Err(
            at.error("a pattern is matched against one line at a time, so give one line of text")
        );
    }
    if literal == Some(true) || !pattern.contains(|c: char| c.is_ascii_punctuation()) {
        return Ok(regex::escape(pattern));
    }
    let hint = "fix it, or add `literal: true` to search for the text itself";
    regex::bytes::Regex::new(pattern).map_err(|error| {
        let message = error.to_string();
        at.error(format!(
            "{}; {hint}",
            message.lines().last().unwrap_or_default().trim_start_matches("error: ")
        ))
    })?;
    Ok(pattern.to_owned())
}
