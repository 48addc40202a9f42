//! What surrounds every page.

use std::sync::LazyLock;

use axum::response::{Html, IntoResponse, Response};
use maud::{DOCTYPE, Markup, PreEscaped, html};
use thunderjar_experiment::config::transpile;

use crate::{
    view::text::safe,
    web::address::{HOME, RUNS},
};

pub const STYLE_PATH: &str = "/style.css";
pub const STYLE: &str = include_str!("../style.css");
pub const SCRIPT_PATH: &str = "/script.js";

/// The code that reads configs strips its types, so the page needs no build step.
pub static SCRIPT: LazyLock<String> = LazyLock::new(|| {
    transpile("script.ts", include_str!("../script.ts")).expect("the script is valid").code
});

const KEYS: [(&str, &str); 8] = [
    ("j k", "next and previous item"),
    ("/", "filter"),
    ("u", "up a level"),
    ("f r", "failed runs, all runs"),
    ("1 2 3", "patch, transcript, log"),
    ("s", "side by side"),
    ("p n", "previous and next page"),
    ("t", "light or dark"),
];

pub struct Page {
    pub title: String,
    pub content: Markup,
    /// Whether the browser should keep asking for it.
    pub is_live: bool,
}

impl Page {
    pub fn new(title: &str, content: Markup) -> Self {
        Self { title: title.to_owned(), content, is_live: false }
    }
}

fn head(title: &str, more: Markup) -> Markup {
    html! {
        head {
            meta charset="utf-8";
            meta name="viewport" content="width=device-width, initial-scale=1";
            title { (title) " · Thunderjar" }
            link rel="icon" href="data:,";
            (more)
        }
    }
}

impl IntoResponse for Page {
    fn into_response(self) -> Response {
        let assets = html! { link rel="stylesheet" href=(STYLE_PATH); script src=(SCRIPT_PATH) {} };
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                (head(&self.title, assets))
                body {
                    nav.top {
                        a.brand href=(HOME) { "Thunderjar" }
                        a href=(RUNS) { "Runs" }
                        span #offline .badge.warn hidden { "! no longer updating" }
                        button type="button" data-theme-switch data-key="t" { "Light / dark" }
                    }
                    main data-live[self.is_live] { (self.content) }
                    footer {
                        @for (keys, meaning) in KEYS {
                            span { @for key in keys.split(' ') { kbd { (key) } " " } (meaning) }
                        }
                    }
                }
            }
        };
        Html(safe(&page.0).into_owned()).into_response()
    }
}

/// What comes before and after the views in an exported file. It runs no script and loads nothing.
pub fn file_frame(title: &str) -> (Markup, Markup) {
    let policy = "default-src 'none'; style-src 'unsafe-inline'; img-src data:";
    let assets = html! {
        meta http-equiv="Content-Security-Policy" content=(policy);
        style { (PreEscaped(STYLE)) }
    };
    let start = html! {
        (DOCTYPE) (PreEscaped("<html lang=\"en\">")) (head(title, assets)) (PreEscaped("<body><main>"))
    };
    (start, PreEscaped("</main></body></html>".to_owned()))
}
