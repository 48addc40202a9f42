//! No confinement, for those who ask for that.

use super::Mount;
use std::path::Path;

use anyhow::Result;
use thunderjar_common::result::SandboxKind;

use super::{Backend, Confinement};
use crate::sandbox::grants::Grants;

pub struct Unconfined;

impl Backend for Unconfined {
    fn kind(&self) -> SandboxKind {
        SandboxKind::None
    }

    fn confine(&self, _: &Grants, _: &Path, _: &[Mount], supervisor: &Path) -> Result<Confinement> {
        Ok(Confinement::unwrapped(supervisor, None, self.seal()))
    }
}
