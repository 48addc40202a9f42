//! One entry for each toolchain.

use super::{
    Installation, Toolchain,
    manifests::Manifest,
    mirrors::{Kept, MirrorSettings},
    recipes::{
        Recipe, {self},
    },
    runners::{Call, Runner},
};
use crate::measurement::ReportKind;

/// The first whose marks a project has is the project's: a Python package may have a Rust part,
/// and any project a package.json for its tools.
pub const TOOLCHAINS: &[Toolchain] = &[PYTHON, RUST, GO, JAVA, RUBY, JAVASCRIPT, OTHERS];

const EMPTY: Toolchain = Toolchain {
    marks: &[],
    weak_marks: &[],
    recipe: None,
    programs: &[],
    runners: &[],
    manifests: &[],
    lockfiles: &[],
    endings: &[],
    tests: &[],
    runner_settings: &[],
    installations: &[],
    variables: &[],
    mirrors: &[],
    downloads: &[],
    sought_in_parents: &[],
};

const PIP_MIRRORS: Kept = Kept::Lines(r"^(\[|(extra-)?index.url|trusted.host|\s+https?://)");

const PYTHON: Toolchain = Toolchain {
    marks: &["pyproject.toml", "setup.py"],
    weak_marks: &["requirements.txt"],
    recipe: Some(recipes::python),
    programs: &["pytest", "python", "python3", "uv"],
    runners: &[Runner {
        programs: &["pytest", "py.test"],
        call: Call::Alone,
        flags: "--junitxml={junit}",
        report: ReportKind::Junit,
    }],
    manifests: &[
        Manifest::new(
            "pyproject.toml",
            &[
                "/tool/pytest",
                "/tool/tox",
                "/project/entry-points/pytest11",
                "/tool/poetry/plugins/pytest11",
            ],
        ),
        Manifest::new("setup.cfg", &["[tool:pytest]"]),
        Manifest::new("setup.py", &[]),
        Manifest::new("*requirements*", &[]),
    ],
    lockfiles: &["uv.lock", "poetry.lock", "pdm.lock", "Pipfile", "Pipfile.lock"],
    endings: &["py", "pyi", "pyx"],
    tests: &["{test,tests}.py"],
    runner_settings: &[
        "{conftest,sitecustomize,usercustomize,pytest,unittest}.py",
        "{pytest,.pytest}.{ini,toml}",
        "{pytest,_pytest,unittest}/__{init,main}__.py",
        "tox.ini",
    ],
    installations: &[
        Installation {
            variable: Some("PYENV_ROOT"),
            folder: Some(".pyenv"),
            read: &["bin", "libexec", "plugins", "pyenv.d", "shims", "version", "versions"],
        },
        Installation {
            variable: Some("UV_PYTHON_INSTALL_DIR"),
            folder: Some(".local/share/uv/python"),
            read: &["."],
        },
    ],
    variables: &[
        "PYENV_VERSION",
        "PIP_INDEX_URL",
        "PIP_EXTRA_INDEX_URL",
        "PIP_TRUSTED_HOST",
        "PIP_DEFAULT_TIMEOUT",
        "UV_DEFAULT_INDEX",
        "UV_INDEX",
        "UV_INDEX_URL",
        "UV_NATIVE_TLS",
    ],
    mirrors: &[
        MirrorSettings {
            path: ".config/pip/pip.conf",
            variable: Some("PIP_CONFIG_FILE"),
            kept: PIP_MIRRORS,
        },
        MirrorSettings { path: ".pip/pip.conf", variable: None, kept: PIP_MIRRORS },
        MirrorSettings {
            path: ".config/uv/uv.toml",
            variable: Some("UV_CONFIG_FILE"),
            kept: Kept::Keys(&["index", "index-url", "extra-index-url", "native-tls"]),
        },
    ],
    downloads: &[".cache/pip/http-v2", ".cache/pip/http"],
    sought_in_parents: &[
        "pyproject.toml",
        "setup.cfg",
        "tox.ini",
        "pytest.ini",
        "uv.toml",
        ".python-version",
    ],
};

