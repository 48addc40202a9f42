//! Backups: a tar archive with the index as a plain list of records, free of sled's own format.

use std::{
    fs::{
        File, {self},
    },
    io::{
        BufRead, BufReader, BufWriter, Read, Seek, Write, {self},
    },
    path::Path,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use thunderjar_common::{durable, ids::BlobId};

use super::{
    Store,
    database::{ARTIFACTS_DIR, ASSETS_DIR, Changes, DOCUMENTS_FILE, FORMAT_FILE},
};
use crate::store::database::{Originals, read_format};

/// It comes last in the archive, so an archive that has it is whole.
const RECORDS_FILE: &str = "records";
const RECORDS_PER_COMMIT: usize = 10_000;

/// The store at one moment. Files only grow or appear, so the index and one length pin it down.
struct Moment {
    originals: Arc<Originals>,
    documents_length: u64,
}

impl Store {
    fn this_moment(&self) -> Result<Moment> {
        let (mut writer, originals) = (self.writer(), Arc::default());
        writer.backups.push(Arc::downgrade(&originals));
        Ok(Moment { originals, documents_length: self.documents.appender().sync()? })
    }

    /// The index as it was then. Commits go on meanwhile. A record that one of them changes after it
    /// was listed stands twice, with the same value.
    fn records_at(&self, originals: Arc<Originals>) -> Result<File> {
        let mut records = BufWriter::new(tempfile::tempfile_in(&self.folder)?);
        let mut list = |key: &[u8], value: &[u8]| {
            anyhow::Ok(records.write_all(&postcard::to_stdvec_cobs(&(key, value))?)?)
        };
        let originals = || originals.lock().expect("no holder panics");
        for record in self.index.iter() {
            let (key, value) = record?;
            if !originals().contains_key(&*key) {
                list(&key, &value)?;
            }
        }
        let changed = originals().clone();
        for (key, value) in changed {
            value.iter().try_for_each(|value| list(&key, value))?;
        }
        let mut records = records.into_inner()?;
        records.rewind()?;
        Ok(records)
    }

    pub fn write_backup(&self, output: impl Write) -> Result<()> {
        self.write_backup_of(self.this_moment()?, output)
    }

    fn write_backup_of(&self, moment: Moment, output: impl Write) -> Result<()> {
        let mut records = self.records_at(moment.originals)?;
        let mut archive = tar::Builder::new(output);
        archive.append_path_with_name(self.folder.join(FORMAT_FILE), FORMAT_FILE)?;
        let documents = File::open(self.folder.join(DOCUMENTS_FILE))?;
        let mut header = tar::Header::new_gnu();
        header.set_metadata(&documents.metadata()?);
        header.set_size(moment.documents_length);
        archive.append_data(
            &mut header,
            DOCUMENTS_FILE,
            documents.take(moment.documents_length),
        )?;
        for (name, blobs) in [(ASSETS_DIR, &self.assets), (ARTIFACTS_DIR, &self.artifacts)] {
            for entry in fs::read_dir(blobs.folder())? {
                // Any other name is an upload in progress.
                if let Ok(id) = entry?.file_name().to_string_lossy().parse::<BlobId>() {
                    archive.append_path_with_name(blobs.path(&id), format!("{name}/{id}"))?;
                }
            }
        }
        archive.append_file(RECORDS_FILE, &mut records)?;
        Ok(archive.into_inner()?.flush()?)
    }
}

/// Fills `folder`, which must hold no store yet, from a backup. Credentials in it stay.
pub fn restore_backup(backup: &Path, folder: &Path) -> Result<()> {
    ensure!(
        read_format(folder)?.is_none(),
        "{} already holds a store; restore into a new folder",
        folder.display()
    );
    durable::create_private_dir(folder)?;
    let staging = tempfile::tempdir_in(folder)?;
    let not_whole = || format!("{} is not a whole backup; take another", backup.display());
    let archive =
        File::open(backup).with_context(|| format!("cannot read {}", backup.display()))?;
    tar::Archive::new(BufReader::new(archive)).unpack(staging.path()).with_context(not_whole)?;
    let records_path = staging.path().join(RECORDS_FILE);
    let mut records =
        BufReader::new(File::open(&records_path).with_context(not_whole)?).split(0).peekable();
    fs::remove_file(records_path)?;

    let store = Store::open(staging.path())?;
    while records.peek().is_some() {
        let mut changes = Changes::default();
        for frame in records.by_ref().take(RECORDS_PER_COMMIT) {
            let (key, value) = postcard::from_bytes_cobs(&mut frame?).with_context(not_whole)?;
            changes.set(key, value)?;
        }
        store.commit(&mut store.writer(), changes)?;
    }
    drop(store);
    sync_tree(staging.path())?;
    // The format file marks a store as present, so it moves last.
    let mut names = fs::read_dir(staging.path())?
        .map(|e| Ok(e?.file_name()))
        .collect::<io::Result<Vec<_>>>()?;
    names.sort_by_key(|name| name == FORMAT_FILE);
    for name in names {
        fs::rename(staging.path().join(&name), folder.join(&name))?;
    }
    Ok(durable::sync_dir(folder)?)
}

fn sync_tree(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| sync_tree(&entry?.path()))?;
    }
    File::open(path)?.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_backup_holds_the_index_as_it_was_when_it_began() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::open(&folder.path().join("store")).unwrap();
        let commit = |records: &[(&str, Option<&str>)]| {
            let mut changes = Changes::default();
            for &(key, value) in records {
                match value {
                    Some(value) => changes.set(key.into(), value.into()).unwrap(),
                    None => changes.remove(key.into()),
                }
            }
            store.commit(&mut store.writer(), changes).unwrap();
        };
        commit(&[("changed", Some("1")), ("kept", Some("1")), ("removed", Some("1"))]);
        let moment = store.this_moment().unwrap();
        commit(&[("added", Some("2")), ("changed", Some("2")), ("removed", None)]);
        commit(&[("changed", Some("3"))]);
        let [backup, restored] = ["backup", "restored"].map(|name| folder.path().join(name));
        store.write_backup_of(moment, File::create(&backup).unwrap()).unwrap();

        restore_backup(&backup, &restored).unwrap();
        let records = Store::open(&restored)
            .unwrap()
            .index
            .iter()
            .flatten()
            .map(|(key, value)| [&*key, &*value].concat())
            .collect::<Vec<_>>();
        assert_eq!(records.join(&b' '), b"changed1 kept1 removed1");
    }
}
