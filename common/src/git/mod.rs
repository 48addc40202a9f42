//! What planning and workers both do with git.

mod gitmodules;
mod listing;
mod missing;
mod objects;
mod patch_text;
mod program;

pub use gitmodules::{GITMODULES, submodules_in};
pub use listing::Listing;
pub use missing::{MissingContent, MissingKind};
pub use objects::{MODE_EXECUTABLE, MODE_FILE, MODE_LINK, author_after, path_of};
pub use patch_text::{append_line, mended_patch, patch_options};
pub use program::{MATERIALIZED_REPOSITORY, borrow_objects, git_command, materialized_objects};
