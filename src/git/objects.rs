//! Reading and creating commits, trees and files in git's database, without touching a working
//! tree.

mod patch;
mod size;

pub use patch::Patched;

use std::path::PathBuf;

use tempfile::TempDir;

use super::{Git, GitCall, output_text};
use crate::model::{CommitId, Context, Error, RepoPath, Result};
use crate::process::require_temporary_folder;

/// The file mode that git gives a submodule.
const SUBMODULE_MODE: &str = "160000";
/// The file mode that git gives a symbolic link.
const SYMLINK_MODE: &str = "120000";

/// The hash of a git tree, which is the content of a commit without its message or parents.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TreeId(pub(super) String);

/// One version of a file in a git tree: its mode and the hash of its content.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    mode: String,
    object: String,
}

/// One path that differs between two trees. A side on which it does not exist is `None`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Change {
    pub path: RepoPath,
    pub old: Option<Entry>,
    pub new: Option<Entry>,
    /// The path's exact bytes. They differ from `path` if the name is not UTF-8.
    pub(super) name: Vec<u8>,
}

/// Who is recorded as the author of a new commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Author {
    /// pdebug itself, for commits that stay in the run's record.
    Pdebug,
    /// The user, with a signature if their settings ask for one. It is for commits that land.
    User,
    /// The user, with no signature. It is for commits that are exported as patches.
    UserUnsigned,
}

/// The result of cherry-picking or reverting a commit.
#[derive(Debug, PartialEq, Eq)]
pub enum Picked {
    Tree(TreeId),
    /// The files that conflict.
    Conflicts(Vec<String>),
}

/// Formats the entry as `git ls-tree` prints it and `git mktree` reads it.
impl std::fmt::Display for Entry {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let kind = if self.mode == SUBMODULE_MODE {
            "commit"
        } else {
            "blob"
        };
        write!(f, "{} {kind} {}", self.mode, self.object)
    }
}

impl Entry {
    pub fn is_link(&self) -> bool {
        self.mode == SYMLINK_MODE
    }
}

impl Change {
    /// Returns a change that deletes `path`.
    pub fn removing(path: &RepoPath) -> Self {
        Self {
            path: path.clone(),
            old: None,
            new: None,
            name: path.as_str().into(),
        }
    }

    /// Whether there is a symbolic link on either side.
    pub fn is_link(&self) -> bool {
        self.old.iter().chain(&self.new).any(Entry::is_link)
    }

    /// Whether the change adds or removes a submodule, or points one at another commit.
    pub fn moves_submodule(&self) -> bool {
        self.old
            .iter()
            .chain(&self.new)
            .any(|entry| entry.mode == SUBMODULE_MODE)
    }
}

impl Git {
    /// Returns the commit that `revision` names, or `None` if it names none.
    pub fn resolve(&self, revision: &str) -> Result<Option<CommitId>> {
        let call = self
            .call("rev-parse -q --verify --end-of-options")
            .arg(format!("{revision}^{{commit}}"));
        Ok(call.stdout_if_success()?.and_then(|sha| sha.parse().ok()))
    }

    /// Whether `ancestor` is in the history of the commit `of`. A commit counts as its own
    /// ancestor.
    pub fn is_ancestor(&self, ancestor: &CommitId, of: &CommitId) -> Result<bool> {
        Ok(self
            .call("merge-base --is-ancestor")
            .args([ancestor.as_str(), of.as_str()])
            .stdout_if_success()?
            .is_some())
    }

    pub fn tree_of(&self, commit: &CommitId) -> Result<TreeId> {
        let hash = self.remembered(format!("rev-parse --verify {commit}^{{tree}}"))?;
        Ok(TreeId(output_text(&hash)))
    }

    pub fn message_of(&self, commit: &CommitId) -> Result<String> {
        self.call("rev-list -1 --no-commit-header --encoding=UTF-8 --format=%B")
            .arg(commit.as_str())
            .stdout_text()
    }

    /// Returns the path of every file in `commit`.
    pub fn files(&self, commit: &CommitId) -> Result<Vec<RepoPath>> {
        let names = self
            .call("ls-tree -r -z --name-only --full-tree")
            .arg(commit.as_str())
            .stdout_list()?;
        Ok(names.iter().filter_map(|name| name.parse().ok()).collect())
    }

    /// Returns the content of the file `path` in `commit`, or `None` if there is no such file.
    pub fn read(&self, commit: &CommitId, path: &RepoPath) -> Result<Option<Vec<u8>>> {
        let done = self
            .call("cat-file blob")
            .arg(format!("{commit}:{path}"))
            .capture()?;
        Ok((done.code == 0).then_some(done.stdout))
    }

    /// Whether a commit has a file or folder at `path`.
    pub fn has_path(&self, commit: &CommitId, path: &RepoPath) -> Result<bool> {
        Ok(self
            .call("rev-parse -q --verify")
            .arg(format!("{commit}:{path}"))
            .stdout_if_success()?
            .is_some())
    }

    /// Returns the content of one side of a [`Change`]. It is empty for a missing file or a
    /// submodule.
    pub fn content(&self, entry: Option<&Entry>) -> Result<Vec<u8>> {
        match entry.filter(|entry| entry.mode != SUBMODULE_MODE) {
            Some(entry) => self.remembered(format!("cat-file blob {}", entry.object)),
            None => Ok(Vec::new()),
        }
    }

