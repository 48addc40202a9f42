//! Google's Gemini CLI.

use serde_json::{Value, json};
use thunderjar_common::{process::Stream, result::ErrorKind};

use crate::{
    AgentHome,
    clouds::Cloud,
    login::{LoginCopy, LoginFile},
    models::Maker,
    output::{OutputRecord, Parser, ProviderError, TokenSum, Tokens, text},
    preset::{CostSource, Flags, Headless, Instructions, Preset},
    required::{RequiredEnv, UserSetUp, layered},
};

pub static PRESET: Preset = Preset {
    id: "gemini",
    programs: &["gemini"],
    install: "npm install -g @google/gemini-cli",
    headless: Headless::Always,
    model_flags: &["--model", "-m"],
    reads_input: "",
    permission: Flags { add: "--approval-mode yolo", unless: &["--approval-mode", "--yolo", "-y"] },
    other_flags: &[Flags {
        add: "--output-format stream-json",
        unless: &["--output-format", "-o"],
    }],
    spell: |model| model.only_from(Maker::Google),
    runs: "Google's models",
    reports_model_id: true,
    cost: CostSource::Tokens,
    instructions: Instructions {
        file: "GEMINI.md",
        flag: None,
        fallbacks: &[],
        follows_imports: true,
        reads: &["**/GEMINI.md", ".gemini/**", ".agents/**"],
        servers: (&[".gemini/settings.json"], "mcpServers"),
    },
    tool_files: &[],
    optional_hosts: &[],
    variables,
    login: Some(LoginFile {
        path: ".gemini/oauth_creds.json",
        moved_by: ("GEMINI_CLI_HOME", ""),
        // Google's access token lasts an hour, and using its refresh token does not spend it.
        copy: |content, _| Some(LoginCopy { content, expires: None }),
        provider: Some("google"),
    }),
    sign_in: "set GEMINI_API_KEY, or set it up for Vertex",
    configure,
    parser: || Box::<Events>::default(),
    sessions: Some(".gemini/tmp"),
};

fn variables(user: &mut UserSetUp) -> RequiredEnv {
    const FOLDER: (&str, &str) = ("GEMINI_CLI_HOME", "");
    let in_project = user.project_file(".gemini/.env").or(user.project_file(".env"));
    user.read_dotenv(
        in_project.or(user.file(FOLDER, ".gemini/.env")).or(user.file(FOLDER, ".env")),
        false,
    );
    let texts =
        [user.file(FOLDER, ".gemini/settings.json"), user.project_file(".gemini/settings.json")];
    let settings = layered(texts.map(|text| json5::from_str(&text?).ok()));
    if settings["security"]["auth"]["selectedType"] == "vertex-ai" {
        user.set("GOOGLE_GENAI_USE_VERTEXAI", "true");
    }
    let required = RequiredEnv::default().settings(&["GEMINI_CLI_CUSTOM_HEADERS"]);
    match user.get("GOOGLE_GENAI_USE_VERTEXAI") {
        Some(_) => required
            .keys(&["GOOGLE_API_KEY"])
            .settings(&["GOOGLE_GENAI_USE_VERTEXAI"])
            .in_cloud(Cloud::Google),
        None => required
            .keys(&["GEMINI_API_KEY", "GOOGLE_API_KEY"])
            .settings(&["GOOGLE_GEMINI_BASE_URL", "GOOGLE_CLOUD_PROJECT"]),
    }
}

fn configure(run: &mut AgentHome) {
    run.set("GEMINI_CLI_TRUST_WORKSPACE", "true");
    run.set("NO_BROWSER", "true");
    let method =
        if matches!(run.variable("GOOGLE_GENAI_USE_VERTEXAI").as_deref(), Some("true" | "1")) {
            "vertex-ai"
        } else if !run.logins.is_empty() {
            "oauth-personal"
        } else {
            run.alias("GOOGLE_API_KEY", "GEMINI_API_KEY");
            "gemini-api-key"
        };
    let settings = json!({
           "security": { "auth": { "selectedType": method } },
           "privacy": { "usageStatisticsEnabled": false },
           // In its plan mode it waits for a user.
    "general": { "enableAutoUpdate": false, "plan": { "enabled": false } },
       });
    run.settings(".gemini/settings.json", settings);
    run.without_web(
        ".gemini/settings.json",
        json!({ "tools": { "exclude": ["google_web_search", "web_fetch"] } }),
    );
}

const EDITING_TOOLS: [&str; 3] = ["write_file", "replace", "run_shell_command"];
const AUTHENTICATION_EXIT: u8 = 41;

#[derive(Default)]
struct Events {
    /// For the number of answers, and for a run that ends without a result.
    recorded: TokenSum,
    recorded_model: Value,
    /// The final error's text leaves out the status, which only the exit code has.
    error: Option<String>,
}

