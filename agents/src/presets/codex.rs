//! OpenAI's Codex CLI.

use std::collections::HashSet;

use serde_json::{Value, json};
use thunderjar_common::{process::Stream, words::clip};

use crate::{
    AgentHome,
    clouds::Cloud,
    login::{LoginCopy, LoginFile, expiry_of_jwt, withhold},
    models::Maker,
    output::{OutputRecord, Parser, ProviderError, TokenSum, Tokens, text},
    preset::{CostSource, Flags, Headless, Instructions, Preset},
    required::{RequiredEnv, UserSetUp, layered},
};

pub static PRESET: Preset = Preset {
    id: "codex",
    programs: &["codex"],
    install: "npm install -g @openai/codex",
    headless: Headless::Subcommand(&["exec", "e"]),
    model_flags: &["--model", "-m"],
    reads_input: "",
    // Its own sandbox would stand inside ours, and blocks `git add`.
    permission: Flags {
        add: "--dangerously-bypass-approvals-and-sandbox",
        unless: &[
            "--dangerously-bypass-approvals-and-sandbox",
            "--yolo",
            "--full-auto",
            "--approve-for-me",
            "--sandbox",
            "-s",
            "sandbox_mode=",
        ],
    },
    other_flags: &[
        Flags { add: "--json", unless: &["--json", "--experimental-json"] },
        // It skips each hook that this HOME has not reviewed, and does not say so.
        Flags {
            add: "--dangerously-bypass-hook-trust",
            unless: &["--dangerously-bypass-hook-trust"],
        },
    ],
    spell: |model| model.only_from(Maker::OpenAi),
    runs: "OpenAI's models",
    reports_model_id: true,
    cost: CostSource::Tokens,
    instructions: Instructions {
        file: "AGENTS.md",
        flag: None,
        fallbacks: &[],
        follows_imports: false,
        reads: &["**/AGENTS.md", "**/AGENTS.override.md", "**/.codex/**", "**/.agents/**"],
        servers: (&[".codex/config.toml"], "mcp_servers"),
    },
    tool_files: &[],
    optional_hosts: &[],
    variables,
    login: Some(LoginFile {
        path: ".codex/auth.json",
        moved_by: ("CODEX_HOME", ".codex"),
        copy,
        provider: Some("openai"),
    }),
    sign_in: "set OPENAI_API_KEY, or run `codex login`",
    configure,
    parser: || Box::<Events>::default(),
    sessions: Some(".codex/sessions"),
};

