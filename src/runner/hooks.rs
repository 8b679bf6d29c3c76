//! Asking runners for their results through the environment, since a test command is opaque shell text.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::{Captures, Regex};
use tempfile::TempDir;

use super::events;
use super::tally::Tally;
use crate::model::text;
use crate::process::{Cmd, Site};

macro_rules! embedded {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("hooks/", $name)))),*] };
}

const PYTHON: [(&str, &str); 4] =
    embedded!("sitecustomize.py", "pdebug_events.py", "pdebug_pytest.py", "pdebug_unittest.py");

/// The hooks of one run, in a folder of their own that also takes their events.
pub struct Hooks {
    folder: TempDir,
}

impl Hooks {
    pub fn install(site: &Site) -> io::Result<Self> {
        fs::create_dir_all(&site.tmp)?;
        let hooks = Self { folder: TempDir::with_prefix_in("pdebug-hooks-", &site.tmp)? };
        fs::create_dir(hooks.path("python"))?;
        PYTHON.iter().try_for_each(|(name, source)| fs::write(hooks.path("python").join(name), source))?;
        Ok(hooks)
    }

    /// The command, with the hooks added to the settings that it would have had.
    pub fn command(&self, site: &Site, command: &str, folder: &str) -> Cmd {
        site.shell(&self.keep_in_assignments(command), folder)
            .env("PDEBUG_HOOKS", self.folder.path())
            .env("PYTHONPATH", before(&self.path("python"), site.var("PYTHONPATH")))
    }

    pub fn read(&self, tally: &mut Tally) {
        if self.path("events").is_file() {
            match File::open(self.path("events")) {
                Ok(file) => events::read(BufReader::new(file), tally),
                Err(_) => tally.mark_incomplete(),
            }
        }
    }

    /// `PYTHONPATH=src pytest` would drop the hooks.
    fn keep_in_assignments(&self, command: &str) -> String {
        static ASSIGNMENT: LazyLock<Regex> = crate::pattern!(r#"(?s)\\.|'[^']*'|"(?:\\.|[^"\\])*"|\b(PYTHONPATH=)"#);
        let python = text::quote(&self.path("python").to_string_lossy());
        let extend = |found: &Captures| match found.get(1) {
            Some(_) => format!("PYTHONPATH={python}:"),
            None => found[0].to_owned(),
        };
        ASSIGNMENT.replace_all(command, extend).into_owned()
    }

    fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }
}

/// A search path that starts with `folder`.
fn before(folder: &Path, rest: Option<OsString>) -> OsString {
    let mut path = OsString::from(folder);
    if let Some(rest) = rest.filter(|rest| !rest.is_empty()) {
        path.extend([":".into(), rest]);
    }
    path
}
