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
        static IN_LINE: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r#"(?im)^[^=\n<]*?(?:token|password|_auth|authident)"? *[=:] *["']?(?:Bearer |Basic )?([^"'\s]+).*\n?"#,
            )
        });
        // Maven's logins and properties go whole, since any part of them may be secret.
        static PRIVATE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"(?s)<servers>.*?</servers>|<properties>.*?</properties>"));
        static IN_ELEMENT: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?i)<(?:value|[\w.-]*(?:pass|token|secret|key)[\w.-]*)>\s*(?:Bearer |Basic )?([^<\s]+)\s*<",
            )
        });
        let mut tokens = tokens_in_urls(&text);
        tokens.extend(IN_ELEMENT.captures_iter(&text).filter_map(|it| telling(&it[1], &it[0])));
        let public = PRIVATE.replace_all(&text, "");
        let public = IN_LINE.replace_all(&public, |found: &Captures| {
            if found[0].contains("://") && !found[0].starts_with("//") {
                return found[0].to_owned();
            }
            tokens.extend(telling(&found[1], found[0].trim()));
            String::new()
        });
        Self { path, public_text: without_passwords(&public), text, tokens }
    }
}

/// What to mask for a token. A short one may be a common word, and counts only in its `context`.
fn telling(token: &str, context: &str) -> Option<String> {
    const SHORTEST_UNIQUE: usize = 16;
    let telling = if token.len() < SHORTEST_UNIQUE { context } else { token };
    (!token.starts_with("${")).then(|| telling.to_owned())
}

/// What to mask for the addresses of mirrors in `text`.
pub fn tokens_in_urls(text: &str) -> Vec<String> {
    let passwords = text.split([' ', ',', '\r', '\n', '"', '\'']).filter_map(password_in_url);
    passwords.filter_map(|password| telling(password, &format!(":{password}@"))).collect()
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
                    .filter_map(|pair| telling(pair[1], &pair.join(" "))),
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
