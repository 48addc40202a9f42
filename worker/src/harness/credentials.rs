//! Gathers what a preset needs to reach its model, within what the worker's owner allows.

use std::{env, path::PathBuf};

use thunderjar_common::{
    plan::{Harness, Variables},
    result::{ErrorKind, RunError},
};

use super::{
    Invocation, Preset,
    login::Login,
    models::{Maker, Model},
};
use crate::{
    sandbox::{Environment, Sandbox},
    secrets::password_in_url,
};

/// Names of the worker's variables.
#[derive(Default)]
pub(super) struct Wanted {
    /// Any one of these is a credential, and makes a login needless.
    keys: Vec<String>,
    /// Masked like keys, but not enough by themselves.
    secrets: Vec<String>,
    /// Addresses, regions and the like. Masking them would shred patches.
    settings: Vec<String>,
}

impl Wanted {
    pub fn keys(mut self, names: &[&str]) -> Self {
        self.keys.extend(names.iter().map(ToString::to_string));
        self
    }

    pub fn secrets(mut self, names: &[&str]) -> Self {
        self.secrets.extend(names.iter().map(ToString::to_string));
        self
    }

    pub fn settings(mut self, names: &[&str]) -> Self {
        self.settings.extend(names.iter().map(ToString::to_string));
        self
    }

    pub fn aws(self) -> Self {
        self.keys(&["AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY"])
            .secrets(&["AWS_ACCESS_KEY_ID", "AWS_SESSION_TOKEN"])
            .settings(&["AWS_REGION", "AWS_DEFAULT_REGION"])
    }

    /// For a CLI that talks to many providers: only the one that serves `model`, where that shows.
    pub fn of_provider(model: &str) -> Self {
        let model = Model::named(model);
        let providers = match (model.maker, model.name.split_once('/')) {
            (Some(Maker::Anthropic), _) => vec!["anthropic"],
            (Some(Maker::OpenAi), _) => vec!["openai"],
            (Some(Maker::Google), _) => vec!["gemini"],
            (None, Some(("bedrock" | "amazon-bedrock", _))) => return Self::default().aws(),
            (None, Some((provider, _))) => vec![provider],
            (None, None) => vec!["anthropic", "openai", "gemini", "openrouter", "deepseek"],
        };
        providers.into_iter().fold(Self::default(), |wanted, provider| {
            let name = |end| format!("{}_{end}", provider.to_uppercase().replace('-', "_"));
            let wanted =
                wanted.keys(&[&name("API_KEY")]).settings(&[&name("BASE_URL"), &name("API_BASE")]);
            match provider {
                "gemini" => wanted
                    .keys(&["GOOGLE_GENERATIVE_AI_API_KEY"])
                    .settings(&["GOOGLE_GEMINI_BASE_URL"]),
                _ => wanted,
            }
        })
    }
}

/// What a run would prove itself with.
pub enum Proof {
    Variable(String),
    Login(PathBuf),
    ExpiredLogin(PathBuf),
    None,
}

pub struct Credentials {
    preset: &'static Preset,
    wanted: Wanted,
    pub(crate) variables: Environment,
    pub(super) login: Option<Login>,
    key: Option<String>,
    /// What the worker has, but its owner has not allowed.
    withheld: Vec<String>,
}

impl Credentials {
    /// `shared` is the config's `env` for all phases. `None` for a harness without a preset.
    pub fn gather(harness: &Harness, shared: &Variables, sandbox: &Sandbox) -> Option<Self> {
        let preset = Preset::of(harness)?;
        let is_allowed = |name: &str| {
            name.parse().is_ok_and(|name| sandbox.policy().check_variable(&name).is_ok())
        };
        // A command may put a provider in front of the arm's model.
        let invocation = Invocation::of(preset, &harness.command);
        let model = invocation.as_ref().and_then(Invocation::model).unwrap_or(&harness.model);
        let wanted = (preset.variables)(model);
        let (mut variables, mut withheld) = (Environment::new(), Vec::new());
        for name in wanted.keys.iter().chain(&wanted.secrets).chain(&wanted.settings) {
            match env::var(name).ok().filter(|value| !value.is_empty()) {
                Some(value) if is_allowed(name) => drop(variables.insert(name.clone(), value)),
                Some(_) => withheld.push(name.clone()),
                None => {}
            }
        }
        // The config outranks the worker, so that an empty value there chooses the login.
        let is_given = |name: &&String| {
            let mut configured = harness.env.iter().chain(shared);
            let own = configured.find(|(given, _)| given.as_str() == *name);
            own.map_or(variables.contains_key(*name), |(_, value)| !value.is_empty())
        };
        let key = wanted.keys.iter().find(is_given).cloned();
        let file = preset.login.as_ref().filter(|_| key.is_none());
        let mut login = file.and_then(|file| file.read(sandbox.home()?, model));
        let allowance = format!("{}_LOGIN", preset.id.to_uppercase().replace('-', "_"));
        if login.take_if(|_| !is_allowed(&allowance)).is_some() {
            withheld.push(allowance);
        }
        Some(Self { preset, wanted, variables, login, key, withheld })
    }

    pub fn proof(&self) -> Proof {
        match (&self.key, &self.login) {
            (Some(name), _) => Proof::Variable(name.clone()),
            (_, Some(login)) if login.has_expired() => Proof::ExpiredLogin(login.source.clone()),
            (_, Some(login)) => Proof::Login(login.source.clone()),
            _ => Proof::None,
        }
    }

    /// What to do if the provider turns the run away.
    pub fn remedy(&self) -> String {
        let Preset { sign_in, .. } = self.preset;
        match (self.proof(), self.withheld.as_slice()) {
            (Proof::Variable(name), _) => format!("check ${name}"),
            (Proof::Login(_) | Proof::ExpiredLogin(_), _) => format!(
                "a run never renews your login, so use `{}` once to renew it; or {sign_in}",
                self.preset.program()
            ),
            (Proof::None, []) => (*sign_in).to_owned(),
            (Proof::None, names) => {
                format!("start the worker with --allow-env {}", names.join(" --allow-env "))
            }
        }
    }

    pub(crate) fn check_current(&self) -> Result<(), RunError> {
        let Proof::ExpiredLogin(_) = self.proof() else { return Ok(()) };
        let message = format!("the login of {} has expired; {}", self.preset.id, self.remedy());
        Err(RunError::new(ErrorKind::Authentication, message))
    }

    /// Each value to mask, with the name that it goes by. `environment` is the harness's.
    pub(crate) fn secrets<'a>(&'a self, environment: &'a Environment) -> Vec<(&'a str, &'a str)> {
        let values = |names: &'a [String]| {
            names.iter().filter_map(|name| Some((name.as_str(), environment.get(name)?.as_str())))
        };
        let headers = values(&self.wanted.secrets).flat_map(|(_, value)| value.lines());
        let in_headers = headers.filter_map(|header| header.split_once(": ")?.1.rsplit(' ').next());
        let in_urls = values(&self.wanted.settings).filter_map(|(_, url)| password_in_url(url));
        values(&self.wanted.keys)
            .chain(values(&self.wanted.secrets))
            .chain(in_headers.map(|value| ("HEADER", value)))
            .chain(in_urls.map(|password| ("PASSWORD", password)))
            .chain(self.login.iter().flat_map(Login::tokens).map(|token| ("TOKEN", token)))
            .collect()
    }
}
