//! Small facts of trees and commits.

use std::{ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

use git2::{Commit, Signature, Time};

pub const MODE_FILE: u32 = 0o100_644;
pub const MODE_EXECUTABLE: u32 = 0o100_755;
pub const MODE_LINK: u32 = 0o120_000;

pub fn path_of(bytes: &[u8]) -> &Path {
    Path::new(OsStr::from_bytes(bytes))
}

/// For a commit of ours on top of `base`. It has no time of its own, so its id is always the same.
pub fn author_after(base: &Commit) -> Result<Signature<'static>, git2::Error> {
    Signature::new("Thunderjar", "thunderjar@localhost", &Time::new(base.time().seconds(), 0))
}