    /// Returns a copy of `change` whose new version of the file is `content`, which is stored in
    /// git.
    pub fn rewrite(&self, change: &Change, content: &[u8]) -> Result<Change> {
        let mode = change
            .new
            .as_ref()
            .map_or("100644", |entry| &entry.mode)
            .to_owned();
        let object = self
            .call("hash-object -w --stdin --no-filters")
            .input(content)
            .stdout_text()?;
        Ok(Change {
            new: Some(Entry { mode, object }),
            ..change.clone()
        })
    }

    /// Returns the changes that make each of `paths` a file that holds `content`.
    pub fn overwriting(&self, paths: &[RepoPath], content: &[u8]) -> Result<Vec<Change>> {
        let Some(first) = paths.first() else {
            return Ok(Vec::new());
        };
        let new = self.rewrite(&Change::removing(first), content)?.new;
        Ok(paths
            .iter()
            .map(|path| Change {
                new: new.clone(),
                ..Change::removing(path)
            })
            .collect())
    }

    /// Returns the files that differ between two commits. A rename counts as a deletion and an
    /// addition.
    pub fn changes(&self, from: &CommitId, to: &CommitId) -> Result<Vec<Change>> {
        let raw = self.remembered(format!(
            "diff-tree -r -z --raw --no-renames --no-abbrev --ignore-submodules=none {from} {to}"
        ))?;
        // Each change is two fields: `:old_mode new_mode old_hash new_hash status`, and the path.
        let fields: Vec<&[u8]> = raw.split(|&byte| byte == 0).collect();
        let change = |[row, name]: &[&[u8]; 2]| {
            let row = String::from_utf8_lossy(row);
            let [old_mode, new_mode, old, new, _] =
                row.trim_start_matches(':').split(' ').collect::<Vec<_>>()[..]
            else {
                return Err(Error::new(format!(
                    "cannot read git's list of changes at `{row}`"
                )));
            };
            let entry = |mode: &str, id: &str| {
                (mode != "000000").then(|| Entry {
                    mode: mode.into(),
                    object: id.into(),
                })
            };
            let path = String::from_utf8_lossy(name).parse().map_err(Error::new)?;
            Ok(Change {
                path,
                old: entry(old_mode, old),
                new: entry(new_mode, new),
                name: name.to_vec(),
            })
        };
        fields.as_chunks().0.iter().map(change).collect()
    }

    /// Creates a commit of `tree` on top of `parent`, without moving any branch. During a run, the
    /// commit is protected from `git gc`. If git knows no identity for the user, pdebug is the
    /// author.
    pub fn commit(
        &self,
        tree: &TreeId,
        parent: &CommitId,
        message: &str,
        author: Author,
    ) -> Result<CommitId> {
        let mut call = self
            .call("-c i18n.commitEncoding=UTF-8 commit-tree")
            .args([&tree.0, "-p", parent.as_str()])
            .input(message.replace('\0', ""));
        if author == Author::Pdebug || !self.has_identity()? {
            call = call.authored_by_pdebug();
        }
        // `commit-tree` does not read this setting by itself.
        let commit = if author == Author::User && self.setting_is_true("commit.gpgsign")? {
            let advice = "mend the signing key, or set commit.gpgsign to false";
            let signed = GitCall {
                command: call.command.may_prompt(),
                ..call
            }
            .arg("-S")
            .stdout_commit();
            signed.map_err(|error| Error {
                message: format!("{error}\nit must be signed: {advice}"),
                ..error
            })?
        } else {
            call.stdout_commit()?
        };
        self.protect_from_gc([&commit]).map(|()| commit)
    }

    /// Whether git knows the name and email address with which the user would commit.
    pub fn has_identity(&self) -> Result<bool> {
        let known = |who: &str| {
            self.call("var")
                .arg(who)
                .stdout_if_success()
                .map(|ident| ident.is_some())
        };
        Ok(known("GIT_AUTHOR_IDENT")? && known("GIT_COMMITTER_IDENT")?)
    }

    /// Whether the boolean git setting `flag` is true.
    pub(super) fn setting_is_true(&self, flag: &str) -> Result<bool> {
        Ok(self
            .call("config --type=bool")
            .arg(flag)
            .stdout_if_success()?
            .as_deref()
            == Some("true"))
    }

    /// Stores the content of the index as a tree, and returns its id.
    pub(super) fn write_tree(&self) -> Result<TreeId> {
        // A partial clone lacks the files outside its sparse checkout, and need not fetch them for
        // this.
        self.call("write-tree --missing-ok")
            .stdout_text()
            .map(TreeId)
    }
}

impl GitCall {
    /// Makes pdebug the author and the committer.
    pub(super) fn authored_by_pdebug(self) -> Self {
        let names = ["GIT_AUTHOR_NAME", "GIT_COMMITTER_NAME"].map(|name| (name, "pdebug"));
        let mails =
            ["GIT_AUTHOR_EMAIL", "GIT_COMMITTER_EMAIL"].map(|name| (name, "pdebug@localhost"));
        let command = names
            .into_iter()
            .chain(mails)
            .fold(self.command, |command, (name, value)| {
                command.env(name, value)
            });
        Self { command, ..self }
    }
}

/// Returns a path for a temporary index file, and the folder whose drop deletes it.
pub(super) fn temporary_index_path() -> Result<(PathBuf, TempDir)> {
    require_temporary_folder()?;
    let folder = TempDir::with_prefix("pdebug-index-").context("cannot make a temporary folder")?;
    Ok((folder.path().join("index"), folder))
}
