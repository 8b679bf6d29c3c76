//! Telling test files from source files by their paths.

use std::sync::LazyLock;

use regex::Regex;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FileRole {
    Source,
    /// Tests, their fixtures and snapshots, and files that only configure a runner.
    Test,
}

static TEST_NAME: LazyLock<Regex> = crate::pattern!(
    r"(?x) (^|/) (tests?[_-][^/]* | tests?\.\w+) $ | [._-] (tests?|spec|test-d) \.\w+ $ | \w (Tests?|IT|Spec) \.(java|kt|scala|cs|php|swift) $"
);

pub fn role_of(path: &str) -> FileRole {
    static TEST_FOLDER: LazyLock<Regex> = crate::pattern!(
        r"(?i)(^|/)(tests?|specs?|e2e|test[_-]?(data|fixtures|helpers)|fixtures?|goldens?|__(tests?|snapshots|mocks|fixtures)__|snapshots|src/\w+Test)/"
    );
    static RUNNER_FILE: LazyLock<Regex> = crate::pattern!(
        r"(?x) (^|/) ( conftest\.py | \.?pytest\.(ini|toml) | tox\.ini | (site|user)customize\.py | nextest\.toml
            | \.(mocharc|taprc)[^/]* | (jest|vitest|karma|ava|playwright)\.(config|conf|setup|workspace)\.\w+
            | setupTests\.\w+ | [^/]+\.(snap|golden) ) $"
    );
    let is_test = [&TEST_NAME, &TEST_FOLDER, &RUNNER_FILE].iter().any(|pattern| pattern.is_match(path));
    if is_test { FileRole::Test } else { FileRole::Source }
}

/// Whether the file's own name, rather than its folder, says that it holds tests.
pub fn is_named_as_test(path: &str) -> bool {
    TEST_NAME.is_match(path)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_language_names_its_tests_in_its_own_way() {
        let tests =
            "test_a.py a/b_test.go a.spec.tsx src/x/tests.rs tests/data/a.sql app/src/test/A.java ATest.kt conftest.py";
        let sources =
            "src/contest.py latest.js testimony.rb src/Attest.java src/testing.rs package.json attestation/a.go";
        assert!(tests.split(' ').all(|path| role_of(path) == FileRole::Test));
        assert!(sources.split(' ').all(|path| role_of(path) == FileRole::Source));
    }
}
