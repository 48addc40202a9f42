//! Listens on a run's loopback, and decides by its phase what each connection may do.

use std::{
    convert::Infallible,
    io,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use anyhow::Result;
use hyper::{
    Method, Request, Response, StatusCode, body::Incoming, server::conn::http1, service::service_fn,
};
use hyper_util::rt::TokioIo;
use thunderjar_common::network::HostRule;
use tokio::{
    net::{TcpListener, TcpStream},
    runtime::Handle,
    sync::{OwnedSemaphorePermit, Semaphore},
};
use tokio_util::sync::CancellationToken;

use super::{
    Gateway, ModelCalls,
    http::{Body, refusal, whole},
    outside::{Allowed, client_for},
    proxy,
};
use crate::steps::Log;

const MOST_REFUSALS: usize = 50;
/// To one port. More wait, so that one run cannot use up the worker's descriptors.
const MOST_CONNECTIONS: usize = 256;

/// What a run may reach while its agent works.
pub struct AgentAccess {
    pub hosts: Vec<HostRule>,
    pub gateway: Gateway,
}

struct AgentPhase {
    access: AgentAccess,
    ended: CancellationToken,
}

pub struct RunNetwork {
    /// Of the proxy and the gateway. Any other listener stands for that port of the worker's.
    port: u16,
    allow: Vec<HostRule>,
    agent: Mutex<Option<Arc<AgentPhase>>>,
    refusals: Mutex<Refusals>,
    ended: CancellationToken,
    log: Log,
    runtime: Handle,
}

#[derive(Default)]
struct Refusals {
    all: Vec<HostRule>,
    recent: Vec<HostRule>,
}

impl RunNetwork {
    /// `allow` holds in every phase.
    pub fn new(port: u16, allow: Vec<HostRule>, log: Log) -> Arc<Self> {
        Arc::new(Self {
            port,
            allow,
            agent: Mutex::default(),
            refusals: Mutex::default(),
            ended: CancellationToken::new(),
            log,
            runtime: Handle::current(),
        })
    }

    fn agent(&self) -> MutexGuard<'_, Option<Arc<AgentPhase>>> {
        self.agent.lock().expect("no holder panics")
    }

    fn refusals(&self) -> MutexGuard<'_, Refusals> {
        self.refusals.lock().expect("no holder panics")
    }

    pub fn start_agent(&self, access: AgentAccess) {
        // Reading the certificates should not delay a call, or hold up other runs' replies.
        access.gateway.routes.iter().for_each(|route| _ = client_for(&route.url));
        *self.agent() = Some(Arc::new(AgentPhase { access, ended: self.ended.child_token() }));
    }

    /// Voids the agent's tokens, and closes what was opened for it.
    pub fn end_agent(&self) -> ModelCalls {
        let Some(phase) = self.agent().take() else { return ModelCalls::default() };
        phase.ended.cancel();
        phase.access.gateway.meter.finish()
    }

    /// Closes every listener and connection.
    pub fn end(&self) {
        self.ended.cancel();
    }

    pub fn refused(&self) -> Vec<HostRule> {
        self.refusals().all.clone()
    }

    /// Those since this was last asked.
    pub fn take_recently_refused(&self) -> Vec<HostRule> {
        std::mem::take(&mut self.refusals().recent)
    }

    pub fn listen(self: &Arc<Self>, listener: std::net::TcpListener) -> io::Result<()> {
        let _runtime = self.runtime.enter();
        listener.set_nonblocking(true)?;
        let (port, listener) = (listener.local_addr()?.port(), TcpListener::from_std(listener)?);
        let (network, connections) = (self.clone(), Arc::new(Semaphore::new(MOST_CONNECTIONS)));
        spawn_until(&self.ended, async move {
            while let Ok(permit) = connections.clone().acquire_owned().await {
                match listener.accept().await {
                    Ok((stream, _)) => network.take(stream, port, Arc::new(permit)),
                    // The worker is out of descriptors, or the caller has gone.
                    Err(_) => tokio::time::sleep(Duration::from_millis(10)).await,
                }
            }
        });
        Ok(())
    }

    fn take(self: &Arc<Self>, mut stream: TcpStream, port: u16, permit: Arc<OwnedSemaphorePermit>) {
        stream.set_nodelay(true).ok();
        let network = self.clone();
        let ended = self.agent().as_ref().map_or(&self.ended, |phase| &phase.ended).clone();
        spawn_until(&ended, async move {
            if port == network.port {
                let answer = |request| async {
                    Ok::<_, Infallible>(network.answer(request, permit.clone()).await)
                };
                let connection = http1::Builder::new()
                    .serve_connection(TokioIo::new(stream), service_fn(answer));
                connection.with_upgrades().await.ok();
            } else if let Ok(server) = format!("localhost:{port}").parse()
                && let Some((allowed, _)) = network.admit(server)
            {
                match allowed.tunnel().await {
                    Ok(mut outside) => {
                        _ = tokio::io::copy_bidirectional(&mut stream, &mut outside).await
                    }
                    Err(error) => network
                        .log
                        .note(&format!("cannot reach {} of the worker: {error:#}", allowed.server)),
                }
            }
        });
    }

    /// The rule for a server, and what ends the connections that it allows. Without one, the refusal is recorded.
    fn admit(&self, server: HostRule) -> Option<(Allowed, CancellationToken)> {
        let agent = self.agent().clone();
        let of_agent =
            agent.iter().flat_map(|it| it.access.hosts.iter().map(|rule| (rule, &it.ended)));
        let mut rules = self.allow.iter().map(|rule| (rule, &self.ended)).chain(of_agent);
        if let Some((rule, ended)) = rules.find(|(rule, _)| rule.covers(&server)) {
            return Some((Allowed { server, rule: rule.clone() }, ended.clone()));
        }
        // The result must be readable again, whatever the run has sent as a name.
        let host: HostRule = server.shortened().to_string().parse().ok()?;
        let Refusals { all, recent } = &mut *self.refusals();
        let add = |list: &mut Vec<HostRule>| {
            let is_new = list.len() < MOST_REFUSALS && !list.contains(&host);
            list.extend(is_new.then(|| host.clone()));
        };
        add(all);
        add(recent);
        None
    }

    async fn answer(
        &self,
        request: Request<Incoming>,
        permit: Arc<OwnedSemaphorePermit>,
    ) -> Response<Body> {
        let uri = request.uri();
        let scheme = uri.scheme_str().unwrap_or("https").to_owned();
        let url = uri.authority().map(|authority| format!("{scheme}://{authority}").parse());
        let server = url.map(|url| url.ok().as_ref().and_then(HostRule::of_url));
        let server = match server {
            Some(None) => return refusal(StatusCode::BAD_REQUEST, "that is not an address"),
            Some(Some(server))
                if server.local_port() != Some(self.port)
                    || request.method() == Method::CONNECT =>
            {
                server
            }
            _ => {
                let Some(agent) = self.agent().clone() else {
                    return refusal(StatusCode::UNAUTHORIZED, "the agent's turn is over");
                };
                return agent.access.gateway.answer(request).await;
            }
        };
        let Some((allowed, ended)) = self.admit(server.clone()) else {
            return refusal(
                StatusCode::FORBIDDEN,
                &format!("this run may not reach {}", server.shortened()),
            );
        };
        let passed = match request.method() == Method::CONNECT {
            true => open_tunnel(&allowed, request, &ended, permit).await,
            false if scheme == "http" => proxy::forward(&allowed, request).await,
            false => {
                return refusal(StatusCode::BAD_REQUEST, "use CONNECT for anything but plain HTTP");
            }
        };
        passed.unwrap_or_else(|error| {
            refusal(StatusCode::BAD_GATEWAY, &format!("cannot reach {server}: {error:#}"))
        })
    }
}

async fn open_tunnel(
    allowed: &Allowed,
    request: Request<Incoming>,
    ended: &CancellationToken,
    permit: Arc<OwnedSemaphorePermit>,
) -> Result<Response<Body>> {
    let (outside, host) = (allowed.tunnel().await?, allowed.server.host().to_owned());
    spawn_until(ended, async move {
        if let Ok(run) = hyper::upgrade::on(request).await {
            proxy::tunnel(TokioIo::new(run), outside, &host).await.ok();
        }
        drop(permit);
    });
    Ok(Response::new(whole("")))
}

/// The end outranks the work, so an ended run accepts nothing that is meant for the slot's next one.
fn spawn_until(ended: &CancellationToken, work: impl Future<Output = ()> + Send + 'static) {
    let ended = ended.clone();
    tokio::spawn(async move {
        tokio::select! {
            biased;
            () = ended.cancelled() => {}
            () = work => {}
        }
    });
}
