//! How a harness reaches its model: through the gateway, which keeps the key, or else by itself.

use std::ops::Range;

use thunderjar_common::{network::HostRule, plan::Harness, process::EnvVars};
use url::Url;

use crate::{
    Api, Credentials,
    providers::{
        OTHER_ADDRESSES, REGIONS, SERVED, Served, TUNNELLED, USUAL_REGIONS, is_provider_switch,
    },
};

/// A key that stays in the worker, and what the run has in its place.
#[derive(Clone)]
pub struct HeldKey {
    pub token: String,
    pub key: String,
}

/// A provider behind the gateway.
#[derive(Clone)]
pub struct Route {
    /// Without a version at its end.
    pub url: Url,
    /// The provider's own. A server that stands in for it may have others too.
    pub apis: &'static [Api],
    /// Empty for a server that needs none.
    pub keys: Vec<HeldKey>,
}

#[derive(Default)]
pub struct ModelAccess {
    pub routes: Vec<Route>,
    /// Those that the harness reaches through the proxy.
    pub hosts: Vec<HostRule>,
    /// Whether the run has a real credential.
    pub is_credential_visible: bool,
}

/// Where a run finds things on its loopback.
pub struct LocalPorts {
    pub gateway: u16,
    /// Those for its own services.
    pub own: Range<u16>,
}

fn given<'a>(variables: &'a EnvVars, name: &str) -> Option<&'a str> {
    variables.get(name).map(|it| it.trim()).filter(|value| !["", "0", "false"].contains(value))
}

fn has_switch(variables: &EnvVars, start: &str) -> bool {
    variables.keys().any(|name| {
        is_provider_switch(name) && name.starts_with(start) && given(variables, name).is_some()
    })
}

fn web_address(text: &str) -> Option<Url> {
    text.parse().ok().filter(|url: &Url| ["http", "https"].contains(&url.scheme()))
}

impl ModelAccess {
    /// Changes the harness's `variables` so that they lead to the gateway, and hold no key that it can hold.
    pub fn arrange(
        harness: &Harness,
        credentials: Option<&Credentials>,
        ports: &LocalPorts,
        variables: &mut EnvVars,
    ) -> Self {
        let logins = credentials.map(Credentials::logins).unwrap_or_default();
        let in_use = Vec::from_iter(TUNNELLED.iter().filter(|provider| {
            logins.contains(&provider.name)
                || provider.signs.iter().any(|name| given(variables, name).is_some())
        }));
        let is_tunnelled = !in_use.is_empty() || !logins.is_empty();
        let mut access = Self { is_credential_visible: is_tunnelled, ..Self::default() };
        let regions = REGIONS.iter().filter_map(|name| given(variables, name));
        let regions = Vec::from_iter(regions.chain(USUAL_REGIONS.iter().copied()));
        access.hosts.extend(in_use.iter().flat_map(|provider| provider.hosts_in(&regions)));

        let is_served =
            |name: &str| SERVED.iter().flat_map(|it| it.addresses).any(|it| it.0 == name);
        for (name, value) in variables.iter().filter(|(name, _)| !is_served(name)) {
            if OTHER_ADDRESSES.contains(&name.as_str())
                || credentials.is_some_and(|it| it.wants(name))
            {
                access.tunnel_to(web_address(value), ports);
            }
        }
        for provider in SERVED {
            access.serve(provider, harness, is_tunnelled, ports, variables);
        }
        let has_own = credentials.is_some_and(|it| it.has_secret_beside(&access.routes, variables));
        access.is_credential_visible |= has_own || access.shows_key_in(variables);
        access
    }

    /// Whether these variables hold a key that the gateway was to keep.
    pub fn shows_key_in(&self, variables: &EnvVars) -> bool {
        let mut keys = self.routes.iter().flat_map(|route| &route.keys);
        keys.any(|held| variables.values().any(|value| value.trim() == held.key))
    }

    fn tunnel_to(&mut self, url: Option<Url>, ports: &LocalPorts) {
        let server = url.as_ref().and_then(HostRule::of_url);
        self.hosts.extend(server.filter(|server| !ports.is_runs_own(server)));
    }

    fn serve(
        &mut self,
        provider: &Served,
        harness: &Harness,
        is_tunnelled: bool,
        ports: &LocalPorts,
        variables: &mut EnvVars,
    ) {
        let keys = provider.keys.iter().filter_map(|&name| Some((name, given(variables, name)?)));
        let keys = Vec::from_iter(keys.map(|(name, key)| (name, key.to_owned())));
        let moved = provider.addresses.iter().find_map(|(name, _)| given(variables, name));
        if keys.is_empty() && moved.is_none()
            || provider.unless.iter().any(|start| has_switch(variables, start))
        {
            return;
        }
        let address = web_address(moved.unwrap_or(provider.url));
        let server = address.as_ref().and_then(HostRule::of_url);
        let goes_by_itself = server.is_none_or(|server| {
            // A harness that takes no base URL names the provider's host.
            moved.is_none() && harness.network.allow.iter().any(|it| it.host() == server.host())
                || ports.is_runs_own(&server)
        }) || keys.is_empty() && is_tunnelled;
        let Some(mut url) = address.clone().filter(|_| !goes_by_itself) else {
            self.is_credential_visible |= !keys.is_empty();
            return self.tunnel_to(address, ports);
        };
        let root = Api::root_of(url.path()).to_owned();
        url.set_path(&root);
        for (name, version) in provider.addresses {
            let path = match given(variables, name).and_then(web_address) {
                Some(own) => own.path().trim_end_matches('/').to_owned(),
                None => format!("{root}{version}"),
            };
            variables
                .insert((*name).to_owned(), format!("http://127.0.0.1:{}{path}", ports.gateway));
        }
        let hold = |(name, key): (&str, String)| {
            let token = format!("thunderjar-{:032x}", rand::random::<u128>());
            variables.insert(name.to_owned(), token.clone());
            HeldKey { token, key }
        };
        self.routes.push(Route {
            url,
            apis: provider.apis,
            keys: keys.into_iter().map(hold).collect(),
        });
    }
}

impl LocalPorts {
    fn is_runs_own(&self, server: &HostRule) -> bool {
        server.local_port().is_some_and(|port| self.own.contains(&port))
    }
}
