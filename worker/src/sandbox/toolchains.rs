//! What each toolchain needs in order to work from a fresh HOME. Credentials live beside these
//! paths (`~/.cargo/credentials.toml`, `~/.npmrc`), so no dot-folder is granted whole.

pub struct Toolchain {
    /// The variable that moves its folder. It is set for the run, whose HOME is elsewhere.
    pub variable: Option<&'static str>,
    /// Its folder, below the user's HOME.
    pub folder: &'static str,
    /// What may be read in that folder; `.` is all of it.
    pub read: &'static [&'static str],
    /// Other variables to pass through.
    pub settings: &'static [&'static str],
    /// Download caches, below the run's HOME. Build caches are not listed: they could hold a
    /// later commit's code.
    pub downloads: &'static [&'static str],
}

const NOTHING: Toolchain =
    Toolchain { variable: None, folder: "", read: &[], settings: &[], downloads: &[] };

pub const TOOLCHAINS: &[Toolchain] = &[
    Toolchain {
        variable: Some("RUSTUP_HOME"),
        folder: ".rustup",
        read: &["toolchains", "settings.toml", "update-hashes", "downloads", "tmp"],
        settings: &["RUSTUP_TOOLCHAIN", "RUSTUP_AUTO_INSTALL"],
        downloads: &[".cargo/registry/cache", ".cargo/registry/index"],
    },
    Toolchain {
        variable: Some("PYENV_ROOT"),
        folder: ".pyenv",
        read: &["bin", "libexec", "plugins", "pyenv.d", "shims", "version", "versions"],
        settings: &["PYENV_VERSION"],
        ..NOTHING
    },
    Toolchain {
        settings: &[
            "PIP_INDEX_URL",
            "PIP_EXTRA_INDEX_URL",
            "PIP_TRUSTED_HOST",
            "PIP_DEFAULT_TIMEOUT",
        ],
        downloads: &[".cache/pip/http-v2", ".cache/pip/http"],
        ..NOTHING
    },
    Toolchain {
        variable: Some("UV_PYTHON_INSTALL_DIR"),
        folder: ".local/share/uv/python",
        read: &["."],
        settings: &["UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_NATIVE_TLS"],
        ..NOTHING
    },
    Toolchain {
        folder: ".nvm",
        read: &["versions"],
        settings: &["NPM_CONFIG_REGISTRY", "npm_config_registry", "COREPACK_NPM_REGISTRY"],
        downloads: &[".npm/_cacache", ".cache/node/corepack", ".cache/yarn", ".yarn/berry/cache"],
        ..NOTHING
    },
    Toolchain {
        folder: ".local/share/pnpm",
        read: &["global", "nodejs", ".tools"],
        downloads: &[".local/share/pnpm/store"],
        ..NOTHING
    },
    Toolchain {
        folder: ".bun",
        read: &["bin", "install/global"],
        downloads: &[".bun/install/cache"],
        ..NOTHING
    },
    Toolchain {
        variable: Some("GOROOT"),
        folder: "",
        read: &["."],
        settings: &["GOPROXY", "GOPRIVATE", "GONOSUMDB", "GOSUMDB", "GOFLAGS", "GOTOOLCHAIN"],
        downloads: &["go/pkg/mod/cache/download"],
    },
    Toolchain { variable: Some("JAVA_HOME"), folder: "", read: &["."], ..NOTHING },
    Toolchain {
        variable: Some("RBENV_ROOT"),
        folder: ".rbenv",
        read: &["bin", "libexec", "plugins", "rbenv.d", "shims", "version", "versions"],
        settings: &["RBENV_VERSION"],
        ..NOTHING
    },
];

/// What tools look for in each folder above the one that they start in.
pub const SOUGHT_IN_PARENTS: &[&str] = &[
    ".cargo/config",
    ".cargo/config.toml",
    "Cargo.toml",
    "rust-toolchain",
    "rust-toolchain.toml",
    "package.json",
    "node_modules",
    "tsconfig.json",
    "pyproject.toml",
    "setup.cfg",
    "tox.ini",
    "pytest.ini",
    "uv.toml",
    ".python-version",
    "go.work",
    ".editorconfig",
    ".tool-versions",
];

pub fn download_caches() -> impl Iterator<Item = &'static str> {
    TOOLCHAINS.iter().flat_map(|toolchain| toolchain.downloads).copied()
}
