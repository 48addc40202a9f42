//! The one interface behind which every built-in harness stands.

use thunderjar_common::{
    plan::{Harness, PresetName},
    prices::Prices,
};

use super::{
    Furnishing, credentials::Wanted, login::LoginFile, models::Model, output::Parser, presets,
    prices::price_of,
};

pub struct Preset {
    pub name: PresetName,
    /// What configs and `--harness` call it.
    pub id: &'static str,
    /// The first is the usual one.
    pub programs: &'static [&'static str],
    /// The command that installs it.
    pub(super) install: &'static str,
    pub(super) headless: Headless,
    /// What makes it take the task's text from standard input, if it does not anyway.
    pub(super) reads_input: &'static str,
    pub(super) permission: Flags,
    pub(super) other_flags: &'static [Flags],
    /// A model as this CLI spells it, or `None` if it cannot run it.
    pub(super) spell: fn(&Model) -> Option<String>,
    /// The models that it can run, for messages.
    pub(super) runs: &'static str,
    pub(super) cost: CostSource,
    pub instructions: Instructions,
    /// What it leaves in a worktree that is not the agent's work. A `*` may end a name.
    pub(super) litter: &'static [&'static str],
    /// The worker's variables that it needs for a model.
    pub(super) variables: fn(&str) -> Wanted,
    pub(super) login: Option<LoginFile>,
    /// How to give it a credential.
    pub sign_in: &'static str,
    pub(super) furnish: fn(&mut Furnishing),
    pub(super) parser: fn() -> Box<dyn Parser>,
    /// The folder below HOME where it keeps a record that has what its output lacks.
    pub(super) sessions: Option<&'static str>,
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
    /// What it reads only where `file` is missing.
    pub fallback: Option<&'static str>,
    /// Globs for everything that it always reads.
    pub reads: &'static [&'static str],
}

impl Preset {
    pub const ALL: [&'static Self; 6] = [
        &presets::CLAUDE_CODE,
        &presets::OPENCODE,
        &presets::AIDER,
        &presets::CURSOR,
        &presets::CODEX,
        &presets::GEMINI,
    ];

    pub fn named(id: &str) -> Option<&'static Self> {
        Self::ALL.into_iter().find(|preset| preset.id == id)
    }

    pub fn of(harness: &Harness) -> Option<&'static Self> {
        Self::with_name(harness.preset?)
    }

    pub fn with_name(name: PresetName) -> Option<&'static Self> {
        Self::ALL.into_iter().find(|preset| preset.name == name)
    }

    /// Whether its runs of `model` will have a cost, exact or estimated.
    pub fn has_cost(&self, model: &str, prices: &Prices) -> bool {
        match self.cost {
            CostSource::Reported => true,
            CostSource::Tokens => price_of(model, prices).is_some(),
            CostSource::Unknown => false,
        }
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
