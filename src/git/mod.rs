//! The only code that knows git's commands and flags.

mod anchor;
mod branch;
mod build_folders;
mod bundle;
mod checkout;
mod commit_changes;
pub mod graph;
mod grep;
pub mod history;
mod hooks;
pub mod hunks;
mod objects;
mod push;
mod refs;
mod remembered;
mod repo;
mod worktree;

pub use build_folders::BuildFolders;
pub use hooks::{Hook, HookKind, StagingArea};
pub use objects::{Author, Change, Patched, Picked, TreeId};
pub use repo::Repo;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::path::{Path, PathBuf};

use crate::model::{CommitId, Error, Result, text};
use crate::process::{Captured, Cmd};

/// Settings given to every git command. They turn off the user's hooks, background maintenance and
/// recorded conflict resolutions, which must not act on pdebug's own commands.
const OVERRIDDEN_SETTINGS: [&str; 8] = [
    "core.hooksPath=/dev/null",
    "core.fsmonitor=false",
    "core.splitIndex=false",
    "core.safecrlf=false",
    "gc.auto=0",
    "maintenance.auto=false",
    "rerere.enabled=false",
    "submodule.recurse=false",
];

/// The oldest supported version of git, which is the first with `add --sparse`.
const MIN_VERSION: [u32; 2] = [2, 34];

/// Runs git commands in one working tree.
#[derive(Clone, Debug)]
pub struct Git {
    dir: PathBuf,
    env: Vec<(&'static str, OsString)>,
    /// Protects the commits that this git makes from `git gc`.
    anchor: anchor::Anchor,
}

/// One git command that is being put together. The methods that run it fail if git exits with an
/// error, unless they say otherwise.
struct GitCall {
    /// The subcommand, such as `merge`, for error messages.
    name: String,
    command: Cmd,
    input: Vec<u8>,
    /// A file to send the output to, instead of collecting it.
    stdout: Option<File>,
}

impl Git {
    /// Returns a git that runs in `dir`, and finds the repository from there.
    pub fn at(dir: &Path) -> Self {
        Self {
            dir: dir.into(),
            env: Vec::new(),
            anchor: anchor::Anchor::default(),
        }
    }

    /// Returns the version of the installed git, such as `2.47.3`. Fails if git is missing or too
    /// old.
    pub fn supported_version() -> Result<String> {
        let hint = format!(
            "install git {} or later, and put it on PATH",
            text::join(MIN_VERSION, ".")
        );
        let output = Self::at(Path::new("."))
            .call("version")
            .stdout_text()
            .map_err(|error| error.hint(&hint))?;
        let version = output.trim_start_matches("git version ");
        let numbers: Vec<u32> = version
            .split('.')
            .map_while(|part| part.parse().ok())
            .collect();
        if numbers[..] < MIN_VERSION[..] {
            return Err(Error::new(format!("git {version} is too old")).hint(hint));
        }
        Ok(version.into())
    }

    /// Returns a git that runs in the worktree `dir`, whose git folder is `git_folder`. The folder
    /// is named explicitly, so that a damaged `.git` file cannot lead to another repository.
    pub fn in_worktree(dir: &Path, git_folder: &Path) -> Self {
        Self::at(dir)
            .with_env("GIT_DIR", git_folder)
            .with_env("GIT_WORK_TREE", dir)
    }

    /// Returns a copy of this git that uses the file `index` in place of the working tree's own
    /// index.
    pub fn with_index(&self, index: &Path) -> Self {
        self.with_env("GIT_INDEX_FILE", index)
    }

    /// Returns a copy of this git with one more environment variable set.
    fn with_env(&self, name: &'static str, value: impl AsRef<OsStr>) -> Self {
        let mut git = self.clone();
        git.env.push((name, value.as_ref().into()));
        git
    }

    /// Starts building the command `git <words>`. `words` is split at spaces, so paths and other
    /// values must be added with [`GitCall::arg`].
    fn call(&self, words: &str) -> GitCall {
        let mut command = Cmd::new("git")
            .dir(&self.dir)
            .env("LC_ALL", "C")
            .env("GIT_OPTIONAL_LOCKS", "0");
        command = self
            .env
            .iter()
            .fold(command, |command, (name, value)| command.env(name, value));
        command = command.env("GIT_TERMINAL_PROMPT", "0").args(
            OVERRIDDEN_SETTINGS
                .iter()
                .flat_map(|setting| ["-c", setting]),
        );
        let name = words
            .split(' ')
            .find(|word| !word.starts_with('-') && !word.contains('='))
            .unwrap_or(words);
        GitCall {
            name: name.into(),
            command: command.args(words.split(' ')),
            input: Vec::new(),
            stdout: None,
        }
    }
}

impl GitCall {
    fn arg(self, word: impl AsRef<OsStr>) -> Self {
        self.args([word])
    }

    fn args(self, words: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Self {
        Self {
            command: self.command.args(words),
            ..self
        }
    }

    fn input(self, input: impl Into<Vec<u8>>) -> Self {
        Self {
            input: input.into(),
            ..self
        }
    }

    /// Runs the command and returns its exit code and output, whether or not it succeeded.
    fn capture(self) -> Result<Captured> {
        self.command.capture(&self.input, self.stdout)
    }

    /// Runs the command and returns its output.
    fn stdout_bytes(self) -> Result<Vec<u8>> {
        let failure = format!("git {} failed", self.name);
        let done = self.capture()?;
        if done.code == 0 {
            Ok(done.stdout)
        } else {
            Err(done.error(&failure))
        }
    }

    /// Runs the command and discards its output.
    fn run(self) -> Result<()> {
        self.stdout_bytes().map(drop)
    }

    /// Runs the command and returns its output as text, without the final line break.
    fn stdout_text(self) -> Result<String> {
        Ok(output_text(&self.stdout_bytes()?))
    }

    /// Runs the command and returns its output as text, or `None` if git exits with an error. It is
    /// for queries where an error means "no" or "not found".
    fn stdout_if_success(self) -> Result<Option<String>> {
        let done = self.capture()?;
        Ok((done.code == 0).then(|| output_text(&done.stdout)))
    }

    /// Runs a command that prints a commit's hash, and returns that commit.
    fn stdout_commit(self) -> Result<CommitId> {
        self.stdout_text()?.parse().map_err(Error::new)
    }

    /// Runs a command that was given `-z`, and returns the NUL-separated items of its output.
    fn stdout_list(self) -> Result<Vec<String>> {
        Ok(String::from_utf8_lossy(&self.stdout_bytes()?)
            .split_terminator('\0')
            .map(str::to_owned)
            .collect())
    }
}

/// Returns git's output as text, without the final line break.
fn output_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes.strip_suffix(b"\n").unwrap_or(bytes)).into_owned()
}
