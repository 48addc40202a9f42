//! Claude Code.

use serde_json::{Value, json};
use thunderjar_common::{process::Stream, result::ErrorKind};

use crate::{
    AgentHome,
    clouds::Cloud,
    login::{LoginCopy, LoginFile, from_epoch_millis, withhold},
    models::Maker,
    output::{OutputRecord, Parser, ProviderError, TokenSum, Tokens, text},
    preset::{CostSource, Flags, Headless, Instructions, Preset},
    providers::is_provider_switch,
    required::{RequiredEnv, UserSetUp, layered},
};

pub static PRESET: Preset = Preset {
    id: "claude-code",
    programs: &["claude"],
    install: "npm install -g @anthropic-ai/claude-code",
    headless: Headless::Flag(&["-p", "--print"]),
    model_flags: &["--model", "-m"],
    reads_input: "",
    permission: Flags {
        add: "--permission-mode bypassPermissions",
        unless: &[
            "--permission-mode",
            "--dangerously-skip-permissions",
            "--permission-prompt-tool",
        ],
    },
    other_flags: &[Flags {
        add: "--output-format stream-json --verbose",
        unless: &["--output-format"],
    }],
    spell: |model| model.only_from(Maker::Anthropic),
    runs: "Anthropic's models",
    reports_model_id: true,
    cost: CostSource::Reported,
    instructions: Instructions {
        file: "CLAUDE.md",
        flag: None,
        fallbacks: &["AGENTS.md"],
        follows_imports: true,
        reads: &["**/CLAUDE.md", "**/CLAUDE.local.md", "**/.claude/**", ".mcp.json"],
        // Its first event lists them.
        servers: (&[], ""),
    },
    tool_files: &[".claude/settings.local.json", ".claude/scheduled_tasks.*"],
    optional_hosts: &[],
    variables,
    login: Some(LoginFile {
        path: ".claude/.credentials.json",
        moved_by: ("CLAUDE_CONFIG_DIR", ".claude"),
        copy,
        provider: Some("anthropic"),
    }),
    sign_in: "set ANTHROPIC_API_KEY, or CLAUDE_CODE_OAUTH_TOKEN from `claude setup-token`",
    configure,
    parser: || Box::<Events>::default(),
    sessions: Some(".claude/projects"),
};

fn variables(user: &mut UserSetUp) -> RequiredEnv {
    let texts = [
        user.file(("CLAUDE_CONFIG_DIR", ".claude"), "settings.json"),
        user.project_file(".claude/settings.json"),
        user.project_file(".claude/settings.local.json"),
    ];
    let settings = layered(texts.map(|text| serde_json::from_str(&text?).ok()));
    for (name, value) in settings["env"].as_object().into_iter().flatten() {
        user.set(name, &value.as_str().map_or_else(|| value.to_string(), str::to_owned));
    }
    let mut required = RequiredEnv::default()
        .keys(&["ANTHROPIC_AUTH_TOKEN"])
        .settings(&["ANTHROPIC_CUSTOM_HEADERS"]);
    let names = user.variables.keys().chain(user.configured.keys());
    let switches =
        Vec::from_iter(names.filter(|name| is_provider_switch(name) && user.get(name).is_some()));
    for provider in switches.iter().filter_map(|switch| switch.strip_prefix("CLAUDE_CODE_USE_")) {
        let start = provider.trim_start_matches("ANTHROPIC_").replace("MANTLE", "BEDROCK");
        required = required.settings(&[
            "CLAUDE_CODE_USE_*",
            "CLAUDE_CODE_SKIP_*",
            &format!("ANTHROPIC_{start}_*"),
        ]);
        // A cloud's credentials open much more than a model, so each goes only where it is chosen.
        required = match start.as_str() {
            "BEDROCK" | "AWS" => required.in_cloud(Cloud::Aws),
            "VERTEX" | "GOOGLE_CLOUD" => required.in_cloud(Cloud::Google),
            "FOUNDRY" => required.in_cloud(Cloud::Azure),
            _ => RequiredEnv { is_elsewhere: true, ..required },
        };
    }
    if required.is_elsewhere || user.get("ANTHROPIC_BASE_URL").is_some() {
        // Another provider has other names for the models.
        required = required.settings(&[
            "ANTHROPIC_MODEL",
            "ANTHROPIC_DEFAULT_*",
            "ANTHROPIC_SMALL_FAST_*",
        ]);
    }
    if !required.is_elsewhere {
        required = required
            .keys(&["ANTHROPIC_API_KEY", "CLAUDE_CODE_OAUTH_TOKEN"])
            .settings(&["ANTHROPIC_BASE_URL"]);
    }
    // No run starts that command, and a login would be another account than its key's.
    required.is_elsewhere |= settings.get("apiKeyHelper").is_some();
    required
}

