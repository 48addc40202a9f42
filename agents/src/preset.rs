//! The one interface behind which every built-in harness stands.

use std::collections::BTreeSet;

use serde_json::Value;
use thunderjar_common::{ids::PresetName, plan::Harness, prices::Prices};

use super::{
    AgentHome,
    login::LoginFile,
    models::Model,
    output::Parser,
    presets,
    prices::price_of,
    required::{RequiredEnv, UserSetUp},
    set_up::SetUp,
};
use crate::models::is_other_model;

pub struct Preset {
    /// What configs and `--harness` call it.
    pub id: &'static str,
    /// The first is the usual one.
    pub programs: &'static [&'static str],
    /// The command that installs it.
    pub(super) install: &'static str,
    pub(super) headless: Headless,
    /// The spellings of the flag that names the model.
    pub(super) model_flags: &'static [&'static str],
    /// What makes it take the task's text from standard input, if it does not anyway.
    pub(super) reads_input: &'static str,
    pub(super) permission: Flags,
    pub(super) other_flags: &'static [Flags],
    /// A model as this CLI spells it, or `None` if it cannot run it.
    pub(super) spell: fn(&Model) -> Option<String>,
    /// The models that it can run, for messages.
    pub(super) runs: &'static str,
    /// False where its output has only a name for people to read, which matches no id.
    pub(super) reports_model_id: bool,
    pub(super) cost: CostSource,
    pub instructions: Instructions,
    /// What it leaves in a worktree that is not the agent's work. A `*` may end a name.
    pub tool_files: &'static [&'static str],
    /// Hosts that it asks for by itself, and does without.
    pub optional_hosts: &'static [&'static str],
    /// What it needs of the user's set-up. It takes in what the CLI's own settings say of a provider.
    pub(super) variables: fn(&mut UserSetUp) -> RequiredEnv,
    pub(super) login: Option<LoginFile>,
    /// How to give it a credential.
    pub sign_in: &'static str,
    pub(super) configure: fn(&mut AgentHome),
    pub(super) parser: fn() -> Box<dyn Parser>,
    /// The folder below HOME where it keeps a record that has what its output lacks.
    pub sessions: Option<&'static str>,
}

/// What tells a run of the agent from the CLI's other uses. Each lists spellings, the usual first.
pub(super) enum Headless {
    Flag(&'static [&'static str]),
    Subcommand(&'static [&'static str]),
    Always,
}

/// Flags that a command gets unless it has already made that choice.
pub(super) struct Flags {
    pub add: &'static str,
    pub unless: &'static [&'static str],
}

pub(super) enum CostSource {
    /// The CLI always prints one.
    Reported,
    /// The CLI prints tokens, so a cost is sure only for a model in the price table.
    Tokens,
    Unknown,
}

pub struct Instructions {
    /// Where a prompt's `instructions` go.
    pub file: &'static str,
    /// What makes it read that file, if it does not by itself.
    pub flag: Option<&'static str>,
    /// Where `file` is missing, it reads the first of these that is there.
    pub fallbacks: &'static [&'static str],
    pub follows_imports: bool,
    /// Globs for everything that it always reads.
    pub reads: &'static [&'static str],
    /// The files that list its MCP servers, and the key that they stand under.
    pub servers: (&'static [&'static str], &'static str),
}

impl Preset {
    pub fn all() -> impl Iterator<Item = &'static Self> + Clone {
        presets::ALL.iter().copied()
    }

    pub fn named(id: &str) -> Option<&'static Self> {
        Self::all().find(|preset| preset.id == id)
    }

    pub fn of(harness: &Harness) -> Option<&'static Self> {
        Self::named(harness.preset.as_ref()?.as_str())
    }

    pub fn name(&self) -> PresetName {
        self.id.parse().expect("a preset's id is a valid name")
    }

    /// Whether the model that its output names is not the one that it was `asked` for.
    pub fn is_other_model(&self, asked: &str, answered: &str) -> bool {
        self.reports_model_id && is_other_model(asked, answered)
    }

    /// Whether its runs of `model` will have a cost, exact or estimated.
    pub fn has_cost(&self, model: &str, prices: &Prices) -> bool {
        match self.cost {
            CostSource::Reported => true,
            CostSource::Tokens => price_of(model, prices).is_some(),
            CostSource::Unknown => false,
        }
    }

    /// The MCP servers that a set-up gives it, less those that are turned off.
    pub(crate) fn servers_in(&self, set_up: &SetUp) -> BTreeSet<String> {
        let (files, key) = self.instructions.servers;
        let read = |path: String| {
            let text = set_up.text(&path)?;
            if path.ends_with(".toml") {
                toml::from_str(&text).ok()
            } else {
                json5::from_str(&text).ok()
            }
        };
        let settings =
            files.iter().flat_map(|path| [path.to_string(), format!("~/{path}")]).filter_map(read);
        let servers =
            settings.flat_map(|it: Value| it[key].as_object().cloned().unwrap_or_default());
        servers.filter(|(_, server)| server["enabled"] != false).map(|(name, _)| name).collect()
    }

    pub fn program(&self) -> &'static str {
        self.programs[0]
    }

    /// What to say where its program cannot be found.
    pub fn missing(&self, program: &str) -> String {
        format!("there is no `{program}` on your PATH; install it with `{}`", self.install)
    }

    /// The flags that let it edit files and run commands unasked.
    pub fn permission_flags(&self) -> &'static str {
        self.permission.add
    }

    /// A model as this CLI spells it, or why it cannot run it.
    pub fn spelling_of(&self, model: &str) -> Result<String, String> {
        (self.spell)(&Model::named(model))
            .ok_or_else(|| format!("{} cannot run {model}: it runs {}", self.id, self.runs))
    }
}
