//! The kernel's reports of who touches a file.

use std::{collections::BTreeSet, mem::MaybeUninit, os::fd::OwnedFd, path::Path};

use rustix::{
    fs::inotify::{
        CreateFlags, ReadFlags, WatchFlags, {self},
    },
    io::Errno,
};

use super::tree::WatchId;

/// Before this, a write through an overlay that a run has mounted goes unreported.
const OLDEST_KERNEL: [u32; 2] = [6, 5];
/// ext4, XFS and Btrfs. Others may change behind the kernel's back.
const LOCAL_FILE_SYSTEMS: [u32; 3] = [0xef53, 0x5846_5342, 0x9123_683e];
const MOST_EVENTS: usize = 100_000;

pub struct Inotify(OwnedFd);

impl Inotify {
    pub fn user_limit() -> Option<usize> {
        std::fs::read_to_string("/proc/sys/fs/inotify/max_user_watches").ok()?.trim().parse().ok()
    }

    pub fn open(folder: &Path) -> Option<Self> {
        let system = rustix::system::uname();
        let release = system.release().to_str().ok()?.split(|c: char| !c.is_ascii_digit());
        let is_reliable = release.map_while(|part| part.parse::<u32>().ok()).ge(OLDEST_KERNEL)
            && LOCAL_FILE_SYSTEMS.contains(&(rustix::fs::statfs(folder).ok()?.f_type as u32));
        is_reliable
            .then(|| inotify::init(CreateFlags::CLOEXEC | CreateFlags::NONBLOCK))?
            .ok()
            .map(Self)
    }

    /// `None` if the file is unreadable, or the user has no watches left.
    pub fn watch(&self, path: &Path, is_folder: bool) -> Option<WatchId> {
        let of_any = WatchFlags::MODIFY
            | WatchFlags::ATTRIB
            | WatchFlags::MOVE_SELF
            | WatchFlags::DELETE_SELF
            | WatchFlags::DONT_FOLLOW;
        let of_folder = WatchFlags::CREATE | WatchFlags::DELETE | WatchFlags::MOVE;
        let flags = of_any | if is_folder { of_folder } else { WatchFlags::OPEN };
        inotify::add_watch(&self.0, path, flags).ok().map(WatchId)
    }

    /// The watches that have fired since the last call. `None` if events were lost.
    pub fn touched(&self) -> Option<BTreeSet<WatchId>> {
        let mut buffer = [MaybeUninit::uninit(); 16 * 1024];
        let mut reader = inotify::Reader::new(&self.0, &mut buffer);
        let mut touched = BTreeSet::new();
        // A service could keep the queue from ever emptying.
        for _ in 0..MOST_EVENTS {
            match reader.next() {
                Ok(event) if !event.events().contains(ReadFlags::QUEUE_OVERFLOW) => {
                    touched.insert(WatchId(event.wd()));
                }
                Err(Errno::AGAIN) => return Some(touched),
                _ => break,
            }
        }
        None
    }
}
