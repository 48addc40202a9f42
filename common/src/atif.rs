//! Transcripts, in the part of the Agent Trajectory Interchange Format (ATIF) that we write.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub const SCHEMA_VERSION: &str = "ATIF-v1.8";

#[derive(Debug, Serialize, Deserialize)]
pub struct Trajectory {
    pub schema_version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub session_id: Option<String>,
    pub agent: Agent,
    /// Never empty, and numbered from 1.
    pub steps: Vec<Step>,
    pub final_metrics: FinalMetrics,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Agent {
    pub name: String,
    pub version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub model_name: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Speaker {
    System,
    User,
    Agent,
}

/// Only the agent's steps may have reasoning or calls.
#[derive(Debug, Serialize, Deserialize)]
pub struct Step {
    pub step_id: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timestamp: Option<String>,
    pub source: Speaker,
    pub message: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reasoning_content: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub tool_calls: Vec<ToolCall>,
    #[serde(default, skip_serializing_if = "Observation::is_empty")]
    pub observation: Observation,
}

impl Step {
    pub fn has_failed(&self, call: &ToolCall) -> bool {
        self.results_of(call).any(|result| result.extra.is_error)
    }

    pub fn results_of(&self, call: &ToolCall) -> impl Iterator<Item = &ToolResult> {
        let results = self.observation.results.iter();
        results.filter(|result| result.source_call_id.as_ref() == Some(&call.tool_call_id))
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ToolCall {
    pub tool_call_id: String,
    pub function_name: String,
    pub arguments: Map<String, Value>,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Observation {
    pub results: Vec<ToolResult>,
}

impl Observation {
    pub fn is_empty(&self) -> bool {
        self.results.is_empty()
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ToolResult {
    /// A call of the same step.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub source_call_id: Option<String>,
    pub content: String,
    #[serde(default, skip_serializing_if = "ResultDetails::is_plain")]
    pub extra: ResultDetails,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct ResultDetails {
    /// Whether the call failed.
    pub is_error: bool,
}

impl ResultDetails {
    fn is_plain(&self) -> bool {
        !self.is_error
    }
}

#[derive(Debug, Serialize, Deserialize)]
pub struct FinalMetrics {
    /// With cached tokens, unlike a result's `inputTokens`.
    pub total_prompt_tokens: Option<u64>,
    pub total_completion_tokens: Option<u64>,
    pub total_cached_tokens: Option<u64>,
    pub total_cost_usd: Option<f64>,
    pub total_steps: usize,
}
