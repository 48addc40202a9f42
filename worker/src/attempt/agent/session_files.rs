//! Reads the records that a CLI keeps of its own sessions.

use std::{io::Read, path::Path};

use thunderjar_agents::EVENT_BYTES;
use thunderjar_common::{limits::CHUNK_BYTES, process::Lines};

use crate::files::Beneath;

const SESSION_BYTES: u64 = 256 << 20;

/// The run could write there, so no link is followed and there is a bound.
pub fn read_lines(home: &Path, folder: &str, mut each: impl FnMut(&str)) -> Option<()> {
    let beneath = Beneath::open(home).ok()?;
    let mut walk = ignore::WalkBuilder::new(home.join(folder));
    let entries = walk.standard_filters(false).max_depth(Some(6)).build().take(10_000);
    let mut paths: Vec<_> = entries.flatten().map(ignore::DirEntry::into_path).collect();
    paths.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
    paths.sort();
    let (mut room, mut buffer) = (SESSION_BYTES, vec![0; CHUNK_BYTES]);
    for path in paths {
        let mut file = beneath.file(path.strip_prefix(home).ok()?).ok()??;
        let mut lines = Lines::new(EVENT_BYTES);
        while let length @ 1.. = file.read(&mut buffer).ok()? {
            room = room.checked_sub(length as u64)?;
            lines.push(&buffer[..length], &mut each);
        }
        lines.finish(&mut each);
    }
    Some(())
}
