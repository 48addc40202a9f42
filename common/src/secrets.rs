//! What counts as a secret.

use std::sync::LazyLock;

use regex::Regex;

use crate::pattern::pattern;

/// Masking shorter values, such as `1` or `true`, would shred logs and patches.
pub const SHORTEST: usize = 8;
pub const SHORTEST_IF_NAMED_SECRET: usize = 4;

/// The part of a URL such as `https://user:password@host` that is a credential.
pub fn password_in_url(url: &str) -> Option<&str> {
    let (user_info, _) = url.split_once("://")?.1.split('/').next()?.rsplit_once('@')?;
    let (user, password) = user_info.split_once(':').unwrap_or((user_info, ""));
    let (secret, shortest) = if password.is_empty() {
        (user, 2 * SHORTEST)
    } else {
        (password, SHORTEST_IF_NAMED_SECRET)
    };
    Some(secret).filter(|secret| secret.len() >= shortest)
}

/// `text` with the user and the password taken out of each URL in it.
pub fn without_passwords(text: &str) -> String {
    static USER: LazyLock<Regex> = LazyLock::new(|| pattern(r"://[^/\s]*@"));
    USER.replace_all(text, "://").into_owned()
}
