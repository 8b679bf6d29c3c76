//! `run --good`: bisecting before the agents start.

use super::Run;
use crate::model::Result;
use crate::model::evidence::Culprit;

impl Run<'_> {
    pub(super) fn culprit(&self) -> Result<Option<Culprit>> {
        Ok(None)
    }
}
