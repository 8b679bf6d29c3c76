//! Splitting a candidate into its test part and its source part.

use crate::git::Git;
use crate::model::{CommitId, RepoPath, Result};
use crate::runner::{FileRole, role_of};

/// Each part as a commit on base. A file with both tests and source is in both lists.
#[derive(Clone, Debug)]
pub struct Parts {
    /// Base plus the test part: the red tree.
    pub tests: CommitId,
    /// Base plus the source part: the fix under the old tests and the old runner configuration.
    pub source: CommitId,
    pub test_files: Vec<RepoPath>,
    pub source_files: Vec<RepoPath>,
}

impl Parts {
    /// `test_file` is the one that the report names. If it is new, it is a test wherever it lies.
    pub fn of(git: &Git, base: &CommitId, candidate: &CommitId, test_file: &str) -> Result<Self> {
        let (tests, source): (Vec<_>, Vec<_>) = git.changes(base, candidate)?.into_iter().partition(|change| {
            role_of(change.path.as_str()) == FileRole::Test || change.old.is_none() && change.path.as_str() == test_file
        });
        Ok(Self {
            tests: git.commit_changes(base, &tests, "Test part")?,
            source: git.commit_changes(base, &source, "Source part")?,
            test_files: tests.into_iter().map(|change| change.path).collect(),
            source_files: source.into_iter().map(|change| change.path).collect(),
        })
    }
}
