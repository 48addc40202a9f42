//! The copy of each result under `bench/results/`.

use std::{
    collections::HashSet,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::Context;
use thunderjar_common::{
    durable::if_found,
    ids::ResultId,
    result::{Outcome, RunResult},
};

use crate::plan::RESULTS_FOLDER;

pub struct ResultFiles(PathBuf);

impl ResultFiles {
    pub fn create(root: &Path) -> anyhow::Result<Self> {
        let folder = root.join(RESULTS_FOLDER);
        let ignore_file = folder.join(".gitignore");
        fs::create_dir_all(&folder)
            .and_then(
                |()| if ignore_file.exists() { Ok(()) } else { fs::write(ignore_file, "*\n") },
            )
            .context("cannot create bench/results; check its permissions")?;
        Ok(Self(folder))
    }

    /// Removes every copy of these results from the checkout at `root`, and returns how many.
    pub fn remove(root: &Path, ids: &[ResultId]) -> io::Result<usize> {
        let endings: HashSet<_> = ids.iter().map(|id| format!("{id}.json")).collect();
        let mut removed = 0;
        for entry in if_found(fs::read_dir(root.join(RESULTS_FOLDER)))?.into_iter().flatten() {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            if name.match_indices('-').any(|(at, _)| endings.contains(&name[at + 1..])) {
                fs::remove_file(entry.path())?;
                removed += 1;
            }
        }
        Ok(removed)
    }

    /// The id keeps apart runs that start in the same second.
    pub fn save(&self, result: &RunResult) -> io::Result<()> {
        let variables = &result.variables;
        let names = [
            result.experiment_id.as_str(),
            variables.prompt.as_str(),
            variables.model.as_str(),
            variables.harness.as_str(),
        ];
        let time =
            humantime::format_rfc3339_seconds(result.run_at).to_string().replace([':', '-'], "");
        let path =
            self.0.join(format!("{}-{time}-{}.json", names.map(portable).join("--"), result.id));
        if result.outcome == Outcome::Cancelled {
            return Ok(());
        }
        fs::write(path, serde_json::to_string_pretty(result)? + "\n")
    }
}

/// A part of a file name that every system accepts, and that hides no file.
fn portable(name: &str) -> String {
    let keep = |(index, c): (usize, char)| {
        if c.is_ascii_alphanumeric() || index > 0 && matches!(c, '.' | '-') { c } else { '_' }
    };
    name.chars().enumerate().map(keep).take(48).collect()
}
