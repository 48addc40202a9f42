//! The page that stands in for one that cannot be shown.

use std::fmt::Display;

use axum::{
    http::StatusCode,
    response::{IntoResponse, Response},
};
use maud::html;
use thunderjar_experiment::client::NotFound;

use super::{address, parts::layout::Page};

pub struct Failure {
    status: StatusCode,
    message: String,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Display) -> Self {
        Self { status, message: format!("{message:#}") }
    }

    pub fn bad_address(message: impl Display) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn of_parameter(key: address::Key, reason: impl Display) -> Self {
        Self::bad_address(format!("the address has a bad `{}`: {reason}", key.0))
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let is_missing = error.is::<NotFound>();
        Self::new(if is_missing { StatusCode::NOT_FOUND } else { StatusCode::BAD_GATEWAY }, error)
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let title = match self.status {
            StatusCode::NOT_FOUND => "Nothing here",
            StatusCode::BAD_GATEWAY => "No answer from the coordinator",
            _ => "This address does not work",
        };
        let content = html! {
            section.card.empty {
                h1 { (title) }
                p { (self.message) }
                p { a href=(address::HOME) { "Go to the overview" } }
            }
        };
        (self.status, Page::new(title, content)).into_response()
    }
}
