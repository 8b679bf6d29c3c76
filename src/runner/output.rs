//! Reading a command's output as it streams by, line by line, for every format at once.

use std::borrow::Cow;

use super::loading::Loading;
use super::tally::Tally;
use crate::model::testing::Ended;
use crate::model::text;

/// No reader needs more of a line than this.
const LONGEST: usize = 8 * 1024;

#[derive(Default)]
pub struct Output {
    /// Whether the last batch ended inside a line, whose rest must not be taken for a new one.
    mid_line: bool,
    loading: Loading,
}

impl Output {
    pub fn push(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            let (line, rest) = bytes.split_at(memchr::memchr(b'\n', bytes).map_or(bytes.len(), |at| at + 1));
            if !std::mem::replace(&mut self.mid_line, !line.ends_with(b"\n")) {
                self.line(&readable(line));
            }
            bytes = rest;
        }
    }

    fn line(&mut self, line: &str) {
        self.loading.line(line);
    }

    pub fn finish(self, ended: Ended, tally: &mut Tally) {
        if !ended.success() {
            self.loading.finish(tally);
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