fn variables(user: &mut UserSetUp) -> RequiredEnv {
    const FOLDER: (&str, &str) = ("CODEX_HOME", ".codex");
    user.read_dotenv(user.file(FOLDER, ".env"), true);
    let read = |name: &str| toml::from_str::<Value>(&user.file(FOLDER, name)?).ok();
    let own = read("config.toml").unwrap_or_default();
    let profile = user.values_of(&["--profile", "-p"]).next_back().or(own["profile"].as_str());
    let of_profile = profile.and_then(|name| {
        read(&format!("{name}.config.toml")).or(own["profiles"].get(name).cloned())
    });
    // A value that is not TOML is plain text.
    let overrides = user.values_of(&["--config", "-c"]).map(|setting| {
        let (key, value) = setting.split_once('=')?;
        toml::from_str(setting).or(toml::from_str(&format!("{key}={value:?}"))).ok()
    });
    let settings = layered([Some(own.clone()), of_profile].into_iter().chain(overrides));
    let name = settings["model_provider"].as_str().unwrap_or("openai");
    let mut table = settings["model_providers"][name].as_object().cloned().unwrap_or_default();
    let mut take = |key| table.remove(key).and_then(|value| value.as_str().map(str::to_owned));
    let mut required = match (name, take("base_url")) {
        (_, Some(url)) if !name.contains("bedrock") => {
            let named = take("env_key").and_then(|name| user.get(&name).map(str::to_owned));
            let key = named.or(take("experimental_bearer_token")).unwrap_or_default();
            let is_openais = table.get("requires_openai_auth") == Some(&true.into());
            let key = if is_openais {
                user.get("OPENAI_API_KEY").unwrap_or_default().to_owned()
            } else {
                key
            };
            RequiredEnv { is_elsewhere: !is_openais, ..user.redirect("OPENAI", &url, &key) }
        }
        ("openai", _) => {
            settings["openai_base_url"]
                .as_str()
                .into_iter()
                .for_each(|url| user.set("OPENAI_BASE_URL", url));
            return RequiredEnv::default()
                .keys(&["CODEX_API_KEY", "OPENAI_API_KEY", "CODEX_ACCESS_TOKEN"])
                .settings(&["OPENAI_BASE_URL", "OPENAI_ORGANIZATION", "OPENAI_PROJECT"]);
        }
        ("ollama" | "lmstudio", _) => {
            let usual =
                format!("http://localhost:{}/v1", if name == "ollama" { 11434 } else { 1234 });
            let url = user.get("CODEX_OSS_BASE_URL").map_or(usual, str::to_owned);
            user.redirect("OPENAI", &url, "")
        }
        (_, None) if !["bedrock", "vertex"].iter().any(|cloud| name.contains(cloud)) => {
            RequiredEnv { is_elsewhere: true, ..RequiredEnv::default() }
        }
        (_, url) => {
            table.extend(url.map(|url| ("base_url".to_owned(), url.into())));
            for (key, variable) in [("profile", "AWS_PROFILE"), ("region", "AWS_REGION")] {
                table
                    .get("aws")
                    .and_then(|it| it[key].as_str())
                    .into_iter()
                    .for_each(|it| user.set(variable, it));
            }
            RequiredEnv::default().in_cloud(if name.contains("bedrock") {
                Cloud::Aws
            } else {
                Cloud::Google
            })
        }
    };
    // A built-in name may not be defined again.
    let is_built_in = ["openai", "ollama", "lmstudio"].contains(&name);
    let name = if is_built_in { format!("users-{name}") } else { name.to_owned() };
    if required.cloud.is_none() {
        table.entry("name").or_insert(name.as_str().into());
    }
    required.provider = json!({ "model_provider": name });
    if !table.is_empty() {
        required.provider["model_providers"][&name] = table.into();
    }
    settings["model"]
        .as_str()
        .into_iter()
        .for_each(|model| required.provider["model"] = model.into());
    required
}

fn copy(mut content: Value, _: &str) -> Option<LoginCopy> {
    withhold(&mut content, "/tokens/refresh_token");
    Some(LoginCopy { expires: expiry_of_jwt(&content["tokens"]["access_token"]), content })
}

fn configure(run: &mut AgentHome) {
    run.alias("OPENAI_API_KEY", "CODEX_API_KEY");
    let mut settings = json!({
        "analytics": { "enabled": false },
        "check_for_update_on_startup": false,
        // A login shell would replace PATH, and this HOME has no profile to put it right.
        "allow_login_shell": false,
        // These come with the user's account.
        "features": { "plugins": false, "apps": false },
        "projects": { run.work.to_string_lossy(): { "trust_level": "trusted" } },
    });
    let mut provider = run.provider.take();
    match (run.variable("OPENAI_BASE_URL"), provider["model_provider"].as_str().map(str::to_owned))
    {
        (Some(url), Some(name)) => {
            provider["model_providers"][&name]["base_url"] = url.into();
            if run.variable("OPENAI_API_KEY").is_some() {
                provider["model_providers"][&name]["env_key"] = "OPENAI_API_KEY".into();
            }
        }
        (Some(url), None) => settings["openai_base_url"] = url.into(),
        (None, _) => {}
    }
    // Otherwise it goes on without a server that is slow or fails, and does not say so.
    for name in &run.servers {
        settings["mcp_servers"][name]["required"] = true.into();
    }
    if provider.is_object() {
        run.settings(".codex/config.toml", provider);
    }
    run.settings(".codex/config.toml", settings);
    run.without_web(".codex/config.toml", json!({ "web_search": "disabled" }));
}

fn tokens(usage: &Value) -> Option<Tokens> {
    let buckets =
        ["/input_tokens", "/cached_input_tokens", "/cache_write_input_tokens", "/output_tokens"];
    Tokens::at(usage, buckets).map(Tokens::less_cached)
}

const MOST_OPEN_CALLS: usize = 1000;

/// Its events give usage only after a success, and never the model or the number of answers.
#[derive(Default)]
struct Events {
    recorded: TokenSum,
    threads: u64,
    /// The items whose call is in the transcript, and whose result is not.
    started: HashSet<String>,
}

