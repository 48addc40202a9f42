//! The dashboard's addresses. All that a page shows follows from its address, so any can be bookmarked.

use std::{fmt, str::FromStr};

use axum::{extract::FromRequestParts, http::request::Parts};
use maud::{Markup, Render, html};
use thunderjar_common::{
    ids::{BatchId, ResultId},
    query::Selection,
};

use super::{Scope, failure::Failure};

pub const HOME: &str = "/";
pub const COMPARE: &str = "/compare";
pub const RUNS: &str = "/runs";
pub const RUN: &str = "/run";
pub const DOWNLOAD: &str = "/download";

/// The name of a query parameter.
#[derive(Clone, Copy, PartialEq)]
pub struct Key(pub &'static str);

impl Key {
    pub const PROJECT: Self = Self("project");
    pub const EXPERIMENT: Self = Self("experiment");
    pub const TASK: Self = Self("task");
    pub const BATCH: Self = Self("batch");
    pub const BASELINE: Self = Self("baseline");
    pub const MARGIN: Self = Self("margin");
    pub const MODEL: Self = Self("model");
    pub const HARNESS: Self = Self("harness");
    pub const PROMPT: Self = Self("prompt");
    pub const COMMIT: Self = Self("commit");
    pub const OUTCOME: Self = Self("outcome");
    pub const TEXT: Self = Self("q");
    pub const PAGE: Self = Self("page");
    pub const ID: Self = Self("id");
    pub const BESIDE: Self = Self("beside");
    pub const PART: Self = Self("part");
    pub const OFFSET: Self = Self("offset");
    pub const TOKEN: Self = Self("token");
}

#[derive(Clone)]
pub struct Address {
    pub path: String,
    parameters: Vec<(String, String)>,
}

impl Address {
    pub fn new(path: &str) -> Self {
        Self { path: path.to_owned(), parameters: Vec::new() }
    }

    /// A form sends its empty fields too; they mean nothing.
    pub fn of_uri(uri: &axum::http::Uri) -> Self {
        let pairs = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned();
        let parameters = pairs.filter(|(_, value)| !value.is_empty()).collect();
        Self { path: uri.path().to_owned(), parameters }
    }

    pub fn of_run(id: &ResultId) -> Self {
        Self::new(RUN).and(Key::ID, [id])
    }

    pub fn of_batch(id: &BatchId) -> Self {
        Self::new(COMPARE).and(Key::BATCH, [id])
    }

    pub fn of_scope(path: &str, scope: &Scope) -> Self {
        Self::new(path)
            .and(Key::PROJECT, &scope.project)
            .and(Key::EXPERIMENT, &scope.selection.experiment)
            .and(Key::BATCH, &scope.selection.batches)
            .and(Key::TASK, &scope.selection.task)
    }

    pub fn scope(&self) -> Result<Scope, Failure> {
        let selection = Selection {
            project: None,
            experiment: self.get(Key::EXPERIMENT)?,
            task: self.get(Key::TASK)?,
            batches: self.all(Key::BATCH)?,
        };
        Ok(Scope { project: self.get(Key::PROJECT)?, selection })
    }

    pub fn texts(&self, key: Key) -> impl Iterator<Item = &str> {
        let named = self.parameters.iter().filter(move |(name, _)| name == key.0);
        named.map(|(_, value)| value.as_str())
    }

    pub fn text(&self, key: Key) -> Option<&str> {
        self.texts(key).next()
    }

    pub fn all<T: FromStr<Err: fmt::Display>>(&self, key: Key) -> Result<Vec<T>, Failure> {
        let parse = |text: &str| text.parse().map_err(|error| Failure::of_parameter(key, error));
        self.texts(key).map(parse).collect()
    }

    pub fn get<T: FromStr<Err: fmt::Display>>(&self, key: Key) -> Result<Option<T>, Failure> {
        Ok(self.all(key)?.into_iter().next())
    }

    /// The one of `choices` that the parameter spells.
    pub fn choice<T: fmt::Display + Copy>(
        &self,
        key: Key,
        choices: &[T],
    ) -> Result<Option<T>, Failure> {
        let find = |text: &str| {
            let found = choices.iter().find(|choice| choice.to_string() == text).copied();
            let names = thunderjar_common::words::some_of(choices, 10);
            found.ok_or_else(|| Failure::of_parameter(key, format!("use one of {names}")))
        };
        self.text(key).map(find).transpose()
    }

    /// From 0, though the address counts from 1.
    pub fn page(&self) -> Result<usize, Failure> {
        Ok(self.get::<u32>(Key::PAGE)?.map_or(0, |page| page.saturating_sub(1) as usize))
    }

    pub fn and(mut self, key: Key, values: impl IntoIterator<Item = impl ToString>) -> Self {
        let pairs = values.into_iter().map(|value| (key.0.to_owned(), value.to_string()));
        self.parameters.extend(pairs);
        self
    }

    pub fn without(&self, keys: &[Key]) -> Self {
        let mut address = self.clone();
        address.parameters.retain(|(name, _)| keys.iter().all(|key| key.0 != name));
        address
    }

    pub fn with(&self, key: Key, value: impl ToString) -> Self {
        self.without(&[key]).and(key, [value])
    }

    /// Carries the parameters through a form that sets the `own` ones and starts at the first page.
    pub fn hidden_fields(&self, own: &[Key]) -> Markup {
        html! {
            @for (name, value) in &self.without(own).without(&[Key::PAGE]).parameters {
                input type="hidden" name=(name) value=(value);
            }
        }
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let query =
            form_urlencoded::Serializer::new(String::new()).extend_pairs(&self.parameters).finish();
        write!(f, "{}{}{query}", self.path, if query.is_empty() { "" } else { "?" })
    }
}

impl Render for Address {
    fn render_to(&self, buffer: &mut String) {
        self.to_string().render_to(buffer);
    }
}

impl<S: Sync> FromRequestParts<S> for Address {
    type Rejection = std::convert::Infallible;

    /// The token stays out of every link.
    async fn from_request_parts(request: &mut Parts, _: &S) -> Result<Self, Self::Rejection> {
        Ok(Self::of_uri(&request.uri).without(&[Key::TOKEN]))
    }
}
