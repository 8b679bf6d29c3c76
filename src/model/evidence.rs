//! What pdebug learns about the bug by itself, before any agent starts.

use serde::{Deserialize, Serialize};

use super::{CommitId, RepoPath};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    pub triage: Triage,
    pub culprit: Option<Culprit>,
    /// The end of what the user's reproducer printed on base.
    pub repro_output: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Triage {
    /// The innermost project frame of the root cause.
    pub origin: Option<Place>,
    /// The repository's lines that the bug text points at, the origin first.
    pub suspects: Vec<Place>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Place {
    pub file: RepoPath,
    pub line: usize,
}

/// The first commit that has the bug.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Culprit {
    pub commit: CommitId,
    pub subject: String,
    /// Against its first parent, masked and cut to a size fit for a brief.
    pub diff: String,
}
