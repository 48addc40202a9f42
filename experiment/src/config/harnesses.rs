//! Turns a harness's name and a model into the command that an arm runs.

use anyhow::{Result, anyhow, bail};
use thunderjar_agents::{Invocation, Preset, is_gateway_key};
use thunderjar_common::{
    ids::{HarnessId, ModelId},
    plan::Harness,
    shell::{Script, Word, quote, substitute},
    text_file::read_text,
};

use super::{LoadedConfig, model::HarnessConfig, suggestion};

const MODEL_PLACEHOLDER: &str = "{model}";
const MODEL_VARIABLE: &str = "THUNDERJAR_MODEL";

/// The harness, and whether the model makes any difference to it.
pub fn harness_for(
    loaded: &LoadedConfig,
    id: &HarnessId,
    model: &ModelId,
) -> Result<(Harness, bool)> {
    let (harnesses, no_entry) = (&loaded.config.commands.harnesses, HarnessConfig::default());
    let built_in = Preset::named(id.as_str());
    let Some(config) = harnesses.get(id).or(built_in.and(Some(&no_entry))) else {
        let presets = Preset::all().map(|preset| preset.id);
        let known: indexmap::IndexSet<_> =
            harnesses.keys().map(HarnessId::as_str).chain(presets).collect();
        bail!("unknown harness {:?}; {}", id.as_str(), suggestion(id.as_str(), known));
    };
    let entry = Entry { loaded, id, config, model };
    let chosen = config.preset.as_ref().and_then(|name| Preset::named(name.as_str()));
    match (config.command.as_deref().map(str::trim), chosen.or(built_in)) {
        (None, Some(preset)) => Ok((entry.of_preset(preset)?, true)),
        (None | Some(""), _) => bail!("harness {id} has no command; give it one, or a `preset`"),
        (Some(command), _) => {
            Ok((entry.of_command(command, chosen)?, entry.command_uses_model(command)))
        }
    }
}

/// A harness's entry in the config, for one model.
struct Entry<'a> {
    loaded: &'a LoadedConfig,
    id: &'a HarnessId,
    config: &'a HarnessConfig,
    model: &'a ModelId,
}

impl Entry<'_> {
    fn of_preset(&self, preset: &'static Preset) -> Result<Harness> {
        let model = match self.config.models.get(self.model) {
            Some(mapped) => Some(mapped.clone()),
            None if *self.model == ModelId::harness_default() => None,
            None => Some(self.spelling_of(preset, self.model.as_str())?),
        };
        let command = preset.bare_command(model.as_deref());
        let harness = self.harness(&command, model.as_deref().unwrap_or(self.model.as_str()))?;
        Ok(Harness { text_on_stdin: true, ..self.with_preset(harness, preset) })
    }

    /// A command of the user's own gets the model as it is named.
    fn of_command(&self, command: &str, chosen: Option<&'static Preset>) -> Result<Harness> {
        let mapped = self.config.models.get(self.model);
        let harness = self.harness(command, mapped.map_or(self.model.as_str(), String::as_str))?;
        let started = || Some(Invocation::all_in(&harness.command).pop()?.preset);
        let Some(preset) = chosen.or_else(started) else { return Ok(harness) };
        let invocation = Invocation::of(preset, &harness.command);
        if invocation.as_ref().and_then(Invocation::model) == Some(self.model.as_str())
            && mapped.is_none()
        {
            self.spelling_of(preset, self.model.as_str())?;
        }
        Ok(self.with_preset(harness, preset))
    }

    fn spelling_of(&self, preset: &Preset, model: &str) -> Result<String> {
        preset.spelling_of(model).map_err(|why| {
            anyhow!(
                "{why}. Pair harnesses with models in an experiment's `arms`; or, if a gateway serves it, list it under `models` in harness {}",
                self.id
            )
        })
    }

    fn harness(&self, command: &str, model: &str) -> Result<Harness> {
        let config = self.config;
        if self.mentions(command, MODEL_PLACEHOLDER) && model == ModelId::harness_default().as_str()
        {
            bail!(
                "harness {} has {MODEL_PLACEHOLDER} in it, but no model is named; set `variables.models`, or pass --model",
                self.id
            );
        }
        let fill = |text: &String| text.replace(MODEL_PLACEHOLDER, model);
        let arguments = config.args.iter().map(|argument| quote(&fill(argument)));
        let command_words = [substitute(command, &[(MODEL_PLACEHOLDER, model)])];
        Ok(Harness {
            preset: None,
            command: command_words.into_iter().chain(arguments).collect::<Vec<_>>().join(" "),
            model: model.to_owned(),
            text_on_stdin: false,
            program: None,
            own_files: Vec::new(),
            env: config.env.iter().map(|(name, value)| (name.clone(), fill(value))).collect(),
            pass_env: config.pass_env.clone(),
            max_concurrent: config.max_concurrent.map(u32::from),
            reports_cost: self.mentions(command, "THUNDERJAR_USAGE_FILE")
                || config.pass_env.iter().any(|name| is_gateway_key(name.as_str())),
            assumed_cost_usd: config.assumed_cost_usd,
            prices: self.loaded.config.prices.clone(),
            network: config.network.clone(),
        })
    }

    fn with_preset(&self, harness: Harness, preset: &Preset) -> Harness {
        // With a PATH of its own, the program may be one that `setup` installs.
        let mut variables = harness.env.keys().chain(self.loaded.config.env.keys());
        let moves_path =
            variables.any(|name| name.as_str() == "PATH") || harness.command.contains("PATH=");
        let program = Invocation::of(preset, &harness.command).map(|found| found.program);
        Harness {
            preset: Some(preset.name()),
            command: preset.complete(&harness.command),
            program: program.filter(|program| !program.contains('/') && !moves_path),
            reports_cost: harness.reports_cost || preset.has_cost(&harness.model, &harness.prices),
            ..harness
        }
    }

    fn mentions(&self, command: &str, name: &str) -> bool {
        let others = self.config.args.iter().chain(self.config.env.values());
        others.map(String::as_str).chain([command]).any(|text| text.contains(name))
    }

    fn command_uses_model(&self, command: &str) -> bool {
        let script_reads_model = |word: &Word| {
            read_text(&self.loaded.root.join(&word.text), 1 << 20)
                .is_ok_and(|script| script.contains(MODEL_VARIABLE))
        };
        self.mentions(command, MODEL_PLACEHOLDER)
            || self.mentions(command, MODEL_VARIABLE)
            || Script::read(command).started().any(script_reads_model)
    }
}
