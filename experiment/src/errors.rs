//! The errors that say how far the work had come.

/// Marks an error that came after work began. Any other error means that nothing ran.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
pub struct StoppedShort(pub anyhow::Error);

impl StoppedShort {
    pub fn unless_interrupted(error: anyhow::Error) -> anyhow::Error {
        if error.is::<Interrupted>() { error } else { Self(error).into() }
    }
}

/// Unwinds work that an [`Interrupter`](crate::Interrupter) has stopped.
#[derive(Debug, thiserror::Error)]
#[error("interrupted")]
pub struct Interrupted;
