//! Reading a bug report for its error and its origin in the repository.

use crate::git::Repo;
use crate::model::evidence::{Culprit, Evidence};
use crate::model::{CommitId, Result};

/// What can be learned about `bug` at `base` without running the project.
pub fn gather(_repo: &Repo, _base: &CommitId, _bug: &str, culprit: Option<Culprit>) -> Result<Evidence> {
    Ok(Evidence { culprit, ..Evidence::default() })
}
