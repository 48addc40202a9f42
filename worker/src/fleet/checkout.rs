//! What a local worker does about a checkout that is renamed.

use thunderjar_common::plan::{Origin, RunSpec};

use super::{Role, worker::Shared};

impl Shared {
    /// A local batch is stored in its checkout, so the two have moved together.
    pub fn use_own_checkout(&self, spec: &mut RunSpec) {
        if let Role::Local { git_dir, .. } = &self.options.role
            && let Origin::Local(path) = &mut spec.environment.source.origin
        {
            git_dir.opened_at().clone_into(path);
        }
    }

    /// No run may start after that, since the sandbox closes the checkout by its old path.
    pub fn has_lost_checkout(&self) -> bool {
        matches!(&self.options.role, Role::Local { git_dir, .. } if git_dir.has_left())
    }

    /// Returns what happened, and what to do about it. For a fleet's worker it never returns.
    pub async fn until_checkout_leaves(&self) -> String {
        let Role::Local { batches, git_dir } = &self.options.role else {
            return std::future::pending().await;
        };
        git_dir.until_it_leaves().await;
        let change = match git_dir.moved_to() {
            Some(path) => format!("was moved to {}", path.display()),
            None => "was moved or deleted".to_owned(),
        };
        let cause = format!("the repository at {} {change}", git_dir.opened_at().display());
        if self.state.read().is_executing() {
            tracing::warn!("{cause}; the runs under way will finish, and no more will start");
        }
        let batch = batches.first().map(ToString::to_string).unwrap_or_default();
        format!("{cause}; to go on, in its new place: thunderjar resume {batch}")
    }
}
