//! The files of a mined task.

use std::{fs, path::Path};

use anyhow::{Context, Result};
use serde_json::json;
use thunderjar_common::{ids::TaskId, measurement::ReportKind, result::TestReport, words::some_of};
use thunderjar_worker::{JUNIT, with_proof};

use super::screening::Candidate;
use crate::config::{CHECK_FILE, SETTINGS_FILE, TASKS_FOLDER, TEXT_FILE};

const WORDS_IN_ID: usize = 5;

pub struct Folder<'a> {
    pub id: TaskId,
    pub candidate: &'a Candidate,
    pub text: String,
    /// The command that runs all of the project's tests.
    suite: &'a str,
    /// How those went with the solution in place, if some failed.
    pub with_solution: Option<TestReport>,
}

impl<'a> Folder<'a> {
    pub fn new(candidate: &'a Candidate, text: String, suite: &'a str) -> Result<Self> {
        let first_line = text.lines().next().unwrap_or_default().to_lowercase();
        let words = first_line
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| (1..20).contains(&word.len()));
        let id =
            Vec::from_iter(words.take(WORDS_IN_ID).chain([candidate.solution.short()])).join("-");
        Ok(Self { id: id.parse()?, candidate, text, suite, with_solution: None })
    }

    /// Writes it below `root`, in place of any earlier version.
    pub fn write(&self, root: &Path) -> Result<()> {
        let (command, report) = with_proof(self.suite);
        let tests = some_of(&self.candidate.test_files, 10).replace(char::is_control, " ");
        let script = format!(
            "#!/bin/sh\n# Runs every test. The solution's version of these is put in place first:\n# {tests}\n{}\n",
            command.replace(JUNIT, "\"$THUNDERJAR_JUNIT\"")
        );
        let mut settings =
            json!({ "commitHash": self.candidate.base, "solution": self.candidate.solution });
        if let Some(report) = report {
            settings["check"] = json!({ "report": report });
        }
        if let Some(tests) = &self.with_solution {
            settings["check"]["knownFailures"] = json!(tests.failed_names);
            // A file that fails to load may be missing from such a report, and the exit code no
            // longer tells. The other kinds show it, and count tests that only the solution has.
            if report == Some(ReportKind::Junit) {
                settings["check"]["minPassed"] = tests.passed.into();
            }
        }

        let folder = root.join(TASKS_FOLDER).join(self.id.as_str());
        let files = [
            (SETTINGS_FILE, toml::to_string_pretty(&settings)?),
            (CHECK_FILE, script),
            (TEXT_FILE, format!("{}\n", self.text)),
        ];
        fs::create_dir_all(&folder)
            .and_then(|()| {
                files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))
            })
            .with_context(|| format!("cannot write {}; check its permissions", folder.display()))
    }
}
