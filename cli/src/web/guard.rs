//! Who may see the dashboard. Other users of the machine can reach loopback, and so can agents
//! and any page in the user's browser.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderMap, HeaderValue, StatusCode, header},
    middleware::Next,
    response::{IntoResponse, Response},
};
use subtle::ConstantTimeEq;

use super::address::{Address, Key};

const HEADERS: [(&str, &str); 5] = [
    (
        "content-security-policy",
        "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; \
         img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    ),
    ("x-content-type-options", "nosniff"),
    ("referrer-policy", "no-referrer"),
    ("cross-origin-resource-policy", "same-origin"),
    ("cache-control", "no-store"),
];

pub struct Guard {
    pub token: String,
    /// Browsers share cookies between ports, so each dashboard names its own.
    cookie_name: String,
}

impl Guard {
    pub fn new(port: u16) -> Self {
        let token = thunderjar_common::ids::random_text(32);
        Self { token, cookie_name: format!("thunderjar-{port}") }
    }

    fn is_token(&self, text: &str) -> bool {
        text.as_bytes().ct_eq(self.token.as_bytes()).into()
    }

    fn has_cookie(&self, headers: &HeaderMap) -> bool {
        let lines = headers.get_all(header::COOKIE).iter().map(HeaderValue::as_bytes);
        lines.flat_map(|line| line.split(|&byte| byte == b';')).any(|cookie| {
            let pair = str::from_utf8(cookie).ok().and_then(|cookie| cookie.trim().split_once('='));
            pair.is_some_and(|(name, value)| name == self.cookie_name && self.is_token(value))
        })
    }
}

/// A site that points its own name at loopback still sends that name. The port may be a tunnel's.
fn is_for_loopback(headers: &HeaderMap) -> bool {
    let host = headers.get(header::HOST).map(HeaderValue::as_bytes).unwrap_or_default();
    let host = axum::http::uri::Authority::try_from(host).ok();
    host.filter(|host| !host.as_str().contains('@'))
        .is_some_and(|host| matches!(host.host(), "127.0.0.1" | "localhost" | "[::1]"))
}

/// The printed address has the token. A cookie then carries it, which keeps it out of links.
pub async fn admit(State(guard): State<Arc<Guard>>, request: Request, next: Next) -> Response {
    let address = Address::of_uri(request.uri());
    let mut response = if !is_for_loopback(request.headers()) {
        (StatusCode::FORBIDDEN, "This dashboard answers only at 127.0.0.1 or localhost.\n")
            .into_response()
    } else if address.text(Key::TOKEN).is_some_and(|token| guard.is_token(token)) {
        let cookie =
            format!("{}={}; Path=/; HttpOnly; SameSite=Lax", guard.cookie_name, guard.token);
        ([(header::SET_COOKIE, cookie)], next.run(request).await).into_response()
    } else if guard.has_cookie(request.headers()) {
        next.run(request).await
    } else {
        let advice = "Open the address that `thunderjar view` printed, with its token. \
                      After that, this link works too.\n";
        (StatusCode::UNAUTHORIZED, advice).into_response()
    };
    for (name, value) in HEADERS {
        response.headers_mut().insert(name, HeaderValue::from_static(value));
    }
    response
}
