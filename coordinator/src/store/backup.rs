//! Backups: a tar archive of all that the index can be built from.

use std::{
    fs::{self, File},
    io::{self, BufReader, Read, Write},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use thunderjar_common::{blobs::BlobDir, durable, upkeep::StoreCheck, words::some_of};

use super::{
    Store,
    catalog::{CATALOG_FILES, Catalog},
    database::{ARTIFACTS_DIR, ASSETS_DIR, DOCUMENTS_FILE, FORMAT_FILE, read_format},
    documents::Documents,
    format1,
};

fn ensure_sound(check: &StoreCheck, next_step: &str) -> Result<()> {
    ensure!(check.damaged.is_empty(), "it has damage: {}; {next_step}", some_of(&check.damaged, 3));
    Ok(())
}

impl Store {
    /// Files only grow or appear meanwhile, so two lengths pin down the moment at which it began.
    pub fn write_backup(&self, output: impl Write) -> Result<()> {
        let _steady = self.erasing.read().expect("no holder panics");
        let (catalog, documents_length) = {
            let writer = self.writer();
            (writer.catalog.snapshot()?, self.documents.length()?)
        };
        ensure_sound(&self.verify_up_to(&catalog)?, "`verify` says how to mend it")?;
        let mut archive = tar::Builder::new(output);
        archive.append_path_with_name(self.folder.join(FORMAT_FILE), FORMAT_FILE)?;
        // The catalog comes early and the copy last, so an archive that has both is whole.
        let append_start = |archive: &mut tar::Builder<_>, name: &str, length: u64| {
            let file = File::open(self.folder.join(name))?;
            let mut header = tar::Header::new_gnu();
            header.set_metadata(&file.metadata()?);
            header.set_size(length);
            archive.append_data(&mut header, name, file.take(length))
        };
        append_start(&mut archive, CATALOG_FILES[0], catalog.length())?;
        append_start(&mut archive, DOCUMENTS_FILE, documents_length)?;
        for (name, blobs) in [(ASSETS_DIR, &self.assets), (ARTIFACTS_DIR, &self.artifacts)] {
            for id in blobs.ids()? {
                archive.append_path_with_name(blobs.path(&id), format!("{name}/{id}"))?;
            }
        }
        append_start(&mut archive, CATALOG_FILES[1], catalog.length())?;
        Ok(archive.into_inner()?.flush()?)
    }
}

/// Fills `folder`, which must hold no store yet, from a backup. Credentials in it stay.
pub fn restore_backup(backup: &Path, folder: &Path) -> Result<()> {
    ensure!(
        read_format(folder)?.is_none() && !Catalog::exists(folder),
        "{} already holds a store; restore into a new folder",
        folder.display()
    );
    durable::create_private_dir(folder)?;
    let staging = tempfile::tempdir_in(folder)?;
    let archive =
        File::open(backup).with_context(|| format!("cannot read {}", backup.display()))?;
    unpack(archive, staging.path())
        .with_context(|| format!("{} is not a whole backup; take another", backup.display()))?;
    sync_tree(staging.path())?;
    // These mark a store as present, so they move last.
    let mut names = fs::read_dir(staging.path())?
        .map(|e| Ok(e?.file_name()))
        .collect::<io::Result<Vec<_>>>()?;
    names.sort_by_key(|name| name == FORMAT_FILE || CATALOG_FILES.iter().any(|it| name == it));
    for name in names {
        fs::rename(staging.path().join(&name), folder.join(&name))?;
    }
    Ok(durable::sync_dir(folder)?)
}

fn unpack(archive: File, folder: &Path) -> Result<()> {
    tar::Archive::new(BufReader::new(archive)).unpack(folder)?;
    if read_format(folder)? == Some(1) {
        let documents = Documents::open(&folder.join(DOCUMENTS_FILE))?;
        let artifacts = BlobDir::open(folder.join(ARTIFACTS_DIR))?;
        let records =
            format1::migrate(format1::take_backup_records(folder)?, &documents, &artifacts)?;
        Catalog::create(folder, records)?;
        // It was never checked, so its damage may be the store's own, and no other backup better.
        return Store::open(folder).map(drop);
    }
    let [first, copy] = CATALOG_FILES.map(|name| fs::metadata(folder.join(name)));
    ensure!(first?.len() == copy?.len(), "it stops short");
    ensure_sound(&Store::open(folder)?.verify()?, "it was sound when it was taken")
}

fn sync_tree(path: &Path) -> io::Result<()> {
    if path.is_dir() {
        fs::read_dir(path)?.try_for_each(|entry| sync_tree(&entry?.path()))?;
    }
    File::open(path)?.sync_all()
}
