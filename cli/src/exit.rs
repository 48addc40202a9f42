//! Exit statuses. Scripts depend on them.

/// Where several apply, the greatest wins.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Exit {
    /// Also for a run that ended in `FAIL`, which is a finding.
    Done = 0,
    /// A gate or a validation failed.
    GateFailed = 1,
    /// Bad usage or config. Nothing ran.
    Refused = 2,
    /// Some run ended in `ERROR`, or the work stopped short.
    StoppedShort = 3,
    Interrupted = 130,
}

/// Marks an error that came after work began. Any other error means that nothing ran.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct StoppedShort(pub anyhow::Error);

impl StoppedShort {
    pub fn unless_interrupted(error: anyhow::Error) -> anyhow::Error {
        if error.is::<Interrupted>() { error } else { Self(error).into() }
    }
}

/// Unwinds a command that the user has stopped.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;
