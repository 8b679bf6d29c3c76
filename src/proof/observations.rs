//! Replaying the values that a report says it saw at run time.

use super::{Claim, Stand};
use crate::model::{Finding, Result};

pub(super) fn check(_stand: &mut Stand, _claim: &Claim) -> Result<Vec<Finding>> {
    Ok(Vec::new())
}
