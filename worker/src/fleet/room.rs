//! Frees what a worker can make again, when its disk is low.

use std::{sync::Arc, time::Duration};

use anyhow::Result;

use super::worker::Shared;
use crate::workspace::Slot;

const LOOK_EVERY: Duration = Duration::from_millis(200);

type Step<'a> = &'a dyn Fn(&mut [Slot]) -> Result<()>;

impl Shared {
    pub fn is_low_on_disk(&self) -> bool {
        self.host.data.free_bytes().is_ok_and(|free| free < self.options.min_free_bytes)
    }

    /// It never returns.
    pub async fn keep_room(self: &Arc<Self>) {
        loop {
            if !self.is_low_on_disk() {
                self.state.read().has_nothing_to_free = false;
            } else if !self.state.read().has_nothing_to_free {
                let shared = self.clone();
                tokio::task::spawn_blocking(move || shared.make_room()).await.ok();
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
    }

    fn make_room(&self) {
        let mut slots = self.state.update(|state| std::mem::take(&mut state.idle));
        // What is quickest to make again goes first.
        let steps: [Step; 3] = [
            &|slots| slots.iter_mut().try_for_each(Slot::empty),
            &|slots| slots.iter_mut().try_for_each(Slot::wipe),
            &|_| self.host.data.remove_all_unused(),
        ];
        for step in steps.into_iter().take_while(|_| self.is_low_on_disk()) {
            if let Err(error) = step(&mut slots) {
                tracing::warn!("cannot free disk space: {error:#}");
            }
        }
        let is_still_low = self.is_low_on_disk();
        if !is_still_low {
            tracing::info!("the disk was low, so idle slots were emptied");
        }
        self.state.update(|state| {
            // A slot that became idle meanwhile has yet to be emptied.
            state.has_nothing_to_free = is_still_low && state.idle.is_empty();
            state.idle.extend(slots);
        });
    }
}
