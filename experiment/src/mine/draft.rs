//! A mined task, before and as it is written.

use super::{
    hidden_files::hidden_files,
    refresh::{MINED_MARK, Renewal},
};
use crate::plan::{ChangedFile, Solution, package_at};
use serde_json::Map;
use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
};
use thunderjar_common::durable::if_found;

use anyhow::{Context, Result};
use git2::Repository;
use serde_json::{Value, json};
use thunderjar_common::{
    ids::TaskId,
    paths::RepoPath,
    plan::Task,
    result::TestReport,
    test_names::multiset_difference,
    toolchains::{JUNIT, with_test_report},
};

use super::{
    must_pass::{inline_must_pass, must_pass},
    screening::Candidate,
};
use crate::{
    config::{CHECK_FILE, MUST_PASS_FILE, SETTINGS_FILE, TASKS_FOLDER, TEXT_FILE, task_in_folder},
    plan::PlanTemplate,
};

const WORDS_IN_ID: usize = 5;

pub struct Draft<'a> {
    pub id: TaskId,
    pub candidate: &'a Candidate,
    pub solution: Solution<'a>,
    pub text: String,
    /// The command that runs all of the project's tests.
    suite: &'a str,
    /// The base's package.json, whose scripts that command may call.
    package: Value,
    hidden_files: Vec<String>,
    /// By source file.
    inline_tests: BTreeMap<PathBuf, String>,
    /// What else the task's settings hold, if it is one that is being renewed.
    own_settings: Map<String, Value>,
    pub known_failures: Vec<String>,
    pub must_pass: Vec<String>,
}

impl<'a> Draft<'a> {
    pub fn new(
        repo: &Repository,
        candidate: &'a Candidate,
        solution: Solution<'a>,
        files: &[ChangedFile],
        text: String,
        suite: &'a str,
    ) -> Result<Self> {
        let first_line = text.lines().next().unwrap_or_default().to_lowercase();
        let words = first_line
            .split(|c: char| !c.is_ascii_alphanumeric())
            .filter(|word| (1..20).contains(&word.len()));
        let id =
            Vec::from_iter(words.take(WORDS_IN_ID).chain([candidate.solution.short()])).join("-");
        Ok(Self {
            id: id.parse()?,
            candidate,
            text,
            suite,
            package: package_at(repo, &candidate.base),
            hidden_files: hidden_files(repo, &solution)?.iter().map(|path| as_glob(path)).collect(),
            inline_tests: files
                .iter()
                .filter_map(|it| Some((it.path.clone(), it.new_inline_tests()?)))
                .collect(),
            solution,
            own_settings: Map::new(),
            known_failures: Vec::new(),
            must_pass: Vec::new(),
        })
    }

    /// Takes note of how the tests went with the solution in place. A test that fails even so is no
    /// part of the task. Returns false if too many failed for that.
    pub fn learn(
        &mut self,
        repo: &Repository,
        first: &TestReport,
        second: &TestReport,
    ) -> Result<bool> {
        self.must_pass =
            must_pass(repo, &self.solution, [&first.passed_names, &second.passed_names])?;
        self.must_pass.extend(inline_must_pass(
            &self.inline_tests,
            [&first.passed_in_source, &second.passed_in_source],
        ));
        let also_failed = multiset_difference(
            second.failed_names.iter().map(String::as_str),
            &first.failed_names,
        );
        self.known_failures = first.failed_names.clone();
        self.known_failures.extend(also_failed.into_iter().map(str::to_owned));
        // A test that failed once may do so again, so nothing is asked of it.
        self.must_pass.retain(|entry| !self.known_failures.contains(entry));
        Ok([first, second].iter().all(|tests| {
            !tests.broke_off
                && tests.passed > tests.failed
                && tests.failed == tests.failed_names.len()
        }))
    }

    /// Takes the place of a task that is there. Its text was not written for other inline tests than it has.
    pub fn renew(&mut self, Renewal { id, settings, .. }: &Renewal) {
        let listed = settings.get("inlineTests").and_then(Value::as_array);
        self.inline_tests.retain(|path, _| listed.is_some_and(|all| all.contains(&json!(path))));
        (self.id, self.own_settings) = (id.clone(), settings.clone());
    }

    pub fn has_report(&self) -> bool {
        with_test_report(self.suite, &self.package).1.is_some()
    }

    fn folder(&self) -> Result<RepoPath> {
        Ok(format!("{TASKS_FOLDER}/{}", self.id).parse()?)
    }

    fn settings(&self) -> Value {
        let mut settings = json!({
            "commitHash": self.candidate.base,
            "solution": self.candidate.solution,
            "hiddenFiles": self.hidden_files,
        });
        if !self.inline_tests.is_empty() {
            settings["inlineTests"] = json!(Vec::from_iter(self.inline_tests.keys()));
        }
        self.own_settings.iter().for_each(|(key, value)| settings[key] = value.clone());
        if let Some(report) = with_test_report(self.suite, &self.package).1 {
            settings["check"]["report"] = json!(report);
        }
        if !self.known_failures.is_empty() {
            settings["check"]["knownFailures"] = json!(self.known_failures);
        }
        settings
    }

    /// The folder's files, by name.
    fn files(&self) -> Result<Vec<(&'static str, String)>> {
        let (command, _) = with_test_report(self.suite, &self.package);
        let script = format!(
            "#!/bin/sh\n{MINED_MARK}, with the solution's version of the `hiddenFiles` in place.\n{}\n",
            command.replace(JUNIT, "\"$THUNDERJAR_JUNIT\"")
        );
        let mut files = vec![
            (SETTINGS_FILE, toml::to_string_pretty(&self.settings())?),
            (CHECK_FILE, script),
            (TEXT_FILE, format!("{}\n", self.text)),
        ];
        files.extend(
            (!self.must_pass.is_empty())
                .then(|| (MUST_PASS_FILE, self.must_pass.join("\n") + "\n")),
        );
        Ok(files)
    }

    /// The task that `run` will find once the folder is written.
    pub fn freeze(&self, template: &mut PlanTemplate) -> Result<Task> {
        let folder = self.folder()?;
        template.assets.hold_folder(&folder, &self.files()?)?;
        let config = task_in_folder(folder, serde_json::from_value(self.settings())?)?;
        Ok(template.task(&self.id, &config, None)?.0)
    }

    /// Writes it below `root`, in place of any earlier version.
    pub fn write(&self, root: &Path) -> Result<()> {
        let (folder, files) = (root.join(self.folder()?.as_path()), self.files()?);
        if_found(fs::remove_file(folder.join(MUST_PASS_FILE)))?;
        fs::create_dir_all(&folder)
            .and_then(|()| {
                files.iter().try_for_each(|(name, text)| fs::write(folder.join(name), text))
            })
            .with_context(|| format!("cannot write {}; check its permissions", folder.display()))
    }
}

/// A route such as `[id].test.ts` must stand for itself.
fn as_glob(path: &Path) -> String {
    globset::escape(&path.to_string_lossy())
}
