//! Asking runners for their results through the environment, since a test command is opaque shell text.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::SystemTime;

use regex::{Captures, Regex};
use tempfile::TempDir;

use super::events;
use super::tally::Tally;
use crate::model::text;
use crate::process::{Cmd, Site, read_text};

macro_rules! embedded {
    ($($name:literal),* $(,)?) => { &[$(($name, include_str!(concat!("hooks/", $name)))),*] };
}

const FILES: &[(&str, &str)] = embedded!(
    "sitecustomize.py",
    "pdebug_site.py",
    "pdebug_events.py",
    "pdebug_pytest.py",
    "pdebug_unittest.py",
    "preload.cjs",
    "events.cjs",
    "jest.cjs",
    "mocha.cjs",
    "node-test.cjs",
    "vitest.mjs",
    "rerun.gradle",
    "shim.sh",
);
const SHIMMED: [&str; 6] = ["cargo", "go", "node", "pytest", "python", "python3"];
/// Name every test, and take no result from the cache. Only `go test` knows the flags by these names.
const GO_FLAGS: &str = "-test.v -test.count=1";

/// The hooks of one run, in a folder of their own that also takes their events.
pub struct Hooks {
    folder: TempDir,
    /// By the file system's clock, which is coarser than the system's.
    pub installed: SystemTime,
}

impl Hooks {
    pub fn install(site: &Site) -> io::Result<Self> {
        fs::create_dir_all(&site.tmp)?;
        let folder = TempDir::with_prefix_in("pdebug-hooks-", &site.tmp)?;
        let path = |name: &str| folder.path().join(name);
        FILES.iter().try_for_each(|(name, source)| fs::write(path(name), source))?;
        fs::set_permissions(path("shim.sh"), fs::Permissions::from_mode(0o755))?;
        fs::create_dir(path("bin"))?;
        // A script that looks for a program must not find one that is not installed.
        for program in SHIMMED {
            if which::which_in(program, site.var("PATH"), &site.root).is_ok() {
                symlink("../shim.sh", path("bin").join(program))?;
            }
        }
        fs::write(path("go.env"), go_settings(site))?;
        Ok(Self { installed: path("go.env").metadata()?.modified()?, folder })
    }

    /// The command, with the hooks added to the settings that it would have had.
    pub fn command(&self, site: &Site, command: &str, folder: &str) -> Cmd {
        let preload = format!("--require {}", serde_json::Value::from(self.path("preload.cjs").to_string_lossy()));
        site.shell(&self.keep_in_assignments(command), folder)
            .env("PDEBUG_HOOKS", self.folder.path())
            .env("PDEBUG_PRELOAD", &preload)
            .env("PATH", joined(self.path("bin"), ":", site.var("PATH")))
            .env("PYTHONPATH", joined(self.folder.path(), ":", site.var("PYTHONPATH")))
            .env("NODE_OPTIONS", joined(&preload, " ", site.var("NODE_OPTIONS")))
            .env_remove("NODE_TEST_CONTEXT")
            .env("GOENV", self.path("go.env"))
            .env_remove("GOFLAGS")
            .env("CARGO_TERM_QUIET", "false")
            .env("NEXTEST_STATUS_LEVEL", "skip")
    }

    pub fn read(&self, tally: &mut Tally) {
        if self.path("events").is_file() {
            match File::open(self.path("events")) {
                Ok(file) => events::read(BufReader::new(file), tally),
                Err(_) => tally.mark_incomplete(),
            }
        }
    }

    /// Where `cargo test` was started.
    pub fn cargo_folders(&self) -> Vec<PathBuf> {
        let mut folders: Vec<_> =
            read_text(&self.path("cargo-folders")).unwrap_or_default().lines().map(PathBuf::from).collect();
        folders.dedup();
        folders
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// `PYTHONPATH=src pytest` would drop the hooks. Quoted text is left alone.
    fn keep_in_assignments(&self, command: &str) -> String {
        static ASSIGNMENT: LazyLock<Regex> =
            crate::pattern!(r#"(?s)\\.|'[^']*'|"(?:\\.|[^"\\])*"|\b(PYTHONPATH|GOFLAGS)="#);
        let extend = |found: &Captures| match found.get(1).map(|name| name.as_str()) {
            Some(_) if !found.get(0).is_some_and(|it| may_assign(&command[..it.start()])) => found[0].to_owned(),
            Some("GOFLAGS") => format!("GOFLAGS='{GO_FLAGS} '"),
            Some(name) => format!("{name}={}:", text::quote(&self.folder.path().to_string_lossy())),
            None => found[0].to_owned(),
        };
        ASSIGNMENT.replace_all(command, extend).into_owned()
    }
}

/// Whether `NAME=` after this text sets a variable, and is no argument of `grep` or line of a here-document.
fn may_assign(before: &str) -> bool {
    let last = before.rsplit([';', '&', '|', '(', '\n']).next().unwrap_or_default().split_whitespace().next_back();
    !before.contains("<<") && last.is_none_or(|word| word.contains('=') || matches!(word, "env" | "export"))
}

/// The user's `go env -w` settings, with the flags added. In `GOFLAGS` itself they would reach Makefiles, many of which
/// pass a variable of that name to `go build`.
fn go_settings(site: &Site) -> String {
    let var = |name: &str| site.var(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let config = var("XDG_CONFIG_HOME").or_else(|| Some(var("HOME")?.join(".config")));
    let file = var("GOENV").or_else(|| Some(config?.join("go/env")));
    let settings = file.and_then(|file| read_text(&file)).unwrap_or_default();
    let saved = settings.lines().rev().find_map(|line| line.strip_prefix("GOFLAGS=")).unwrap_or_default();
    let flags = var("GOFLAGS").unwrap_or_else(|| saved.into());
    format!("{settings}\nGOFLAGS={GO_FLAGS} {}\n", flags.display())
}

fn joined(first: impl Into<OsString>, between: &str, rest: Option<OsString>) -> OsString {
    let mut all = first.into();
    if let Some(rest) = rest.filter(|rest| !rest.is_empty()) {
        all.extend([between.into(), rest]);
    }
    all
}
