use std::{
    collections::BTreeMap,
    fs::{
        File, {self},
    },
    io::Write,
    os::unix::fs::{MetadataExt, PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};

use super::*;

/// Everything that a run could notice of each path, read with `std` alone.
fn describe(path: &Path, found: &mut BTreeMap<PathBuf, String>) {
    let meta = fs::symlink_metadata(path).unwrap();
    let with_access = |read: &mut dyn FnMut() -> String| {
        let closed = meta.mode() & 0o500 != 0o500 && meta.mode() & 0o777 != 0o644;
        closed.then(|| fs::set_permissions(path, fs::Permissions::from_mode(0o700)).unwrap());
        let text = read();
        closed.then(|| fs::set_permissions(path, meta.permissions()).unwrap());
        text
    };
    let content = if meta.is_symlink() {
        format!("-> {:?}", fs::read_link(path).unwrap())
    } else if meta.is_dir() {
        with_access(&mut || {
            fs::read_dir(path).unwrap().for_each(|entry| describe(&entry.unwrap().path(), found));
            format!("attributes {}", rustix::fs::listxattr_query(path).unwrap())
        })
    } else {
        with_access(&mut || format!("{:?} links {}", fs::read(path).unwrap(), meta.nlink()))
    };
    found
        .insert(path.into(), format!("{:o} {:?} {content}", meta.mode(), meta.modified().unwrap()));
}

fn described(root: &Path) -> BTreeMap<PathBuf, String> {
    let mut found = BTreeMap::new();
    describe(root, &mut found);
    found
}

/// Many of these fail, as an agent's own commands would.
fn meddle(root: &Path, rng: &mut StdRng, with_extras: bool) -> std::io::Result<()> {
    let mut pick = || {
        (0..rng.random_range(1..4))
            .fold(root.to_owned(), |path, _| path.join(["a", "b", ".git"].choose(rng).unwrap()))
    };
    let (path, other) = (pick(), pick());
    match rng.random_range(0..if with_extras { 12 } else { 9 }) {
        0 | 1 => fs::write(path, rng.random::<[u8; 4]>()),
        2 | 3 => fs::create_dir_all(path),
        4 => {
            let modified = fs::metadata(&path)?.modified()?;
            fs::write(&path, rng.random::<[u8; 4]>())?;
            File::open(path)?.set_modified(modified)
        }
        5 => fs::set_permissions(
            path,
            fs::Permissions::from_mode(*[0, 0o555, 0o755, 0o600].choose(rng).unwrap()),
        ),
        6 => symlink("nowhere/at-all", path),
        7 => fs::rename(path, other),
        8 => remove_path(&path),
        9 => fs::hard_link(path, other),
        10 => {
            let outside = root.with_file_name("link");
            fs::hard_link(path, &outside)?;
            let written = fs::write(&outside, rng.random::<[u8; 4]>());
            fs::remove_file(outside).and(written)
        }
        _ => Ok(rustix::fs::setxattr(
            path,
            "user.note",
            b"for the next run",
            rustix::fs::XattrFlags::empty(),
        )?),
    }
}

/// A folder that is looked after as a slot's areas are.
struct Kept {
    root: PathBuf,
    live: Node,
    watches: Option<Watches>,
    clock: File,
    writers: Writers,
    /// How many files the last refresh passed over, on the word of their watches.
    spared: usize,
}

impl Kept {
    fn new(scratch: &Path, most_watches: usize) -> Self {
        let root = scratch.join("root");
        fs::create_dir(&root).unwrap();
        let watches = Watches::open(&root, 1).map(|watches| watches.holding(most_watches));
        Self {
            root,
            live: Node::default(),
            watches,
            writers: Writers::None,
            spared: 0,
            clock: File::create(scratch.join("clock")).unwrap(),
        }
    }

    fn refresh(&mut self, enter: &dyn Fn(&Path) -> bool) {
        self.watches.iter().for_each(|watches| watches.take_events(&mut self.live));
        self.spared = quiet_files(&self.live);
        refresh(&mut self.live, &self.root, enter, self.writers).unwrap();
        wait_for_clock(&self.clock).unwrap();
    }

    fn cover(&mut self) {
        self.watches.iter().for_each(|watches| watches.cover(&mut self.live, &self.root));
        wait_for_clock(&self.clock).unwrap();
    }

    /// As after some runs that did nothing.
    fn rest(&mut self) {
        for _ in 0..2 {
            self.refresh(&|_| true);
            self.cover();
        }
    }
}

fn quiet_files(node: &Node) -> usize {
    let below = node.entries().map(|entries| entries.values().map(quiet_files).sum());
    below.unwrap_or(node.is_quiet().into())
}

/// Whether temporary folders can be watched. If not, it says what goes `untested`.
fn can_watch(untested: &str) -> bool {
    let folder = std::env::temp_dir();
    let can = Watches::open(&folder, 1).is_some();
    if !can {
        let notice = format!(
            "\nNOT EXERCISED: {untested}. inotify is not used in {}; \
             set TMPDIR to a folder on ext4, XFS or Btrfs, under Linux 6.5 or later.\n",
            folder.display()
        );
        // The test harness would capture `eprintln!`.
        std::io::stderr().write_all(notice.as_bytes()).unwrap();
    }
    can
}

#[test]
fn a_restored_folder_equals_its_snapshot_whatever_was_done_to_it() {
    let is_watched = can_watch("restoring a folder that inotify watches");
    let (seeds, mut spared) = (thunderjar_common::testing::seeds(60), 0);
    // Fewer seeds may never leave a watched file untouched.
    let must_spare = is_watched && seeds.end >= 60;
    for seed in seeds {
        let scratch = tempfile::tempdir().unwrap();
        let mut kept = Kept::new(scratch.path(), [0, 5, 1000, 1000][seed as usize % 4]);
        let root = kept.root.clone();
        let repo = git2::Repository::init_bare(scratch.path().join("repo")).unwrap();
        let store = FileStore(scratch.path().into());
        let mut rng = StdRng::seed_from_u64(seed);
        let mut snapshots: Vec<(Node, _)> = Vec::new();
        for round in 0..16 {
            let keeps = round < 3;
            let deeds = if keeps { 25 } else { *[2, 6, 25].choose(&mut rng).unwrap() };
            (0..deeds).for_each(|_| drop(meddle(&root, &mut rng, !keeps)));
            if rng.random() {
                kept.refresh(&|path| !path.ends_with("a"));
                (0..5).for_each(|_| drop(meddle(&root, &mut rng, !keeps)));
            }
            let before = keeps.then(|| described(&root));
            kept.refresh(&|_| true);
            if let Some(before) = before {
                let earlier = snapshots.last().map(|last| &last.0);
                snapshots.push((store.snapshot(&mut kept.live, &root, earlier).unwrap(), before));
                kept.cover();
                continue;
            }
            let (snapshot, expected) = snapshots.choose(&mut rng).unwrap();
            restore(&mut kept.live, snapshot, &root, &Contents { repo: &repo, store: &store })
                .unwrap();
            kept.cover();
            // Reading the files marks them all as dirty, so some rounds go on unchecked.
            if rng.random_ratio(2, 3) {
                assert_eq!(described(&root), *expected, "seed {seed}, round {round}");
                spared += kept.spared;
                kept.rest();
            }
        }
        remove_path(&root).unwrap();
    }
    assert!(spared > 0 || !must_spare, "no restore that was checked relied on a watch");
}

#[test]
fn an_open_file_stays_in_doubt_and_so_does_every_file_once_events_are_lost() {
    if !can_watch("what inotify reports of opened files and lost events") {
        return;
    }
    let scratch = tempfile::tempdir().unwrap();
    let mut kept = Kept::new(scratch.path(), 1000);
    let names = ["a/read", "a/also", "b/left"];
    let paths = names.map(|name| kept.root.join(name));
    let root = Beneath::open(&kept.root).unwrap();
    names.iter().for_each(|name| root.write(name.as_ref(), b"x", 0o644).unwrap());
    kept.rest();
    kept.writers = Writers::Services;
    let mut quiet_after = |opens: usize| {
        paths[..2].iter().cycle().take(opens).for_each(|path| drop(File::open(path).unwrap()));
        kept.refresh(&|_| true);
        names.map(|name| kept.live.get(name).unwrap().is_quiet())
    };
    assert_eq!(quiet_after(0), [true; 3]);
    assert_eq!(quiet_after(1), [false, true, true]);
    assert_eq!(quiet_after(120_000), [false; 3]);
    kept.writers = Writers::None;
    kept.refresh(&|_| true);
    assert!(kept.live.is_quiet());
}

/// Stands in for a write through a mapping, which safe Rust cannot make.
#[test]
#[cfg(target_os = "linux")]
fn in_memory_a_file_with_its_old_stamp_is_judged_by_its_bytes() {
    let scratch = tempfile::tempdir_in("/dev/shm").unwrap();
    let mut kept = Kept::new(scratch.path(), 0);
    let oid = git2::Oid::hash_object(git2::ObjectType::Blob, b"old\n").unwrap();
    let files = [("same", "old\n", false), ("crlf", "old\r\n", true), ("edited", "new\n", false)];
    files.iter().for_each(|(name, bytes, _)| fs::write(kept.root.join(name), bytes).unwrap());
    kept.refresh(&|_| true);
    for (name, _, crlf) in files {
        let content = Content::Git { oid: oid.as_bytes().try_into().unwrap(), crlf };
        kept.live.make(name).unwrap().kind = Kind::File(content);
    }
    kept.refresh(&|_| true);
    let is_unread = |name| matches!(kept.live.get(name).unwrap().kind, Kind::File(Content::Unread));
    assert_eq!(files.map(|(name, ..)| is_unread(name)), [false, false, true]);
}

#[test]
fn folders_nested_past_the_path_limit_are_removed() {
    let scratch = tempfile::tempdir().unwrap();
    let deep: PathBuf = std::iter::repeat_n("d", 3000).collect();
    Beneath::open(scratch.path()).unwrap().write(&deep, b"x", 0o644).unwrap();
    remove_path(&scratch.path().join("d")).unwrap();
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[test]
fn an_overlay_follows_no_link_and_gives_everything_back() {
    let scratch = tempfile::tempdir().unwrap();
    let [work, outside, aside] = ["work", "outside", "aside"].map(|name| scratch.path().join(name));
    fs::create_dir_all(work.join("folder/inner")).unwrap();
    fs::create_dir(&outside).unwrap();
    symlink(&outside, work.join("tests")).unwrap();
    fs::write(work.join("file"), "mine").unwrap();
    let paths = |root| described(root).into_keys().collect::<Vec<_>>();
    let before = paths(&work);

    let mut overlay = Overlay::begin(&work, aside.clone()).unwrap();
    for path in ["tests/t.rs", "folder", "file", "new/deep/file"] {
        overlay.create(Path::new(path), false).unwrap();
        assert!(work.join(path).is_file());
    }
    assert!(!outside.join("t.rs").exists());

    Overlay::lift(&work, &aside, true).unwrap();
    assert_eq!(paths(&work), before);
    assert_eq!(fs::read(work.join("file")).unwrap(), b"mine");
}
