//! opencode.

use serde_json::{Value, json};
use thunderjar_common::process::Stream;

use crate::{
    AgentHome,
    login::{LoginCopy, LoginFile, from_epoch_millis, withhold},
    output::{OutputRecord, Parser, ProviderError, Tokens, text},
    preset::{CostSource, Flags, Headless, Instructions, Preset},
    required::{RequiredEnv, UserSetUp, layered},
};

pub static PRESET: Preset = Preset {
    id: "opencode",
    programs: &["opencode"],
    install: "npm install -g opencode-ai",
    headless: Headless::Subcommand(&["run"]),
    model_flags: &["--model", "-m"],
    reads_input: "",
    permission: Flags { add: "--auto", unless: &["--auto", "--dangerously-skip-permissions"] },
    other_flags: &[
        Flags { add: "--format json", unless: &["--format"] },
        // Without a title it asks a model for one, and does not report the call.
        Flags { add: "--title run", unless: &["--title"] },
        // Only its log names the model and shows retries.
        Flags { add: "--print-logs", unless: &["--print-logs"] },
    ],
    spell: |model| Some(model.with_provider("google")).filter(|name| name.contains('/')),
    runs: "models named as provider/model, which `opencode models` lists",
    reports_model_id: true,
    cost: CostSource::Tokens,
    instructions: Instructions {
        file: "AGENTS.md",
        flag: None,
        fallbacks: &["CLAUDE.md", "CONTEXT.md"],
        follows_imports: false,
        reads: &[
            "**/AGENTS.md",
            "*/**/CONTEXT.md",
            "opencode.{json,jsonc}",
            ".opencode/**",
            ".agents/**",
            ".claude/skills/**",
        ],
        servers: (&["opencode.json", "opencode.jsonc", ".opencode/opencode.json"], "mcp"),
    },
    tool_files: &[
        ".opencode/.gitignore",
        ".opencode/node_modules",
        ".opencode/package.json",
        ".opencode/package-lock.json",
        ".opencode/bun.lock",
    ],
    optional_hosts: &["registry.npmjs.org", "models.opencode.ai"],
    variables,
    login: Some(LoginFile {
        path: ".local/share/opencode/auth.json",
        moved_by: ("XDG_DATA_HOME", ".local/share"),
        copy,
        provider: None,
    }),
    sign_in: "set the provider's key, such as ANTHROPIC_API_KEY, or run `opencode auth login`",
    configure,
    parser: || Box::new(Events),
    sessions: None,
};

fn variables(user: &mut UserSetUp) -> RequiredEnv {
    let own = ["config.json", "opencode.json", "opencode.jsonc"]
        .map(|name| user.file(("XDG_CONFIG_HOME", ".config"), &format!("opencode/{name}")));
    let shared = ["opencode.json", "opencode.jsonc", ".opencode/opencode.json"]
        .map(|path| user.project_file(path));
    let settings = layered(own.into_iter().chain(shared).map(|text| json5::from_str(&text?).ok()));
    let chosen = Some(user.model)
        .filter(|it| it.contains('/'))
        .or(settings["model"].as_str())
        .unwrap_or(user.model);
    let name = chosen.split('/').next().unwrap_or(chosen);
    let mut required = RequiredEnv::of_provider(chosen);
    let mut own = settings["provider"][name].clone();
    let option = |key: &str| {
        let value = own["options"][key].as_str()?;
        let variable = value.strip_prefix("{env:").and_then(|it| it.strip_suffix('}'));
        Some(variable.map_or(value, |name| user.get(name).unwrap_or_default()).to_owned())
    };
    let (url, key) = (option("baseURL"), option("apiKey"));
    let [profile, region] = ["profile", "region"].map(option);
    let key =
        key.or_else(|| required.keys.iter().find_map(|name| user.get(name)).map(str::to_owned));
    if let Some(url) = url.filter(|_| required.cloud.is_none() && name != "google") {
        let maker = if name == "anthropic" || own["npm"] == "@ai-sdk/anthropic" {
            "ANTHROPIC"
        } else {
            "OPENAI"
        };
        // Its login may have this provider's key.
        required = RequiredEnv {
            is_elsewhere: false,
            ..user.redirect(maker, &url, key.as_deref().unwrap_or_default())
        };
        own["options"]["baseURL"] = format!("{{env:{maker}_BASE_URL}}").into();
        key.into_iter()
            .for_each(|_| own["options"]["apiKey"] = format!("{{env:{maker}_API_KEY}}").into());
    }
    for (variable, value) in [("AWS_PROFILE", profile), ("AWS_REGION", region)] {
        value.into_iter().for_each(|value| user.set(variable, &value));
    }
    required.provider =
        if own.is_object() { json!({ "provider": { name: own } }) } else { json!({}) };
    if chosen.contains('/') {
        required.provider["model"] = chosen.into();
    }
    required
}

