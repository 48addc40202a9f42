//! What every run on this machine may read, and the variables that it starts with.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use thunderjar_common::{
    process::EnvVars,
    secrets::without_passwords,
    toolchains::{MirrorFile, TOOLCHAINS},
};

use super::{
    Policy,
    grants::{Access, Grants},
    installed::PackageFolders,
};

const SYSTEM: &[&str] = &[
    "/usr",
    "/bin",
    "/sbin",
    "/lib",
    "/lib32",
    "/lib64",
    "/etc",
    "/opt",
    "/sys",
    "/nix/store",
    "/snap",
    "/run/current-system",
    "/home/linuxbrew/.linuxbrew",
    "/etc/resolv.conf",
];

/// Readable within `SYSTEM` by root, or by a service's own user.
const SYSTEM_SECRETS: &[&str] = &[
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssl/private",
    "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
    "/etc/kubernetes",
    "/etc/thunderjar",
];

const SETTINGS: &[&str] = &["LANG", "LANGUAGE", "LC_ALL", "LC_CTYPE", "TZ", "USER", "LOGNAME"];

pub const PROXY_SETTINGS: &[&str] = &[
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "http_proxy",
    "https_proxy",
    "all_proxy",
    "no_proxy",
];

/// These name files, which are granted with them.
const CERTIFICATE_SETTINGS: &[&str] = &[
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "CURL_CA_BUNDLE",
    "REQUESTS_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
    "CARGO_HTTP_CAINFO",
    "AWS_CA_BUNDLE",
];

/// A folder with one of these is a whole installation, such as a virtualenv or a JDK.
const INSTALLATION_MARKS: &[&str] =
    &["pyvenv.cfg", "conda-meta", "include/node", "release", "VERSION", "PG_VERSION"];

/// What `--allow-env` calls the tokens in the mirrors' files.
const MIRRORS_ALLOWANCE: &str = "MIRROR_LOGIN";

pub struct Machine {
    pub grants: Grants,
    pub variables: EnvVars,
    pub home: Option<PathBuf>,
    pub package_folders: PackageFolders,
    pub mirrors: Vec<MirrorFile>,
    /// The mirrors' addresses that have a password. `variables` has them without.
    pub mirror_logins: EnvVars,
}

impl Machine {
    pub fn of(policy: &Policy) -> Self {
        let home = env::home_dir().and_then(|home| home.canonicalize().ok());
        let mut machine = Self {
            grants: Grants::default(),
            variables: EnvVars::new(),
            home,
            package_folders: PackageFolders::default(),
            mirrors: Vec::new(),
            mirror_logins: EnvVars::new(),
        };
        SYSTEM.iter().for_each(|path| machine.grants.set(path, Access::Read));
        let unreadable = SYSTEM_SECRETS.iter().map(Path::new).chain(machine.home.as_deref());
        unreadable.for_each(|path| machine.grants.set(path, Access::None));

        machine.pass(SETTINGS);
        machine.pass(PROXY_SETTINGS);
        machine.pass(CERTIFICATE_SETTINGS);
        for path in CERTIFICATE_SETTINGS.iter().filter_map(env::var_os) {
            machine.grant(path.as_ref());
        }
        machine.add_toolchains();
        machine.add_mirrors(policy);
        machine.add_path(policy);
        machine.variables.insert("TERM".into(), "dumb".into());
        let shell = if Path::new("/bin/bash").exists() { "/bin/bash" } else { "/bin/sh" };
        // A service has none of these, and tests take a developer's terminal for granted.
        for (name, usual) in [("LANG", "C.UTF-8"), ("USER", "developer"), ("SHELL", shell)] {
            machine.variables.entry(name.into()).or_insert(usual.into());
        }
        machine
    }

    fn pass(&mut self, names: &[&str]) {
        self.variables
            .extend(names.iter().filter_map(|&name| Some((name.to_owned(), env::var(name).ok()?))));
    }

    fn grant(&mut self, path: &Path) {
        grant_unless_broad(&mut self.grants, self.home.as_deref(), path);
    }

    fn add_toolchains(&mut self) {
        TOOLCHAINS.iter().for_each(|toolchain| self.pass(toolchain.variables));
        for installation in TOOLCHAINS.iter().flat_map(|toolchain| toolchain.installations) {
            let usual = self.home.as_ref().zip(installation.folder).map(|(home, it)| home.join(it));
            let moved = installation.variable.and_then(env::var_os).map(PathBuf::from);
            let Some(folder) = moved.or(usual).filter(|folder| folder.is_dir()) else { continue };
            installation.read.iter().for_each(|part| self.grant(&folder.join(part)));
            if let Some(variable) = installation.variable {
                self.variables.insert(variable.into(), folder.to_string_lossy().into_owned());
            }
        }
    }

