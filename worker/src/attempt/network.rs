//! Gives each phase of an attempt its network.

use std::{collections::BTreeSet, sync::Arc};

use anyhow::Result;
use thunderjar_agents::{ModelAccess, Sightings};
use thunderjar_common::{
    network::{HostRule, NetworkKind},
    plan::{Harness, RunSpec},
    process::EnvVars,
    result::{ErrorKind, Execution, FlagKind, RunError},
};

use super::lifecycle::Attempt;
use crate::{
    network::{AgentAccess, Gateway, Meter, RunNetwork},
    sandbox::{Listeners, PROXY_SETTINGS, Reach, Sandbox, SandboxSession},
    steps::Log,
    workspace::Ports,
};

const LOOPBACK: &str = "localhost,127.0.0.1,::1";
/// A run has no privilege to listen below this.
const FIRST_FREE_PORT: u16 = 1024;

/// That of the session in which the agent works.
pub fn agent_reach(spec: &RunSpec) -> Reach {
    let opens_it = spec.arm.agent.harness().is_some_and(|harness| harness.network.is_open);
    if opens_it { Reach::Open } else { usual_reach(spec) }
}

pub fn usual_reach(spec: &RunSpec) -> Reach {
    if spec.environment.network.is_open { Reach::Open } else { Reach::Sealed }
}

pub fn network_kind(reach: Reach, sandbox: &Sandbox) -> NetworkKind {
    if reach == Reach::Open { NetworkKind::Open } else { sandbox.network() }
}

/// Which proxy a phase is told of.
#[derive(Clone, Copy)]
pub enum Proxying {
    Workers,
    /// The worker's, but not for the gateway.
    WorkersBesideGateway,
    Runs,
    None,
}

impl Proxying {
    pub fn of_agent(spec: &RunSpec, sandbox: &Sandbox) -> Self {
        match network_kind(agent_reach(spec), sandbox) {
            NetworkKind::Open => Self::WorkersBesideGateway,
            _ => Self::Runs,
        }
    }

    /// Tests that mock a server trip over a proxy, so they get one only where it leads somewhere.
    pub fn of_other_phases(spec: &RunSpec, sandbox: &Sandbox) -> Self {
        let mut allowed = spec.environment.network.allow.iter();
        match network_kind(usual_reach(spec), sandbox) {
            NetworkKind::Open => Self::Workers,
            _ if allowed.any(|rule| rule.local_port().is_none()) => Self::Runs,
            _ => Self::None,
        }
    }

    /// `port` is that of the run's own.
    pub fn set(self, variables: &mut EnvVars, port: u16) {
        if matches!(self, Self::Runs | Self::None) {
            variables.retain(|name, _| !PROXY_SETTINGS.contains(&name.as_str()));
        }
        let mut set = |name: &str, value: String| {
            variables
                .extend([name.to_owned(), name.to_lowercase()].map(|name| (name, value.clone())));
        };
        match self {
            Self::Runs => {
                set("HTTP_PROXY", format!("http://127.0.0.1:{port}"));
                set("HTTPS_PROXY", format!("http://127.0.0.1:{port}"));
                set("NO_PROXY", LOOPBACK.to_owned());
            }
            Self::WorkersBesideGateway
                if PROXY_SETTINGS.iter().any(|&it| variables.contains_key(it)) =>
            {
                let own = ["NO_PROXY", "no_proxy"].iter().find_map(|&name| variables.get(name));
                let list = own.map_or(LOOPBACK.to_owned(), |own| format!("{own},{LOOPBACK}"));
                if own.is_none_or(|own| own != "*") {
                    variables.extend(
                        ["NO_PROXY", "no_proxy"].map(|name| (name.to_owned(), list.clone())),
                    );
                }
            }
            _ => {}
        }
    }
}

/// Starts the run's proxy, where any phase has a use for it.
pub fn connect(
    session: &mut SandboxSession,
    spec: &RunSpec,
    access: &ModelAccess,
    ports: &Ports,
    sandbox: &Sandbox,
    log: Log,
) -> Result<Arc<RunNetwork>> {
    let (allow, harness) = (&spec.environment.network.allow, spec.arm.agent.harness());
    let network = RunNetwork::new(ports.last(), allow.clone(), log);
    if harness.is_none() && allow.is_empty() {
        return Ok(network);
    }
    let rules =
        allow.iter().chain(harness.iter().flat_map(|it| &it.network.allow)).chain(&access.hosts);
    let local = BTreeSet::from_iter(rules.filter_map(HostRule::local_port).chain([ports.last()]));
    if let Some(port) = local.first().filter(|&&port| port < FIRST_FREE_PORT)
        && network_kind(agent_reach(spec), sandbox) != NetworkKind::Open
    {
        let message = format!(
            "a run cannot be given localhost:{port}; move that server to a port from {FIRST_FREE_PORT} up, or set `network: \"open\"`"
        );
        return Err(RunError::new(ErrorKind::Unsupported, message).into());
    }
    if !session.has_own_network() {
        network.listen(ports.listener.try_clone()?)?;
    }
    let serving = network.clone();
    session.listeners = Some(Listeners {
        ports: Vec::from_iter(local),
        serve: Arc::new(move |it| serving.listen(it)),
    });
    Ok(network)
}

impl Attempt<'_> {
    /// Lets the agent reach its model, until [`RunNetwork::end_agent`].
    pub(super) fn open_for_agent(
        &self,
        harness: &Harness,
        sightings: Arc<Sightings>,
    ) -> Arc<Meter> {
        let spending = self.observer.spending();
        let ModelAccess { routes, hosts, .. } = &self.variables.model_access;
        self.spec.most_usd.into_iter().for_each(|usd| spending.limit_to(usd));
        let meter = Meter::new(harness.prices.clone(), spending, self.spec.task.timeout);
        let gateway = Gateway {
            routes: routes.clone(),
            has_web: agent_reach(self.spec) == Reach::Open,
            model: harness.model.clone(),
            meter: meter.clone(),
            sightings,
            secrets: self.shell.secrets.clone(),
            log: self.shell.log.clone(),
            stop: self.shell.stop.clone(),
        };
        let hosts = [&hosts[..], &harness.network.allow].concat();
        self.shell.network.start_agent(AgentAccess { hosts, gateway });
        meter
    }

    /// A harness opens the network for its agent alone, so that all arms are graded alike.
    pub(super) fn leave_open_network(&mut self, execution: &mut Execution) -> Result<()> {
        if self.shell.session.borrow().reach() == self.shell.reach {
            return Ok(());
        }
        let had_services = self.stop_services(execution);
        self.shell.renew_session();
        self.turn.take_if(|_| self.shell.session.borrow().has_own_network());
        if had_services { self.start_services() } else { Ok(()) }
    }

    /// Records what the run has been refused so far, and the limits that it has reached.
    pub(super) fn note_refusals(&self, execution: &mut Execution) {
        let is_plain = |host: &HostRule| self.shell.secrets.mask(host.host().as_bytes()).is_none();
        for host in self.shell.network.refused().into_iter().filter(is_plain) {
            if !execution.refused_hosts.contains(&host) {
                execution.refused_hosts.push(host);
            }
        }
        for limit in self.shell.limits_reached.take() {
            execution.flag(FlagKind::LimitReached, limit);
        }
    }
}