const RUST: Toolchain = Toolchain {
    marks: &["Cargo.toml"],
    recipe: Some(|_| Recipe {
        name: "cargo".into(),
        setup: "cargo test --workspace --no-run".into(),
        test_runner: "cargo test --workspace --test {stem}".into(),
        test_suite: "cargo test --workspace --no-fail-fast".into(),
        cache: Some("target"),
        ..Recipe::default()
    }),
    programs: &["cargo"],
    runners: &[
        Runner {
            programs: &["cargo"],
            call: Call::Subcommand("test"),
            flags: "",
            report: ReportKind::Cargo,
        },
        Runner {
            programs: &["cargo"],
            call: Call::Subcommands("nextest", "run"),
            flags: "--tool-config-file thunderjar:{junit}.toml",
            report: ReportKind::Nextest,
        },
    ],
    lockfiles: &["Cargo.lock"],
    endings: &["rs"],
    manifests: &[Manifest::new(
        "Cargo.toml",
        &[
            "/test",
            "/profile/test",
            "/package/autotests",
            "/lib/test",
            "/lib/harness",
            "/lib/doctest",
        ],
    )],
    tests: &["{test,tests}.rs", "*_{test,tests}.rs"],
    runner_settings: &[".cargo/{config,config.toml}", ".config/nextest.toml"],
    installations: &[Installation {
        variable: Some("RUSTUP_HOME"),
        folder: Some(".rustup"),
        read: &["toolchains", "settings.toml", "update-hashes", "downloads", "tmp"],
    }],
    variables: &["RUSTUP_TOOLCHAIN", "RUSTUP_AUTO_INSTALL"],
    mirrors: &[
        MirrorSettings {
            path: ".cargo/config.toml",
            variable: None,
            kept: Kept::Keys(&["source", "registries"]),
        },
        MirrorSettings {
            path: ".cargo/credentials.toml",
            variable: None,
            kept: Kept::Keys(&["registries"]),
        },
    ],
    downloads: &[".cargo/registry/cache", ".cargo/registry/index"],
    sought_in_parents: &[
        ".cargo/config",
        ".cargo/config.toml",
        "Cargo.toml",
        "rust-toolchain",
        "rust-toolchain.toml",
    ],
    ..EMPTY
};

const GO: Toolchain = Toolchain {
    marks: &["go.mod", "go.work"],
    recipe: Some(recipes::go),
    programs: &["go"],
    runners: &[Runner {
        programs: &["go"],
        call: Call::Subcommand("test"),
        flags: "-json",
        report: ReportKind::Go,
    }],
    manifests: &[Manifest::new("go.mod", &[])],
    lockfiles: &["go.sum"],
    tests: &["*_test.go"],
    endings: &["go"],
    installations: &[Installation { variable: Some("GOROOT"), folder: None, read: &["."] }],
    variables: &["GOPROXY", "GOPRIVATE", "GONOSUMDB", "GOSUMDB", "GOFLAGS", "GOTOOLCHAIN"],
    mirrors: &[MirrorSettings {
        path: ".config/go/env",
        variable: Some("GOENV"),
        kept: Kept::Lines("^GO(PROXY|PRIVATE|NOPROXY|NOSUMDB|SUMDB)="),
    }],
    downloads: &["go/pkg/mod/cache/download"],
    sought_in_parents: &["go.work"],
    ..EMPTY
};

const JAVASCRIPT: Toolchain = Toolchain {
    marks: &["package.json"],
    recipe: Some(recipes::javascript),
    programs: &["bun", "jest", "mocha", "node", "npm", "npx", "pnpm", "tsc", "vitest", "yarn"],
    runners: &[
        Runner {
            programs: &["mocha", "_mocha", "mocha.js", "ts-mocha"],
            call: Call::Alone,
            flags: "",
            report: ReportKind::Mocha,
        },
        Runner {
            programs: &["jest", "jest.js"],
            call: Call::Alone,
            flags: "--json --outputFile={junit}",
            report: ReportKind::Jest,
        },
        Runner {
            programs: &["bun"],
            call: Call::Subcommand("test"),
            flags: "--reporter=junit --reporter-outfile={junit}",
            report: ReportKind::Junit,
        },
        Runner {
            programs: &["vitest"],
            call: Call::OptionalSubcommand("run"),
            flags: "--reporter=default --reporter=junit --outputFile.junit={junit}",
            report: ReportKind::Junit,
        },
        Runner {
            programs: &["node", "tsx"],
            call: Call::Flag("--test"),
            flags: "--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit --test-reporter-destination={junit}",
            report: ReportKind::Junit,
        },
    ],
    manifests: &[Manifest::new("package.json", &["/jest", "/mocha", "/ava", "/vitest"])],
    lockfiles: &[
        "package-lock.json",
        "npm-shrinkwrap.json",
        "yarn.lock",
        "pnpm-lock.yaml",
        "bun.lock",
        "bun.lockb",
    ],
    endings: &[
        "js", "mjs", "cjs", "jsx", "ts", "mts", "cts", "tsx", "vue", "svelte", "css", "scss",
    ],
    tests: &["{__tests__,__snapshots__,__mocks__,__fixtures__}/**", "{test,tests}.{js,mjs,cjs,ts}"],
    runner_settings: &[
        "bunfig.toml",
        "{vitest,jest,playwright}.{config,workspace,setup}.*",
        ".mocharc*",
    ],
    installations: &[
        Installation { variable: None, folder: Some(".nvm"), read: &["versions"] },
        Installation {
            variable: None,
            folder: Some(".local/share/pnpm"),
            read: &["global", "nodejs", ".tools"],
        },
        Installation { variable: None, folder: Some(".bun"), read: &["bin", "install/global"] },
    ],
    variables: &["NPM_CONFIG_REGISTRY", "npm_config_registry", "COREPACK_NPM_REGISTRY"],
    mirrors: &[
        MirrorSettings {
            path: ".npmrc",
            variable: Some("NPM_CONFIG_USERCONFIG"),
            kept: Kept::Lines(r"^\s*(//|(@[^:]+:)?registry|_auth|always-auth|strict-ssl)"),
        },
        MirrorSettings {
            path: ".yarnrc.yml",
            variable: None,
            kept: Kept::Lines("^npm(RegistryServer|Auth|AlwaysAuth)"),
        },
        MirrorSettings { path: ".yarnrc", variable: None, kept: Kept::Lines("^\"?registry") },
    ],
    downloads: &[
        ".npm/_cacache",
        ".cache/node/corepack",
        ".cache/yarn",
        ".yarn/berry/cache",
        ".local/share/pnpm/store",
        ".bun/install/cache",
    ],
    sought_in_parents: &["package.json", "node_modules", "tsconfig.json"],
    ..EMPTY
};

