use std::{
    collections::BTreeMap,
    fs::{self, File},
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
    match rng.random_range(0..if with_extras { 11 } else { 9 }) {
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
        _ => Ok(rustix::fs::setxattr(
            path,
            "user.note",
            b"for the next run",
            rustix::fs::XattrFlags::empty(),
        )?),
    }
}

#[test]
fn a_restored_folder_equals_its_snapshot_whatever_was_done_to_it() {
    for seed in 0..40 {
        let scratch = tempfile::tempdir().unwrap();
        let root = scratch.path().join("root");
        fs::create_dir(&root).unwrap();
        let repo = git2::Repository::init_bare(scratch.path().join("repo")).unwrap();
        let packs = Packs(scratch.path().into());
        let clock = File::create(scratch.path().join("clock")).unwrap();
        let (mut rng, mut live) = (StdRng::seed_from_u64(seed), Node::default());
        let mut snapshots: Vec<(Node, _)> = Vec::new();
        for round in 0..12 {
            let keeps = round < 3;
            (0..25).for_each(|_| drop(meddle(&root, &mut rng, !keeps)));
            if rng.random() {
                refresh(&mut live, &root, &|path| !path.ends_with("a")).unwrap();
                wait_for_clock(&clock).unwrap();
                (0..5).for_each(|_| drop(meddle(&root, &mut rng, !keeps)));
            }
            let before = keeps.then(|| described(&root));
            refresh(&mut live, &root, &|_| true).unwrap();
            if let Some(before) = before {
                let snapshot =
                    packs.snapshot(&mut live, &root, snapshots.last().map(|last| &last.0)).unwrap();
                snapshots.push((snapshot, before));
            } else {
                let (snapshot, expected) = snapshots.choose(&mut rng).unwrap();
                restore(&mut live, snapshot, &root, &Contents { repo: &repo, packs: &packs })
                    .unwrap();
                assert_eq!(described(&root), *expected, "seed {seed}, round {round}");
            }
            wait_for_clock(&clock).unwrap();
        }
        remove_path(&root).unwrap();
    }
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
    for path in ["tests/t.rs", "folder", "new/deep/file"] {
        overlay.create(Path::new(path), false).unwrap();
        assert!(work.join(path).is_file());
    }
    overlay.hide(Path::new("file")).unwrap();
    assert!(!work.join("file").exists() && !outside.join("t.rs").exists());

    Overlay::lift(&work, &aside, true).unwrap();
    assert_eq!(paths(&work), before);
    assert_eq!(fs::read(work.join("file")).unwrap(), b"mine");
}
