//! One file for each built-in harness.

mod aider;
mod claude_code;
mod codex;
mod cursor;
mod gemini;
mod opencode;

pub use aider::AIDER;
pub use claude_code::CLAUDE_CODE;
pub use codex::CODEX;
pub use cursor::CURSOR;
pub use gemini::GEMINI;
pub use opencode::OPENCODE;
