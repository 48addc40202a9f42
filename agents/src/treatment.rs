//! What of a set-up reached the agent, and what of that it used.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{LazyLock, Mutex},
};

use aho_corasick::AhoCorasick;
use regex::Regex;
use serde_json::Value;
use thunderjar_common::{
    ids::Digest,
    limits::NAME_BYTES,
    paths::PathGlob,
    pattern::pattern,
    treatment::{Extension, Treatment},
    words::clip,
};

use crate::{
    Preset,
    set_up::{Role, SetUp, globs},
};

/// Of each kind, in one result.
const MOST_NAMES: usize = 100;
/// A CLI may cut a long file short, so its start and its end are looked for apart.
const END_BYTES: usize = 4096;
const SKILL_TOOLS: [&str; 3] = ["Skill", "skill", "activate_skill"];

/// What a CLI's own output says of its skills and its MCP servers.
#[derive(Default)]
pub struct Extensions {
    skills: BTreeSet<String>,
    servers: BTreeSet<String>,
    used_skills: BTreeSet<String>,
    tools: BTreeSet<String>,
    /// Each with what the CLI said of it.
    pub failed_servers: BTreeMap<String, String>,
}

fn add(names: &mut BTreeSet<String>, name: &str) {
    if names.len() < 10 * MOST_NAMES {
        names.insert(clip(name, NAME_BYTES));
    }
}

impl Extensions {
    pub(crate) fn add_skills<'a>(&mut self, names: impl Iterator<Item = &'a str>) {
        names.for_each(|name| add(&mut self.skills, name));
    }

    pub(crate) fn add_server(&mut self, name: &str) {
        add(&mut self.servers, name);
    }

    pub(crate) fn fail_server(&mut self, name: &str, why: &str) {
        if self.failed_servers.len() < MOST_NAMES {
            self.failed_servers.insert(clip(name, NAME_BYTES), clip(why, 1000));
        }
    }

    pub(crate) fn use_server(&mut self, name: &str) {
        add(&mut self.tools, &format!("mcp__{name}__"));
    }

    /// A CLI without a tool for skills reads their files.
    pub(crate) fn note_call(&mut self, tool: &str, input: &Value) {
        static SKILL_FILE: LazyLock<Regex> =
            LazyLock::new(|| pattern(r"skills/([\w.-]+)/SKILL\.md"));
        add(&mut self.tools, tool);
        let named = input["skill"].as_str().or(input["name"].as_str());
        named
            .filter(|_| SKILL_TOOLS.contains(&tool))
            .into_iter()
            .for_each(|it| add(&mut self.used_skills, it));
        SKILL_FILE
            .captures_iter(&input.to_string())
            .for_each(|found| add(&mut self.used_skills, &found[1]));
    }

    fn has_used_server(&self, name: &str) -> bool {
        let plain = |text: &str| text.replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let name = plain(name);
        let starts = [format!("mcp__{name}__"), format!("mcp_{name}_"), format!("{name}_")];
        self.tools.iter().any(|tool| starts.iter().any(|start| plain(tool).starts_with(start)))
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Part {
    Instructions(PathBuf),
    /// Of a long file.
    EndOfInstructions(PathBuf),
    SkillListing(String),
    SkillBody(String),
}

/// Looks for the text of a set-up in what is sent to the model, which shows what was loaded whatever the CLI.
#[derive(Default)]
pub struct Sightings {
    parts: Vec<Part>,
    /// One for each of the `parts`.
    phrases: Option<AhoCorasick>,
    seen: Mutex<BTreeSet<usize>>,
    /// Those that the CLI is known to load as it starts.
    expected: BTreeSet<PathBuf>,
    skills: BTreeSet<String>,
    servers: BTreeSet<String>,
}

/// The longest stretch that every writer of JSON leaves as it is.
fn phrase_in(text: &str) -> Option<&str> {
    let is_escaped = |c: char| !c.is_ascii() || c.is_control() || "\"\\/<>&'=@".contains(c);
    let longest = text.split(is_escaped).map(str::trim).max_by_key(|it| it.len())?;
    Some(&longest[..longest.len().min(120)]).filter(|phrase| phrase.len() >= 8)
}

/// Its name, its description and its body.
fn skill_in<'a>(path: &'a Path, text: &'a str) -> Option<[&'a str; 3]> {
    let folder = path.parent().filter(|_| path.ends_with("SKILL.md"))?.file_name()?.to_str()?;
    let (head, body) =
        text.trim_start_matches(['\u{feff}', '-']).split_once("\n---").unwrap_or(("", text));
    let field = |name| {
        Some(head.lines().find_map(|line| line.strip_prefix(name))?.trim_matches([' ', '"', '\'']))
    };
    Some([field("name:").unwrap_or(folder), field("description:").unwrap_or_default(), body])
}

