//! Exit codes, and the one error type: what failed, why, and what to do next.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Every way in which pdebug exits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Exit {
    /// A fix was applied or proven, or the command did its job.
    Success,
    /// No fix was found, or a check found a discrepancy.
    Negative,
    /// Usage, a precondition or the environment.
    #[default]
    Unusable,
    NeedsDecision,
    /// Waiting for a host's agents.
    Waiting,
    Signal(u8),
}

impl Exit {
    pub fn code(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Negative => 1,
            Self::Unusable => 2,
            Self::NeedsDecision => 3,
            Self::Waiting => 4,
            Self::Signal(number) => number.saturating_add(128),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Error {
    pub message: String,
    pub hint: Option<String>,
    #[serde(skip)]
    pub exit: Exit,
    /// The work was called off, by a signal or because it is no longer needed.
    #[serde(skip)]
    pub cancelled: bool,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), hint: None, exit: Exit::Unusable, cancelled: false }
    }

    pub fn cancelled() -> Self {
        Self { cancelled: true, ..Self::new("interrupted") }
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }

    pub fn masked(&self) -> Self {
        let mask = |text: &String| super::secrets::mask(text).into_owned();
        Self { message: mask(&self.message), hint: self.hint.as_ref().map(mask), ..self.clone() }
    }

    pub fn exit(self, exit: Exit) -> Self {
        Self { exit, ..self }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Says what was being attempted when a lower-level call failed.
pub trait Context<T> {
    fn context(self, attempt: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for std::result::Result<T, E> {
    fn context(self, attempt: impl Display) -> Result<T> {
        self.map_err(|cause| {
            let error = Error::new(format!("{attempt}: {cause}"));
            let full = ["No space left", "quota exceeded"].iter().any(|sign| error.message.contains(sign));
            if full {
                error.hint("the disk is full: free some space, then try again or `pdebug resume`")
            } else {
                error
            }
        })
    }
}
