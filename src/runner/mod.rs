//! A project's tests: finding its commands, running them, and reading their results.

pub mod detect;
mod errors;
mod files;

pub use errors::missing_name;
pub use files::{FileRole, role_of};

use std::time::Duration;

use crate::model::Result;
use crate::model::testing::TestRun;
use crate::process::{Log, Site};

/// Runs a test command in `folder` under the site's root.
pub fn run(site: &Site, command: &str, folder: &str, limit: Duration) -> Result<(TestRun, Log)> {
    let finished = site.shell(command, folder).timeout(limit).run()?;
    Ok((TestRun::opaque(finished.ended, finished.log.tail()), finished.log))
}
