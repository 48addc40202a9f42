//! What grades a run: the definition that the user wrote, and the check that it stands for.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    paths::{PathGlob, RepoPath},
    plan::Asset,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Command,
    FileCreated,
    FileExists,
    Grep,
    #[serde(rename = "correctness-test")]
    CorrectnessTest,
    /// A task folder's `check.sh`.
    Check,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Expect {
    Absent,
    Present,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Scope {
    Worktree,
    ChangedFiles,
    #[default]
    AddedLines,
}

/// A measurement as configs and results spell it. Imported results may fill in little of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Definition {
    #[serde(rename = "type")]
    pub kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect_exit_code: Option<u8>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub path: Option<RepoPath>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub glob: Option<PathGlob>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pattern: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub literal: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expect: Option<Expect>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub scope: Option<Scope>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub template_path: Option<RepoPath>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub destination: Option<RepoPath>,
    #[serde(default, with = "humantime_serde", skip_serializing_if = "Option::is_none")]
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
        template.or(self.path.as_ref().filter(|_| self.kind == Kind::Check))
    }

    pub fn bare(kind: Kind) -> Self {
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
            timeout: None,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Measurement {
    pub definition: Definition,
    pub check: Check,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Check {
    Command {
        run: String,
        exit_code: u8,
    },
    FileCreated(Target),
    FileExists(Target),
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
    },
}

impl Check {
    /// The files that are put in place for this check alone.
    pub fn hidden_files(&self) -> &[Asset] {
        match self {
            Self::CorrectnessTest { template, .. } => std::slice::from_ref(template),
            Self::Script { files, .. } => files,
            _ => &[],
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Target {
    Path(RepoPath),
    Glob(PathGlob),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Grep {
    pub glob: PathGlob,
    /// In the syntax of the `regex` crate, matched against one line at a time.
    pub regex: String,
    pub expect: Expect,
    pub scope: Scope,
}
