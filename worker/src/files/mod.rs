//! A slot's files: knowing what changed, and putting back exactly what was there.
//!
//! An agent has been in these folders, so nothing here follows a link.

mod beneath;
#[cfg_attr(not(target_os = "linux"), path = "no_inotify.rs")]
mod inotify;
mod overlay;
mod packs;
mod refresh;
mod reread;
mod restore;
#[cfg(test)]
mod tests;
mod tree;
mod watches;

pub use beneath::{Beneath, remove_path};
pub use overlay::Overlay;
pub use packs::{PackId, Packs};
pub use refresh::{Company, refresh, wait_for_clock};
pub use restore::{Contents, restore, with_lf};
pub use tree::{Content, Kind, Node, Time};
pub use watches::Watches;
