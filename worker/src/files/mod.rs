//! A slot's files: knowing what changed, and putting back exactly what was there.
//!
//! An agent has been in these folders, so nothing here follows a link.

mod beneath;
mod file_store;
#[cfg_attr(not(target_os = "linux"), path = "no_inotify.rs")]
mod inotify;
mod overlay;
mod refresh;
mod reread;
mod restore;
#[cfg(test)]
mod tests;
mod tree;
mod watches;

pub use beneath::{Beneath, remove_path};
pub use file_store::{FileStore, SegmentId};
pub use overlay::Overlay;
pub use refresh::{Writers, refresh, wait_for_clock};
pub use restore::{Contents, restore, with_crlf, with_lf};
pub use tree::{Content, Kind, Node, Time};
pub use watches::Watches;