/// The file also holds the tokens of the user's MCP servers.
fn copy(file: Value, _: &str) -> Option<LoginCopy> {
    let mut login = file.get("claudeAiOauth")?.clone();
    withhold(&mut login, "/refreshToken");
    let expires = from_epoch_millis(&login["expiresAt"]);
    Some(LoginCopy { content: json!({ "claudeAiOauth": login }), expires })
}

fn configure(run: &mut AgentHome) {
    run.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
    run.set("DISABLE_AUTOUPDATER", "1");
    // It would start without the tools of a slow server.
    run.set("MCP_CONNECTION_NONBLOCKING", "false");
    run.set("MCP_CONNECT_TIMEOUT_MS", "30000");
    // A subscription would bring the connectors of the user's account.
    run.set("ENABLE_CLAUDEAI_MCP_SERVERS", "false");
    // Without this it refuses to skip permissions as root.
    run.set("IS_SANDBOX", "1");
    // Without a sandbox it could read the folders above the worktree, the user's HOME among them.
    let above = run.work.ancestors().skip(1).flat_map(|folder| {
        ["*.md", ".claude/**"].map(|name| folder.join(name).to_string_lossy().into_owned())
    });
    let excludes: Vec<_> = above.collect();
    run.settings(".claude/settings.json", json!({ "claudeMdExcludes": excludes }));
    // A denial outranks the command's flags, and takes the tool from the model's list.
    run.without_web(
        ".claude/settings.json",
        json!({ "permissions": { "deny": ["WebFetch", "WebSearch"] } }),
    );
}

const MODEL_USAGE: [&str; 4] =
    ["/inputTokens", "/cacheReadInputTokens", "/cacheCreationInputTokens", "/outputTokens"];
const EDITING_TOOLS: [&str; 5] = ["Write", "Edit", "MultiEdit", "NotebookEdit", "Bash"];

#[derive(Default)]
struct Events {
    /// For a run that ends without a result. Only the session's record has final output counts.
    streamed: TokenSum,
    recorded: TokenSum,
    /// A result's figures cover its whole session, and a command may start several sessions.
    earlier_sessions: (Tokens, f64),
    /// Whether the last result covers every answer.
    is_settled: bool,
}

fn note_usage(tally: &mut TokenSum, message: &Value) {
    if let Some(tokens) = Tokens::at(&message["usage"], Tokens::ANTHROPIC) {
        tally.note(text(&message["id"]), tokens);
    }
}

fn is_from_model(event: &Value) -> bool {
    event["type"] == "assistant" && event["message"]["model"] != "<synthetic>"
}

fn blocks(content: &Value) -> &[Value] {
    content.as_array().map_or(&[], Vec::as_slice)
}

impl Events {
    fn answer(&mut self, event: &Value, record: &mut OutputRecord) {
        let (message, answers) = (&event["message"], self.streamed.answers);
        record.answered();
        self.is_settled = false;
        note_usage(&mut self.streamed, message);
        if self.streamed.answers > answers {
            record.transcript.end_answer();
        }
        // A subagent may well use another model.
        if event["parent_tool_use_id"].is_null() {
            record.set_model(&message["model"]);
        }
        for block in blocks(&message["content"]) {
            let transcript = &mut record.transcript;
            match text(&block["type"]) {
                "text" => transcript.say(text(&block["text"])),
                "thinking" => transcript.think(text(&block["thinking"])),
                "tool_use" => {
                    let (tool, input) = (text(&block["name"]), &block["input"]);
                    transcript.call(text(&block["id"]), tool, input);
                    record.extensions.note_call(tool, input);
                }
                _ => {}
            }
        }
    }

