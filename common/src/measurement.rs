//! What grades a run: the definition that the user wrote, and the check that it stands for.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thunderjar_proto::Wire;

use crate::{
    ids::BlobId,
    paths::{PathGlob, RepoPath},
    plan::Asset,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Wire)]
#[serde(rename_all = "camelCase")]
#[schemars(inline)]
pub enum MeasurementKind {
    Command,
    FileCreated,
    FileExists,
    Grep,
    #[serde(rename = "correctness-test")]
    CorrectnessTest,

    Check,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Wire)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum Expect {
    Absent,
    Present,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Wire)]
#[serde(rename_all = "kebab-case")]
#[schemars(inline)]
pub enum GrepScope {
    Worktree,
    ChangedFiles,
    #[default]
    AddedLines,
}

/// How a test runner tells which tests passed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, Wire)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum ReportKind {
    Junit,
    Cargo,
    Go,
    Mocha,
    Jest,
    Rspec,
    Maven,
    Gradle,
    Nextest,
}

/// One thing that a run must get right. Each key names the types that take it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema, Wire)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[schemars(rename = "Measurement")]
pub struct Definition {
    /// What to check. `check` is a hidden script, such as a task folder's check.sh.
    #[serde(rename = "type")]
    pub kind: MeasurementKind,
    /// `command`: what `sh -c` runs in the worktree.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    /// `command`: the exit code that passes. Default: 0.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect_exit_code: Option<u8>,
    /// `fileCreated`, `fileExists`: the file. `check`: the script.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<RepoPath>,
    /// `fileCreated`, `fileExists`: passes if any file matches. `grep`: the files to search.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub glob: Option<PathGlob>,
    /// `grep`: a regular expression, matched against one line at a time.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schemars(extend("tsType" = "string | RegExp"))]
    pub pattern: Option<String>,
    /// `grep`: take `pattern` as plain text.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub literal: Option<bool>,
    /// `grep`: whether the pattern must be found or must not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<Expect>,
    /// `grep`: which lines to search. Default: `added-lines`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<GrepScope>,
    /// `correctness-test`: the hidden test file, in your checkout.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template_path: Option<RepoPath>,
    /// `correctness-test`: where it goes. Default: its path less the `templates/` folder.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<RepoPath>,
    /// `check`: also require that a test passed and none failed. For `junit`, the script writes
    /// its report to `$THUNDERJAR_JUNIT`; `go` needs `go test -json`. Default: that of the runner
    /// that the script ends with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub report: Option<ReportKind>,
    /// `check`, with `report`: the tests that may fail.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub known_failures: Option<Vec<String>>,
    /// `command`, `correctness-test`, `check`: its deadline. Default: `timeouts.measurement`.
    #[serde(default, with = "humantime_serde", skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub timeout: Option<Duration>,
}

impl Definition {
    /// Where a correctness test's template goes: by default, its path less its `templates/` folder.
    pub fn template_destination(&self) -> Option<RepoPath> {
        let mut parts: Vec<_> = self.template_path.as_ref()?.as_str().split('/').collect();
        if let Some(folder) = parts[..parts.len() - 1].iter().position(|part| *part == "templates")
        {
            parts.remove(folder);
        }
        self.destination.clone().or_else(|| parts.join("/").parse().ok())
    }

    /// The file that exists only to grade. A template that is its own destination is one of the
    /// project's ordinary tests, and the base's version of it stays.
    pub fn hidden_source(&self) -> Option<&RepoPath> {
        let template = self
            .template_path
            .as_ref()
            .filter(|&path| Some(path) != self.template_destination().as_ref());
        template.or(self.path.as_ref().filter(|_| self.kind == MeasurementKind::Check))
    }

    pub fn bare(kind: MeasurementKind) -> Self {
        Self {
            kind,
            run: None,
            expect_exit_code: None,
            path: None,
            glob: None,
            pattern: None,
            literal: None,
            expect: None,
            scope: None,
            template_path: None,
            destination: None,
            report: None,
            known_failures: None,

            timeout: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
pub struct Measurement {
    pub definition: Definition,
    pub check: Check,
}

#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Check {
    Command {
        run: String,
        exit_code: u8,
    },
    FileCreated(FileTarget),
    FileExists(FileTarget),
    Grep(Grep),
    /// `runner` is the config's `testRunner`, with its placeholders still in it.
    CorrectnessTest {
        runner: String,
        template: Asset,
    },
    /// `files` is the whole task folder, `script` included.
    Script {
        script: RepoPath,
        files: Vec<Asset>,
        /// Without it, the exit code alone is the grade.
        suite: Option<Suite>,
    },
}

/// What a test runner's report must show.
#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub struct Suite {
    pub report: ReportKind,
    pub known_failures: Vec<String>,
    /// The hidden file that names the tests that must pass, one a line.
    pub must_pass: Option<BlobId>,
    /// Whether the result names the tests that passed, from which such a file is made.
    pub lists_passed: bool,
}

impl Suite {
    pub fn with_no_failure(report: ReportKind) -> Self {
        Self { report, known_failures: Vec::new(), must_pass: None, lists_passed: false }
    }
}

impl Check {
    pub fn is_hidden(&self) -> bool {
        matches!(self, Self::CorrectnessTest { .. } | Self::Script { .. })
    }

    /// The files that are put in place for this check alone.
    pub fn hidden_files(&self) -> &[Asset] {
        match self {
            Self::CorrectnessTest { template, .. } => std::slice::from_ref(template),
            Self::Script { files, .. } => files,
            _ => &[],
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
#[serde(rename_all = "camelCase")]
pub enum FileTarget {
    Path(RepoPath),
    Glob(PathGlob),
}

#[derive(Clone, Debug, Serialize, Deserialize, Wire)]
pub struct Grep {
    pub glob: PathGlob,
    /// In the syntax of the `regex` crate, matched against one line at a time.
    pub regex: String,
    pub expect: Expect,
    pub scope: GrepScope,
}
