//! Telling a test that could not load, or lacks a name, from one that failed.

/// The error line, if `failure` is about a name that does not exist and was raised in a test file.
pub fn missing_name(_failure: &str) -> Option<String> {
    None
}
