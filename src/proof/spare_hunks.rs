//! Listing the single changes inside a fix's files that its own test does not need. They hold
//! nothing back.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::Claim;
use super::split::changes_only_comments;
use crate::ecosystem::Language;
use crate::git::hunks::hunks;
use crate::git::{Change, Git};
use crate::model::verdict::Candidate;
use crate::model::{Check, Finding, Result, locked, text};
use crate::testbed::TestWorktree;

/// How many hunks are tried. Each costs a run of the test, and perhaps a build.
const MOST_TRIED: usize = 8;

/// The hunks of a fix, each of which is taken out in turn. Several worktrees can share the work.
pub(super) struct HunkTrials<'a> {
    fix: &'a Candidate,
    reverts: Vec<HunkRevert>,
    /// The index in `reverts` of the next one to try.
    next: AtomicUsize,
    /// The indexes of those with which the fix's test still passed.
    needless: Mutex<BTreeSet<usize>>,
}

impl<'a> HunkTrials<'a> {
    /// Finds the hunks to try. Nothing is run yet.
    pub fn of(claim: &'a Claim) -> Result<Self> {
        let git = &claim.prover.testbed.repo.git;
        let fix = &claim.candidate;
        let mut reverts = Vec::new();
        // A failure that comes and goes may stay away for one run, whatever is taken out.
        if !claim.flaky && !fix.test_command.is_empty() {
            for change in git.changes(&claim.parts.tests, &fix.commit)? {
                reverts.extend(hunk_reverts(git, &change)?);
            }
        }
        Ok(Self {
            fix,
            reverts,
            next: AtomicUsize::new(0),
            needless: Mutex::default(),
        })
    }

    /// Runs the fix's test in `worktree` without each hunk that nobody has tried yet.
    ///
    /// Many tests load the source, and never what a slow build makes of it. If the test passes with
    /// the fix unbuilt, a failure without a hunk needs no build either. A pass still does, since
    /// the test may have loaded the output of an earlier build.
    pub fn run(&self, worktree: &mut TestWorktree) -> Result<()> {
        let mut untried = std::iter::from_fn(|| self.take_next()).peekable();
        let is_build_slow = !worktree.plan.build.is_empty()
            && self
                .fix
                .test_time
                .is_none_or(|test| test < worktree.build_time);
        let mut suspects = Vec::new();
        if is_build_slow && untried.peek().is_some() {
            suspects = worktree.without_build(|unbuilt| {
                match unbuilt.passes_in_time(&self.fix.commit, self.fix)? {
                    true => self.needless_among(&mut untried, unbuilt),
                    false => Ok(Vec::new()),
                }
            })?;
        }
        let needless = self.needless_among(suspects.into_iter().chain(untried), worktree)?;
        locked(&self.needless).extend(needless);
        Ok(())
    }

    /// Takes the index of a hunk that nobody has tried, if one is left.
    fn take_next(&self) -> Option<usize> {
        let index = self.next.fetch_add(1, Ordering::Relaxed);
        (index < self.reverts.len().min(MOST_TRIED)).then_some(index)
    }

    /// Returns those of the `indexes` without whose hunks the fix's test passes.
    fn needless_among(
        &self,
        indexes: impl Iterator<Item = usize>,
        worktree: &mut TestWorktree,
    ) -> Result<Vec<usize>> {
        let git = &worktree.testbed.repo.git;
        let mut needless = Vec::new();
        for index in indexes {
            let changes = std::slice::from_ref(&self.reverts[index].change);
            let smaller = git.commit_changes(&self.fix.commit, changes, "Fix less one hunk")?;
            if worktree.passes_in_time(&smaller, self.fix)? {
                needless.push(index);
            }
        }
        Ok(needless)
    }

    /// A note that lists the hunks without which the test passed, if there are any.
    pub fn finding(&self) -> Option<Finding> {
        let needless = locked(&self.needless);
        if needless.is_empty() {
            return None;
        }
        let places = text::short_list(needless.iter().map(|&index| &self.reverts[index].place));
        let mut text = format!("the fix's own test also passes without its change at {places}");
        if self.reverts.len() > MOST_TRIED {
            text += &format!(" (only the first {MOST_TRIED} changes were tried)");
        }
        Some(Check::Needed.note(text))
    }
}

/// A change that takes one hunk out of a fix.
struct HunkRevert {
    /// Where the hunk is in the fixed file, as `path:line`.
    place: String,
    change: Change,
}

/// A revert for each hunk of an edited source file, except hunks that change only comments.
fn hunk_reverts(git: &Git, edit: &Change) -> Result<Vec<HunkRevert>> {
    let is_source = Language::of_source(edit.path.as_str()).is_some();
    if edit.old.is_none() || edit.new.is_none() || !is_source {
        return Ok(Vec::new());
    }
    let old = git.content(edit.old.as_ref())?;
    let new = git.content(edit.new.as_ref())?;
    let old: Vec<&[u8]> = old.split_inclusive(|byte| *byte == b'\n').collect();
    let new: Vec<&[u8]> = new.split_inclusive(|byte| *byte == b'\n').collect();
    let hunks = hunks(&old, &new)?;
    // Taking out a file's only hunk puts the whole file back, which other checks have tried.
    if hunks.len() < 2 {
        return Ok(Vec::new());
    }
    let mut reverts = Vec::new();
    for (removed, added) in hunks {
        let lines = [&new[..added.start], &old[removed], &new[added.end..]].concat();
        let mut change = git.rewrite(edit, &lines.concat())?;
        change.old.clone_from(&edit.new);
        if !changes_only_comments(git, &change)? {
            let place = format!("{}:{}", edit.path, added.start + 1);
            reverts.push(HunkRevert { place, change });
        }
    }
    Ok(reverts)
}
