//! Reading a command's output as it streams by, line by line, for every format at once.

use std::borrow::Cow;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::SystemTime;

use regex::Regex;

use super::go::Go;
use super::junit::Junit;
use super::libtest::Libtest;
use super::loading::Loading;
use super::nextest::Nextest;
use super::tally::Tally;
use super::tap::Tap;
use crate::model::testing::Ended;
use crate::model::text;

/// No reader needs more of a line than this.
const LONGEST: usize = 8 * 1024;

pub struct Output {
    /// Whether the last batch ended inside a line, whose rest must not be taken for a new one.
    mid_line: bool,
    /// Whether the command is one call of a runner that has a hook. What its tests print is then no result.
    hooked: bool,
    /// Whether pytest's summaries all say that no test ran. Under tox, which clears the hooks, nothing else would.
    pytest_idle: Option<bool>,
    folder: PathBuf,
    libtest: Libtest,
    nextest: Nextest,
    go: Go,
    tap: Tap,
    junit: Junit,
    loading: Loading,
}

impl Output {
    pub fn new(command: &str, folder: &str) -> Self {
        static HOOKED: LazyLock<Regex> = crate::pattern!(
            r"^\s*(?:cd [^;&|\n]+&&)?[^;&|\n]*\b(?:pytest|unittest|jest|vitest|mocha|node --test)\b[^;&|\n]*\s*$"
        );
        let (libtest, nextest, go, tap, loading) = Default::default();
        Self {
            mid_line: false,
            pytest_idle: None,
            folder: folder.into(),
            hooked: HOOKED.is_match(command),
            libtest,
            nextest,
            go,
            tap,
            junit: Junit::new(command),
            loading,
        }
    }

    pub fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (line, rest) = bytes.split_at(memchr::memchr(b'\n', bytes).map_or(bytes.len(), |at| at + 1));
            if !std::mem::replace(&mut self.mid_line, !line.ends_with(b"\n")) {
                self.line(&readable(line));
            }
            bytes = rest;
        }
    }

    /// While one runner is at work, whatever looks like another's results was printed by its tests.
    fn line(&mut self, line: &str) {
        if self.libtest.is_open() {
            self.libtest.line(line);
        } else if self.nextest.is_open() {
            self.nextest.line(line);
        } else if self.go.is_open() {
            self.go.line(line);
        } else {
            self.libtest.line(line);
            self.nextest.line(line);
            self.go.line(line);
            self.tap.line(line);
            self.junit.line(line);
            self.loading.line(line);
            self.summary(line);
        }
    }

    fn summary(&mut self, line: &str) {
        static PYTEST: LazyLock<Regex> =
            crate::pattern!(r"^(?:=+ )?(?:no tests ran|[0-9]+ [a-z]+(?:, [0-9]+ [a-z]+)*) in [0-9.]+s");
        if line.starts_with(|c: char| c == '=' || c == 'n' || c.is_ascii_digit()) && line.contains(" in ") {
            if line.contains("passed") || line.contains(" failed") {
                self.pytest_idle = Some(false);
            } else if ["skipped", "deselected", "no tests"].iter().any(|it| line.contains(it)) && PYTEST.is_match(line)
            {
                self.pytest_idle.get_or_insert(true);
            }
        }
    }

    /// Adds to what the hooks have reported. `cargo test` was started in `cargo_folders`, the command at `start`.
    pub fn finish(self, ended: Ended, cargo_folders: &[PathBuf], start: SystemTime, tally: &mut Tally) {
        if !(self.hooked && tally.has_runner()) {
            self.nextest.finish(tally);
            self.libtest.finish(&[cargo_folders, &[tally.root.join(self.folder)]].concat(), tally);
            self.go.finish(tally);
            self.junit.finish(start, tally);
        }
        // Several runners print their own results as TAP.
        if !tally.has_runner() {
            self.tap.finish(tally);
        }
        if !ended.success() {
            self.loading.finish(tally);
        }
        if !cargo_folders.is_empty() && tally.has_load_errors() {
            tally.recognise("cargo test");
        }
        if self.pytest_idle == Some(true) {
            tally.recognise("pytest");
        }
    }
}

/// What a terminal would be left showing, without colours.
fn readable(line: &[u8]) -> Cow<'_, str> {
    let line = line.trim_ascii_end();
    let shown = line.split_at(memchr::memrchr(b'\r', line).map_or(0, |at| at + 1)).1;
    let text = String::from_utf8_lossy(shown.get(..LONGEST).unwrap_or(shown));
    if memchr::memchr(0x1b, shown).is_some() { text::plain(&text).into() } else { text }
}

#[cfg(test)]
mod tests;
