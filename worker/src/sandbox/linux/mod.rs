//! Everything that needs Linux.

mod bubblewrap;
mod landlock;
mod reaper;

pub use self::landlock::LandlockRules;
pub use bubblewrap::bubblewrap;
pub use reaper::{ADOPTS_ORPHANS, adopt_orphans, boot_id, children};
