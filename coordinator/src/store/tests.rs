//! Damages a store in every way, and reads it back.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant, SystemTime},
};

use rand::{RngExt, SeedableRng, rngs::StdRng, seq::IndexedRandom};
use thunderjar_common::{
    ids::{AttemptId, BatchId, BlobId, ResultId, RunIndex},
    query::Selection,
    result::Outcome,
    testing::seeds,
    upkeep::{Damage, Part},
};

use super::{Damaged, Store, catalog::CATALOG_FILES};
use crate::schedule::{
    Now, Scheduler,
    tests::world::{execution, plan},
};

const RUNS: u32 = 12;

/// One batch, in a commit for each run. Each has a small patch and a log in a file of its own.
fn fill(folder: &Path) -> BatchId {
    let store = Store::open(folder).unwrap();
    let now = Now { wall: SystemTime::now(), steady: Instant::now() };
    let (mut scheduler, batch) = (Scheduler::new(Duration::MAX, now), BatchId::random());
    let plan = Arc::new(plan(1, &["a", "b"], RUNS / 2));
    scheduler.submit(batch.clone(), plan.clone(), now).unwrap();
    for run in 0..RUNS {
        let mut execution = execution(Ok([Outcome::Pass, Outcome::Fail][run as usize % 2]));
        let [patch, log] = ["patch", "log"].map(|name| format!("{name} {run}\n").repeat(20));
        let [patch_id, log_id] = [&patch, &log].map(|text| BlobId::of(text.as_bytes()));
        fs::write(store.artifacts.path(&log_id), log).unwrap();
        (execution.artifacts.patch, execution.artifacts.log) =
            (Some(patch_id.clone()), Some(log_id));
        let attempt = AttemptId { batch: batch.clone(), run: RunIndex(run), number: 1 };
        scheduler.deliver(&attempt, execution, now).unwrap();
        let small = HashMap::from([(patch_id, patch.into_bytes())]);
        store.write(&scheduler.take_effects(now).writes, small).unwrap();
    }
    batch
}

/// The bytes of each part of each result, or `None` where reading it says that it is damaged.
fn read_back(store: &Store) -> BTreeMap<(ResultId, Part), Option<Vec<u8>>> {
    let checked = |read: anyhow::Result<Vec<u8>>| {
        read.inspect_err(|error| assert!(error.is::<Damaged>(), "{error:#}")).ok()
    };
    let mut parts = BTreeMap::new();
    for row in store.rows(&Selection::default()).unwrap() {
        parts.insert((row.id.clone(), Part::Record), checked(store.result_json(&row)));
        let artifacts = store.result(&row).map(|result| result.artifacts).unwrap_or_default();
        for (part, blob) in [(Part::Patch, artifacts.patch), (Part::Log, artifacts.log)] {
            let read = |id| store.artifact_part(&id, Some(0), 1 << 20).map(|it| it.unwrap().bytes);
            parts.extend(blob.map(|id| ((row.id.clone(), part), checked(read(id)))));
        }
    }
    parts
}

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let mut paths = Vec::from_iter(fs::read_dir(folder).unwrap().map(|it| it.unwrap().path()));
    paths.sort();
    paths.into_iter().flat_map(|it| if it.is_dir() { files_in(&it) } else { vec![it] }).collect()
}

fn copy_store(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).unwrap().map(Result::unwrap) {
        let (from, to) = (entry.path(), to.join(entry.file_name()));
        if from.is_dir() { copy_store(&from, &to) } else { fs::copy(from, to).map(drop).unwrap() }
    }
}

fn damage(folder: &Path, rng: &mut StdRng) -> String {
    // Or the many logs would take most of the blows.
    let places =
        ["artifacts", "catalog", "catalog.copy", "documents", "index", "index.seal", "format"];
    let place = folder.join(places.choose(rng).unwrap());
    let files = if place.is_dir() { files_in(&place) } else { vec![place.clone()] };
    let file = files.choose(rng).unwrap();
    let mut bytes = fs::read(file).unwrap_or_default();
    let (kind, at) = (rng.random_range(0..5), rng.random_range(0..bytes.len().max(1)));
    let end = bytes.len().min(at + rng.random_range(1..5000));
    match kind {
        0 if !bytes.is_empty() => bytes[at] ^= 1 << rng.random_range(0..8),
        1 => bytes[at..end].fill(0),
        2 => bytes.truncate(at),
        3 => drop(bytes.drain(at..end)),
        _ => {
            fs::remove_file(file).ok();
            return format!("{} removed", file.display());
        }
    }
    fs::write(file, bytes).unwrap();
    format!("damage {kind} at {at} of {}", file.display())
}

