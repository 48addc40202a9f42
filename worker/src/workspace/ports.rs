//! Gives each slot on a machine a range of ports of its own.

use std::{
    collections::BTreeSet,
    net::{Ipv4Addr, TcpListener},
};

use anyhow::{Context, Result};

/// Below the ports that Linux hands to outgoing connections. No range starts at a round number, which a test might choose.
const FIRST: u16 = 20_037;
const RANGES: u16 = 250;
const PORTS_PER_RANGE: u16 = 50;
/// Those at the start of a range that services are taken to have been told of.
const USUALLY_USED: u16 = 4;

pub struct Ports {
    pub first: u16,
    /// On the range's last port, for the proxy and the gateway. It also has the kernel arbitrate
    /// between all workers and users.
    pub listener: TcpListener,
}

fn offset_of(port: u16) -> Option<u16> {
    port.checked_sub(FIRST)
        .filter(|it| it / PORTS_PER_RANGE < RANGES)
        .map(|it| it % PORTS_PER_RANGE)
}

impl Ports {
    /// Whether a port is one that some slot of this machine hands to its runs, or claims its range with.
    pub fn is_slots_own(port: u16, listening: &BTreeSet<u16>) -> bool {
        let last = PORTS_PER_RANGE - 1;
        offset_of(port).is_some_and(|offset| {
            (offset < USUALLY_USED || offset == last) && listening.contains(&(port - offset + last))
        })
    }

    pub fn last(&self) -> u16 {
        self.first + PORTS_PER_RANGE - 1
    }

    /// A slot asks for the range that it had before, since its setup may have written it down.
    pub fn claim(preferred: Option<u16>) -> Result<Self> {
        let start = rand::random_range(0..RANGES);
        let ranges = (0..RANGES).map(|step| FIRST + (start + step) % RANGES * PORTS_PER_RANGE);
        let claim = |first: u16| {
            let claim =
                TcpListener::bind((Ipv4Addr::LOCALHOST, first.checked_add(PORTS_PER_RANGE - 1)?))
                    .ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, first)).ok()?;
            Some(Self { first, listener: claim })
        };
        preferred.filter(|&port| offset_of(port) == Some(0)).into_iter().chain(ranges).find_map(claim).with_context(|| {
            format!(
                "no range of ports is free on loopback; a machine can have {RANGES} slots at most"
            )
        })
    }
}
