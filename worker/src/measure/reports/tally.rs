//! What a runner has reported.

use std::collections::HashSet;

use thunderjar_common::words::clip;

const IDS_KEPT: usize = 200_000;
const ID_BYTES: usize = 400;

#[derive(Clone, Copy, PartialEq)]
pub enum Status {
    Passed,
    /// A unit test or a doctest. Another solution need not have it, so its id is kept apart.
    PassedInSource,
    Failed,
    /// Or excused, as an expected failure is.
    Skipped,
}

#[derive(Default)]
pub struct Tests {
    pub passed: usize,
    pub failed: usize,
    pub passed_ids: Vec<String>,
    pub source_ids: Vec<String>,
    pub failed_ids: Vec<String>,
    pub skipped_ids: Vec<String>,
    /// Suites or tests that began and gave no result.
    pub unfinished: usize,
    /// The run's folders, which differ between slots, and what stands for each in an id.
    pub(super) folders: Vec<(String, &'static str)>,
}

impl Tests {
    /// `place` is its file, class or package.
    pub(super) fn add(&mut self, place: &str, name: &str, status: Status) {
        self.passed += usize::from(matches!(status, Status::Passed | Status::PassedInSource));
        self.failed += usize::from(status == Status::Failed);
        let id = self.id(place, name);
        let ids = match status {
            Status::Passed => &mut self.passed_ids,
            Status::PassedInSource => &mut self.source_ids,
            Status::Failed => &mut self.failed_ids,
            Status::Skipped => &mut self.skipped_ids,
        };
        ids.extend((ids.len() < IDS_KEPT).then_some(id));
    }

    fn id(&self, place: &str, name: &str) -> String {
        let id = console::strip_ansi_codes(&format!("{place} {name}")).into_owned();
        let id = self.folders.iter().fold(id, |id, (folder, short)| id.replace(folder, short));
        let words =
            id.trim_start_matches("./").split(|c: char| c.is_whitespace() || c.is_control());
        clip(&Vec::from_iter(words.filter(|word| !word.is_empty())).join(" "), ID_BYTES)
    }

    /// A plug-in that retries a test reports each earlier try as a pass.
    pub(super) fn drop_retries(&mut self) {
        let ended_badly: HashSet<_> = self.failed_ids.iter().chain(&self.skipped_ids).collect();
        self.passed -= self.passed_ids.extract_if(.., |id| ended_badly.contains(id)).count();
    }
}

#[cfg(test)]
impl Tests {
    pub(super) fn summary(&self) -> String {
        let Self { passed, passed_ids, failed_ids, skipped_ids, unfinished, .. } = self;
        format!("{passed} {passed_ids:?} {failed_ids:?} {skipped_ids:?} {unfinished}")
    }
}
