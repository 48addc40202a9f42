//! The tests that a task brings, as against the old ones that run beside them.

use std::{fs, path::Path};

use anyhow::Result;
use thunderjar_common::{
    measurement::Check,
    test_names::{endings, without_parameters},
    written::Written,
};

use super::Grading;

/// What a test says that skips or excuses itself.
const WORDS_FOR_SKIPPING: [&str; 8] =
    ["skip", "xfail", "todo", "pending", "ignore", "disabled", "assum", "expectedfailure"];

pub struct NewTests<'a> {
    /// Each hidden file, and what it has that the baseline's version lacks.
    files: Vec<(&'a Path, Written)>,
    pub may_skip: bool,
}

impl<'a> NewTests<'a> {
    pub(super) fn of(grading: &Grading<'_, 'a>) -> Result<Self> {
        let (attempt, task) = (&*grading.attempt, &grading.attempt.spec.task);
        let templates =
            task.measurements.iter().filter_map(|measurement| match &measurement.check {
                Check::CorrectnessTest { template, .. } => Some(template),
                _ => None,
            });
        let (mut files, mut may_skip) = (Vec::new(), false);
        for asset in templates.chain(&task.solution_tests) {
            let path = asset.path.as_path();
            let written = Written::of(&fs::read(attempt.host.assets.path(&asset.blob))?);
            let says_skip = |name: &String| {
                let name = name.to_lowercase();
                name == "xit" || WORDS_FOR_SKIPPING.iter().any(|word| name.contains(word))
            };
            may_skip |= written.names.iter().any(says_skip);
            files.push((path, written.since(&Written::of(&grading.in_baseline(path)))));
        }
        Ok(Self { files, may_skip })
    }

    pub fn has(&self, id: &str) -> bool {
        let id = without_parameters(id);
        let function = id.split_once(' ').map_or(id, |(_, name)| name).rsplit("::").next();
        self.files.iter().any(|(path, new)| {
            let stem = path.file_stem().unwrap_or_default().to_string_lossy();
            // A Go test is known by its package, and not by its file.
            let is_from_file = id.contains(&*stem) || path.extension().is_some_and(|it| it == "go");
            is_from_file
                && (function.is_some_and(|name| new.names.contains(name))
                    || endings(id).any(|title| new.quoted.contains(title)))
        })
    }
}
