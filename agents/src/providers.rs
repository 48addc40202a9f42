//! The providers of models: the variables that show one to be in use, and where it is.

use thunderjar_common::network::HostRule;

use crate::Api;

/// One whose key the gateway holds.
pub(crate) struct Served {
    pub url: &'static str,
    pub apis: &'static [Api],
    pub keys: &'static [&'static str],
    /// The variables that move it, each with the version that its readers expect at the end.
    pub addresses: &'static [(&'static str, &'static str)],
    /// The start of the switches with which its keys are for another service.
    pub unless: Option<&'static str>,
}

pub(crate) const SERVED: &[Served] = &[
    Served {
        url: "https://api.anthropic.com",
        apis: &[Api::Messages],
        keys: &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"],
        addresses: &[("ANTHROPIC_BASE_URL", ""), ("ANTHROPIC_API_BASE", "")],
        unless: Some("CLAUDE_CODE_USE_"),
    },
    Served {
        url: "https://api.openai.com",
        apis: &[Api::Responses, Api::ChatCompletions],
        keys: &["OPENAI_API_KEY", "CODEX_API_KEY"],
        addresses: &[("OPENAI_BASE_URL", "/v1"), ("OPENAI_API_BASE", "/v1")],
        unless: None,
    },
    Served {
        url: "https://generativelanguage.googleapis.com",
        apis: &[Api::Gemini],
        keys: &["GEMINI_API_KEY", "GOOGLE_API_KEY", "GOOGLE_GENERATIVE_AI_API_KEY"],
        addresses: &[
            ("GOOGLE_GEMINI_BASE_URL", ""),
            ("GEMINI_API_BASE", "/v1beta"),
            ("GEMINI_BASE_URL", ""),
        ],
        unless: Some("GOOGLE_GENAI_USE_VERTEXAI"),
    },
    Served {
        url: "https://openrouter.ai/api",
        apis: &[Api::ChatCompletions],
        keys: &["OPENROUTER_API_KEY"],
        addresses: &[("OPENROUTER_API_BASE", "/v1"), ("OPENROUTER_BASE_URL", "/v1")],
        unless: None,
    },
];

/// One that a run reaches by itself, with the real credential.
pub(crate) struct Tunnelled {
    /// What a file of several logins calls it.
    pub name: &'static str,
    /// Any of these shows it to be in use.
    pub signs: &'static [&'static str],
    /// No wildcard may cover a host that serves anybody's files.
    pub hosts: &'static [&'static str],
}

const fn tunnelled(
    name: &'static str,
    signs: &'static [&'static str],
    hosts: &'static [&'static str],
) -> Tunnelled {
    Tunnelled { name, signs, hosts }
}

pub(crate) const TUNNELLED: &[Tunnelled] = &[
    tunnelled(
        "anthropic",
        &["CLAUDE_CODE_OAUTH_TOKEN"],
        &["api.anthropic.com", "platform.claude.com"],
    ),
    tunnelled(
        "openai",
        &["CODEX_ACCESS_TOKEN"],
        &["api.openai.com", "chatgpt.com", "auth.openai.com"],
    ),
    tunnelled(
        "google",
        &[],
        &[
            "generativelanguage.googleapis.com",
            "cloudcode-pa.googleapis.com",
            "oauth2.googleapis.com",
        ],
    ),
    tunnelled("cursor", &["CURSOR_API_KEY"], &["*.cursor.sh"]),
    tunnelled(
        "amazon-bedrock",
        &["CLAUDE_CODE_USE_BEDROCK", "AWS_BEARER_TOKEN_BEDROCK", "AWS_SECRET_ACCESS_KEY"],
        &[
            "bedrock-runtime.{region}.amazonaws.com",
            "bedrock.{region}.amazonaws.com",
            "sts.{region}.amazonaws.com",
            "portal.sso.{region}.amazonaws.com",
            "bedrock-mantle.{region}.api.aws",
            "aws-external-anthropic.{region}.api.aws",
        ],
    ),
    tunnelled(
        "google-vertex",
        &["CLAUDE_CODE_USE_VERTEX", "GOOGLE_GENAI_USE_VERTEXAI", "GOOGLE_APPLICATION_CREDENTIALS"],
        &[
            "aiplatform.googleapis.com",
            "{region}-aiplatform.googleapis.com",
            "aiplatform.{region}.rep.googleapis.com",
            "claude.googleapis.com",
            "sts.googleapis.com",
            "iamcredentials.googleapis.com",
            "oauth2.googleapis.com",
        ],
    ),
    tunnelled(
        "azure",
        &["CLAUDE_CODE_USE_FOUNDRY", "AZURE_API_KEY", "AZURE_OPENAI_API_KEY"],
        &[
            "{region}.services.ai.azure.com",
            "{region}.openai.azure.com",
            "{region}.cognitiveservices.azure.com",
            "login.microsoftonline.com",
        ],
    ),
    tunnelled("github-copilot", &[], &["*.githubcopilot.com"]),
    tunnelled("opencode", &["OPENCODE_API_KEY"], &["opencode.ai"]),
    tunnelled("openrouter", &[], &["openrouter.ai"]),
    tunnelled("deepseek", &["DEEPSEEK_API_KEY"], &["api.deepseek.com"]),
    tunnelled("groq", &["GROQ_API_KEY"], &["api.groq.com"]),
    tunnelled("mistral", &["MISTRAL_API_KEY"], &["api.mistral.ai"]),
    tunnelled("xai", &["XAI_API_KEY"], &["api.x.ai"]),
];

