//! Every command that changes the user's checkout. Each refuses rather than overwrite anything.

use std::fs::File;
use std::path::Path;

use super::Repo;
use crate::model::{CommitId, Error, Result, text};

impl Repo {
    /// Held while anything changes the checkout.
    pub fn lock_checkout(&self) -> Result<File> {
        self.lock(&self.common_dir)
    }

    /// The working tree as a commit on `head`, or `head` itself if nothing differs.
    pub fn snapshot(&self, head: &CommitId) -> Result<CommitId> {
        self.git.snapshot(&self.git_dir.join("index"), head, "Uncommitted work")
    }

    /// Changes whenever the working tree, HEAD, a local ref or the repository's settings do.
    pub fn digest(&self) -> Result<String> {
        let (git, _folder) = self.git.staged(&self.git_dir.join("index"))?;
        let refs = self.git.call("for-each-ref refs/heads refs/tags refs/stash").text()?;
        let settings = self.git.call("config --local --list").text()?;
        let all = format!("{:?} {:?} {} {refs} {settings}", git.write_tree()?.0, self.branch()?, self.head()?);
        self.git.call("hash-object --stdin").input(all).text()
    }

    /// Moves the branch forward, keeping unrelated edits and staged changes.
    pub fn fast_forward(&self, branch: Option<&str>, to: &CommitId) -> Result<()> {
        // A branch's own merge options, such as `--squash`, would break the fast-forward without an error.
        let git = self.git.with("GIT_REFLOG_ACTION", "pdebug").with("PDEBUG_NO_OPTIONS", "");
        let options = format!("--config-env=branch.{}.mergeOptions=PDEBUG_NO_OPTIONS", branch.unwrap_or("HEAD"));
        let merge = "merge -q --ff-only --no-overwrite-ignore --no-autostash --no-squash --no-verify-signatures";
        git.call("--no-pager").arg(options).args(merge.split(' ')).arg(to.as_str()).run()
    }

    /// Moves HEAD back from `from`, keeping unrelated edits and staged changes. Fails if HEAD is no longer `from`.
    pub fn step_back(&self, from: &CommitId, to: &CommitId) -> Result<()> {
        self.require_room(from, to)?;
        // Only the cached file times matter here; edited files make it exit with 1.
        self.git.call("update-index -q --refresh").capture()?;
        self.git.call("read-tree -mu").args([from.as_str(), to.as_str()]).run()?;
        self.git.call("update-ref -m pdebug HEAD").args([to.as_str(), from.as_str()]).run()
    }

    /// Makes the change from `from` to `to` in the working tree alone, if the files that it touches are as in `from`.
    pub fn edit(&self, from: &CommitId, to: &CommitId) -> Result<()> {
        self.require_room(from, to)?;
        let (git, _folder) = self.git.staged(&self.git_dir.join("index"))?;
        git.call("read-tree -mu").args([from.as_str(), to.as_str()]).run()
    }

    /// `read-tree` overwrites ignored files that stand where a change adds one.
    fn require_room(&self, from: &CommitId, to: &CommitId) -> Result<()> {
        let changes = self.git.changes(from, to)?;
        let removed = |path: &Path| changes.iter().any(|it| it.new.is_none() && Path::new(it.path.as_str()) == path);
        let blocks = |path: &Path, whole: bool| {
            self.root.join(path).symlink_metadata().is_ok_and(|found| whole || !found.is_dir()) && !removed(path)
        };
        let added = changes.iter().filter(|change| change.old.is_none()).map(|change| Path::new(change.path.as_str()));
        let taken: Vec<_> = added.filter(|path| path.ancestors().any(|part| blocks(part, part == *path))).collect();
        if taken.is_empty() {
            return Ok(());
        }
        let taken = text::some_of(taken.iter().map(|path| path.display()));
        Err(Error::new(format!("untracked or ignored files are in the way of {taken}")).hint("move them away first"))
    }

    /// Whether a remote-tracking branch holds `commit`.
    pub fn is_pushed(&self, commit: &CommitId) -> Result<bool> {
        Ok(!self.git.call("for-each-ref --count=1 refs/remotes --contains").arg(commit.as_str()).text()?.is_empty())
    }

    /// Stashes the tracked changes under `label`, by which [`Self::find_stash`] finds them.
    pub fn stash(&self, label: &str) -> Result<()> {
        self.git.call("stash push -q -m").arg(label).run()
    }

    pub fn find_stash(&self, label: &str) -> Result<Option<CommitId>> {
        let stashes = self.stashes()?;
        Ok(stashes.into_iter().find(|(_, subject)| subject.ends_with(label)).map(|(stash, _)| stash))
    }

    /// Restores a stash and drops it. If it would conflict, nothing changes and the stash stays.
    pub fn unstash(&self, stash: &CommitId) -> Result<()> {
        let before = self.git.resolve(&format!("{stash}^"))?.ok_or_else(|| Error::new("the stash is gone"))?;
        self.require_room(&before, stash)?;
        // `stash apply` would leave conflict markers in the user's files.
        let patch = self.git.patch(&before, stash)?;
        self.git.call("apply --check --cached --allow-empty --whitespace=nowarn").input(patch).run()?;
        self.git.call("stash apply -q --index").arg(stash.as_str()).run()?;
        match self.stashes()?.iter().position(|(listed, _)| listed == stash) {
            Some(place) => self.git.call("stash drop -q").arg(format!("stash@{{{place}}}")).run(),
            None => Ok(()),
        }
    }

    fn stashes(&self) -> Result<Vec<(CommitId, String)>> {
        let rows = self.git.call("stash list --no-show-signature --format=%H%x20%gs").text()?;
        let row = |row: &str| row.split_once(' ').and_then(|(sha, subject)| Some((sha.parse().ok()?, subject.into())));
        Ok(rows.lines().filter_map(row).collect())
    }
}