impl Events {
    fn item(&mut self, item: &Value, is_complete: bool, record: &mut OutputRecord) {
        let (id, kind) = (text(&item["id"]), text(&item["type"]));
        if kind == "error" {
            return record.transcript.note(text(&item["message"]));
        }
        record.answered();
        let transcript = &mut record.transcript;
        match kind {
            "agent_message" if is_complete => transcript.say(text(&item["text"])),
            "reasoning" if is_complete => transcript.think(text(&item["text"])),
            "agent_message" | "reasoning" => {}
            _ => {
                if !self.started.remove(id) {
                    let mut arguments = item.as_object().cloned().unwrap_or_default();
                    let other =
                        ["id", "type", "status", "aggregated_output", "exit_code", "result"];
                    arguments.retain(|name, _| !other.contains(&name.as_str()));
                    let arguments = arguments.into();
                    transcript.call(id, kind, &arguments);
                    record.extensions.note_call(kind, &arguments);
                }
                if !is_complete {
                    self.started
                        .extend((self.started.len() < MOST_OPEN_CALLS).then(|| clip(id, 200)));
                    return;
                }
                let parts = item["result"]["content"].as_array().into_iter().flatten();
                let said = parts.map(|part| text(&part["text"]));
                let output: String = said
                    .chain([&item["aggregated_output"], &item["error"]["message"]].map(text))
                    .collect();
                let status = text(&item["status"]);
                let has_own_output = !output.is_empty() || item["aggregated_output"].is_string();
                transcript.result(
                    id,
                    if has_own_output { &output } else { status },
                    ["failed", "declined"].contains(&status),
                );
                transcript.end_answer();
                if kind == "mcp_tool_call" {
                    record.extensions.use_server(text(&item["server"]));
                }
                if status == "declined" {
                    record.deny(kind, true);
                }
            }
        }
    }
}

impl Parser for Events {
    fn event(&mut self, event: &Value, record: &mut OutputRecord) {
        match text(&event["type"]) {
            "thread.started" => {
                record.resumed();
                record.set_session(&event["thread_id"]);
            }
            "item.started" => self.item(&event["item"], false, record),
            "item.completed" => self.item(&event["item"], true, record),
            // Only `turn.failed` is final.
            "error" => record.retry(ProviderError::new(None, text(&event["message"]))),
            "turn.failed" => {
                record.fail(ProviderError::new(None, text(&event["error"]["message"])));
                record.conclude();
            }
            "turn.completed" => {
                record.answered();
                record.add_tokens(tokens(&event["usage"]));
                record.conclude();
            }
            _ => {}
        }
    }

    fn line(&mut self, stream: Stream, line: &str, record: &mut OutputRecord) {
        if let Some((_, rest)) = line.split_once("required MCP servers failed to initialize: ") {
            record.extensions.fail_server(rest.split(':').next().unwrap_or(rest), rest);
        }
        if stream == Stream::Error && line.contains("patch rejected: ") {
            record.deny("apply_patch", true);
        }
    }

    fn session_entry(&mut self, entry: &Value, record: &mut OutputRecord) {
        let payload = &entry["payload"];
        match text(&entry["type"]) {
            "session_meta" => {
                self.threads += 1;
                record.set_version(&payload["cli_version"]);
            }
            "turn_context" if record.model.is_none() => {
                record.set_model(&payload["model"]);
                record.was_denied |= payload["sandbox_policy"]["type"] == "read-only";
            }
            "event_msg" if payload["type"] == "token_count" => {
                // It repeats a count when only the rate limits have changed.
                let total = format!("{} {}", self.threads, payload["info"]["total_token_usage"]);
                if let Some(last) = tokens(&payload["info"]["last_token_usage"]) {
                    self.recorded.note(&total, last);
                }
            }
            _ => {}
        }
    }

    fn finish(&mut self, _: Option<u8>, record: &mut OutputRecord) {
        // Its events cover the first thread alone, and its records those of sub-agents too.
        record.tokens =
            record.tokens.into_iter().chain(self.recorded.total()).max_by_key(|it| it.total());
        record.turns = Some(self.recorded.answers).filter(|&answers| answers > 0);
    }
}
