//! What the proxy and the gateway both do with HTTP.

use http_body_util::{BodyExt, Full, combinators::UnsyncBoxBody};
use hyper::{
    HeaderMap, Response, StatusCode,
    body::Bytes,
    header::{CONTENT_TYPE, HeaderValue},
};
use serde_json::json;

pub type Body = UnsyncBoxBody<Bytes, anyhow::Error>;

pub fn whole(bytes: impl Into<Bytes>) -> Body {
    Full::new(bytes.into()).map_err(anyhow::Error::from).boxed_unsync()
}

/// An answer of our own, in a form that the clients of all providers show.
pub fn refusal(status: StatusCode, message: &str) -> Response<Body> {
    let message = format!("Thunderjar: {message}");
    let error = json!({ "type": "error", "error": { "type": "invalid_request_error", "message": message } });
    let mut response = Response::new(whole(error.to_string()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
    response
}

/// Removes the headers that are about one connection.
pub fn forget_connection(headers: &mut HeaderMap) {
    let names =
        ["connection", "expect", "host", "keep-alive", "te", "transfer-encoding", "upgrade"];
    for name in names.into_iter().chain(["proxy-authorization", "proxy-connection"]) {
        headers.remove(name);
    }
}
