//! What a run needs of the user's set-up for a cloud: its variables, and copies of its credential files.

use std::{collections::BTreeMap, fs, path::Path};

use serde_json::Value;
use thunderjar_common::process::EnvVars;

use crate::login::{tokens_in, withhold};

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Cloud {
    Aws,
    Google,
    Azure,
}

/// A copy for the run's HOME.
pub struct LentFile {
    pub path: String,
    pub text: String,
    /// The variable that is to name it.
    pub(crate) variable: Option<&'static str>,
    pub(crate) secrets: Vec<String>,
}

impl Cloud {
    /// As in the table of providers.
    pub fn name(self) -> &'static str {
        match self {
            Self::Aws => "amazon-bedrock",
            Self::Google => "google-vertex",
            Self::Azure => "azure",
        }
    }

    /// A `*` may end a name.
    pub fn variables(self) -> &'static [&'static str] {
        match self {
            Self::Aws => &["AWS_*"],
            Self::Google => &[
                "CLOUD_ML_REGION",
                "GCLOUD_PROJECT",
                "GOOGLE_APPLICATION_CREDENTIALS",
                "GOOGLE_CLOUD_*",
                "GOOGLE_VERTEX_*",
                "VERTEX*",
            ],
            Self::Azure => &[
                "AZURE_AD_TOKEN",
                "AZURE_AI_*",
                "AZURE_API_*",
                "AZURE_CLIENT_*",
                "AZURE_COGNITIVE_SERVICES_*",
                "AZURE_FEDERATED_TOKEN_FILE",
                "AZURE_OPENAI_*",
                "AZURE_RESOURCE_NAME",
                "AZURE_TENANT_ID",
            ],
        }
    }

    /// `variables` are the user's. A region that only a file has is added to them.
    pub fn files(self, home: &Path, variables: &mut EnvVars) -> Vec<LentFile> {
        let named: &[_] = match self {
            Self::Aws => &["AWS_WEB_IDENTITY_TOKEN_FILE", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"],
            Self::Google => {
                &["GOOGLE_APPLICATION_CREDENTIALS", "VERTEXAI_CREDENTIALS", "VERTEX_CREDENTIALS"]
            }
            Self::Azure => &["AZURE_FEDERATED_TOKEN_FILE"],
        };
        let copy = |&name: &&'static str| {
            let file = copy_of(Path::new(variables.get(name)?), format!(".credentials/{name}"))?;
            Some(LentFile { variable: Some(name), ..file })
        };
        let mut files = Vec::from_iter(named.iter().filter_map(copy));
        match self {
            Self::Aws => files.extend(aws_profile(home, variables)),
            Self::Google if files.is_empty() => {
                const USUAL: &str = ".config/gcloud/application_default_credentials.json";
                files.extend(copy_of(&home.join(USUAL), USUAL.into()));
            }
            _ => {}
        }
        files
    }
}

fn copy_of(source: &Path, path: String) -> Option<LentFile> {
    let text = fs::read_to_string(source).ok()?;
    let secrets = match serde_json::from_str::<Value>(&text) {
        Ok(json) => tokens_in(&json).into_iter().map(str::to_owned).collect(),
        Err(_) => vec![text.trim().to_owned()],
    };
    Some(LentFile { path, text, variable: None, secrets })
}

/// Each section's lines, by its name less any `profile`.
fn sections(text: &str) -> BTreeMap<&str, Vec<&str>> {
    let (mut sections, mut name) = (BTreeMap::<_, Vec<_>>::new(), "");
    for line in text.trim_start_matches('\u{feff}').lines() {
        if let Some((heading, _)) = line.trim().strip_prefix('[').and_then(|it| it.split_once(']'))
        {
            name = heading.trim().trim_start_matches("profile ").trim();
        }
        sections.entry(name).or_default().push(line);
    }
    sections
}

fn settings<'a>(lines: &[&'a str]) -> impl Iterator<Item = (&'a str, &'a str)> {
    lines
        .iter()
        .filter_map(|line| line.split_once('='))
        .map(|(key, value)| (key.trim(), value.trim()))
}

/// The files hold every account that the user has, and a run gets only the profile in use.
fn aws_profile(home: &Path, variables: &mut EnvVars) -> Vec<LentFile> {
    const FILES: [(&str, &str); 2] =
        [("AWS_CONFIG_FILE", ".aws/config"), ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials")];
    let texts = FILES.map(|(variable, usual)| {
        let source = variables.remove(variable).map_or_else(|| home.join(usual), Into::into);
        fs::read_to_string(source).unwrap_or_default()
    });
    let all = texts.each_ref().map(|text| sections(text));
    let of = |name: &str| {
        Vec::from_iter(all.iter().filter_map(|it| it.get(name)).flat_map(|it| settings(it)))
    };
    let mut wanted = vec![variables.get("AWS_PROFILE").cloned().unwrap_or("default".into())];
    let (mut next, mut portals) = (0, Vec::new());
    while let Some(name) = wanted.get(next).cloned() {
        for (key, value) in of(&name) {
            let other = match key {
                "source_profile" => value.to_owned(),
                "sso_session" => format!("sso-session {value}"),
                "sso_start_url" => {
                    portals.push(value);
                    continue;
                }
                "region" | "sso_region" => {
                    let is_set = key == "region" && variables.contains_key("AWS_DEFAULT_REGION");
                    let variable = format!("AWS_{}", key.to_uppercase());
                    variables.extend(
                        (!is_set && !variables.contains_key(&variable))
                            .then(|| (variable, value.to_owned())),
                    );
                    continue;
                }
                _ => continue,
            };
            wanted.extend((!wanted.contains(&other)).then_some(other));
        }
        next += 1;
    }
    let has_key = ["AWS_SECRET_ACCESS_KEY", "AWS_BEARER_TOKEN_BEDROCK"]
        .iter()
        .any(|it| variables.contains_key(*it));
    if has_key && !variables.contains_key("AWS_PROFILE") {
        return Vec::new();
    }
    let copies = FILES.iter().zip(&all).filter_map(|((_, path), sections)| {
        let lines = Vec::from_iter(
            wanted.iter().filter_map(|it| sections.get(it.as_str())).flatten().copied(),
        );
        let secrets = settings(&lines)
            .filter(|(key, _)| key.starts_with("aws_"))
            .map(|(_, it)| it.to_owned())
            .collect();
        (!lines.is_empty()).then(|| LentFile {
            path: (*path).into(),
            text: lines.join("\n") + "\n",
            variable: None,
            secrets,
        })
    });
    copies.chain(sso_tokens(home, &portals)).collect()
}

/// Renewing a copy would sign the user out.
fn sso_tokens(home: &Path, portals: &[&str]) -> Vec<LentFile> {
    const CACHE: &str = ".aws/sso/cache";
    let copy = |entry: fs::DirEntry| {
        let file = copy_of(&entry.path(), format!("{CACHE}/{}", entry.file_name().to_str()?))?;
        let mut token: Value = serde_json::from_str(&file.text).ok()?;
        withhold(&mut token, "/refreshToken");
        portals
            .contains(&token["startUrl"].as_str()?)
            .then(|| LentFile { text: token.to_string(), ..file })
    };
    fs::read_dir(home.join(CACHE)).into_iter().flatten().flatten().filter_map(copy).collect()
}
