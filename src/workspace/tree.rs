//! One worktree, and bringing it back to a known state.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use super::Workspace;
use crate::git::{Change, Git};
use crate::model::{CommitId, Context, Result};
use crate::process::{Confinement, Site, remove_all};

/// What an agent or a failed pick may leave in a worktree's git folder that would hinder the next command.
const STATE: [&str; 7] =
    ["index.lock", "HEAD.lock", "MERGE_HEAD", "CHERRY_PICK_HEAD", "rebase-merge", "rebase-apply", "sequencer"];
/// Files in the slot, beside the worktree: the index and the commit from when it was lent to an agent.
const LENT_INDEX: &str = ".index";
const LENT_AT: &str = ".lent";

pub struct Tree {
    pub git: Git,
    pub site: Site,
    /// The set-up commands that have run here.
    pub set_up: BTreeSet<String>,
    slot: PathBuf,
    admin: PathBuf,
    /// Untracked paths that survive a move: dependencies, and what set-up made.
    kept: Vec<String>,
}

impl Tree {
    pub(super) fn make(workspace: &Workspace, slot: &str, commit: &CommitId) -> Result<Self> {
        let folder = workspace.root.join(slot);
        if folder.exists() {
            workspace.repo.forget_worktrees(&folder)?;
            remove_all(&folder).context(format_args!("cannot remove {}", folder.display()))?;
        }
        // Some tools go by the name of the project's folder.
        let path = workspace.folder(slot)?.join(workspace.repo.root.file_name().unwrap_or("project".as_ref()));
        let admin = workspace.repo.add_worktree(&path, commit)?;
        let tree = Self::new(workspace, folder, path, admin);
        tree.git.force_checkout(commit)?;
        tree.empty_tmp()?;
        Ok(tree)
    }

    pub(super) fn adopt(workspace: &Workspace, slot: &str) -> Option<Self> {
        let folder = workspace.root.join(slot);
        let (path, admin) = workspace.repo.worktrees_under(&folder).pop()?;
        (path.is_dir() && folder.join(LENT_AT).exists()).then(|| Self::new(workspace, folder, path, admin))
    }

    fn new(workspace: &Workspace, slot: PathBuf, path: PathBuf, admin: PathBuf) -> Self {
        let repo = &workspace.repo;
        let main_checkout = repo.common_dir.parent().filter(|_| repo.common_dir.ends_with(".git")).map(PathBuf::from);
        let protected = [repo.root.clone(), repo.common_dir.clone(), workspace.root.clone()];
        let confinement = Confinement {
            read_only: protected.into_iter().chain(main_checkout).collect(),
            writable: vec![slot.clone(), admin.clone(), repo.common_dir.join("objects"), repo.common_dir.join("lfs")],
        };
        let site = workspace.site(&path, slot.join(".tmp"), confinement);
        Self { git: Git::in_worktree(&path, &admin), site, set_up: BTreeSet::new(), slot, admin, kept: Vec::new() }
    }

    /// Makes it a clean checkout of `commit`. After an agent, nothing that it could have touched survives.
    pub fn go(&mut self, commit: &CommitId) -> Result<()> {
        let attempt = format!("cannot reset {}", self.site.root.display());
        STATE.iter().try_for_each(|name| remove_all(&self.admin.join(name))).context(&attempt)?;
        if self.slot.join(LENT_AT).exists() {
            Git::copy_index(&self.slot.join(LENT_INDEX), &self.admin.join("index"))?;
            let (link, target) = (self.site.root.join(".git"), format!("gitdir: {}\n", self.admin.display()));
            remove_all(&link).and_then(|()| fs::write(&link, target)).context(&attempt)?;
            (self.kept, self.set_up) = Default::default();
            fs::remove_file(self.slot.join(LENT_AT)).context(&attempt)?;
        }
        self.git.force_checkout(commit)?;
        self.git.clean(&self.kept)?;
        self.empty_tmp()
    }

    /// Lets the untracked files that are here now survive later moves.
    pub fn keep_strays(&mut self) -> Result<()> {
        self.kept = self.git.strays()?;
        self.kept.retain(|path| !path.ends_with("__pycache__"));
        Ok(())
    }

    /// Hands the tree, which is at `base`, to an agent. Returns an empty folder for its brief and output.
    pub fn lend(&self, base: &CommitId) -> Result<PathBuf> {
        Git::copy_index(&self.admin.join("index"), &self.slot.join(LENT_INDEX))?;
        let untouched = self.set_up.is_empty() && self.kept.is_empty();
        let ready = if untouched { base.clone() } else { self.snapshot(base)? };
        let folder = self.slot.join(".task");
        let lent = remove_all(&folder).and_then(|()| fs::create_dir(&folder));
        lent.and_then(|()| fs::write(self.slot.join(LENT_AT), ready.as_str()))
            .context(format_args!("cannot write in {}", self.slot.display()))?;
        Ok(folder)
    }

    /// What changed since the tree was lent, committed or not, less ignored files.
    pub fn agent_changes(&self, base: &CommitId) -> Result<Vec<Change>> {
        let ready = self.git.resolve(&fs::read_to_string(self.slot.join(LENT_AT)).unwrap_or_default())?;
        self.git.changes(ready.as_ref().unwrap_or(base), &self.snapshot(base)?)
    }

    /// What differs from `commit`, which the tree was moved to, less ignored files.
    pub fn changes_since(&self, commit: &CommitId) -> Result<Vec<Change>> {
        self.git.changes(commit, &self.git.snapshot(&self.admin.join("index"), commit, "By-products")?)
    }

    /// The tracked files that differ from `commit`, which the tree was moved to.
    pub fn edits(&self, commit: &CommitId) -> Result<Vec<Change>> {
        let mut changes = if self.git.edited()?.is_empty() { Vec::new() } else { self.changes_since(commit)? };
        changes.retain(|change| change.old.is_some());
        Ok(changes)
    }

    /// Through pdebug's copy of the index, which no `git add` or `assume-unchanged` of the agent has touched.
    fn snapshot(&self, base: &CommitId) -> Result<CommitId> {
        self.git.snapshot(&self.slot.join(LENT_INDEX), base, "Worktree")
    }

    fn empty_tmp(&self) -> Result<()> {
        let tmp = &self.site.tmp;
        remove_all(tmp).and_then(|()| fs::create_dir(tmp)).context(format_args!("cannot make {}", tmp.display()))
    }
}