/// The file has an entry for each provider. A run gets its model's, or all if it names none.
fn copy(mut content: Value, model: &str) -> Option<LoginCopy> {
    let provider = model.split_once('/').map(|(provider, _)| provider);
    let logins = content.as_object_mut()?;
    logins.retain(|name, _| provider.is_none_or(|provider| provider == name));
    // What Copilot's entry calls `refresh` is a lasting token, sent with every request.
    for (_, login) in logins.iter_mut().filter(|(name, _)| !name.starts_with("github-copilot")) {
        withhold(login, "/refresh");
    }
    let expiries = logins.values().map(|login| from_epoch_millis(&login["expires"]));
    let expires = expiries.collect::<Option<Vec<_>>>().and_then(|all| all.into_iter().max());
    (!logins.is_empty()).then_some(LoginCopy { content, expires })
}

fn configure(run: &mut AgentHome) {
    run.set("OPENCODE_DISABLE_AUTOUPDATE", "1");
    run.alias("GEMINI_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY");
    let own = run.provider.take();
    run.settings(".config/opencode/opencode.json", own);
    // `--auto` does not answer for a sub-agent, which would wait for ever.
    let mut settings = json!({ "share": "disabled", "permission": { "external_directory": "allow", "doom_loop": "allow" } });
    // The makers' own CLIs take these addresses without the version, and opencode with it.
    for (provider, variable, version) in [
        ("anthropic", "ANTHROPIC_BASE_URL", "/v1"),
        ("google", "GOOGLE_GEMINI_BASE_URL", "/v1beta"),
        ("openrouter", "OPENROUTER_API_BASE", "/v1"),
    ] {
        if let Some(url) = run.variable(variable) {
            let root = url.trim_end_matches('/').trim_end_matches(version);
            settings["provider"][provider]["options"]["baseURL"] =
                format!("{root}{version}").into();
        }
    }
    run.settings(".config/opencode/opencode.json", settings);
    run.without_web(
        ".config/opencode/opencode.json",
        json!({ "permission": { "webfetch": "deny", "websearch": "deny" } }),
    );
}

struct Events;

fn step_finished(step: &Value, record: &mut OutputRecord) {
    let usage = &step["tokens"];
    let tokens = Tokens::at(usage, ["/input", "/cache/read", "/cache/write", "/output"]);
    record.add_tokens(tokens.map(|tokens| tokens.with_reasoning(&usage["reasoning"])));
    *record.cost_usd.get_or_insert(0.0) += step["cost"].as_f64().unwrap_or(0.0);
    record.add_turn();
    record.transcript.end_answer();
    if step["reason"] == "stop" {
        record.conclude();
    }
}

fn tool_used(call: &Value, record: &mut OutputRecord) {
    let (id, tool, state) = (text(&call["callID"]), text(&call["tool"]), &call["state"]);
    record.transcript.call(id, tool, &state["input"]);
    let has_failed = state["status"] == "error"
        || state["metadata"]["exit"].as_i64().is_some_and(|code| code != 0);
    record.transcript.result(id, text(state.get("error").unwrap_or(&state["output"])), has_failed);
    record.extensions.note_call(tool, &state["input"]);
    // It prints nothing of a sub-agent's steps.
    record.has_uncounted_work |= tool == "task";
    if ["rejected permission", "rule which prevents"]
        .iter()
        .any(|words| text(&state["error"]).contains(words))
    {
        record.deny(tool, ["write", "edit", "apply_patch", "bash"].contains(&tool));
    }
}

/// A value in a line of its log, which has the form `name=value`.
fn logged<'a>(line: &'a str, name: &str) -> Option<&'a str> {
    line.split(' ').find_map(|field| field.strip_prefix(name)?.strip_prefix('='))
}

impl Parser for Events {
    fn event(&mut self, event: &Value, record: &mut OutputRecord) {
        let (kind, part) = (text(&event["type"]), &event["part"]);
        record.set_session(&event["sessionID"]);
        // A step starts before the model has said anything.
        if part.is_object() && kind != "step_start" {
            record.answered();
        }
        match kind {
            "text" => record.transcript.say(text(&part["text"])),
            "reasoning" => record.transcript.think(text(&part["text"])),
            "tool_use" => tool_used(part, record),
            "step_finish" => step_finished(part, record),
            "error" => {
                let (name, data) = (text(&event["error"]["name"]), &event["error"]["data"]);
                let message = format!("{name}: {}", text(&data["message"]));
                record.fail(ProviderError::new(data["statusCode"].as_u64(), &message));
                record.conclude();
            }
            _ => {}
        }
    }

    fn line(&mut self, stream: Stream, line: &str, record: &mut OutputRecord) {
        if stream == Stream::Error
            && line.contains("server unavailable")
            && let Some(name) = logged(line, "key")
        {
            record.extensions.fail_server(name, line);
        }
        if stream != Stream::Error || logged(line, "small") != Some("false") {
            return;
        }
        if let Some((_, error)) = line.split_once(" error.error") {
            return record.retry(ProviderError::new(None, error.trim_matches(['"', '='])));
        }
        // A request is under way, such as the one that compacts a long session.
        record.resumed();
        if logged(line, "agent") != Some("compaction") && logged(line, "mode") == Some("primary") {
            record.set_model(&logged(line, "modelID").into());
        }
    }
}
