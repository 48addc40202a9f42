//! Finds the copies of a project that the user has installed where runs can read. They may have its fixes.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use thunderjar_common::toolchains::{PackageName, Registry};

use super::grants::Grants;

/// They hold no installation that a toolchain uses, and are large.
const NOT_SEARCHED: [&str; 5] = ["/etc", "/sys", "/snap", "/nix/store", "/usr/share"];
/// Enough for `~/.nvm/versions/node/VERSION`.
const DEEPEST: usize = 3;

/// The `site-packages` and global `node_modules` of this machine.
#[derive(Default)]
pub struct PackageFolders(OnceLock<BTreeSet<(Registry, PathBuf)>>);

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn name_of(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

impl PackageFolders {
    /// The files and folders of these packages.
    pub fn copies_of(&self, packages: &[PackageName], grants: &Grants) -> BTreeSet<PathBuf> {
        let mut copies = BTreeSet::new();
        if packages.is_empty() {
            return copies;
        }
        let folders = self.0.get_or_init(|| {
            let mut found = BTreeSet::new();
            grants.readable().for_each(|root| search(root, 0, &mut found));
            found
        });
        for (registry, folder) in folders {
            let wanted = Vec::from_iter(packages.iter().filter(|it| it.registry == *registry));
            match registry {
                _ if wanted.is_empty() => {}
                Registry::PyPi => copies.extend(python_copies(folder, &wanted)),
                _ => copies.extend(wanted.iter().map(|package| folder.join(&package.name))),
            }
        }
        // A name is the repository's to choose.
        copies.retain(|path| {
            !path.iter().any(|part| part == "..")
                && folders.iter().any(|(_, it)| path.starts_with(it) && path != it)
        });
        copies.retain(|path| path.exists());
        copies
    }
}

fn search(folder: &Path, depth: usize, found: &mut BTreeSet<(Registry, PathBuf)>) {
    let name = name_of(folder);
    let inner: Vec<PathBuf> = match name {
        _ if !folder.is_dir() || NOT_SEARCHED.iter().any(|it| folder.starts_with(it)) => return,
        "node_modules" => return found.extend([(Registry::Npm, folder.into())]),
        "site-packages" | "dist-packages" => {
            return found.extend([(Registry::PyPi, folder.into())]);
        }
        "bin" | "sbin" => return,
        "lib" | "lib64" => entries(folder)
            .filter(|it| {
                ["python", "pypy", "node_modules"]
                    .iter()
                    .any(|start| name_of(it).starts_with(start))
            })
            .collect(),
        _ if folder.parent().is_some_and(|it| name_of(it).starts_with("lib")) => {
            ["site-packages", "dist-packages"].map(|it| folder.join(it)).into()
        }
        _ if folder.join("lib").is_dir() => {
            ["lib", "lib64", "local", "envs"].map(|it| folder.join(it)).into()
        }
        _ if depth < DEEPEST => {
            return entries(folder).for_each(|it| search(&it, depth + 1, found));
        }
        _ => return,
    };
    // A link could lead round in a circle, and what it leads to is granted by itself.
    inner.iter().filter(|it| !it.is_symlink()).for_each(|it| search(it, depth, found));
}

fn python_copies(folder: &Path, wanted: &[&PackageName]) -> Vec<PathBuf> {
    let mut copies = Vec::new();
    for record in entries(folder) {
        if wanted.contains(&&PackageName::new(Registry::PyPi, name_of(&record))) {
            copies.push(record);
            continue;
        }
        let Some(stem) = [".dist-info", ".egg-info", ".egg"]
            .iter()
            .find_map(|end| name_of(&record).strip_suffix(end))
        else {
            continue;
        };
        let name = stem.split('-').next().unwrap_or(stem);
        if !wanted.contains(&&PackageName::new(Registry::PyPi, name)) {
            continue;
        }
        // Debian's packages have no RECORD.
        let [files, modules] = ["RECORD", "top_level.txt"]
            .map(|it| fs::read_to_string(record.join(it)).unwrap_or_default());
        for file in
            files.lines().filter_map(|line| line.split(',').next()).map(|it| folder.join(it))
        {
            // A folder with no `__init__.py` may be shared with other packages.
            let within = file.ancestors().take_while(|it| *it != folder);
            let package = within.filter(|it| it.join("__init__.py").exists()).last();
            copies.push(package.unwrap_or(&file).to_owned());
        }
        copies.retain(|path| !path.starts_with(&record));
        for module in modules.lines().chain([&*name.to_lowercase()]).filter(|_| files.is_empty()) {
            copies.extend([folder.join(module), folder.join(format!("{module}.py"))]);
        }
        copies.push(record);
    }
    copies
}
