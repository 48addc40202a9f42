//! Commands for `sh -c`: the one reader of them, and what is built on it.

mod failures;
mod placeholders;
mod programs;
mod read;

pub use failures::Failures;
pub use placeholders::{quote, substitute};
pub use programs::{is_interpreter, is_named_as_code};
pub use read::{Command, Link, Nesting, Redirect, RedirectKind, Script, Word};
