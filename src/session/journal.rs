//! The append-only journal: one JSON entry a line. Its writer holds a lock on it, which marks the run as live.

use std::fs::{File, TryLockError};
use std::io::{Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::time::Duration;

use super::{JOURNAL, Record};
use crate::model::event::{Entry, FORMAT};
use crate::model::{Context, Error, Result};

pub struct Journal {
    file: File,
    /// The length of its whole lines. A crash or a full disk may have left part of another.
    length: u64,
}

impl Journal {
    pub fn open(record: &Record) -> Result<Self> {
        let path = record.dir.join(JOURNAL);
        let attempt = format!("cannot open {}", path.display());
        let mut file =
            File::options().read(true).append(true).create(true).mode(0o600).open(&path).context(&attempt)?;
        // A reader that asks whether the run is live holds the lock for a moment.
        for tries_left in (0..20).rev() {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) if tries_left > 0 => std::thread::sleep(Duration::from_millis(25)),
                Err(TryLockError::WouldBlock) => {
                    return Err(Error::new(format!("{} is in use by another pdebug", record.name()))
                        .hint(format!("wait for it to end; `pdebug show {}` has its progress", record.name())));
                }
                locked => {
                    locked.context(&attempt)?;
                    break;
                }
            }
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).context(&attempt)?;
        Ok(Self { file, length: whole_lines(&bytes).len() as u64 })
    }

    pub fn append(&mut self, entry: &Entry) -> Result<()> {
        let mut line = serde_json::to_vec(entry).context("cannot write the journal")?;
        line.push(b'\n');
        let written = self.file.set_len(self.length).and_then(|()| self.file.write_all(&line));
        written.and_then(|()| self.file.sync_data()).context("cannot write the journal")?;
        self.length += line.len() as u64;
        Ok(())
    }
}

fn whole_lines(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memrchr(b'\n', bytes).map_or(0, |at| at + 1)]
}

/// Reads every whole line. The error says what is wrong, and where.
pub fn parse(bytes: &[u8]) -> Result<Vec<Entry>, String> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let lines = || whole_lines(bytes).split(|&byte| byte == b'\n');
    let first: Option<serde_json::Value> = lines().next().and_then(|line| serde_json::from_slice(line).ok());
    if let Some(format) = first.and_then(|first| first["event"]["format"].as_u64()).filter(|it| *it > FORMAT.into()) {
        return Err(format!("it has format {format}, which needs a newer pdebug"));
    }
    let entry =
        |(number, line)| serde_json::from_slice(line).map_err(|why| format!("line {number} is damaged ({why})"));
    (1..).zip(lines()).filter(|(_, line)| !line.trim_ascii().is_empty()).map(entry).collect()
}