/// In memory where there is such a place, since it syncs thousands of times.
fn scratch() -> tempfile::TempDir {
    tempfile::tempdir_in("/dev/shm").or_else(|_| tempfile::tempdir()).unwrap()
}

#[test]
fn after_any_damage_each_result_is_whole_or_named() {
    let original = scratch();
    let batch = fill(original.path());
    let (whole, journal) = {
        let store = Store::open(original.path()).unwrap();
        assert_eq!(store.repairs, Vec::<String>::new());
        (read_back(&store), store.journal(&batch).unwrap().len())
    };
    assert_eq!(whole.values().flatten().count(), 3 * RUNS as usize);
    let check = |seed| {
        let (folder, mut rng) = (scratch(), StdRng::seed_from_u64(seed));
        copy_store(original.path(), folder.path());
        if rng.random_bool(0.3) {
            // As a coordinator leaves it that was killed.
            fs::remove_file(folder.path().join("index.seal")).unwrap();
        }
        let what = format!("seed {seed}: {}", damage(folder.path(), &mut rng));
        let store = Store::open(folder.path()).unwrap_or_else(|error| {
            assert!(format!("{error:#}").contains("`format` is damaged"), "{what}: {error:#}");
            fs::remove_file(folder.path().join("format")).unwrap();
            Store::open(folder.path()).unwrap()
        });
        let (found, named) = (read_back(&store), store.verify().unwrap().damaged);
        for (key @ (id, part), bytes) in &whole {
            let is_named = |part| named.contains(&Damage::of_result(id.clone(), part));
            match found.get(key) {
                Some(None) => assert!(is_named(*part), "{what}"),
                Some(read) => assert_eq!(read, bytes, "{what}"),
                None => assert!(*part != Part::Record && is_named(Part::Record), "{what}"),
            }
        }
        assert_eq!(store.journal(&batch).unwrap().len(), journal, "{what}");
        assert_eq!(store.batch(&batch).unwrap().unwrap().summary.counts.passed, RUNS / 2, "{what}");
        let plan_is_named = named.contains(&Damage::of_batch(batch.clone(), Part::Plan));
        assert_eq!(store.plan(&batch).is_err(), plan_is_named, "{what}");
        assert_eq!(store.write_backup(std::io::sink()).is_ok(), named.is_empty(), "{what}");
    };
    std::thread::scope(|scope| {
        for first in 0..4 {
            scope.spawn(move || seeds(1000).skip(first).step_by(4).for_each(check));
        }
    });
}

#[test]
fn a_torn_last_commit_is_dropped_but_a_gap_in_both_catalogs_is_refused() {
    let original = scratch();
    fill(original.path());
    let open_with = |change: fn(&mut Vec<u8>), is_sealed: bool| {
        let folder = scratch();
        copy_store(original.path(), folder.path());
        for path in CATALOG_FILES.map(|name| folder.path().join(name)) {
            let mut bytes = fs::read(&path).unwrap();
            change(&mut bytes);
            fs::write(path, bytes).unwrap();
        }
        if !is_sealed {
            fs::remove_file(folder.path().join("index.seal")).unwrap();
        }
        // A service that is restarted gets the same answer.
        Store::open(folder.path()).ok();
        let rows = Store::open(folder.path()).and_then(|store| store.rows(&Selection::default()));
        rows.map(|rows| rows.len() as u32).map_err(|error| format!("{error:#}"))
    };
    let tear = |bytes: &mut Vec<u8>| bytes.truncate(bytes.len() - 10);
    assert_eq!(open_with(tear, false), Ok(RUNS - 1));
    assert!(open_with(tear, true).unwrap_err().contains("restore a backup"));
    assert!(open_with(|bytes| bytes[100] ^= 1, false).unwrap_err().contains("restore a backup"));
}