const JAVA: Toolchain = Toolchain {
    marks: &[
        "pom.xml",
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
    ],
    recipe: Some(recipes::java),
    programs: &["gradle", "mvn"],
    runners: &[
        Runner {
            programs: &["mvn", "mvnw"],
            call: Call::Alone,
            flags: "",
            report: ReportKind::Maven,
        },
        Runner {
            programs: &["gradle", "gradlew"],
            call: Call::Alone,
            flags: "",
            report: ReportKind::Gradle,
        },
    ],
    manifests: &[Manifest::new("pom.xml", &[]), Manifest::new("*.gradle*", &[])],
    lockfiles: &["libs.versions.toml"],
    endings: &["java", "kt", "scala", "groovy"],
    runner_settings: &[".mvn/{maven,jvm}.config"],
    tests: &["*{Test,Tests}.{java,kt}"],
    installations: &[Installation { variable: Some("JAVA_HOME"), folder: None, read: &["."] }],
    mirrors: &[MirrorSettings {
        path: ".m2/settings.xml",
        variable: None,
        kept: Kept::Elements("settings", &["mirrors", "servers", "profiles", "activeProfiles"]),
    }],
    ..EMPTY
};

const RUBY: Toolchain = Toolchain {
    marks: &[".rspec", "spec/spec_helper.rb"],
    recipe: Some(|_| Recipe {
        name: "bundler with rspec".into(),
        setup: "bundle config set --global path \"$HOME/gems\" && bundle install".into(),
        test_runner: "bundle exec rspec".into(),
        test_suite: "bundle exec rspec".into(),
        ..Recipe::default()
    }),
    programs: &["bundle", "rspec", "ruby"],
    runners: &[Runner {
        programs: &["rspec"],
        call: Call::Alone,
        flags: "",
        report: ReportKind::Rspec,
    }],
    manifests: &[Manifest::new("Gemfile", &[]), Manifest::new("*.gemspec*", &[])],
    lockfiles: &["Gemfile.lock"],
    endings: &["rb", "erb"],
    tests: &["spec/**/*.rb"],
    runner_settings: &[".rspec"],
    installations: &[Installation {
        variable: Some("RBENV_ROOT"),
        folder: Some(".rbenv"),
        read: &["bin", "libexec", "plugins", "rbenv.d", "shims", "version", "versions"],
    }],
    mirrors: &[MirrorSettings {
        path: ".bundle/config",
        variable: None,
        kept: Kept::Lines("^(---|BUNDLE_MIRROR__)"),
    }],
    variables: &["RBENV_VERSION"],
    ..EMPTY
};

/// What several share, and the little that is known of the rest.
const OTHERS: Toolchain = Toolchain {
    programs: &["bash", "make"],
    endings: &["c", "cc", "cpp", "h", "hpp", "cs", "php", "sh", "swift"],
    tests: &["{test,tests,testdata}/**", "{test,tests}.sh", "*{Test,Tests}.{cs,php,swift}"],
    runner_settings: &["phpunit.xml*"],
    sought_in_parents: &[".editorconfig", ".tool-versions"],
    ..EMPTY
};
