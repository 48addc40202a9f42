//! Makes a folder equal to a snapshot, touching only what differs.

use std::{
    ffi::OsStr,
    io::Write,
    os::fd::{AsFd, BorrowedFd},
    path::Path,
};

use anyhow::{Result, bail};
use rustix::{
    fs::{
        AtFlags, CWD, Timespec, Timestamps, {self},
    },
    process::{getegid, geteuid},
};

use super::{
    Content, FileStore, Kind, Node,
    beneath::{create_file, mode, open_dir, remove_all},
    tree::Stamp,
};

/// Where the bytes of a snapshot's files are.
pub struct Contents<'a> {
    pub repo: &'a git2::Repository,
    pub store: &'a FileStore,
}

impl Contents<'_> {
    pub fn copy(&self, content: &Content, to: &mut impl Write) -> Result<()> {
        let Content::Git { oid, crlf } = content else { return self.store.copy(content, to) };
        let blob = self.repo.find_blob(git2::Oid::from_bytes(oid)?)?;
        let bytes = blob.content();
        if *crlf {
            to.write_all(&with_crlf(bytes))?;
        } else {
            to.write_all(bytes)?;
        }
        Ok(())
    }

    /// A file's bytes, or a link's target.
    pub fn read(&self, node: &Node) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        match &node.kind {
            Kind::File(content) => self.copy(content, &mut bytes)?,
            Kind::Link(target) => bytes.extend(target.as_encoded_bytes()),
            _ => bail!("only files and links have bytes"),
        }
        Ok(bytes)
    }
}

pub fn with_crlf(bytes: &[u8]) -> Vec<u8> {
    bytes.split(|&byte| byte == b'\n').collect::<Vec<_>>().join(&b"\r\n"[..])
}

/// Undoes [`with_crlf`].
pub fn with_lf(bytes: &[u8]) -> Vec<u8> {
    (0..bytes.len()).filter(|&at| !bytes[at..].starts_with(b"\r\n")).map(|at| bytes[at]).collect()
}

/// `live` must be a fresh, whole description of `folder`, and is one again afterwards.
pub fn restore(live: &mut Node, target: &Node, folder: &Path, contents: &Contents) -> Result<()> {
    restore_node(CWD, folder.as_os_str(), live, target, contents)
}

/// A folder that proves identical takes the target's version, so the proof is not needed again.
fn is_identical(live: &mut Node, target: &Node) -> bool {
    let same_mode = live.mode == target.mode || matches!(live.kind, Kind::Link(_));
    if !(live.stamp.is_some() && same_mode && live.modified == target.modified) {
        return false;
    }
    if live.has_version_of(target) {
        return true;
    }
    match (&mut live.kind, &target.kind) {
        (Kind::Dir { entries: ours, touched, version }, Kind::Dir { entries: theirs, .. }) => {
            let same_entry = |((a, ours), (b, theirs))| a == b && is_identical(ours, theirs);
            let is_same = !*touched
                && ours.len() == theirs.len()
                && ours.iter_mut().zip(theirs).all(same_entry);
            *version = target.version().filter(|_| is_same);
            is_same
        }
        (Kind::File(ours), Kind::File(theirs)) => ours == theirs,
        _ => live.has_same_bytes(target),
    }
}

fn restore_node(
    parent: BorrowedFd,
    name: &OsStr,
    live: &mut Node,
    target: &Node,
    contents: &Contents,
) -> Result<()> {
    if is_identical(live, target) {
        return Ok(());
    }
    let reusable = match target.kind {
        Kind::Dir { .. } => live.entries().is_some(),
        Kind::File(_) => live.has_same_bytes(target),
        _ => false,
    };
    if !(reusable && live.stamp.is_some()) {
        if live.stamp.is_some() {
            remove_all(parent, name)?;
        }
        *live = Node::default();
    }
    let exists = live.stamp.take().is_some();
    match &target.kind {
        Kind::Dir { .. } => {
            if !exists {
                fs::mkdirat(parent, name, mode(0o700))?;
            }
            restore_dir(open_dir(parent, name, live.mode, 0o700)?.as_fd(), live, target, contents)?;
        }
        Kind::File(content) => {
            if !exists {
                contents.copy(content, &mut create_file(parent, name, target.mode)?)?;
            }
            // Writing clears the set-user-id and set-group-id bits.
            if exists || target.mode & 0o6000 != 0 {
                fs::chmodat(parent, name, mode(target.mode), AtFlags::empty())?;
            }
            live.kind = target.kind.clone();
        }
        Kind::Link(to) => {
            fs::symlinkat(to, parent, name)?;
            live.kind = target.kind.clone();
        }
        Kind::Other => bail!("a snapshot holds something that cannot be restored"),
    }
    let time = Timespec { tv_sec: target.modified.seconds, tv_nsec: target.modified.nanos.into() };
    fs::utimensat(
        parent,
        name,
        &Timestamps { last_access: time, last_modification: time },
        AtFlags::SYMLINK_NOFOLLOW,
    )?;
    live.stamp = Some(Stamp::of(&fs::statat(parent, name, AtFlags::SYMLINK_NOFOLLOW)?));
    (live.mode, live.modified) = (target.mode, target.modified);
    Ok(())
}

fn restore_dir(dir: BorrowedFd, live: &mut Node, target: &Node, contents: &Contents) -> Result<()> {
    let (Kind::Dir { entries, touched, version }, Some(wanted)) =
        (&mut live.kind, target.entries())
    else {
        return Ok(());
    };
    *version = None;
    if std::mem::take(touched) {
        reset_owner_and_attributes(dir)?;
    }
    for (name, _) in entries.extract_if(.., |name, _| !wanted.contains_key(name)) {
        remove_all(dir, &name)?;
    }
    for (name, node) in wanted {
        match entries.get_mut(name) {
            Some(existing) => restore_node(dir, name, existing, node, contents)?,
            None => {
                restore_node(dir, name, entries.entry(name.clone()).or_default(), node, contents)?
            }
        }
    }
    *version = target.version();
    Ok(fs::fchmod(dir, mode(target.mode))?)
}

/// A changed file is replaced, but a changed folder stays, and could carry these to the next run.
fn reset_owner_and_attributes(dir: BorrowedFd) -> Result<()> {
    let stat = fs::fstat(dir)?;
    if (stat.st_uid, stat.st_gid) != (geteuid().as_raw(), getegid().as_raw()) {
        fs::fchown(dir, Some(geteuid()), Some(getegid()))?;
    }
    // File systems without attributes fail the query, and security labels refuse removal.
    let mut names = vec![0; fs::flistxattr_query(dir).unwrap_or(0)];
    if !names.is_empty() {
        fs::flistxattr(dir, &mut names[..])?;
        for name in names.split(|&byte| byte == 0).filter(|name| !name.is_empty()) {
            fs::fremovexattr(dir, name).ok();
        }
    }
    Ok(())
}