    fn add_mirrors(&mut self, policy: &Policy) {
        self.mirrors = self.home.as_deref().map(MirrorFile::all_in).unwrap_or_default();
        for &name in TOOLCHAINS.iter().flat_map(|toolchain| toolchain.variables) {
            if let Some(value) =
                self.variables.get_mut(name).filter(|it| **it != without_passwords(it))
            {
                self.mirror_logins
                    .insert(name.into(), std::mem::replace(value, without_passwords(value)));
            }
        }
        if MIRRORS_ALLOWANCE.parse().is_ok_and(|name| policy.check_variable(&name).is_err()) {
            self.mirrors.iter_mut().for_each(|file| file.text = file.public_text.clone());
        }
    }

    /// A folder of the checkout on PATH, such as an active virtualenv, would run the user's own
    /// code in place of the agent's, so it is dropped.
    fn add_path(&mut self, policy: &Policy) {
        let closed: Vec<_> = policy
            .checkouts
            .iter()
            .chain(&policy.sealed)
            .filter_map(|p| p.canonicalize().ok())
            .collect();
        let mut kept: Vec<PathBuf> = Vec::new();
        for folder in env::split_paths(&env::var_os("PATH").unwrap_or_default())
            .filter(|folder| folder.is_absolute())
        {
            let Ok(real) = folder.canonicalize() else { continue };
            if closed.iter().any(|closed| real.starts_with(closed)) || kept.contains(&folder) {
                continue;
            }
            grant_bin(&mut self.grants, self.home.as_deref(), &folder);
            // The distribution's own folders link only to each other.
            if !(real.starts_with("/usr/bin") || real.starts_with("/usr/sbin")) {
                let entries = fs::read_dir(&real).into_iter().flatten().flatten();
                for link in
                    entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()))
                {
                    grant_program(&mut self.grants, self.home.as_deref(), &link.path());
                }
            }
            kept.push(folder);
        }
        let path = env::join_paths(kept).unwrap_or_default();
        self.variables.insert("PATH".into(), path.to_string_lossy().into_owned());
    }
}

/// HOME, the folders above it and the shared temporary folder hold far more than a toolchain.
fn is_broad(real: &Path, home: Option<&Path>) -> bool {
    let is_personal = |home: &Path| {
        home.starts_with(real)
            || [".local", ".local/share", ".config"].iter().any(|part| home.join(part) == real)
    };
    real == Path::new("/") || real == Path::new("/tmp") || home.is_some_and(is_personal)
}

fn grant_unless_broad(grants: &mut Grants, home: Option<&Path>, path: &Path) {
    if path.is_absolute() && path.canonicalize().is_ok_and(|real| !is_broad(&real, home)) {
        grants.set(path, Access::Read);
    }
}

/// A folder of programs, and the rest of the installation that it belongs to.
fn grant_bin(grants: &mut Grants, home: Option<&Path>, bin: &Path) {
    grant_unless_broad(grants, home, bin);
    if let Some(packages) = bin.ancestors().filter(|folder| folder.ends_with("node_modules")).last()
    {
        return grant_unless_broad(grants, home, packages);
    }
    let Some(prefix) = bin.parent().filter(|_| bin.ends_with("bin")) else { return };
    if INSTALLATION_MARKS.iter().any(|mark| prefix.join(mark).exists()) {
        grant_unless_broad(grants, home, prefix);
    }
    for part in
        ["lib", "lib64", "libexec", "include", "share"].iter().filter(|_| Some(prefix) != home)
    {
        grant_unless_broad(grants, home, &prefix.join(part));
    }
    // A virtualenv's interpreter is a link into another installation.
    if prefix.join("pyvenv.cfg").exists() {
        grant_program(grants, home, &bin.join("python"));
    }
}

/// A program, wherever its links lead, with the installation that it is part of.
pub fn grant_program(grants: &mut Grants, home: Option<&Path>, program: &Path) {
    let Some(real) = program.canonicalize().ok().filter(|real| real.is_file()) else { return };
    let was_readable = grants.access_to(&real) != Access::None;
    if !was_readable || program.is_symlink() {
        let access = grants.access_to(&real).max(Access::Read);
        grants.set(program, access);
    }
    let is_installed = |folder: &&Path| {
        folder.ends_with("bin") || folder.iter().any(|part| part == "node_modules")
    };
    // Cursor's program is a script that starts the Node.js beside it.
    if let Some(folder) = real.parent().filter(|it| !was_readable && it.join("node").is_file()) {
        grant_unless_broad(grants, home, folder);
    }
    if let Some(folder) = real.parent().filter(is_installed).filter(|_| !was_readable) {
        grant_bin(grants, home, folder);
    }
}
