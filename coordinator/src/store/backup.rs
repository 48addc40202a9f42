//! Backups: a tar archive with the index as a plain list of records, free of sled's own format.

use std::{
    fs::{
        File, {self},
    },
    io::{
        BufRead, BufReader, BufWriter, Read, Seek, Write, {self},
    },
    path::Path,
};

use anyhow::{Context, Result, ensure};
use thunderjar_common::{durable, ids::BlobId};

use super::{
    Store,
    database::{ARTIFACTS_DIR, ASSETS_DIR, Changes, DOCUMENTS_FILE, FORMAT_FILE, check_format},
};

/// It comes last in the archive, so an archive that has it is whole.
const RECORDS_FILE: &str = "records";
const RECORDS_PER_COMMIT: usize = 10_000;

/// The store at one moment. Files only grow or appear, so the index and one length pin it down.
pub struct Checkpoint {
    records: File,
    documents_length: u64,
}

impl Store {
    /// No write may run meanwhile.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        let mut records = BufWriter::new(tempfile::tempfile_in(&self.folder)?);
        for record in self.index.iter() {
            let (key, value) = record?;
            records.write_all(&postcard::to_stdvec_cobs(&(&*key, &*value))?)?;
        }
        let mut records = records.into_inner()?;
        records.rewind()?;
        Ok(Checkpoint { records, documents_length: self.documents.appender().sync()? })
    }

    pub fn write_backup(&self, mut checkpoint: Checkpoint, output: impl Write) -> Result<()> {
        let mut archive = tar::Builder::new(output);
        archive.append_path_with_name(self.folder.join(FORMAT_FILE), FORMAT_FILE)?;
        let documents = File::open(self.folder.join(DOCUMENTS_FILE))?;
        let mut header = tar::Header::new_gnu();
        header.set_metadata(&documents.metadata()?);
        header.set_size(checkpoint.documents_length);
        archive.append_data(
            &mut header,
            DOCUMENTS_FILE,
            documents.take(checkpoint.documents_length),
        )?;
        for (name, blobs) in [(ASSETS_DIR, &self.assets), (ARTIFACTS_DIR, &self.artifacts)] {
            for entry in fs::read_dir(blobs.folder())? {
                // Any other name is an upload in progress.
                if let Ok(id) = entry?.file_name().to_string_lossy().parse::<BlobId>() {
                    archive.append_path_with_name(blobs.path(&id), format!("{name}/{id}"))?;
                }
            }
        }
        archive.append_file(RECORDS_FILE, &mut checkpoint.records)?;
        Ok(archive.into_inner()?.flush()?)
    }
}

/// Fills `folder`, which must hold no store yet, from a backup. Credentials in it stay.
pub fn restore_backup(backup: &Path, folder: &Path) -> Result<()> {
    ensure!(
        !check_format(folder)?,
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
        store.commit(changes)?;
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
