//! Starts a coordinator and runs it until it is told to stop.

use std::{
    fs, net::SocketAddr, os::unix::fs::MetadataExt, path::PathBuf, sync::Arc, time::Duration,
};

use anyhow::{Context, Result, anyhow};
use thunderjar_common::{durable::if_found, limits::MESSAGE_BYTES};
use thunderjar_proto::{
    DESCRIPTORS, blob_service_server::BlobServiceServer,
    client_service_server::ClientServiceServer, worker_service_server::WorkerServiceServer,
};
use tokio::net::{TcpListener, UnixListener};
use tokio_stream::wrappers::UnixListenerStream;
use tonic::{
    service::{InterceptorLayer, Routes},
    transport::{Server, ServerTlsConfig, server::TcpIncoming},
};

use crate::{
    credentials::{Authority, Tokens},
    driver::{Core, Driver},
    live_logs::LiveLogs,
    metrics::{
        Metrics, {self},
    },
    service::{Authenticate, ClientCount, Services},
    store::{Store, is_index_error},
};

pub enum Listen {
    /// With TLS. `names` go in the certificate, and the first one in the access files; it may
    /// carry a port, if that differs from the one that is bound.
    Tcp { address: SocketAddr, names: Vec<String> },
    /// For one machine. The coordinator exits when it has had no client for `linger`.
    Socket { path: PathBuf, linger: Duration },
}

pub struct Options {
    pub data: PathBuf,
    pub listen: Listen,
    pub lost_after: Duration,
    pub metrics_listen: Option<SocketAddr>,
}

/// Returns when `stop` does. Everything acknowledged is already on disk. `say` is told of each
/// repair that the store needed.
pub async fn serve(
    options: Options,
    say: impl Fn(&str),
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let store = Arc::new(Store::open(&options.data)?);
    store.repairs.iter().for_each(|repair| say(repair));
    let served = tokio::select! {
        served = serve_store(store.clone(), options) => served,
        () = store.index_failed.notified() => {
            Err(anyhow!("the store's index is damaged; start the coordinator again, which rebuilds it"))
        }
        () = stop => Ok(()),
    };
    if served.as_ref().is_err_and(is_index_error) {
        store.give_up_index();
    }
    store.close();
    served
}

async fn serve_store(store: Arc<Store>, options: Options) -> Result<()> {
    let tokens = Tokens::open(&options.data)?;
    let metrics = Arc::new(Metrics::default());
    let (driver, driver_ended) =
        Driver::start(Core::recover(store.clone(), options.lost_after)?, metrics.clone());
    if let Some(address) = options.metrics_listen {
        let listener = bind(address).await?;
        tracing::info!(address = %listener.local_addr()?, "serving metrics");
        tokio::spawn(metrics::serve(listener, metrics, driver.clone()));
    }
    let client_count = ClientCount::default();
    let live_logs = LiveLogs::open(options.data.join("live"))?;
    let routes = routes(Services {
        driver,
        store,
        live_logs,
        client_count: client_count.clone(),
        tokens: tokens.clone(),
    })?;
    let server = Server::builder().layer(InterceptorLayer::new(Authenticate(tokens.clone())));

    let serving = async {
        match options.listen {
            Listen::Tcp { address, names } => {
                let listener = bind(address).await?;
                let (url, hosts) = advertised(&names, listener.local_addr()?)?;
                let authority = Authority::open(&options.data)?;
                let mut server = server
                    .tls_config(
                        ServerTlsConfig::new()
                            .identity(authority.issue(hosts)?)
                            .timeout(Duration::from_secs(10)),
                    )?
                    .http2_keepalive_interval(Some(Duration::from_secs(15)));
                tokens.write_access_files(&url, Some(&authority.certificate))?;
                tracing::info!(address = url, data = %options.data.display(), "listening; the access files are in the data folder");
                let incoming = TcpIncoming::from(listener).with_nodelay(Some(true));
                server.add_routes(routes).serve_with_incoming(incoming).await?;
            }
            Listen::Socket { path, linger } => {
                if_found(fs::remove_file(&path))?;
                let incoming = UnixListenerStream::new(UnixListener::bind(&path)?);
                let inode = || fs::metadata(&path).map(|socket| socket.ino()).ok();
                let ours = inode();
                tokens.write_access_files(&format!("unix://{}", path.display()), None)?;
                let mut server = server;
                tokio::select! {
                    ended = server.add_routes(routes).serve_with_incoming(incoming) => ended?,
                    () = client_count.idle_for(linger) => {
                        // A new repository in the same place has a new coordinator at this path.
                        if inode() == ours {
                            fs::remove_file(&path).ok();
                        }
                    }
                }
            }
        }
        Ok(())
    };
    tokio::select! {
        ended = serving => ended,
        failed = driver_ended => failed?.context("the store failed; free some disk space if it is full, then start the coordinator again"),
        () = follow_rotations(&tokens) => Ok(()),
    }
}

async fn bind(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another address"))
}

fn routes(services: Services) -> Result<Routes> {
    let reflection = || {
        tonic_reflection::server::Builder::configure()
            .register_encoded_file_descriptor_set(DESCRIPTORS)
            .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
    };
    Ok(Routes::new(
        ClientServiceServer::new(services.clone()).max_decoding_message_size(MESSAGE_BYTES),
    )
    .add_service(WorkerServiceServer::new(services.clone()))
    .add_service(BlobServiceServer::new(services))
    .add_service(tonic_health::server::health_reporter().1)
    .add_service(reflection().build_v1()?)
    .add_service(reflection().build_v1alpha()?))
}

/// The URL for the access files, and the hosts that the certificate must cover.
fn advertised(names: &[String], bound: SocketAddr) -> Result<(String, Vec<String>)> {
    let own = (!bound.ip().is_unspecified()).then(|| bound.ip().to_string());
    let mut places = Vec::new();
    for name in
        names.iter().cloned().chain(own).chain(["localhost", "127.0.0.1", "::1"].map(String::from))
    {
        let name =
            if name.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{name}]") } else { name };
        let place: tonic::codegen::http::uri::Authority =
            name.parse().with_context(|| format!("{name:?} is not a HOST or HOST:PORT"))?;
        places.push(place);
    }
    let url =
        format!("https://{}:{}", places[0].host(), places[0].port_u16().unwrap_or(bound.port()));
    Ok((url, places.iter().map(|place| place.host().trim_matches(['[', ']']).to_owned()).collect()))
}

async fn follow_rotations(tokens: &Tokens) {
    loop {
        tokio::time::sleep(Duration::from_millis(500)).await;
        if let Err(error) = tokens.reload() {
            tracing::warn!("keeping the old tokens: {error:#}");
        }
    }
}
