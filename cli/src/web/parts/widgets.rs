//! Small pieces that several pages use.

use std::{ops::Range, time::SystemTime};

use maud::{Markup, html};
use thunderjar_common::result::Outcome;

use crate::web::address::{Address, Key};

pub fn heading(kind: &str, title: &str, about: Markup, actions: Markup) -> Markup {
    html! {
        header.heading {
            div { p.kind { (kind) } h1 { (title) } p.muted { (about) } }
            div.actions { (actions) }
        }
    }
}

pub fn when(time: SystemTime) -> Markup {
    let exact = humantime::format_rfc3339_seconds(time).to_string();
    html! { time datetime=(exact) { (exact[..16].replace('T', " ")) " UTC" } }
}

/// A class, and a sign that says the same without colour.
pub fn look(outcome: Outcome) -> (&'static str, &'static str) {
    match outcome {
        Outcome::Pass => ("good", "✓"),
        Outcome::Fail => ("bad", "✗"),
        Outcome::Timeout => ("bad", "T"),
        Outcome::Error => ("warn", "!"),
        Outcome::Cancelled => ("plain", "–"),
    }
}

pub fn outcome_badge(outcome: Outcome) -> Markup {
    let (class, sign) = look(outcome);
    html! { span class={ "badge " (class) } { (sign) " " (outcome) } }
}

/// Text that is a link where there is somewhere to go.
pub fn link_or_text(address: Option<Address>, text: &str) -> Markup {
    html! { @if let Some(address) = address { a href=(address) { (text) } } @else { (text) } }
}

/// A search box, with `more` controls that set the `own` parameters.
pub fn filter_form(address: &Address, hint: &str, own: &[Key], more: Markup) -> Markup {
    html! {
        form.controls action=(address.path) role="search" {
            (address.hidden_fields(&[own, &[Key::TEXT]].concat()))
            input type="search" name=(Key::TEXT.0) value=[address.text(Key::TEXT)] placeholder=(hint) aria-label=(hint);
            (more)
            button { "Filter" }
        }
    }
}

#[derive(Clone, Copy)]
pub struct Paging {
    /// From 0.
    pub page: usize,
    pub size: usize,
    pub total: usize,
}

impl Paging {
    pub fn range(self) -> Range<usize> {
        self.page * self.size..(self.page + 1) * self.size
    }

    pub fn of<T>(self, items: &[T]) -> &[T] {
        let Range { start, end } = self.range();
        &items[start.min(items.len())..end.min(items.len())]
    }

    pub fn links(self, address: &Address) -> Markup {
        let (number, last) = (self.page + 1, self.total.div_ceil(self.size).max(1));
        html! {
            @if last > 1 || number > 1 {
                nav.paging aria-label="Pages" {
                    @if number > 1 {
                        a.button href=(address.with(Key::PAGE, last.min(number - 1))) data-key="p" { "← Previous" }
                    }
                    span.muted { "Page " (number) " of " (last) }
                    @if number < last {
                        a.button href=(address.with(Key::PAGE, number + 1)) data-key="n" { "Next →" }
                    }
                }
            }
        }
    }
}
