//! What a mined task's tests need of a fix that its text does not say: names, signatures and exact texts.

use std::{collections::BTreeSet, sync::LazyLock};

use anyhow::{Result, bail, ensure};
use indexmap::IndexSet;
use regex::Regex;
use thunderjar_common::{
    definitions::{Definition, is_private_name},
    pattern::pattern,
    syntax::{Code, TokenKind},
    toolchains::is_source,
    words::clip,
    written::names_in,
};

use crate::plan::{ChangedFile, Version};

/// A list that is any longer spells the fix out.
const MOST_TEXTS: usize = 5;
const MOST_SIGNATURES: usize = 20;
const LONGEST_ENTRY: usize = 800;
/// A shorter text is too often in a test by chance.
const SHORTEST_TEXT: usize = 6;

pub struct Interface<'a> {
    pub files: &'a [ChangedFile],
    pub text: &'a str,
    /// The names that the tests use and the fix brings, and that neither the base nor the text has.
    pub unstated: &'a [String],
}

struct Changed<'a> {
    file: &'a ChangedFile,
    definition: Definition,
    /// `None` if it is new.
    new_parameters: Option<BTreeSet<String>>,
}

impl<'a> Interface<'a> {
    /// The paragraphs to add to the text. An error says why no text could make the task fair.
    pub fn paragraphs(&self) -> Result<Vec<String>> {
        let changed = self.changed_definitions();
        let tests: String = self.files.iter().map(|file| file.added_code(true)).collect();
        let used = BTreeSet::from_iter(names_in(&tests));
        self.check_untied(&changed, &tests, &used)?;

        let (signatures, texts) = (self.signatures(&changed, &used), self.exact_texts());
        ensure!(
            signatures.len() <= MOST_SIGNATURES,
            "its tests need more than {MOST_SIGNATURES} new definitions"
        );
        ensure!(
            texts.len() <= MOST_TEXTS,
            "its tests expect more than {MOST_TEXTS} exact texts that its message never gives"
        );
        let listed =
            BTreeSet::from_iter(signatures.iter().chain(&texts).flat_map(|it| names_in(it)));
        let is_parsed = self.sources().all(|file| file.after.code.is_some());
        let is_foreign_type = |name: &str| {
            is_parsed
                && name.starts_with(char::is_uppercase)
                && name.contains(char::is_lowercase)
                && changed.iter().all(|it| it.definition.name != name)
        };
        let names = Vec::from_iter(
            self.unstated
                .iter()
                .map(String::as_str)
                .filter(|it| !listed.contains(it) && !is_foreign_type(it)),
        );
        let new_files = self
            .sources()
            .filter(|it| it.before.text.is_empty() && it.new_inline_tests().is_some());
        let new_files = Vec::from_iter(new_files.map(|it| it.path.display().to_string()));

        let list = |heading: &str, entries: &[String]| {
            (!entries.is_empty()).then(|| format!("{heading}:\n\n- {}", entries.join("\n- ")))
        };
        let paragraphs = [
            list("The tests use these definitions", &signatures),
            (!names.is_empty()).then(|| {
                format!(
                    "The tests expect these names, spelled exactly so: `{}`.",
                    names.join("`, `")
                )
            }),
            list("The tests expect these texts, spelled exactly so", &texts),
            list(
                "The tests inside these files rely on their imports",
                &self.imports_for_inline_tests(),
            ),
            list("Tests will be put into these new files", &new_files),
        ];
        Ok(paragraphs.into_iter().flatten().collect())
    }

    /// Those that the fix adds, and that tests get through `use super::*`.
    fn imports_for_inline_tests(&self) -> Vec<String> {
        let mut needed = Vec::new();
        for (file, tests) in self.sources().filter_map(|it| Some((it, it.new_inline_tests()?))) {
            let is_import = |line: &&str| line.trim_start().starts_with("use ");
            let (own, rest): (Vec<_>, Vec<_>) = tests.lines().partition(is_import);
            let [own, used] =
                [own, rest].map(|lines| BTreeSet::from_iter(lines.into_iter().flat_map(names_in)));
            let known =
                BTreeSet::from_iter(file.before.text.lines().filter(is_import).flat_map(names_in));
            let is_needed = |name: &str| {
                name != "use" && used.contains(name) && !own.contains(name) && !known.contains(name)
            };
            let added = file.after.changed_lines().filter(|line| line.starts_with("use "));
            let added = added
                .filter(|line| names_in(line.rsplit("::").next().unwrap_or(line)).any(is_needed));
            needed
                .extend(added.map(|line| format!("{}, in {}", as_code(line), file.path.display())));
        }
        needed
    }

