//! Clones, slots, and the git side of a worktree.

mod base_files;
mod changes;
mod downloads;
mod git_dir;
mod ignore_rules;
mod layout;
mod leftovers;
mod patch;
mod ports;
mod repo_cache;
mod run_paths;
mod saved_changes;
mod slot;
mod snapshots;

pub use base_files::BaseFiles;
pub use changes::{Difference, Tracking};
pub use downloads::Downloads;
pub use layout::{DataDir, clean, touch};
pub use leftovers::Leftovers;
pub use patch::Patch;
pub use ports::Ports;
pub use repo_cache::RepoCache;
pub use run_paths::RunPaths;
pub use saved_changes::SavedChanges;
pub use slot::{Area, Slot};
pub use snapshots::{Snapshot, SnapshotEntry};
