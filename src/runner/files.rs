//! Telling test files from source files by their paths.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileRole {
    Source,
    /// Tests, their fixtures and snapshots, and files that only configure a runner.
    Test,
}

pub fn role_of(path: &str) -> FileRole {
    static TEST: LazyLock<Regex> = crate::pattern!(
        r"(?x) (^|/) (tests?|spec|__tests__|__snapshots__|testdata) / | (^|/) (test_[^/]*|conftest\.py|tests?\.\w+) $
        | [._](test|spec)\.\w+$"
    );
    if TEST.is_match(path) { FileRole::Test } else { FileRole::Source }
}
