//! The ways in which a person or a supervisor asks a program to stop.

use std::io;

use tokio::signal::unix::{Signal, SignalKind, signal};

pub struct Signals(Option<[Signal; 2]>);

impl Signals {
    pub fn listen() -> io::Result<Self> {
        let mut signals = Self::not_yet();
        signals.start().map(|()| signals)
    }

    pub fn not_yet() -> Self {
        Self(None)
    }

    /// From here on, these no longer end the process by themselves. A hang-up still does, unless
    /// `nohup` has turned it off; the agents then die with it and the batch can be resumed.
    pub fn start(&mut self) -> io::Result<()> {
        if self.0.is_none() {
            self.0 = Some([signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?]);
        }
        Ok(())
    }

    pub async fn next(&mut self) {
        let Some([interrupt, terminate]) = &mut self.0 else { return std::future::pending().await };
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    }
}
