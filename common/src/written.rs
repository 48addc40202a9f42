//! The names and quoted texts in source code of any language. A test's id is made of them, unless
//! the test computes it.

use std::{collections::HashSet, sync::LazyLock};

use regex::Regex;

use crate::pattern::pattern;

#[derive(Default)]
pub struct Written {
    pub names: HashSet<String>,
    /// Without backslashes, and with single spaces.
    pub quoted: HashSet<String>,
}

pub fn names_in(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|name| !name.is_empty())
}

impl Written {
    pub fn of(code: &[u8]) -> Self {
        let mut written = Self::default();
        written.add(code);
        written
    }

    pub fn add(&mut self, code: &[u8]) {
        static QUOTED: LazyLock<Regex> = LazyLock::new(|| {
            pattern(r#"'((?:[^'\\\n]|\\.)*)'|"((?:[^"\\\n]|\\.)*)"|`((?:[^`\\\n]|\\.)*)`"#)
        });
        let code = String::from_utf8_lossy(code);
        self.names.extend(names_in(&code).map(str::to_owned));
        for (_, [text]) in QUOTED.captures_iter(&code).map(|found| found.extract()) {
            self.quoted.insert(Vec::from_iter(text.replace('\\', "").split_whitespace()).join(" "));
        }
    }

    /// What `earlier` lacks.
    pub fn since(self, earlier: &Self) -> Self {
        Self { names: &self.names - &earlier.names, quoted: &self.quoted - &earlier.quoted }
    }
}
