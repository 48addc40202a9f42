//! `view`: serves the dashboard until it is interrupted.

use std::{io::Write, net::Ipv4Addr, sync::Arc};

use anyhow::{Context, Result};
use axum::{
    Router,
    http::{StatusCode, header::CONTENT_TYPE},
    middleware,
    routing::get,
};
use clap::Args;
use serde_json::json;
use thunderjar_experiment::client::Client;
use tokio::net::TcpListener;

use super::{
    address::{
        Address, Key, {self},
    },
    failure::Failure,
    guard::{Guard, admit},
    pages::{
        Dashboard, {self},
    },
    parts::layout::{SCRIPT, SCRIPT_PATH, STYLE, STYLE_PATH},
};
use crate::{
    commands::{Format, Signals},
    view::progress::say,
};

/// The same port each time keeps bookmarks working.
const USUAL_PORT: u16 = 7447;

#[derive(Args)]
pub struct View {
    /// The port on 127.0.0.1; 0 takes any free one [default: 7447, or any if that is taken]
    #[arg(long, value_name = "PORT")]
    port: Option<u16>,
    #[command(flatten)]
    format: Format,
}

impl View {
    /// `many_projects` is true of a fleet's coordinator.
    pub async fn run(self, client: Client, many_projects: bool) -> Result<()> {
        // A wrong access file is better reported here than on a page.
        client.workers().await?;
        let listener = self.listen().await?;
        let (mut signals, listening) = (Signals::listen()?, listener.local_addr()?);
        let guard = Arc::new(Guard::new(listening.port()));
        let entrance = Address::new(address::HOME).with(Key::TOKEN, &guard.token);
        let url = format!("http://{listening}{entrance}");
        self.format.print(&json!({ "url": url }), |out| writeln!(out, "{url}"))?;
        say("Open this address in a browser. Ctrl-C stops the dashboard.");
        let app = routes(Dashboard { client, many_projects })
            .layer(middleware::from_fn_with_state(guard, admit));
        tokio::select! {
            served = axum::serve(listener, app).into_future() => Ok(served?),
            () = signals.next() => Ok(()),
        }
    }

    async fn listen(&self) -> Result<TcpListener> {
        let ports = self.port.map_or(vec![USUAL_PORT, 0], |port| vec![port]);
        let addresses: Vec<_> =
            ports.iter().map(|&port| (Ipv4Addr::LOCALHOST, port).into()).collect();
        TcpListener::bind::<&[std::net::SocketAddr]>(&addresses).await.with_context(|| {
            format!("cannot listen on port {}; choose another with --port", ports[0])
        })
    }
}

fn routes(dashboard: Dashboard) -> Router {
    Router::new()
        .route(address::HOME, get(pages::home))
        .route(address::COMPARE, get(pages::compare))
        .route(address::RUNS, get(pages::runs))
        .route(address::RUN, get(pages::run))
        .route(address::DOWNLOAD, get(pages::download))
        .route(STYLE_PATH, get(([(CONTENT_TYPE, "text/css; charset=utf-8")], STYLE)))
        .route(
            SCRIPT_PATH,
            get(([(CONTENT_TYPE, "text/javascript; charset=utf-8")], SCRIPT.as_str())),
        )
        .fallback(async || Failure::new(StatusCode::NOT_FOUND, "the dashboard has no such page"))
        .with_state(Arc::new(dashboard))
}
