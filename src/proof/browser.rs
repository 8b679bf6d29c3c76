//! The `browser` check, on base and on a candidate.

use super::{Claim, Stand};
use crate::model::{Finding, Result};

pub(super) fn check(_stand: &mut Stand, _claim: &Claim) -> Result<Vec<Finding>> {
    Ok(Vec::new())
}
