//! Gathers what a preset needs to reach its model, within what the worker's owner allows.

use std::{
    env,
    path::{Path, PathBuf},
};

use thunderjar_common::{
    ids::VariableName,
    plan::{Harness, Variables},
    process::EnvVars,
    result::{ErrorKind, RunError},
    secrets::password_in_url,
};

use super::{
    Invocation, Preset, Route,
    login::Login,
    models::{Maker, Model},
};

/// Names of the worker's variables.
#[derive(Default)]
pub(super) struct RequiredEnv {
    /// Any one of these is a credential, and makes a login needless.
    keys: Vec<String>,
    /// Masked like keys, but not enough by themselves.
    secrets: Vec<String>,
    /// Addresses, regions and the like. Masking them would shred patches.
    settings: Vec<String>,
}

impl RequiredEnv {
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

/// What a run would prove itself with.
pub enum CredentialSource {
    Variable(String),
    Login(PathBuf),
    ExpiredLogin(PathBuf),
    None,
}

pub struct Credentials {
    pub preset: &'static Preset,
    required: RequiredEnv,
    pub variables: EnvVars,
    pub(super) login: Option<Login>,
    key: Option<String>,
    /// What the worker has, but its owner has not allowed.
    withheld: Vec<String>,
}

impl Credentials {
    /// `shared` is the config's `env` for all phases, and `home` the user's. `None` for a harness
    /// without a preset.
    pub fn gather(
        harness: &Harness,
        shared: &Variables,
        home: Option<&Path>,
        is_allowed: impl Fn(&VariableName) -> bool,
    ) -> Option<Self> {
        let preset = Preset::of(harness)?;
        let is_allowed = |name: &str| name.parse().is_ok_and(|name| is_allowed(&name));
        // A command may put a provider in front of the arm's model.
        let invocation = Invocation::of(preset, &harness.command);
        let model = invocation.as_ref().and_then(Invocation::model).unwrap_or(&harness.model);
        let required = (preset.variables)(model);
        let (mut variables, mut withheld) = (EnvVars::new(), Vec::new());
        for name in required.keys.iter().chain(&required.secrets).chain(&required.settings) {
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
        let key = required.keys.iter().find(is_given).cloned();
        let file = preset.login.as_ref().filter(|_| key.is_none());
        let mut login = file.and_then(|file| file.read(home?, model));
        let allowance = format!("{}_LOGIN", preset.id.to_uppercase().replace('-', "_"));
        if login.take_if(|_| !is_allowed(&allowance)).is_some() {
            withheld.push(allowance);
        }
        Some(Self { preset, required, variables, login, key, withheld })
    }

    pub fn source(&self) -> CredentialSource {
        match (&self.key, &self.login) {
            (Some(name), _) => CredentialSource::Variable(name.clone()),
            (_, Some(login)) if login.has_expired() => {
                CredentialSource::ExpiredLogin(login.source.clone())
            }
            (_, Some(login)) => CredentialSource::Login(login.source.clone()),
            _ => CredentialSource::None,
        }
    }

    /// What to do if the provider turns the run away.
    pub fn remedy(&self) -> String {
        let Preset { sign_in, .. } = self.preset;
        match (self.source(), self.withheld.as_slice()) {
            (CredentialSource::Variable(name), _) => format!("check ${name}"),
            (CredentialSource::Login(_) | CredentialSource::ExpiredLogin(_), _) => format!(
                "a run never renews your login, so use `{}` once to renew it; or {sign_in}",
                self.preset.program()
            ),
            (CredentialSource::None, []) => (*sign_in).to_owned(),
            (CredentialSource::None, names) => {
                format!("start the worker with --allow-env {}", names.join(" --allow-env "))
            }
        }
    }

    /// The names of the providers whose logins it lends.
    pub(super) fn logins(&self) -> Vec<&str> {
        let Some((file, login)) = self.preset.login.as_ref().zip(self.login.as_ref()) else {
            return Vec::new();
        };
        let entries = || login.copy.content.as_object().into_iter().flatten();
        file.provider
            .map_or_else(|| entries().map(|(name, _)| name.as_str()).collect(), |it| vec![it])
    }

    /// The names of its addresses, regions and the like.
    pub(super) fn settings(&self) -> impl Iterator<Item = &str> {
        self.required.settings.iter().map(String::as_str)
    }

    /// Whether the harness's `environment` has a secret of its own that is not a token for these routes.
    pub(super) fn has_secret_beside(&self, routes: &[Route], environment: &EnvVars) -> bool {
        let is_token =
            |value: &str| routes.iter().flat_map(|it| &it.keys).any(|it| it.token == value);
        self.secrets(environment).iter().any(|(_, value)| !value.is_empty() && !is_token(value))
    }

    pub fn check_current(&self) -> Result<(), RunError> {
        let CredentialSource::ExpiredLogin(_) = self.source() else { return Ok(()) };
        let message = format!("the login of {} has expired; {}", self.preset.id, self.remedy());
        Err(RunError::new(ErrorKind::Authentication, message))
    }

    /// Each value to mask, with the name that it goes by. `environment` is the harness's.
    pub fn secrets<'a>(&'a self, environment: &'a EnvVars) -> Vec<(&'a str, &'a str)> {
        let values = |names: &'a [String]| {
            names.iter().filter_map(|name| Some((name.as_str(), environment.get(name)?.as_str())))
        };
        let headers = values(&self.required.secrets).flat_map(|(_, value)| value.lines());
        let in_headers = headers.filter_map(|header| header.split_once(": ")?.1.rsplit(' ').next());
        let in_urls = values(&self.required.settings).filter_map(|(_, url)| password_in_url(url));
        values(&self.required.keys)
            .chain(values(&self.required.secrets))
            .chain(in_headers.map(|value| ("HEADER", value)))
            .chain(in_urls.map(|password| ("PASSWORD", password)))
            .chain(self.login.iter().flat_map(Login::tokens).map(|token| ("TOKEN", token)))
            .collect()
    }
}
