//! Turns a harness's name and a model into the command that an arm runs.

use anyhow::{Result, bail};
use thunderjar_common::{
    ids::{HarnessId, ModelId},
    plan::Harness,
    shell::{quote, started_by, substitute},
};

use super::{Loaded, suggestion};
use crate::text_file::read_text;

const MODEL_PLACEHOLDER: &str = "{model}";
const MODEL_VARIABLE: &str = "THUNDERJAR_MODEL";

/// The harness, and whether the model makes any difference to it.
pub fn harness_for(loaded: &Loaded, id: &HarnessId, model: &ModelId) -> Result<(Harness, bool)> {
    let harnesses = &loaded.config.commands.harnesses;
    let Some(config) = harnesses.get(id) else {
        bail!("unknown harness {:?}; {}", id.as_str(), suggestion(id.as_str(), harnesses.keys()));
    };
    let Some(command) =
        config.command.as_deref().map(str::trim).filter(|command| !command.is_empty())
    else {
        bail!("harness {id} has no command; give it one");
    };
    let spelled = config.models.get(model).map_or(model.as_str(), String::as_str);
    let texts =
        || config.args.iter().chain(config.env.values()).map(String::as_str).chain([command]);
    let has_placeholder = texts().any(|text| text.contains(MODEL_PLACEHOLDER));
    if has_placeholder && spelled == ModelId::harness_default().as_str() {
        bail!(
            "harness {id} has {MODEL_PLACEHOLDER} in it, but no model is named; set `variables.models`, or pass --model"
        );
    }
    let started = started_by(command);
    let script_reads_model = |word: &String| {
        read_text(&loaded.root.join(word), 1 << 20)
            .is_ok_and(|script| script.contains(MODEL_VARIABLE))
    };
    let uses_model = has_placeholder
        || texts().any(|text| text.contains(MODEL_VARIABLE))
        || started.iter().any(script_reads_model);

    let arguments =
        config.args.iter().map(|argument| quote(&argument.replace(MODEL_PLACEHOLDER, spelled)));
    let words: Vec<_> = [substitute(command, &[(MODEL_PLACEHOLDER, spelled)])]
        .into_iter()
        .chain(arguments)
        .collect();
    let harness = Harness {
        preset: None,
        command: words.join(" "),
        model: spelled.to_owned(),
        text_on_stdin: false,
        program: None,
        env: config
            .env
            .iter()
            .map(|(name, value)| (name.clone(), value.replace(MODEL_PLACEHOLDER, spelled)))
            .collect(),
        pass_env: config.pass_env.clone(),
        max_concurrent: config.max_concurrent.map(u32::from),
        reports_cost: texts().any(|text| text.contains("THUNDERJAR_USAGE_FILE")),
        assumed_cost_usd: config.assumed_cost_usd,
        prices: Default::default(),
    };
    Ok((harness, uses_model))
}
