//! Paths and globs inside a repository.

use std::{fmt, path::Path};

use globset::{Glob, GlobBuilder, GlobSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use thunderjar_proto::wire::Text;

use crate::ids::InvalidText;

/// A path below the repository's root that cannot leave it or enter `.git`.
#[derive(
    Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema,
)]
#[serde(try_from = "String")]
#[schemars(inline)]
pub struct RepoPath(String);

impl TryFrom<String> for RepoPath {
    type Error = InvalidText;

    fn try_from(text: String) -> Result<Self, InvalidText> {
        let parts: Vec<_> = text.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
        let escapes = |part: &&str| *part == ".." || part.eq_ignore_ascii_case(".git");
        if text.starts_with('/')
            || text.contains('\0')
            || parts.is_empty()
            || parts.iter().any(escapes)
        {
            let rule = "a path relative to the repository's root, without `..` or `.git`";
            return Err(InvalidText::new("path", &text, rule));
        }
        Ok(Self(parts.join("/")))
    }
}

impl std::str::FromStr for RepoPath {
    type Err = InvalidText;

    fn from_str(text: &str) -> Result<Self, InvalidText> {
        text.to_owned().try_into()
    }
}

impl RepoPath {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn as_path(&self) -> &Path {
        Path::new(&self.0)
    }
}

impl fmt::Display for RepoPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// A glob in which `**` matches zero or more folders and `*` stops at `/`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(inline, with = "String")]
pub struct PathGlob(Glob);

impl TryFrom<String> for PathGlob {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let relative = text.trim_start_matches("./");
        if relative.is_empty() || relative.starts_with(['/', '!']) || relative.ends_with('/') {
            return Err(format!(
                "the glob {text:?} can match no file: write it from the repository's root, like \"src/**/*.ts\""
            ));
        }
        let glob = GlobBuilder::new(relative).literal_separator(true).build();
        let glob = glob.map_err(|error| error.to_string())?;
        // Only a huge one can parse and still not compile, and compiling is slow.
        if relative.len() > 100 {
            GlobSet::new([&glob]).map_err(|error| error.to_string())?;
        }
        Ok(Self(glob))
    }
}

impl From<PathGlob> for String {
    fn from(glob: PathGlob) -> Self {
        glob.to_string()
    }
}

impl PathGlob {
    pub fn as_str(&self) -> &str {
        self.0.glob()
    }

    pub fn set<'a>(globs: impl IntoIterator<Item = &'a Self>) -> Result<GlobSet, globset::Error> {
        GlobSet::new(globs.into_iter().map(|glob| &glob.0))
    }
}

impl fmt::Display for PathGlob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.0.glob())
    }
}

impl Text for RepoPath {
    fn write_text(&self, out: &mut Vec<u8>) {
        out.extend(self.0.as_bytes());
    }

    fn from_text(text: &str) -> Result<Self, impl fmt::Display> {
        text.parse()
    }
}

impl Text for PathGlob {
    fn write_text(&self, out: &mut Vec<u8>) {
        out.extend(self.as_str().as_bytes());
    }

    fn from_text(text: &str) -> Result<Self, impl fmt::Display> {
        Self::try_from(text.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_stay_inside_the_worktree() {
        assert_eq!("./a//b/".parse::<RepoPath>().unwrap().as_str(), "a/b");
        for bad in ["", ".", "/etc/passwd", "a/../../b", ".git/hooks/x", "a/.GIT/x"] {
            assert!(bad.parse::<RepoPath>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_star_stops_at_a_slash_and_two_match_any_depth() {
        let matches = |glob: &str, path| {
            PathGlob::set([&PathGlob::try_from(glob.to_owned()).unwrap()]).unwrap().is_match(path)
        };
        assert!(matches("src/**/*.ts", "src/a.ts"));
        assert!(matches("./src/**/*.ts", "src/x/y/a.ts"));
        assert!(!matches("src/*.ts", "src/x/a.ts"));
    }
}
