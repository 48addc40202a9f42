//! How the worker itself reaches a server: straight, or through the proxy that its variables name.

use std::{env, path::Path, sync::LazyLock, time::Duration};

use anyhow::{Context, Result, ensure};
use hyper::{Uri, header::HeaderValue};
use hyper_util::client::{
    legacy::connect::{HttpConnector, proxy::Tunnel},
    proxy::matcher::{Intercept, Matcher},
};
use rustls::{ClientConfig, RootCertStore};
use rustls_native_certs::{load_certs_from_paths, load_native_certs};
use thunderjar_common::network::HostRule;
use tokio::net::{TcpStream, lookup_host};
use tower_service::Service;
use url::Url;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(30);
/// The agents' CLIs trust these beside the system's, so the gateway must.
const MORE_CERTIFICATES: [&str; 2] = ["NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"];

fn proxy_for(scheme: &str, server: &HostRule) -> Option<Intercept> {
    static PROXIES: LazyLock<Matcher> = LazyLock::new(Matcher::from_env);
    let uri = format!("{scheme}://{server}").parse().ok();
    PROXIES.intercept(&uri.filter(|_| server.local_port().is_none())?)
}

/// The client for a provider at `url`. It follows no redirect, and keeps its connections.
pub fn client_for(url: &Url) -> &'static reqwest::Client {
    static CHAINED: LazyLock<reqwest::Client> = LazyLock::new(|| build(|builder| builder));
    static DIRECT: LazyLock<reqwest::Client> =
        LazyLock::new(|| build(|builder| builder.no_proxy()));
    let proxy = HostRule::of_url(url).and_then(|server| proxy_for(url.scheme(), &server));
    if proxy.is_some() { &CHAINED } else { &DIRECT }
}

fn build(adjust: fn(reqwest::ClientBuilder) -> reqwest::ClientBuilder) -> reqwest::Client {
    let more = MORE_CERTIFICATES.iter().filter_map(env::var_os);
    let more = more.flat_map(|file| load_certs_from_paths(Some(Path::new(&file)), None).certs);
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(load_native_certs().certs.into_iter().chain(more));
    #[expect(
        deprecated,
        reason = "it takes ring, which the fleet's own TLS has, and another provider is a second library of C"
    )]
    let tls = ClientConfig::builder().with_root_certificates(roots).with_no_client_auth();
    let builder = reqwest::Client::builder()
        .tls_backend_preconfigured(tls)
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT);
    adjust(builder).build().expect("its settings are fixed")
}

/// A server, and the rule that lets a run reach it.
pub struct Allowed {
    pub server: HostRule,
    pub rule: HostRule,
}

/// A connection for plain HTTP.
pub struct HttpLink {
    pub stream: TcpStream,
    /// Set where it leads to a proxy, with the credentials for that.
    pub proxy: Option<Option<HeaderValue>>,
}

impl Allowed {
    /// A connection that carries any bytes.
    pub async fn tunnel(&self) -> Result<TcpStream> {
        let Some(proxy) = proxy_for("https", &self.server) else { return self.connect().await };
        let mut tunnel = Tunnel::new(proxy.uri().clone(), connector());
        if let Some(credentials) = proxy.basic_auth() {
            tunnel = tunnel.with_auth(credentials.clone());
        }
        let server: Uri = format!("https://{}", self.server).parse()?;
        Ok(tunnel.call(server).await.context("the worker's own proxy")?.into_inner())
    }

    pub async fn http(&self) -> Result<HttpLink> {
        let Some(proxy) = proxy_for("http", &self.server) else {
            return Ok(HttpLink { stream: self.connect().await?, proxy: None });
        };
        let stream =
            connector().call(proxy.uri().clone()).await.context("the worker's own proxy")?;
        Ok(HttpLink { stream: stream.into_inner(), proxy: Some(proxy.basic_auth().cloned()) })
    }

    /// The name is looked up once, so the address that is checked is the one that is dialled.
    async fn connect(&self) -> Result<TcpStream> {
        let found = lookup_host(self.server.to_string()).await?;
        let addresses =
            Vec::from_iter(found.filter(|it| self.rule.may_lead_to(it.ip(), it.port())));
        ensure!(!addresses.is_empty(), "it leads to the worker itself, or to a cloud's metadata");
        let stream =
            tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(&addresses[..])).await??;
        stream.set_nodelay(true)?;
        Ok(stream)
    }
}

fn connector() -> HttpConnector {
    let mut connector = HttpConnector::new();
    connector.set_nodelay(true);
    connector.set_connect_timeout(Some(CONNECT_TIMEOUT));
    connector
}
