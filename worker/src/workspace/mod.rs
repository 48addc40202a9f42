//! Clones, slots, and the git side of a worktree.

mod changes;
mod checkout;
mod clone;
mod downloads;
mod gap;
mod git_dir;
mod gitmodules;
mod ignore_rules;
mod layout;
mod listing;
mod patch;
pub mod patch_text;
mod ports;
mod slot;
mod snapshots;

pub use changes::{Difference, Tracking};
pub use checkout::Checkout;
pub use clone::{Clone, borrow_objects, git_command};
pub use downloads::Downloads;
pub use gap::{Gap, Lack};
pub use git_dir::author_after;
pub use layout::{DataDir, touch};
pub use listing::Listing;
pub use patch::Patch;
pub use slot::{Area, Slot};
pub use snapshots::{Snapshot, SnapshotEntry};
