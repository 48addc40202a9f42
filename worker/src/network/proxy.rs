//! Passes on what a run sends to a host that it may reach.

use anyhow::{Result, anyhow, ensure};
use http_body_util::BodyExt;
use hyper::{
    Request, Response,
    body::Incoming,
    header::{HOST, PROXY_AUTHORIZATION},
};
use hyper_util::rt::TokioIo;
use rustls::server::Acceptor;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, copy, split},
    net::TcpStream,
};

use super::{
    http::{Body, forget_connection},
    outside::{Allowed, HttpLink},
};

const TLS_HANDSHAKE: u8 = 0x16;

/// For a request that has a whole URL. A redirect goes back to the run, which must ask again.
pub async fn forward(allowed: &Allowed, mut request: Request<Incoming>) -> Result<Response<Body>> {
    let HttpLink { stream, proxy } = allowed.http().await?;
    forget_connection(request.headers_mut());
    // One address may serve many hosts, so the run does not choose this.
    let host = request.uri().authority().and_then(|it| it.as_str().rsplit('@').next());
    let host = host.unwrap_or_default().parse()?;
    request.headers_mut().insert(HOST, host);
    match proxy {
        Some(credentials) => {
            request.headers_mut().extend(credentials.map(|it| (PROXY_AUTHORIZATION, it)))
        }
        None => {
            *request.uri_mut() =
                request.uri().path_and_query().map_or("/", |it| it.as_str()).parse()?
        }
    }
    let (mut sender, connection) =
        hyper::client::conn::http1::handshake(TokioIo::new(stream)).await?;
    tokio::spawn(connection);
    let mut response = sender.send_request(request).await?;
    forget_connection(response.headers_mut());
    Ok(response.map(|body| body.map_err(anyhow::Error::from).boxed_unsync()))
}

/// Carries bytes both ways. TLS must be for `host`, since one address may serve many.
pub async fn tunnel(
    run: impl AsyncRead + AsyncWrite,
    mut server: TcpStream,
    host: &str,
) -> Result<()> {
    let ((mut from_run, mut to_run), (mut from_server, mut to_server)) =
        (split(run), server.split());
    let outward = async {
        to_server.write_all(&opening(&mut from_run, host).await?).await?;
        copy(&mut from_run, &mut to_server).await?;
        anyhow::Ok(to_server.shutdown().await?)
    };
    let inward = async {
        copy(&mut from_server, &mut to_run).await?;
        anyhow::Ok(to_run.shutdown().await?)
    };
    tokio::try_join!(outward, inward).map(drop)
}

/// The run's first bytes, up to the end of its greeting if they are TLS.
async fn opening(run: &mut (impl AsyncRead + Unpin), host: &str) -> Result<Vec<u8>> {
    let (mut bytes, mut acceptor) = (Vec::with_capacity(4096), Acceptor::default());
    loop {
        let start = bytes.len();
        let has_ended = run.read_buf(&mut bytes).await? == 0;
        if bytes.first() != Some(&TLS_HANDSHAKE) {
            return Ok(bytes);
        }
        ensure!(!has_ended, "its TLS greeting was cut short");
        let mut unread = &bytes[start..];
        while !unread.is_empty() {
            acceptor.read_tls(&mut unread)?;
        }
        if let Some(accepted) = acceptor.accept().map_err(|(error, _)| anyhow!(error))? {
            let hello = accepted.client_hello();
            let named = hello.server_name().unwrap_or(host);
            ensure!(named.eq_ignore_ascii_case(host), "its TLS greeting was for {named}");
            return Ok(bytes);
        }
    }
}
