//! File operations that stay below a folder, whatever links and permissions they meet.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io::{
        Read, Write, {self},
    },
    os::{
        fd::{AsFd, BorrowedFd, OwnedFd},
        unix::ffi::OsStrExt,
    },
    path::Path,
};

use rustix::{
    fs::{
        AtFlags, CWD, Dir, FileType, Mode, OFlags, Stat, {self},
    },
    io::Errno,
};

/// Bounds recursion and open descriptors.
pub const DEEPEST: usize = 128;

pub fn mode(bits: u32) -> Mode {
    Mode::from_bits_truncate(bits as fs::RawMode)
}

pub fn permissions(stat: &Stat) -> u32 {
    Mode::from_raw_mode(stat.st_mode).bits() as _
}

pub fn file_type(stat: &Stat) -> FileType {
    FileType::from_raw_mode(stat.st_mode)
}

pub fn stat_at(dir: impl AsFd, name: &OsStr) -> io::Result<Option<Stat>> {
    match fs::statat(dir, name, AtFlags::SYMLINK_NOFOLLOW) {
        Err(Errno::NOENT) => Ok(None),
        other => Ok(Some(other?)),
    }
}

/// Opens a folder whose permissions are `current`, first giving its owner the `needed` ones.
pub fn open_dir(parent: impl AsFd, name: &OsStr, current: u32, needed: u32) -> io::Result<OwnedFd> {
    if current & needed != needed {
        fs::chmodat(&parent, name, mode(current | needed), AtFlags::empty())?;
    }
    let flags = OFlags::RDONLY | OFlags::DIRECTORY | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(fs::openat(parent, name, flags, Mode::empty())?)
}

pub fn names_in(dir: impl AsFd) -> io::Result<Vec<OsString>> {
    let mut names = Vec::new();
    for entry in Dir::read_from(dir)? {
        let entry = entry?;
        let name = OsStr::from_bytes(entry.file_name().to_bytes());
        if name != "." && name != ".." {
            names.push(name.to_owned());
        }
    }
    Ok(names)
}

/// Opens a regular file for reading, even one whose owner may not read it.
pub fn open_file(dir: impl AsFd, name: &OsStr) -> io::Result<Option<File>> {
    let Some(stat) = stat_at(&dir, name)?.filter(|stat| file_type(stat) == FileType::RegularFile)
    else {
        return Ok(None);
    };
    let unreadable = permissions(&stat) & 0o400 == 0;
    if unreadable {
        fs::chmodat(&dir, name, mode(permissions(&stat) | 0o400), AtFlags::empty())?;
    }
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = fs::openat(dir, name, flags, Mode::empty())?;
    if unreadable {
        fs::fchmod(&file, mode(permissions(&stat)))?;
    }
    Ok(Some(file.into()))
}

pub fn create_file(dir: impl AsFd, name: &OsStr, bits: u32) -> io::Result<File> {
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let file = fs::openat(dir, name, flags, mode(0o600))?;
    // Set apart from the open, where the umask would have its say.
    fs::fchmod(&file, mode(bits))?;
    Ok(file.into())
}

/// Removes whatever has this name, if anything does.
pub fn remove_all(parent: BorrowedFd, name: &OsStr) -> io::Result<()> {
    let mut pending = vec![name.to_owned()];
    while let Some(name) = pending.pop() {
        remove_nested(parent, &name, 0, &mut |dir, name| {
            let moved = OsString::from(format!(".thunderjar-{}", rand::random::<u64>()));
            fs::renameat(dir, name, parent, &moved)?;
            pending.push(moved);
            Ok(())
        })?;
    }
    Ok(())
}

/// `hoist` takes a folder that lies too deep and moves it up for a later pass.
fn remove_nested(
    parent: BorrowedFd,
    name: &OsStr,
    depth: usize,
    hoist: &mut dyn FnMut(BorrowedFd, &OsStr) -> io::Result<()>,
) -> io::Result<()> {
    let Some(stat) = stat_at(parent, name)? else { return Ok(()) };
    if file_type(&stat) != FileType::Directory {
        return Ok(fs::unlinkat(parent, name, AtFlags::empty())?);
    }
    let dir = open_dir(parent, name, permissions(&stat), 0o700)?;
    if depth == DEEPEST {
        return hoist(parent, name);
    }
    for child in names_in(&dir)? {
        remove_nested(dir.as_fd(), &child, depth + 1, hoist)?;
    }
    Ok(fs::unlinkat(parent, name, AtFlags::REMOVEDIR)?)
}

/// Like `rm -rf`, and not stopped by read-only folders.
pub fn remove_path(path: &Path) -> io::Result<()> {
    let (Some(parent), Some(name)) = (path.parent(), path.file_name()) else { return Ok(()) };
    remove_all(File::open(parent)?.as_fd(), name)
}

/// A folder, below which paths are resolved without following any link.
pub struct Beneath(OwnedFd);

