//! Stands in for `inotify` outside Linux, where every refresh looks at every file.

use std::{collections::BTreeSet, path::Path};

use super::tree::WatchId;

pub enum Inotify {}

impl Inotify {
    pub fn user_limit() -> Option<usize> {
        None
    }

    pub fn open(_: &Path) -> Option<Self> {
        None
    }

    pub fn watch(&self, _: &Path, _: bool) -> Option<WatchId> {
        match *self {}
    }

    pub fn touched(&self) -> Option<BTreeSet<WatchId>> {
        match *self {}
    }
}
