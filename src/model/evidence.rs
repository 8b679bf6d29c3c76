//! What pdebug learns about the bug by itself, before any agent starts.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Evidence {
    /// The end of what the user's reproducer printed on base.
    pub repro_output: Option<String>,
}