/// `json` nests a model's figures and names them differently from `stream-json`.
fn tokens(stats: &Value) -> Option<Tokens> {
    if let Some(nested) = stats.get("tokens") {
        let tokens = Tokens::at(nested, ["/prompt", "/cached", "/none", "/candidates"])?;
        return Some(tokens.less_cached().with_reasoning(&nested["thoughts"]));
    }
    // Reasoning shows only in the total.
    let all = Tokens::at(stats, ["/input_tokens", "/cached", "/none", "/total_tokens"])?;
    Some(Tokens { output: all.output.saturating_sub(all.input), ..all }.less_cached())
}

impl Events {
    fn result(&mut self, event: &Value, record: &mut OutputRecord) {
        let models = event["stats"]["models"].as_object().into_iter().flatten().take(16);
        record.shares =
            models.filter_map(|(model, stats)| Some((model.clone(), tokens(stats)?))).collect();
        let by_model = record.shares.iter().map(|&(_, tokens)| tokens).reduce(|a, b| a + b);
        record.add_tokens(by_model.or(tokens(&event["stats"])));
        let main = record.shares.iter().max_by_key(|(_, tokens)| tokens.output);
        record.set_model(&main.map(|(model, _)| model.as_str()).into());
        if let Some(response) = event["response"].as_str() {
            record.transcript.say(response);
        }
        self.error = event["error"]["message"].as_str().map(str::to_owned);
        record.conclude();
    }
}

impl Parser for Events {
    fn event(&mut self, event: &Value, record: &mut OutputRecord) {
        let id = text(&event["tool_id"]);
        match text(&event["type"]) {
            "init" => {
                record.resumed();
                record.set_session(&event["session_id"]);
            }
            "message" if event["role"] == "assistant" => {
                record.answered();
                record.transcript.go_on(text(&event["content"]));
            }
            "tool_use" => {
                record.answered();
                let (tool, input) = (text(&event["tool_name"]), &event["parameters"]);
                record.transcript.call(id, tool, input);
                record.extensions.note_call(tool, input);
            }
            "tool_result" => {
                let error = &event["error"];
                let output = text(error.get("message").unwrap_or(&event["output"]));
                record.transcript.result(id, output, event["status"] == "error");
                record.transcript.end_answer();
                let editing = EDITING_TOOLS.into_iter().find(|tool| id.starts_with(tool));
                match (text(&error["type"]), editing) {
                    ("tool_not_registered" | "policy_violation", Some(tool)) => {
                        record.deny(tool, true)
                    }
                    ("policy_violation", None) => record.deny(id, false),
                    _ => {}
                }
            }
            "error" if event["severity"] == "error" => {
                record.fail(ProviderError::new(None, text(&event["message"])))
            }
            "error" => record.transcript.note(text(&event["message"])),
            "result" => self.result(event, record),
            "" if event.get("stats").or(event.get("error")).is_some() => self.result(event, record),
            _ => {}
        }
    }

    fn line(&mut self, stream: Stream, line: &str, record: &mut OutputRecord) {
        if stream == Stream::Error && line.contains("MCP issues detected") {
            record.extensions.fail_server("of .gemini/settings.json", line);
        }
        if stream == Stream::Error && line.starts_with("Attempt ") && line.contains(" failed") {
            record.retry(ProviderError::new(None, line));
        }
    }

    fn session_entry(&mut self, entry: &Value, _: &mut OutputRecord) {
        let usage = &entry["tokens"];
        if let Some(tokens) = Tokens::at(usage, ["/input", "/cached", "/none", "/output"]) {
            let tokens = tokens.less_cached().with_reasoning(&usage["thoughts"]);
            self.recorded.note(text(&entry["id"]), tokens);
            self.recorded_model = entry["model"].clone();
        }
    }

    fn finish(&mut self, exit_code: Option<u8>, record: &mut OutputRecord) {
        record.tokens = record.tokens.or(self.recorded.total());
        record.turns = Some(self.recorded.answers).filter(|&answers| answers > 0);
        record.set_model(&self.recorded_model);
        if let Some(message) = &self.error {
            // It exits with the status, of which a process keeps the last 8 bits.
            let mut statuses = [401, 402, 403, 429, 500, 502, 503, 504].into_iter();
            let status = statuses.find(|status| Some(status % 256) == exit_code.map(u64::from));
            record.fail(ProviderError::new(status, message));
        }
        if exit_code == Some(AUTHENTICATION_EXIT) {
            let error = ProviderError::new(None, "it found no credential that it can use");
            record.fail(error.or(ErrorKind::Authentication));
        }
    }
}