    fn sources(&self) -> impl Iterator<Item = &'a ChangedFile> {
        self.files.iter().filter(|file| is_source(&file.path))
    }

    fn changed_definitions(&self) -> Vec<Changed<'a>> {
        let of =
            |version: &Version| version.code.as_ref().map(Code::definitions).unwrap_or_default();
        // One that has only moved to another file is not new.
        let earlier = Vec::from_iter(self.sources().flat_map(|file| of(&file.before)));
        let mut changed = Vec::new();
        for file in self.sources() {
            let lines = file.after.lines_of_code();
            for definition in of(&file.after)
                .into_iter()
                .filter(|it| lines.range(it.lines.clone()).next().is_some())
            {
                let same = Vec::from_iter(
                    earlier
                        .iter()
                        .filter(|it| it.name == definition.name && it.owner == definition.owner),
                );
                let is_new = |name: &&String| same.iter().all(|it| !it.parameters.contains(*name));
                let new_parameters = (!same.is_empty())
                    .then(|| definition.parameters.iter().filter(is_new).cloned().collect());
                changed.push(Changed { file, definition, new_parameters });
            }
        }
        changed
    }

    /// Another right fix would not have the same insides.
    fn check_untied(&self, changed: &[Changed], tests: &str, used: &BTreeSet<&str>) -> Result<()> {
        static SPY: LazyLock<Regex> = LazyLock::new(|| {
            pattern(
                r"(?m)\b(?:monkeypatch \. setattr|patch|patch \. object|spyOn|stub|spy) \((.*)$",
            )
        });
        let stated = BTreeSet::from_iter(names_in(self.text));
        let is_needed = |name: &&str| used.contains(name) && !stated.contains(name);
        let private = changed.iter().map(|it| &it.definition).filter(|it| {
            is_private_name(&it.name) || it.is_private && self.unstated.contains(&it.name)
        });
        let modules = self
            .sources()
            .filter_map(|it| it.path.file_stem()?.to_str())
            .filter(|it| is_private_name(it));
        let others = self.unstated.iter().map(String::as_str).filter(|it| is_private_name(it));
        if let Some(name) =
            private.map(|it| it.name.as_str()).chain(modules).chain(others).find(is_needed)
        {
            bail!("its tests are tied to the private name `{name}`");
        }
        let spied = SPY.captures_iter(tests).flat_map(|found| names_in(found.extract::<1>().1[0]));
        let is_new_call = |name: &&str| {
            self.sources().any(|it| {
                it.added_code(false).contains(&format!(" {name} ("))
                    && !it.before.text.contains(name)
            })
        };
        match spied.filter(is_needed).find(is_new_call) {
            Some(name) => bail!("its tests require the fix to call `{name}`"),
            None => Ok(()),
        }
    }

    fn signatures(&self, changed: &[Changed], used: &BTreeSet<&str>) -> Vec<String> {
        let is_used = |it: &&Changed| {
            let (name, owner) =
                (it.definition.name.as_str(), it.definition.owner.as_deref().unwrap_or_default());
            let is_inside = it.definition.is_private || names_in(owner).any(is_private_name);
            match &it.new_parameters {
                None => used.contains(name) && !is_inside,
                Some(new) => {
                    !new.is_empty() && used.contains(name)
                        || !is_inside && new.iter().any(|it| used.contains(&**it))
                }
            }
        };
        let direct = Vec::from_iter(changed.iter().filter(is_used));
        // A new type is needed where a needed signature has it, or is a member of it.
        let named = direct
            .iter()
            .flat_map(|it| [Some(&it.definition.signature), it.definition.owner.as_ref()])
            .flatten();
        let named = BTreeSet::from_iter(
            named.flat_map(|it| names_in(it)).filter(|it| it.starts_with(char::is_uppercase)),
        );
        let is_needed = |it: &&Changed| {
            is_used(it) || it.new_parameters.is_none() && named.contains(&*it.definition.name)
        };
        let entry = |Changed { file, definition, .. }: &Changed| {
            let place = definition
                .owner
                .as_ref()
                .map_or_else(|| file.path.display().to_string(), |it| as_code(it));
            format!("{}, in {place}", as_code(&definition.signature))
        };
        IndexSet::<_>::from_iter(changed.iter().filter(is_needed).map(entry)).into_iter().collect()
    }

    /// For each text that the fix brings, the first of the tests that has it or a good part of it.
    fn exact_texts(&self) -> Vec<String> {
        static GAP: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"\{[^{}]*\}|%[-#+.\d]*[a-zA-Z]|\\."));
        let is_telling = |part: &&str| {
            part.len() >= SHORTEST_TEXT
                && part.contains(char::is_alphabetic)
                && part.contains(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                && !self.text.contains(part)
                && !self.sources().any(|file| file.before.text.contains(part))
        };
        let brought = self.sources().flat_map(|file| file.added(TokenKind::Text, false));
        let parts = brought.flat_map(|text| GAP.split(text)).map(str::trim).filter(is_telling);
        let expected =
            Vec::from_iter(self.files.iter().flat_map(|file| file.added(TokenKind::Text, true)));
        let mut needed = IndexSet::<&str>::new();
        let is_module = |part: &str| {
            !part.contains(' ') && (part.starts_with(['.', '@']) || part.starts_with("node:"))
        };
        for part in parts.filter(|part| !is_module(part)) {
            let has_part = |it: &&str| {
                it.contains(part) || it.contains(' ') && part.contains(it) && is_telling(it)
            };
            if !needed.iter().any(has_part) {
                needed.extend(expected.iter().copied().find(has_part));
            }
        }
        needed.into_iter().map(as_code).collect()
    }
}

fn as_code(text: &str) -> String {
    let text = clip(text.trim(), LONGEST_ENTRY).replace('\n', "\\n");
    if text.contains('`') { format!("`` {text} ``") } else { format!("`{text}`") }
}
