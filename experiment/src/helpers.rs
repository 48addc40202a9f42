//! The calling program is started again to evaluate a config, to keep a checkout's store and to
//! supervise a sandbox. So nothing else needs installing.

use std::{
    path::PathBuf,
    sync::atomic::{AtomicBool, Ordering},
};

use anyhow::{Result, ensure};

static CAN_BE_HELPER: AtomicBool = AtomicBool::new(false);

/// Call this first in `main`, before any runtime starts. In a helper process it does not return.
pub fn become_helper_if_asked() {
    thunderjar_worker::supervise_if_asked();
    crate::config::evaluate_if_asked();
    crate::local::serve_if_asked();
    CAN_BE_HELPER.store(true, Ordering::Relaxed);
}

/// Without that call, each helper would run the caller's own `main` and start another.
pub(crate) fn helper_program() -> Result<PathBuf> {
    ensure!(
        CAN_BE_HELPER.load(Ordering::Relaxed),
        "call `thunderjar_experiment::become_helper_if_asked()` at the start of `main`"
    );
    Ok(std::env::current_exe()?)
}