    fn result(&mut self, event: &Value, record: &mut OutputRecord) {
        // Unlike `usage`, this covers subagents, as the cost does.
        let models = || event["modelUsage"].as_object().into_iter().flatten();
        let by_model = models().filter_map(|(_, usage)| Tokens::at(usage, MODEL_USAGE));
        let tokens =
            by_model.reduce(|a, b| a + b).or(Tokens::at(&event["usage"], Tokens::ANTHROPIC));
        record.tokens = tokens.map(|tokens| tokens + self.earlier_sessions.0);
        record.cost_usd = event["total_cost_usd"].as_f64().map(|it| it + self.earlier_sessions.1);
        if let Some(turns) = event["num_turns"].as_u64() {
            record.turns = Some(record.turns.unwrap_or(0).saturating_add(turns));
        }
        self.is_settled = tokens.is_some();
        let main = models().max_by_key(|(_, usage)| usage["outputTokens"].as_u64());
        if let Some((model, _)) = main.filter(|_| record.model.is_none()) {
            record.set_model(&model.as_str().into());
        }
        for tool in blocks(&event["permission_denials"]).iter().map(|call| text(&call["tool_name"]))
        {
            record.deny(tool, EDITING_TOOLS.contains(&tool));
        }
        // Its limits on turns and spend are the agent's own result.
        if event["is_error"] == true && !text(&event["subtype"]).starts_with("error_max") {
            let message = event.get("result").unwrap_or(&event["errors"][0]);
            record.fail(ProviderError::new(event["api_error_status"].as_u64(), text(message)));
        } else if self.streamed.answers == 0 {
            record.transcript.say(text(&event["result"]));
        }
        record.conclude();
    }
}

impl Parser for Events {
    fn event(&mut self, event: &Value, record: &mut OutputRecord) {
        match (text(&event["type"]), text(&event["subtype"])) {
            ("system", "init") => {
                if record.session.as_deref() != event["session_id"].as_str() {
                    self.earlier_sessions =
                        (record.tokens.unwrap_or_default(), record.cost_usd.unwrap_or(0.0));
                }
                record.resumed();
                record.set_session(&event["session_id"]);
                record.set_version(&event["claude_code_version"]);
                record.extensions.add_skills(blocks(&event["skills"]).iter().map(text));
                for server in blocks(&event["mcp_servers"]) {
                    match (text(&server["name"]), text(&server["status"])) {
                        (name, "connected" | "pending") => record.extensions.add_server(name),
                        (_, "disabled") => {}
                        (name, status) => record.extensions.fail_server(name, status),
                    }
                }
            }
            ("system", "background_tasks_changed") => {
                record.is_waiting = !blocks(&event["tasks"]).is_empty();
                // Its time to exit counts from the end of the last task.
                record.renew_conclusion();
            }
            ("system", "api_retry") => record
                .retry(ProviderError::new(event["error_status"].as_u64(), text(&event["error"]))),
            ("assistant", _) if is_from_model(event) => self.answer(event, record),
            ("assistant", _) if event["error"].is_string() => {
                let words = text(&event["message"]["content"][0]["text"]);
                let message = format!("{words} ({})", text(&event["error"]));
                // A subagent's failure is only a tool's result.
                if event["parent_tool_use_id"].is_null() {
                    record.fail(ProviderError::new(event["api_error_status"].as_u64(), &message));
                }
            }
            ("user", _) => {
                let results = blocks(&event["message"]["content"]).iter();
                for result in results.filter(|block| block["type"] == "tool_result") {
                    let parts = blocks(&result["content"]).iter().map(|part| text(&part["text"]));
                    let content: String = parts.chain([text(&result["content"])]).collect();
                    record.transcript.result(
                        text(&result["tool_use_id"]),
                        &content,
                        result["is_error"] == true,
                    );
                }
            }
            ("result", _) => self.result(event, record),
            _ => {}
        }
    }

    fn line(&mut self, stream: Stream, line: &str, record: &mut OutputRecord) {
        if stream == Stream::Error && line.starts_with("--dangerously-skip-permissions cannot") {
            record.fail(ProviderError::new(None, line).or(ErrorKind::ToolsDenied));
        }
    }

    fn session_entry(&mut self, entry: &Value, record: &mut OutputRecord) {
        if is_from_model(entry) {
            note_usage(&mut self.recorded, &entry["message"]);
            if record.model.is_none() && entry["isSidechain"] != true {
                record.set_model(&entry["message"]["model"]);
            }
        }
    }

    fn finish(&mut self, _: Option<u8>, record: &mut OutputRecord) {
        let tallies = [&self.streamed, &self.recorded].into_iter();
        let fuller = tallies.max_by_key(|tally| tally.answers).filter(|tally| tally.answers > 0);
        if let Some(tally) = fuller.filter(|_| !self.is_settled) {
            (record.tokens, record.turns) = (tally.total(), Some(tally.answers));
            record.cost_usd = None;
        }
    }
}
