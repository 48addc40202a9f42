//! Counts the clients of a local coordinator, so that it can leave after the last one.

use std::time::Duration;

use tokio::sync::watch;

#[derive(Clone, Default)]
pub struct ClientCount(watch::Sender<u32>);

/// Counts as one client until it is dropped.
pub struct ClientGuard(ClientCount);

impl ClientCount {
    pub fn join(&self) -> ClientGuard {
        self.0.send_modify(|clients| *clients += 1);
        ClientGuard(self.clone())
    }

    pub async fn idle_for(&self, linger: Duration) {
        let mut clients = self.0.subscribe();
        while tokio::time::timeout(linger, clients.changed()).await.is_ok() || *clients.borrow() > 0
        {
        }
    }
}

impl Drop for ClientGuard {
    fn drop(&mut self) {
        self.0.0.send_modify(|clients| *clients -= 1);
    }
}