impl Sightings {
    /// Without a preset, it is not known what the harness reads.
    pub fn of(set_up: &SetUp, preset: Option<&Preset>) -> Self {
        let mut sightings = Self::default();
        if set_up.0.is_empty() {
            return sightings;
        }
        let known = preset.map(|preset| &preset.instructions);
        let main = known.and_then(|it| {
            [it.file]
                .iter()
                .chain(it.fallbacks)
                .map(PathBuf::from)
                .find(|it| set_up.0.contains_key(it))
        });
        let read = known.and_then(|it| PathGlob::set(&globs::globs(it.reads.iter().copied())).ok());
        let rules = PathGlob::set(&globs::instruction_files()).expect("the globs are valid");
        let mut phrases = Vec::new();
        for (path, (_, role)) in &set_up.0 {
            let text = set_up.text(path).unwrap_or_default();
            let inner = path.strip_prefix("~").unwrap_or(path);
            let is_read =
                Some(path) == main.as_ref() || read.as_ref().is_none_or(|it| it.is_match(inner));
            let mut watch = |part: Part, text: &str| {
                phrases.extend(
                    phrase_in(text).map(str::to_owned).inspect(|_| sightings.parts.push(part)),
                );
            };
            if let Some([name, description, body]) = skill_in(path, &text).filter(|_| is_read) {
                // A CLI that is short of room lists a skill by its name alone.
                watch(Part::SkillListing(name.into()), description);
                watch(Part::SkillListing(name.into()), &format!("- {name}:"));
                watch(Part::SkillBody(name.into()), body);
                add(&mut sightings.skills, name);
            } else if *role == Role::Imported
                || Some(path) == main.as_ref()
                || is_read && rules.is_match(inner)
            {
                let (start, rest) = text.split_at(text.floor_char_boundary(END_BYTES));
                watch(Part::Instructions(path.clone()), start);
                if let Some(end) = rest.len().checked_sub(END_BYTES) {
                    watch(
                        Part::EndOfInstructions(path.clone()),
                        &rest[rest.floor_char_boundary(end)..],
                    );
                }
                let is_at_root =
                    path.iter().count() == 1 || path.to_string_lossy().starts_with(['.', '~']);
                if let Some(known) = known.filter(|_| *role == Role::Own && is_at_root) {
                    let all = if known.follows_imports {
                        set_up.with_imports(path)
                    } else {
                        vec![path.clone()]
                    };
                    sightings.expected.extend(all);
                }
            }
        }
        sightings.phrases = AhoCorasick::new(&phrases).ok().filter(|_| !phrases.is_empty());
        sightings.servers = preset.map(|preset| preset.servers_in(set_up)).unwrap_or_default();
        sightings
    }

    pub fn search(&self, request: &[u8]) {
        let found = self.phrases.iter().flat_map(|phrases| phrases.find_overlapping_iter(request));
        let found = BTreeSet::from_iter(found.map(|it| it.pattern().as_usize()));
        self.seen.lock().expect("no holder panics").extend(found);
    }

    fn seen(&self) -> BTreeSet<&Part> {
        let seen = self.seen.lock().expect("no holder panics");
        seen.iter().map(|&index| &self.parts[index]).collect()
    }

    /// The instruction files whose start reached the model, and whose end did not.
    pub fn cut_short(&self) -> Vec<&Path> {
        let seen = self.seen();
        let unseen = self.parts.iter().filter(|part| !seen.contains(part));
        let ends = unseen.filter_map(|part| match part {
            Part::EndOfInstructions(path) => Some(path.as_path()),
            _ => None,
        });
        ends.filter(|path| seen.contains(&Part::Instructions(path.into()))).collect()
    }

    /// `is_observed` says whether the calls to the model passed the gateway.
    pub fn treatment(&self, files: Digest, told: &Extensions, is_observed: bool) -> Treatment {
        let seen = self.seen();
        let is_denied =
            |part: Part| is_observed && self.parts.contains(&part) && !seen.contains(&part);
        let sighted = seen.iter().filter_map(|part| match part {
            Part::Instructions(path) => Some(path),
            _ => None,
        });
        let expected =
            self.expected.iter().filter(|&path| !is_denied(Part::Instructions(path.clone())));
        let files_loaded = BTreeSet::from_iter(sighted.chain(expected));
        let skills = self.skills.union(&told.used_skills).filter_map(|name| {
            let used =
                told.used_skills.contains(name) || seen.contains(&Part::SkillBody(name.clone()));
            let is_loaded = told.skills.contains(name)
                || told.skills.is_empty() && !is_denied(Part::SkillListing(name.clone()));
            (used || is_loaded).then(|| Extension { name: name.clone(), used })
        });
        let servers = self
            .servers
            .union(&told.servers)
            .filter(|name| !told.failed_servers.contains_key(*name));
        let servers =
            servers.map(|name| Extension { name: name.clone(), used: told.has_used_server(name) });
        Treatment {
            files,
            instruction_files: files_loaded
                .iter()
                .take(MOST_NAMES)
                .map(|it| clip(&it.to_string_lossy(), NAME_BYTES))
                .collect(),
            skills: skills.take(MOST_NAMES).collect(),
            mcp_servers: servers.take(MOST_NAMES).collect(),
            is_observed,
        }
    }
}