/// The variables that hold what `{region}` stands for. Azure has a resource's name there.
pub(crate) const REGIONS: &[&str] = &[
    "ANTHROPIC_FOUNDRY_RESOURCE",
    "AWS_DEFAULT_REGION",
    "AWS_REGION",
    "AWS_REGION_NAME",
    "AWS_SSO_REGION",
    "AZURE_COGNITIVE_SERVICES_RESOURCE_NAME",
    "AZURE_RESOURCE_NAME",
    "CLOUD_ML_REGION",
    "GOOGLE_CLOUD_LOCATION",
    "GOOGLE_VERTEX_LOCATION",
    "VERTEXAI_LOCATION",
    "VERTEX_LOCATION",
];
pub(crate) const USUAL_REGIONS: &[&str] = &["us-east-1", "us-east5", "us-central1"];

/// The variables that hold the address of a provider that is not served.
pub(crate) const OTHER_ADDRESSES: &[&str] = &[
    "ANTHROPIC_BEDROCK_BASE_URL",
    "ANTHROPIC_VERTEX_BASE_URL",
    "AZURE_API_BASE",
    "AZURE_OPENAI_ENDPOINT",
    "DEEPSEEK_API_BASE",
    "DEEPSEEK_BASE_URL",
    "GOOGLE_VERTEX_BASE_URL",
    "OLLAMA_API_BASE",
    "OLLAMA_BASE_URL",
];

impl Tunnelled {
    pub fn hosts_in<'a>(&self, regions: &'a [&str]) -> impl Iterator<Item = HostRule> + 'a {
        let spelled = |host: &'static &str| regions.iter().map(|it| host.replace("{region}", it));
        self.hosts.iter().flat_map(spelled).filter_map(|host| host.parse().ok())
    }
}

/// Whether a variable, if it is on, sends a CLI to another provider. One that is not known may.
pub(crate) fn is_provider_switch(name: &str) -> bool {
    let is_feature = |rest: &str| {
        ["POWERSHELL", "COWORK", "CCR_", "NATIVE_"].iter().any(|it| rest.starts_with(it))
    };
    name == "GOOGLE_GENAI_USE_VERTEXAI"
        || name.strip_prefix("CLAUDE_CODE_USE_").is_some_and(|rest| !is_feature(rest))
}

/// Whether it is the host of a known provider.
pub fn serves_models(server: &HostRule) -> bool {
    let mut hosts = TUNNELLED.iter().flat_map(|provider| provider.hosts_in(USUAL_REGIONS));
    hosts.any(|host| host.covers(server))
}

/// Whether a harness that is given this variable goes through the gateway, and so is metered.
pub fn is_gateway_key(name: &str) -> bool {
    SERVED.iter().any(|provider| provider.keys.contains(&name))
}