impl Beneath {
    pub fn open(path: &Path) -> io::Result<Self> {
        let stat =
            stat_at(CWD, path.as_os_str())?.filter(|stat| file_type(stat) == FileType::Directory);
        let stat =
            stat.ok_or_else(|| io::Error::other(format!("{} is not a folder", path.display())))?;
        open_dir(CWD, path.as_os_str(), permissions(&stat), 0o700).map(Self)
    }

    /// The folder that holds `path`, and the last name. Each folder on the way is given the
    /// `needed` permissions. Where a name is not a folder, `make_way` may make it one.
    pub fn parent_of<'a>(
        &self,
        path: &'a Path,
        needed: u32,
        mut make_way: impl FnMut(BorrowedFd, &Path) -> io::Result<()>,
    ) -> io::Result<Option<(OwnedFd, &'a OsStr)>> {
        let (Some(parent), Some(last)) = (path.parent(), path.file_name()) else { return Ok(None) };
        let mut dir = self.0.try_clone()?;
        let mut walked = std::path::PathBuf::new();
        for name in parent {
            walked.push(name);
            let folder = |dir: &OwnedFd| {
                Ok::<_, io::Error>(
                    stat_at(dir, name)?.filter(|s| file_type(s) == FileType::Directory),
                )
            };
            let mut stat = folder(&dir)?;
            if stat.is_none() {
                make_way(dir.as_fd(), &walked)?;
                stat = folder(&dir)?;
            }
            let Some(stat) = stat else { return Ok(None) };
            dir = open_dir(&dir, name, permissions(&stat), needed)?;
        }
        Ok(Some((dir, last)))
    }

    /// The folder that holds `path`, for reading many of its files.
    pub fn folder_of(&self, path: &Path) -> io::Result<Option<Self>> {
        Ok(self.parent_of(path, 0o500, |_, _| Ok(()))?.map(|(dir, _)| Self(dir)))
    }

    /// `None` unless a regular file is there.
    pub fn file(&self, path: &Path) -> io::Result<Option<File>> {
        self.parent_of(path, 0o500, |_, _| Ok(()))?
            .map_or(Ok(None), |(dir, name)| open_file(dir, name))
    }

    /// `None` unless a regular file of at most `limit` bytes is there.
    pub fn read(&self, path: &Path, limit: u64) -> io::Result<Option<Vec<u8>>> {
        let Some(file) = self.file(path)? else { return Ok(None) };
        let length = file.metadata()?.len();
        if length > limit {
            return Ok(None);
        }
        let mut bytes = Vec::with_capacity(length as usize);
        file.take(length).read_to_end(&mut bytes)?;
        Ok(Some(bytes))
    }

    pub fn remove(&self, path: &Path) -> io::Result<()> {
        self.parent_of(path, 0o700, |_, _| Ok(()))?
            .map_or(Ok(()), |(dir, name)| remove_all(dir.as_fd(), name))
    }

    /// As git does, this also removes the folders that it leaves empty.
    pub fn remove_with_empty_folders(&self, path: &Path) -> io::Result<()> {
        self.remove(path)?;
        for folder in path.ancestors().skip(1) {
            match self.parent_of(folder, 0o700, |_, _| Ok(()))? {
                Some((dir, name)) if fs::unlinkat(&dir, name, AtFlags::REMOVEDIR).is_ok() => {}
                _ => break,
            }
        }
        Ok(())
    }

    /// Removes whatever is at `path` or in the way of it, and returns its folder and its name.
    fn clear<'a>(&self, path: &'a Path) -> io::Result<(OwnedFd, &'a OsStr)> {
        let parent = self.parent_of(path, 0o700, |dir, walked| {
            let name = walked.file_name().unwrap_or_default();
            remove_all(dir, name)?;
            Ok(fs::mkdirat(dir, name, mode(0o755))?)
        })?;
        let (dir, name) = parent.ok_or(io::ErrorKind::NotADirectory)?;
        remove_all(dir.as_fd(), name)?;
        Ok((dir, name))
    }

    /// Creates an empty file, in place of whatever is at `path` or in the way of it.
    pub fn create(&self, path: &Path, bits: u32) -> io::Result<File> {
        let (dir, name) = self.clear(path)?;
        create_file(dir, name, bits)
    }

    pub fn link(&self, path: &Path, target: &OsStr) -> io::Result<()> {
        let (dir, name) = self.clear(path)?;
        Ok(fs::symlinkat(target, dir, name)?)
    }

    pub fn move_in(&self, from: &Path, path: &Path) -> io::Result<()> {
        let (dir, name) = self.clear(path)?;
        Ok(fs::renameat(CWD, from, dir, name)?)
    }

    pub fn move_out(&self, path: &Path, to: &Path) -> io::Result<()> {
        let parent = self.parent_of(path, 0o700, |_, _| Ok(()))?;
        parent.map_or(Ok(()), |(dir, name)| Ok(fs::renameat(dir, name, CWD, to)?))
    }

    pub fn write(&self, path: &Path, bytes: &[u8], bits: u32) -> io::Result<()> {
        self.create(path, bits)?.write_all(bytes)
    }
}

impl AsFd for Beneath {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
