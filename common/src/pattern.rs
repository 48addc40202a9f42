//! Regular expressions that stand in the source.

use regex::Regex;

/// For a pattern of ours, never a user's.
pub fn pattern(text: &str) -> Regex {
    Regex::new(text).expect("the pattern is valid")
}
