//! Passes a run's calls on to its model, with the real key in place of the run's token.

use std::sync::Arc;

use anyhow::anyhow;
use http_body_util::{BodyExt, Limited};
use hyper::{
    HeaderMap, Method, Request, Response, StatusCode,
    body::{Bytes, Incoming},
    header::{
        ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, CONTENT_TYPE, HeaderValue, RETRY_AFTER,
        UPGRADE,
    },
    http::{request::Parts, response},
};
use thunderjar_agents::{
    Cause, Endpoint, ModelRequest, ProviderError, ReplyReader, Route, Sightings,
};
use thunderjar_common::words::clip;
use url::Url;

use super::{
    http::{Body, forget_connection, refusal, whole},
    meter::{Call, Meter},
    outside::client_for,
    reply::MeteredReply,
};
use crate::{sandbox::StopFlag, secrets::Secrets, steps::Log};

const REQUEST_BYTES: usize = 64 << 20;
const ERROR_BYTES: usize = 1 << 20;
/// The key goes nowhere else, since a provider may quote another header back.
const KEY_HEADERS: [&str; 4] = ["authorization", "x-api-key", "x-goog-api-key", "api-key"];
/// They would have a server take the request for another than the one that was checked.
const OVERRIDES: [&str; 4] =
    ["x-http-method-override", "x-http-method", "x-original-url", "x-rewrite-url"];
/// Google's API takes any part of a request in the query too.
const QUERY_KEYS: [&str; 3] = ["alt", "api-version", "beta"];

pub struct Gateway {
    pub routes: Vec<Route>,
    /// Whether the provider's own tools may reach the web.
    pub has_web: bool,
    /// For a request that names none.
    pub model: String,
    pub meter: Arc<Meter>,
    /// What the requests show of the agent's set-up.
    pub sightings: Arc<Sightings>,
    pub secrets: Secrets,
    pub log: Log,
    pub stop: StopFlag,
}

struct Refused(StatusCode, String);

impl Gateway {
    pub async fn answer(&self, request: Request<Incoming>) -> Response<Body> {
        let what = clip(&format!("{} {}", request.method(), request.uri().path()), 200);
        self.pass_on(request).await.unwrap_or_else(|Refused(status, mut why)| {
            self.secrets.mask_text(&mut why);
            if ![StatusCode::UPGRADE_REQUIRED, StatusCode::NOT_FOUND].contains(&status) {
                self.log.note(&format!("the gateway did not pass on {what}: {why}"));
            }
            refusal(status, &why)
        })
    }

    async fn pass_on(&self, request: Request<Incoming>) -> Result<Response<Body>, Refused> {
        let (mut head, body) = request.into_parts();
        let body = Limited::new(body, REQUEST_BYTES).collect().await.map_err(|error| {
            let why = format!("a request may have {} MiB at most ({error})", REQUEST_BYTES >> 20);
            Refused(StatusCode::PAYLOAD_TOO_LARGE, why)
        })?;
        let (url, endpoint) = self.admit(&mut head)?;
        let body = body.to_bytes();
        let read = ModelRequest::read(&endpoint, &body);
        let asked = read.as_ref().ok().and_then(|read| read.model.clone());
        let (asked, bytes) = (asked.unwrap_or_else(|| self.model.clone()), body.len());
        let begin =
            || endpoint.is_paid.then(|| self.meter.begin(asked.clone(), &self.model, bytes));
        let invalid = |why: String| {
            let message = format!("the gateway refused the call: {why}");
            begin().inspect(|call| call.fail(ProviderError { cause: Cause::Unknown, message }));
            Refused(StatusCode::BAD_REQUEST, why)
        };
        let read =
            read.map_err(|error| invalid(format!("the request is not plain JSON: {error}")))?;
        if let Some(part) = read.reaches_web.as_ref().filter(|_| !self.has_web) {
            return Err(invalid(format!(
                "{part:?} could have the provider fetch from the web; leave it out, or give the harness `network: \"open\"`"
            )));
        }
        if endpoint.is_paid && self.meter.spending.is_at_limit() {
            self.log.note("the batch's budget is spent, so the run is stopped");
            self.stop.raise();
            // Given any answer, the agent could end by itself, and be graded on half its work.
            return std::future::pending().await;
        }
        self.sightings.search(&body);
        let (call, rewritten) = (begin(), read.asking_for_usage(endpoint.api, &body));
        let hides_usage = rewritten.is_some();
        let request = client_for(&url).post(url).headers(head.headers);
        let sent = request.body(rewritten.map_or(body, Bytes::from)).send().await;
        let reply =
            Response::from(sent.map_err(|error| no_answer(call.as_ref(), error.without_url()))?);
        let (mut head, body) = reply.into_parts();
        forget_connection(&mut head.headers);
        // Masking may change it.
        head.headers.remove(CONTENT_LENGTH);
        let body = match call {
            _ if !head.status.is_success() => {
                self.read_error(&mut head, body, call.as_ref()).await?
            }
            Some(call) => {
                let kind = head.headers.get(CONTENT_TYPE).and_then(|it| it.to_str().ok());
                call.expect_reply(ReplyReader::new(endpoint.api, kind.unwrap_or_default()));
                MeteredReply::new(body, call, hides_usage, self.secrets.clone()).boxed_unsync()
            }
            None => body.map_err(anyhow::Error::from).boxed_unsync(),
        };
        Ok(Response::from_parts(head, body))
    }

