//! Gives each slot on a machine a range of ports of its own.

use std::net::{Ipv4Addr, TcpListener, UdpSocket};

use anyhow::{Context, Result};

/// Below the ports that Linux hands to outgoing connections.
const FIRST: u16 = 20_000;
const RANGES: u16 = 250;
const PORTS_PER_RANGE: u16 = 50;

pub struct Ports {
    pub first: u16,
    /// Bound to the range's last port. The kernel then arbitrates between all workers and users.
    _claim: UdpSocket,
}

impl Ports {
    /// A slot asks for the range that it had before, since its setup may have written it down.
    pub fn claim(preferred: Option<u16>) -> Result<Self> {
        let start = rand::random_range(0..RANGES);
        let ranges = (0..RANGES).map(|step| FIRST + (start + step) % RANGES * PORTS_PER_RANGE);
        let claim = |first: u16| {
            let claim =
                UdpSocket::bind((Ipv4Addr::LOCALHOST, first.checked_add(PORTS_PER_RANGE - 1)?))
                    .ok()?;
            TcpListener::bind((Ipv4Addr::LOCALHOST, first)).ok()?;
            Some(Self { first, _claim: claim })
        };
        preferred.into_iter().chain(ranges).find_map(claim).with_context(|| {
            format!(
                "no range of ports is free on loopback; a machine can have {RANGES} slots at most"
            )
        })
    }
}
