//! What a preset needs of the user's set-up to reach a model.

use std::{
    env, fs,
    path::{Path, PathBuf},
};

use serde_json::Value;
use thunderjar_common::process::EnvVars;

use crate::{
    clouds::Cloud,
    models::{Maker, Model},
};

/// How the user has set a CLI up, outside the config.
pub(crate) struct UserSetUp<'a> {
    /// `None` where runs may not have what is in it.
    pub home: Option<&'a Path>,
    /// The user's checkout. Its choice of provider holds under every prompt and on every base.
    pub project: Option<&'a Path>,
    pub model: &'a str,
    pub arguments: &'a [String],
    /// The worker's, and those from the CLI's own settings.
    pub variables: EnvVars,
    /// The config's, which outrank those.
    pub configured: EnvVars,
}

impl UserSetUp<'_> {
    pub fn get(&self, name: &str) -> Option<&str> {
        let value = self.configured.get(name).or(self.variables.get(name))?;
        Some(value.as_str()).filter(|value| !["", "0", "false"].contains(value))
    }

    pub fn set(&mut self, name: &str, value: &str) {
        self.variables.insert(name.into(), value.into());
    }

    /// A file in the folder that `variable` names, or else in `usual` below HOME.
    pub fn file(&self, (variable, usual): (&str, &str), name: &str) -> Option<String> {
        let home = self.home?;
        let moved = env::var_os(variable).filter(|folder| !folder.is_empty()).map(PathBuf::from);
        read_text(&moved.unwrap_or_else(|| home.join(usual)).join(name))
    }

    pub fn project_file(&self, path: &str) -> Option<String> {
        read_text(&self.project?.join(path))
    }

    /// What follows one of these flags in its command.
    pub fn values_of(&self, flags: &[&str]) -> impl DoubleEndedIterator<Item = &str> {
        self.arguments.windows(2).filter(|pair| flags.contains(&&*pair[0])).map(|pair| &*pair[1])
    }

    /// Takes in a file of `NAME=value` lines.
    pub fn read_dotenv(&mut self, text: Option<String>, outranks_worker: bool) {
        for (name, value) in dotenvy::from_read_iter(text.unwrap_or_default().as_bytes()).flatten()
        {
            if outranks_worker || !self.variables.contains_key(&name) {
                self.variables.insert(name, value);
            }
        }
    }

    /// Has the gateway serve a provider of the user's own, in the place of the one whose variables start with `maker`.
    pub fn redirect(&mut self, maker: &str, url: &str, key: &str) -> RequiredEnv {
        let [url_name, key_name] = ["BASE_URL", "API_KEY"].map(|end| format!("{maker}_{end}"));
        self.set(&url_name, url);
        self.set(&key_name, key);
        RequiredEnv {
            is_elsewhere: true,
            ..RequiredEnv::default().keys(&[&key_name]).settings(&[&url_name])
        }
    }
}

fn read_text(path: &Path) -> Option<String> {
    Some(fs::read_to_string(path).ok()?.trim_start_matches('\u{feff}').to_owned())
}

/// Files of settings as one, in which a later one outranks an earlier.
pub(crate) fn layered(layers: impl IntoIterator<Item = Option<Value>>) -> Value {
    let mut all = Value::Null;
    layers.into_iter().flatten().for_each(|layer| json_patch::merge(&mut all, &layer));
    all
}

#[derive(Default)]
pub(crate) struct RequiredEnv {
    /// Any one of these variables is a credential, and makes a login needless.
    pub keys: Vec<String>,
    /// Other variables. A `*` may end a name.
    pub settings: Vec<String>,
    pub cloud: Option<Cloud>,
    /// Whether the user has chosen another provider than the login's, which must then not be lent.
    pub is_elsewhere: bool,
    /// The part of the CLI's own settings that describes that provider.
    pub provider: Value,
}

impl RequiredEnv {
    pub fn keys(mut self, names: &[&str]) -> Self {
        self.keys.extend(names.iter().map(ToString::to_string));
        self
    }

    pub fn settings(mut self, names: &[&str]) -> Self {
        self.settings.extend(names.iter().map(ToString::to_string));
        self
    }

    pub fn in_cloud(self, cloud: Cloud) -> Self {
        Self { cloud: Some(cloud), is_elsewhere: true, ..self.settings(cloud.variables()) }
    }

    pub fn wants(&self, name: &str) -> bool {
        let fits =
            |it: &String| it.strip_suffix('*').map_or(it == name, |start| name.starts_with(start));
        self.keys.iter().chain(&self.settings).any(fits)
    }

    /// Masking addresses, regions and the like would shred patches.
    pub fn is_secret(&self, name: &str) -> bool {
        let has_word = |words: &[&str]| name.split('_').any(|word| words.contains(&word));
        self.wants(name) && has_word(&["KEY", "TOKEN", "SECRET", "HEADERS"]) && !has_word(&["FILE"])
    }

    /// For a CLI that talks to many providers: only the one that serves `model`, where that shows.
    pub fn of_provider(model: &str) -> Self {
        let model = Model::named(model);
        let providers = match (model.maker, model.name.split_once('/')) {
            (Some(Maker::Anthropic), _) => vec!["anthropic"],
            (Some(Maker::OpenAi), _) => vec!["openai"],
            (Some(Maker::Google), _) => vec!["gemini"],
            (None, Some((provider, _))) => {
                let is = |word| provider.contains(word);
                let clouds =
                    [("bedrock", Cloud::Aws), ("vertex", Cloud::Google), ("azure", Cloud::Azure)];
                if let Some((_, cloud)) = clouds.into_iter().find(|(word, _)| is(*word)) {
                    // A login that has an entry for it is still its own.
                    return Self { is_elsewhere: false, ..Self::default().in_cloud(cloud) };
                }
                vec![if is("ollama") { "ollama" } else { provider }]
            }
            (None, None) => vec!["anthropic", "openai", "gemini", "openrouter", "deepseek"],
        };
        providers.into_iter().fold(Self::default(), |required, provider| {
            let name = |end| format!("{}_{end}", provider.to_uppercase().replace('-', "_"));
            let required = required
                .keys(&[&name("API_KEY")])
                .settings(&[&name("BASE_URL"), &name("API_BASE")]);
            match provider {
                "gemini" => required
                    .keys(&["GOOGLE_GENERATIVE_AI_API_KEY"])
                    .settings(&["GOOGLE_GEMINI_BASE_URL"]),
                _ => required,
            }
        })
    }
}
