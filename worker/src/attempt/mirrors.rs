//! Lends `setup` the user's package mirrors, and takes their tokens back before anything else runs.

use std::{fs, io, path::Path};

use anyhow::Result;
use thunderjar_common::toolchains::{MirrorFile, download_caches};

use crate::{files::Beneath, secrets::Secrets};

/// No settings file or log is larger.
const SEARCHED_BYTES: u64 = 16 << 20;

/// Writes them into the run's `home`. One that the config's `sandbox` has linked in is the user's own, and stays.
pub fn lend(mirrors: &[MirrorFile], home: &Path) -> Result<()> {
    let folder = Beneath::open(home)?;
    for file in mirrors.iter().filter(|file| !is_linked(home, file.path)) {
        folder.write(Path::new(file.path), file.text.as_bytes(), 0o600)?;
    }
    Ok(())
}

/// Whether the config's `sandbox` has linked the user's own folder in at this place.
pub fn is_linked(home: &Path, path: &str) -> bool {
    let mut parts = Path::new(path).ancestors().filter(|part| !part.as_os_str().is_empty());
    parts.any(|part| home.join(part).is_symlink())
}

/// Leaves the mirrors' addresses, by which some tools find their downloads again. A token that `setup` has
/// written elsewhere in `areas`, as into a lockfile or a log, is masked there. A file that `is_untouched`
/// stays as the commit has it.
pub fn take_tokens_back(
    mirrors: &[MirrorFile],
    tokens: &Secrets,
    home: &Path,
    areas: &Path,
    is_untouched: impl Fn(&Path, &[u8]) -> bool,
) -> Result<()> {
    let folder = Beneath::open(home)?;
    for file in
        mirrors.iter().filter(|file| file.public_text != file.text && !is_linked(home, file.path))
    {
        let path = Path::new(file.path);
        let now =
            String::from_utf8_lossy_owned(folder.read(path, SEARCHED_BYTES)?.unwrap_or_default());
        folder.write(path, now.replacen(&file.text, &file.public_text, 1).as_bytes(), 0o600)?;
    }
    if tokens.is_empty() {
        return Ok(());
    }
    let all = Beneath::open(areas)?;
    for entry in ignore::WalkBuilder::new(areas).standard_filters(false).build().flatten() {
        let Some(metadata) = entry.metadata().ok().filter(fs::Metadata::is_file) else { continue };
        let path = entry.path().strip_prefix(areas).map_err(io::Error::other)?;
        let Some(masked) = all
            .read(path, SEARCHED_BYTES)?
            .and_then(|bytes| tokens.mask(&bytes).filter(|_| !is_untouched(path, &bytes)))
        else {
            continue;
        };
        // A cache would take a changed entry for damage.
        if download_caches().any(|cache| entry.path().starts_with(home.join(cache))) {
            all.remove(path)?;
        } else {
            all.write(path, &masked, std::os::unix::fs::MetadataExt::mode(&metadata) & 0o777)?;
        }
    }
    Ok(())
}