    /// Finds where a request goes, and gives it the key.
    fn admit(&self, head: &mut Parts) -> Result<(Url, Endpoint), Refused> {
        if head.headers.contains_key(UPGRADE) && head.method == Method::GET {
            // Codex takes this status as the sign to use plain HTTP.
            return Err(Refused(StatusCode::UPGRADE_REQUIRED, "there are no WebSockets".into()));
        }
        let query = head.uri.query().unwrap_or_default();
        let query = Vec::from_iter(url::form_urlencoded::parse(query.as_bytes()).into_owned());
        if let Some((_, token)) = query.iter().find(|(name, _)| name == "key")
            && let Ok(token) = token.parse()
        {
            head.headers.insert("x-goog-api-key", token);
        }
        let path = head.uri.path();
        let endpoint_of = |route: &Route| {
            let rest = path.strip_prefix(route.url.path().trim_end_matches('/'))?;
            Endpoint::at(rest).filter(|_| head.method == Method::POST)
        };
        let served =
            Vec::from_iter(self.routes.iter().filter_map(|it| Some((it, endpoint_of(it)?))));
        if served.is_empty() {
            return Err(Refused(
                StatusCode::NOT_FOUND,
                "the gateway passes on only calls to a model".into(),
            ));
        }
        let (keyless, keyed): (Vec<_>, Vec<_>) =
            served.into_iter().partition(|(it, _)| it.keys.is_empty());
        let with_key = keyed.into_iter().find(|(route, _)| put_key(route, &mut head.headers));
        let fits = |(route, endpoint): &(&Route, Endpoint)| route.apis.contains(&endpoint.api);
        let (route, endpoint) =
            with_key.or(keyless.into_iter().max_by_key(fits)).ok_or_else(|| {
                Refused(StatusCode::UNAUTHORIZED, "the request lacks this run's token".into())
            })?;
        let mut url = route.url.clone();
        url.set_path(path);
        for (name, value) in query.iter().filter(|(name, _)| QUERY_KEYS.contains(&name.as_str())) {
            url.query_pairs_mut().append_pair(name, value);
        }
        forget_connection(&mut head.headers);
        OVERRIDES.into_iter().for_each(|name| drop(head.headers.remove(name)));
        head.headers.remove(CONTENT_LENGTH);
        // The body was checked as JSON, and the reply must be readable.
        head.headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        head.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        Ok((url, endpoint))
    }

    /// An error may quote the key.
    async fn read_error(
        &self,
        head: &mut response::Parts,
        body: reqwest::Body,
        call: Option<&Call>,
    ) -> Result<Body, Refused> {
        let body = Limited::new(body, ERROR_BYTES).collect().await;
        let body = body.map_err(|error| no_answer(call, anyhow!(error)))?.to_bytes();
        let mut text = String::from_utf8_lossy_owned(body.into());
        self.secrets.mask_text(&mut text);
        let wait =
            head.headers.get(RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse::<u64>().ok());
        let advice = wait
            .filter(|&seconds| seconds < 600)
            .map(|seconds| format!(", retry after {seconds}s"));
        let said =
            format!("the provider answered {}{}: {text}", head.status, advice.unwrap_or_default());
        call.inspect(|call| {
            call.fail(ProviderError::new(Some(head.status.as_u16().into()), &said))
        });
        let quotes_secret =
            |value: &&mut HeaderValue| self.secrets.mask(value.as_bytes()).is_some();
        head.headers
            .values_mut()
            .filter(quotes_secret)
            .for_each(|it| *it = HeaderValue::from_static(""));
        Ok(whole(text))
    }
}

fn no_answer(call: Option<&Call>, error: impl Into<anyhow::Error>) -> Refused {
    let why = format!("the provider did not answer: {:#}", error.into());
    call.inspect(|call| call.fail(ProviderError::outage(&why)));
    Refused(StatusCode::BAD_GATEWAY, why)
}

/// Returns whether the headers had a token of this route.
fn put_key(route: &Route, headers: &mut HeaderMap) -> bool {
    let mut has_token = false;
    for name in KEY_HEADERS {
        let Some(given) = headers.get(name).and_then(|value| value.to_str().ok()) else { continue };
        let token = given.rsplit(' ').next().unwrap_or(given);
        let Some(held) = route.keys.iter().find(|held| held.token == token) else { continue };
        let scheme = if name == AUTHORIZATION { "Bearer " } else { "" };
        if let Ok(value) = format!("{scheme}{}", held.key).parse() {
            headers.insert(name, value);
            has_token = true;
        }
    }
    has_token
}
