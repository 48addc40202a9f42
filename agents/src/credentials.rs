//! Gathers what a preset needs to reach its model, within what the worker's owner allows.

use std::{
    env,
    path::{Path, PathBuf},
};

use serde_json::Value;
use thunderjar_common::{
    ids::VariableName,
    plan::{Harness, Variables},
    process::EnvVars,
    result::{ErrorKind, RunError},
    secrets::{password_in_url, without_passwords},
};

use super::{
    Invocation, Preset, Route,
    clouds::LentFile,
    login::{Login, tokens_in},
    providers::is_provider_switch,
    required::{RequiredEnv, UserSetUp},
};

/// What a run would prove itself with.
pub enum CredentialSource {
    Variable(String),
    Login(PathBuf),
    ExpiredLogin(PathBuf),
    /// What the user has set up for a provider that is not the CLI's usual one, by its name or address.
    Provider(String),
    None,
}

pub struct Credentials {
    pub preset: &'static Preset,
    required: RequiredEnv,
    pub variables: EnvVars,
    pub(super) login: Option<Login>,
    pub(super) files: Vec<LentFile>,
    key: Option<String>,
    /// What the worker has, but its owner has not allowed.
    withheld: Vec<String>,
}

impl Credentials {
    /// `shared` is the config's `env` for all phases, and `home` and `project` are the user's. `None` for a harness
    /// without a preset.
    pub fn gather(
        harness: &Harness,
        shared: &Variables,
        home: Option<&Path>,
        project: Option<&Path>,
        is_allowed: impl Fn(&VariableName) -> bool,
    ) -> Option<Self> {
        let preset = Preset::of(harness)?;
        let is_allowed = |name: &str| name.parse().is_ok_and(|name| is_allowed(&name));
        // A command may put a provider in front of the arm's model.
        let invocation = Invocation::of(preset, &harness.command);
        let model = invocation.as_ref().and_then(Invocation::model).unwrap_or(&harness.model);
        let allowance = format!("{}_LOGIN", preset.id.to_uppercase().replace('-', "_"));
        let own_home = home.filter(|_| is_allowed(&allowance));
        let of_worker = env::vars_os()
            .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let configured = shared
            .iter()
            .chain(&harness.env)
            .map(|(name, value)| (name.to_string(), value.clone()));
        let (allowed, forbidden): (EnvVars, EnvVars) =
            of_worker.partition(|(name, _)| is_allowed(name));
        // A switch that is withheld must still keep the code from going to another provider.
        let switches = forbidden.clone().into_iter().filter(|(name, _)| is_provider_switch(name));
        let mut user = UserSetUp {
            home: own_home,
            project,
            arguments: invocation.as_ref().map_or(&[], |it| &it.arguments),
            model,
            variables: allowed.into_iter().chain(switches).collect(),
            configured: configured.collect(),
        };
        let required = (preset.variables)(&mut user);

        let mut withheld =
            Vec::from_iter(forbidden.into_keys().filter(|name| required.wants(name)));
        let mut variables = user.variables.clone();
        // The config may choose the profile, or the file, that is to be lent.
        variables.extend(user.configured.clone().into_iter().filter(|_| required.cloud.is_some()));
        variables.retain(|name, value| !value.is_empty() && required.wants(name));
        let files =
            required.cloud.zip(own_home).map(|(cloud, home)| cloud.files(home, &mut variables));
        // The config outranks the worker, so that an empty value there chooses the login.
        let key = required.keys.iter().find(|name| user.get(name).is_some()).cloned();
        let file = preset.login.as_ref().filter(|_| key.is_none() && !required.is_elsewhere);
        let mut login = file.and_then(|file| file.read(home?, model));
        if login.take_if(|_| own_home.is_none()).is_some() {
            withheld.push(allowance);
        }
        Some(Self {
            preset,
            required,
            variables,
            login,
            files: files.unwrap_or_default(),
            key,
            withheld,
        })
    }

    /// The part of the CLI's own settings that describes the user's provider.
    pub(super) fn provider(&self) -> &Value {
        &self.required.provider
    }

    pub fn source(&self) -> CredentialSource {
        match (&self.key, &self.login) {
            (Some(name), _) => CredentialSource::Variable(name.clone()),
            (_, Some(login)) if login.has_expired() => {
                CredentialSource::ExpiredLogin(login.source.clone())
            }
            (_, Some(login)) => CredentialSource::Login(login.source.clone()),
            _ => {
                let address = || {
                    self.variables
                        .values()
                        .find(|value| value.starts_with("http"))
                        .map(|it| without_passwords(it))
                };
                let provider =
                    self.required.cloud.map(|cloud| cloud.name().to_owned()).or_else(address);
                provider
                    .filter(|_| self.withheld.is_empty())
                    .map_or(CredentialSource::None, CredentialSource::Provider)
            }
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
            (CredentialSource::Provider(name), _) => format!("check your credentials for {name}"),
            (CredentialSource::None, []) => (*sign_in).to_owned(),
            (CredentialSource::None, names) => {
                format!("start the worker with --allow-env {}", names.join(" --allow-env "))
            }
        }
    }

    /// The names of the providers whose logins or cloud credentials it lends.
    pub(super) fn logins(&self) -> Vec<&str> {
        let mut names = Vec::from_iter(self.required.cloud.map(|cloud| cloud.name()));
        if let Some((file, login)) = self.preset.login.as_ref().zip(self.login.as_ref()) {
            let entries =
                login.copy.content.as_object().into_iter().flatten().map(|(name, _)| name.as_str());
            names.extend(file.provider.map_or_else(|| entries.collect(), |it| vec![it]));
        }
        names
    }

    /// Whether a variable is one by which it reaches its model.
    pub(super) fn wants(&self, name: &str) -> bool {
        self.required.wants(name)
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
        let own = environment
            .iter()
            .map(|(name, value)| (name.as_str(), value.as_str()))
            .filter(|(name, _)| self.wants(name));
        let secret = own.clone().filter(|(name, _)| self.required.is_secret(name));
        let headers = secret.clone().flat_map(|(_, value)| value.lines());
        let in_headers = headers.filter_map(|header| header.split_once(": ")?.1.rsplit(' ').next());
        let documents = self.login.iter().map(|login| &login.copy.content).chain([self.provider()]);
        let in_files = self.files.iter().flat_map(|file| &file.secrets).map(String::as_str);
        secret
            .chain(in_headers.map(|value| ("HEADER", value)))
            .chain(
                own.filter_map(|(_, url)| password_in_url(url))
                    .map(|password| ("PASSWORD", password)),
            )
            .chain(documents.flat_map(tokens_in).chain(in_files).map(|token| ("TOKEN", token)))
            .collect()
    }
}
