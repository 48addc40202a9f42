//! Gives each slot on a machine a range of ports of its own.

use std::{
    net::{Ipv4Addr, TcpListener},
    ops::Range,
};

use anyhow::{Context, Result};

/// Below the ports that Linux hands to outgoing connections.
const FIRST: u16 = 20_000;
const RANGES: u16 = 250;
const PORTS_PER_RANGE: u16 = 50;
pub const SLOT_PORTS: Range<u16> = FIRST..FIRST + RANGES * PORTS_PER_RANGE;

pub struct Ports {
    pub first: u16,
    /// On the range's last port, for the proxy and the gateway. It also has the kernel arbitrate
    /// between all workers and users.
    pub listener: TcpListener,
}

impl Ports {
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
        preferred.into_iter().chain(ranges).find_map(claim).with_context(|| {
            format!(
                "no range of ports is free on loopback; a machine can have {RANGES} slots at most"
            )
        })
    }
}
