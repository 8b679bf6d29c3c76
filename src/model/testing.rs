//! What a run of tests showed, whichever runner ran them.

use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::text;

/// How a process ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ended {
    /// With this exit code; 128 + n after signal n.
    Code(i32),
    TimedOut(Duration),
    Cancelled,
}

impl Ended {
    /// Whether the process exited with 0.
    pub fn success(self) -> bool {
        self == Self::Code(0)
    }

    /// Whether the process was cut short: by pdebug, by the `timeout` command (124), or by a
    /// signal.
    pub fn was_cut_short(self) -> bool {
        matches!(
            self,
            Self::TimedOut(_) | Self::Cancelled | Self::Code(124 | 129..160)
        )
    }
}

impl Display for Ended {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Code(code) => write!(f, "exited with {code}"),
            Self::TimedOut(limit) => write!(f, "timed out after {}", text::duration(*limit)),
            Self::Cancelled => f.write_str("was stopped"),
        }
    }
}

/// A test's identity, the same in every worktree.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct TestId {
    /// From the repository's root; empty where the runner does not say.
    pub file: String,
    pub name: String,
}

impl TestId {
    /// What ends the name of a Rust doctest.
    pub const DOCTEST_ENDING: &str = " (doc)";

    pub fn is_rust_doctest(&self) -> bool {
        self.name.ends_with(Self::DOCTEST_ENDING)
    }
}

impl Display for TestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = text::one_line(&self.name, 160);
        if self.file.is_empty() {
            f.write_str(&name)
        } else {
            write!(f, "{}::{name}", self.file)
        }
    }
}

/// How one test ended.
#[derive(Clone, Debug, PartialEq)]
pub enum TestResult {
    Passed,
    Skipped,
    /// It failed, with the start of this message and stack.
    Failed(String),
}

/// What one run of a test command showed.
#[derive(Clone, Debug, PartialEq)]
pub struct TestRun {
    pub ended: Ended,
    /// The runner that was recognised. Without one, the exit code decides.
    pub runner: Option<&'static str>,
    pub results: BTreeMap<TestId, TestResult>,
    /// The messages of compile, import and collection errors. A file that did not load has no entry
    /// in `results`.
    pub load_errors: Vec<String>,
    /// Whether the runner's results were read to their end.
    pub complete: bool,
    /// The end of the output, masked and plain.
    pub output: String,
    /// How long the command ran. It is zero if it was not timed.
    pub took: Duration,
}

impl TestRun {
    /// A run of which only the exit code is known.
    pub fn from_exit_code(ended: Ended, output: String) -> Self {
        let complete = !ended.was_cut_short();
        Self {
            ended,
            runner: None,
            results: BTreeMap::new(),
            load_errors: Vec::new(),
            complete,
            output,
            took: Duration::ZERO,
        }
    }

    /// Whether `test` ran and passed.
    pub fn passed(&self, test: &TestId) -> bool {
        self.results.get(test) == Some(&TestResult::Passed)
    }

    /// Whether `test` ran and failed. A skipped or absent test has neither passed nor failed.
    pub fn failed(&self, test: &TestId) -> bool {
        matches!(self.results.get(test), Some(TestResult::Failed(_)))
    }

    /// The tests that passed.
    pub fn passes(&self) -> impl Iterator<Item = &TestId> {
        self.results
            .iter()
            .filter(|(_, result)| **result == TestResult::Passed)
            .map(|(test, _)| test)
    }

    /// The tests that failed.
    pub fn failures(&self) -> impl Iterator<Item = &TestId> {
        self.results
            .iter()
            .filter(|(_, result)| matches!(result, TestResult::Failed(_)))
            .map(|(test, _)| test)
    }

    /// Whether it ran to its end with nothing wrong. A known runner must also show a test that
    /// passed.
    pub fn is_green(&self) -> bool {
        let shown =
            self.complete && self.load_errors.is_empty() && self.failures().next().is_none();
        self.ended.success() && (self.runner.is_none() || shown && self.passes().next().is_some())
    }

    /// Whether `tests` all pass here. With none to look for, the whole run must be green.
    pub fn shows_passing(&self, tests: &[TestId]) -> bool {
        match tests {
            [] => self.is_green(),
            _ => {
                self.complete
                    && !self.ended.was_cut_short()
                    && tests.iter().all(|test| self.passed(test))
            }
        }
    }

    /// Whether the results were read from TAP, which any script can print, and in which many
    /// assertions may share one name.
    pub fn is_tap(&self) -> bool {
        self.runner == Some("TAP")
    }
}
