//! What the worker's owner says about the machine.

use std::path::{Path, PathBuf};

use thunderjar_common::{
    ids::VariableName,
    result::{ErrorKind, RunError},
};

#[derive(Clone, Default)]
pub struct Policy {
    /// The user's checkouts. A plan may name a path inside one, and gets that path alone.
    pub checkouts: Vec<PathBuf>,
    /// The one of them that a local worker serves.
    pub project: Option<PathBuf>,
    /// Stores, clones, slots and access files. No plan can open these.
    pub sealed: Vec<PathBuf>,
    pub allowance: Allowance,
}

/// What a batch may ask for. `None` sets no limit.
#[derive(Clone, Default)]
pub struct Allowance {
    pub paths: Option<Vec<PathBuf>>,
    pub variables: Option<Vec<VariableName>>,
}

impl Policy {
    /// `path` must be canonical, or a link could lead out of what is allowed.
    pub(super) fn check_path(&self, path: &Path) -> Result<(), RunError> {
        let is_within = |folders: &[PathBuf]| {
            folders.iter().filter_map(|f| f.canonicalize().ok()).any(|f| path.starts_with(f))
        };
        let why = if is_within(&self.sealed) {
            "it holds Thunderjar's own data; take it out of `sandbox` in the config"
        } else if self.allowance.paths.as_deref().is_some_and(|allowed| !is_within(allowed)) {
            "this worker's owner has not allowed it; start the worker with --allow-path for it"
        } else {
            return Ok(());
        };
        Err(RunError::new(
            ErrorKind::Unsupported,
            format!("a run may not use {}: {why}", path.display()),
        ))
    }

    pub fn check_variable(&self, name: &VariableName) -> Result<(), RunError> {
        if self.allowance.variables.as_ref().is_none_or(|allowed| allowed.contains(name)) {
            return Ok(());
        }
        let message = format!(
            "this worker's owner has not allowed runs to read ${name}; start the worker with --allow-env {name}"
        );
        Err(RunError::new(ErrorKind::Unsupported, message))
    }
}
