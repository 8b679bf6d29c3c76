//! The record of a run on disk: `.claude/debug-sessions/<id>/`.

mod journal;
pub mod manifest;
mod record;
mod store;

pub use record::{BASE, BUG, BUNDLE, JOURNAL, Record, patch_file, report_file};
pub use store::Store;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex};

use jiff::Timestamp;
use tempfile::NamedTempFile;

use crate::git::Git;
use crate::model::event::Entry;
use crate::model::{CommitId, Context, Event, Observer, Result, State, locked};
use crate::process::{Log, remove_all};
use journal::Journal;

/// A record that this process alone may add to.
pub struct Session {
    pub record: Record,
    git: Git,
    live: Mutex<Live>,
    /// The files that this process wrote.
    written: Mutex<BTreeSet<String>>,
    observer: Arc<dyn Observer>,
}

struct Live {
    journal: Journal,
    state: State,
    /// The commits that the bundle holds.
    bundled: Vec<(String, CommitId)>,
}

impl Session {
    fn new(record: Record, git: &Git, journal: Journal, state: State, observer: Arc<dyn Observer>) -> Self {
        let live = Live { journal, bundled: Vec::new(), state };
        Self {
            record,
            git: git.clone(),
            live: Mutex::new(live),
            written: Mutex::new([JOURNAL.into()].into()),
            observer,
        }
    }

    /// Takes over a kept record, and brings back any of its commits that git has since collected.
    pub fn reopen(record: Record, git: &Git, observer: Arc<dyn Observer>) -> Result<Self> {
        let journal = Journal::open(&record)?;
        let state = record.state()?;
        record.restore_commits(git, &state)?;
        if state.outcome.is_none() {
            // It was killed, so an older manifest does not list what it wrote since.
            remove_all(&record.dir.join(manifest::MANIFEST)).context("cannot renew the manifest")?;
        }
        Ok(Self::new(record, git, journal, state, observer))
    }

    pub fn state(&self) -> State {
        self.view(State::clone)
    }

    pub fn view<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&locked(&self.live).state)
    }

    pub fn observer(&self) -> &dyn Observer {
        &*self.observer
    }

    /// Makes `event` durable, with any commit that it names, and only then a part of the state.
    pub fn append(&self, event: Event) -> Result<()> {
        let mut live = locked(&self.live);
        let entry = Entry { at: Timestamp::now(), event };
        let mut state = live.state.clone();
        state.apply(entry.clone());
        let commits = state.commits();
        if commits.iter().any(|commit| !live.bundled.contains(commit)) {
            self.replace(BUNDLE, |file| self.git.write_bundle(file, &state.start.head, &commits))?;
            live.bundled = commits;
        }
        live.journal.append(&entry)?;
        live.state = state;
        self.observer.event(&live.state, &entry.event);
        Ok(())
    }

    /// Tells the user something about the run, once.
    pub fn note(&self, text: impl Into<String>) -> Result<()> {
        let text = crate::model::secrets::mask(&text.into()).into_owned();
        if self.view(|state| state.notes.contains(&text)) { Ok(()) } else { self.append(Event::Noted { text }) }
    }

    pub fn write(&self, name: &str, bytes: &[u8]) -> Result<()> {
        self.replace(name, |mut file| file.write_all(bytes).context(format_args!("cannot write {name}")))
    }

    /// Keeps a process's output as `logs/<name>.log`.
    pub fn keep_log(&self, name: &str, log: &Log) -> Result<()> {
        let name = format!("logs/{name}.log");
        self.replace(&name, |mut file| log.copy_to(&mut file).context(format_args!("cannot write {name}")))
    }

    /// Writes a file whole or not at all, readable by its owner alone.
    fn replace(&self, name: &str, fill: impl FnOnce(&File) -> Result<()>) -> Result<()> {
        let path = self.record.dir.join(name);
        let attempt = format!("cannot write {}", path.display());
        std::fs::create_dir_all(path.parent().unwrap_or(&self.record.dir)).context(&attempt)?;
        let file = NamedTempFile::with_prefix_in(manifest::UNFINISHED, &self.record.dir).context(&attempt)?;
        fill(file.as_file())?;
        if name == BUNDLE {
            file.as_file().sync_data().context(&attempt)?;
        }
        locked(&self.written).insert(name.into());
        file.persist(&path).map(drop).context(&attempt)
    }
}
