//! The part of a user's own settings that leads to their package mirrors. The rest, such as a prefix or
//! a compiler's wrapper, would not fit a run.

use std::{
    env, fs,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use regex::{Captures, Regex};

use super::all;
use crate::{
    pattern::pattern,
    secrets::{password_in_url, without_passwords},
};

pub struct MirrorSettings {
    /// Below HOME.
    pub path: &'static str,
    /// A variable that names the file in its place.
    pub variable: Option<&'static str>,
    pub kept: Kept,
}

pub enum Kept {
    /// The lines that match this pattern.
    Lines(&'static str),
    /// These keys at the top of a TOML file.
    Keys(&'static [&'static str]),
    /// These elements of an XML file, within the root element that is named first.
    Elements(&'static str, &'static [&'static str]),
}

#[derive(Clone)]
pub struct MirrorFile {
    pub path: &'static str,
    pub text: String,
    /// Without its tokens.
    pub public_text: String,
    pub tokens: Vec<String>,
}

impl MirrorFile {
    /// Those of the user whose HOME this is.
    pub fn all_in(home: &Path) -> Vec<Self> {
        let mut files =
            Vec::from_iter(all(|toolchain| toolchain.mirrors).filter_map(|it| it.read(home)));
        let variables = all(|toolchain| toolchain.variables).filter_map(|name| env::var(name).ok());
        let settings: String =
            files.iter().map(|file| file.text.clone()).chain(variables).collect();
        files.extend(logins_for(&settings, home));
        files
    }

    fn new(path: &'static str, text: String) -> Self {
        static TOKEN: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?im)^[^=\n<]*?(?:token|password|_auth|authident)"? *[=:] *["']?([^"'\s]+).*\n?|<(?:password|passphrase)>([^<]*)</\w+>"#,
            )
        });
        let mut tokens = Vec::new();
        let public = TOKEN.replace_all(&text, |found: &Captures| {
            if found[0].contains("://") && !found[0].starts_with("//") && !found[0].starts_with('<')
            {
                return found[0].to_owned();
            }
            tokens.extend(found.iter().skip(1).flatten().map(|it| it.as_str().to_owned()));
            String::new()
        });
        tokens.extend(
            text.split([' ', '\n', '"', '\'']).filter_map(password_in_url).map(str::to_owned),
        );
        Self { path, public_text: without_passwords(&public), text, tokens }
    }
}

impl MirrorSettings {
    fn read(&self, home: &Path) -> Option<MirrorFile> {
        static VARIABLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"\$\{(?:env\.)?(\w+)\}"));
        let moved = self.variable.and_then(env::var_os).map(PathBuf::from);
        let text = fs::read_to_string(moved.unwrap_or_else(|| home.join(self.path))).ok()?;
        let text = text.trim_start_matches('\u{feff}');
        let kept = match self.kept {
            Kept::Lines(wanted) => {
                let wanted = pattern(wanted);
                let lines = Vec::from_iter(text.lines().filter(|line| wanted.is_match(line)));
                let has_setting = lines.iter().any(|line| !line.starts_with(['[', '-']));
                has_setting.then(|| lines.join("\n") + "\n")?
            }
            Kept::Keys(keys) => {
                let mut table: toml::Table = toml::from_str(text).ok()?;
                table.retain(|key, _| keys.contains(&key));
                toml::to_string(&table).ok().filter(|_| !table.is_empty())?
            }
            Kept::Elements(root, names) => {
                let text = pattern(r"(?s)<!--.*?-->").replace_all(text, "");
                let found = names.iter().filter_map(|name| {
                    Some(pattern(&format!("(?s)<{name}>.*</{name}>")).find(&text)?.as_str())
                });
                Some(Vec::from_iter(found))
                    .filter(|found| !found.is_empty())
                    .map(|found| format!("<{root}>\n{}\n</{root}>\n", found.join("\n")))?
            }
        };
        // A run has none of the worker's variables.
        let filled = VARIABLE.replace_all(&kept, |found: &Captures| {
            env::var(&found[1]).unwrap_or_else(|_| found[0].to_owned())
        });
        Some(MirrorFile::new(self.path, filled.into_owned()))
    }
}

/// The entries of `~/.netrc` for the hosts that `settings` name.
fn logins_for(settings: &str, home: &Path) -> Option<MirrorFile> {
    let all = fs::read_to_string(home.join(".netrc")).ok()?;
    let (mut text, mut tokens) = (String::new(), Vec::new());
    let words = Vec::from_iter(all.split_whitespace());
    for entry in words.chunk_by(|_, next| !["machine", "default"].contains(next)) {
        let is_named = |host: &&str| {
            pattern(&format!(r"[/@]{}(?:[:/\s]|$)", regex::escape(host))).is_match(settings)
        };
        if entry[0] == "machine" && entry.get(1).is_some_and(is_named) {
            text += &format!("{}\n", entry.join(" "));
            tokens.extend(
                entry
                    .windows(2)
                    .filter(|pair| pair[0] == "password")
                    .map(|pair| pair[1].to_owned()),
            );
        }
    }
    (!text.is_empty()).then_some(MirrorFile {
        path: ".netrc",
        text,
        public_text: String::new(),
        tokens,
    })
}
