//! Baselines: the runs of a suite or a linter without any fix, to which each fix is compared.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use super::test_modules::TestModules;
use super::{Prover, unchecked};
use crate::git::Change;
use crate::model::testing::{TestResult, TestRun};
use crate::model::{CommitId, Result, Verdict, locked};
use crate::process::Cancel;
use crate::runner::detect::Step;
use crate::testbed::TestWorktree;

/// Holds one baseline once it has run. It is locked during the run, so that other proofs wait for
/// the result instead of running it too.
type CacheEntry = Arc<Mutex<Option<Arc<Baseline>>>>;

/// The baselines of a run, cached by commit and command.
#[derive(Default)]
pub struct Baselines(Mutex<HashMap<(CommitId, Step), CacheEntry>>);

/// One run of a suite or a linter without any fix.
#[derive(Clone)]
pub struct Baseline {
    commit: CommitId,
    pub step: Step,
    pub run: TestRun,
    /// Whether the build succeeded at that commit.
    pub builds: bool,
    /// Whether it failed while something else was executing, which may have caused the failure.
    pub may_be_disturbed: bool,
    /// The files that the run added to the worktree or changed there.
    leftovers: Vec<Change>,
}

/// The files that building and running the suite leave behind.
#[derive(Default)]
pub struct SuiteLeftovers(Vec<Change>);

impl SuiteLeftovers {
    /// Whether the suite makes `change` by itself: it creates that file, or edits it to the same
    /// content.
    pub fn covers(&self, change: &Change) -> bool {
        self.0.iter().any(|left| {
            left.path == change.path && (change.old.is_none() || left.new == change.new)
        })
    }
}

impl Baseline {
    /// Runs only the modules in which some test did not pass, and tells whether each such test ends
    /// as it did before. If so, a repeat of the whole suite has nothing more to show.
    fn fails_again_in_part(&self, worktree: &mut TestWorktree) -> Result<bool> {
        let testbed = worktree.testbed;
        let mut not_passed = self.run.results.clone();
        not_passed.retain(|_, result| *result != TestResult::Passed);
        let is_wanted = |file: &str| not_passed.keys().any(|test| test.file == file);
        let modules = TestModules::of(&testbed.project, &self.run, is_wanted);
        let is_due_to_tests = self.run.complete
            && self.run.load_errors.is_empty()
            && self.run.failures().next().is_some();
        if !is_due_to_tests || modules.needless.is_empty() {
            return Ok(false);
        }
        let commit = modules.delete_needless(&testbed.repo.git, &self.commit)?;
        let part = worktree.run_suite(&commit, "baseline, in part", &self.step)?;
        let recurs = |(test, before)| {
            part.results
                .get(test)
                .is_some_and(|it| is_alike(it, before))
        };
        Ok(not_passed.iter().all(recurs))
    }
}

/// Whether a test ended in the same way twice. Numbers in an error, such as addresses and times,
/// may differ.
fn is_alike(one: &TestResult, other: &TestResult) -> bool {
    let number = crate::compiled!(r"0x[0-9a-f]+|[0-9]+");
    match (one, other) {
        (TestResult::Failed(one), TestResult::Failed(other)) => {
            number.split(one).eq(number.split(other))
        }
        _ => one == other,
    }
}

impl Baselines {
    /// The cache's entry for `step` at `commit`, which is empty if it has not run yet.
    fn entry(&self, commit: &CommitId, step: &Step) -> CacheEntry {
        locked(&self.0)
            .entry((commit.clone(), step.clone()))
            .or_default()
            .clone()
    }
}

impl Prover<'_> {
    /// Returns the baseline of `step` at `commit`. The first caller runs it, and the others wait.
    pub(super) fn baseline(
        &self,
        worktree: &mut TestWorktree,
        commit: &CommitId,
        step: &Step,
    ) -> Result<Arc<Baseline>> {
        let entry = self.baselines.entry(commit, step);
        let mut entry = locked(&entry);
        if let Some(baseline) = &*entry {
            return Ok(baseline.clone());
        }
        let testbed = worktree.testbed;
        let limit = if step.detected {
            testbed.config.preflight_timeout
        } else {
            testbed.config.suite_timeout
        };
        let watch = testbed.gate.watch();
        let run = self.hangs.run_without_fix(
            worktree,
            commit,
            "baseline",
            step,
            limit.min(testbed.config.suite_timeout),
        )?;
        let baseline = Baseline {
            commit: commit.clone(),
            step: step.clone(),
            may_be_disturbed: watch.overlapped()
                && !run.ended.success()
                && !run.ended.was_cut_short(),
            run,
            builds: worktree.broken_build.is_none(),
            leftovers: worktree.tree()?.changes_since(commit)?,
        };
        Ok(entry.insert(Arc::new(baseline)).clone())
    }

    /// The files that the worktree's suites leave behind at base. It runs them if need be.
    pub(super) fn suite_leftovers(&self, worktree: &mut TestWorktree) -> Result<SuiteLeftovers> {
        let mut leftovers = SuiteLeftovers::default();
        for step in worktree.plan.suite.clone() {
            let baseline = self.baseline(worktree, &worktree.testbed.base, &step)?;
            leftovers.0.extend_from_slice(&baseline.leftovers);
        }
        Ok(leftovers)
    }

    /// Runs the baseline `first` again, unless another proof already has. Returns whether one of
    /// its failures has gone, which shows that something else had caused it.
    pub(super) fn repeat_baseline_improves(
        &self,
        worktree: &mut TestWorktree,
        first: &Arc<Baseline>,
    ) -> Result<bool> {
        let entry = self.baselines.entry(&first.commit, &first.step);
        let mut cached = locked(&entry);
        if cached.as_ref().is_some_and(|it| Arc::ptr_eq(it, first)) {
            let watch = self.testbed.gate.watch();
            *cached = first.fails_again_in_part(worktree)?.then(|| {
                Arc::new(Baseline {
                    may_be_disturbed: watch.overlapped(),
                    ..Baseline::clone(first)
                })
            });
        }
        drop(cached);
        worktree.invalidate();
        let second = self.baseline(worktree, &first.commit, &first.step)?;
        Ok(second.run.ended.success() || second.run.passes().any(|test| !first.run.passed(test)))
    }

    /// Runs the suite at base while the agents work, so that the first proof need not wait for it.
    /// It warns at once of tests that cannot run in a worktree.
    pub fn run_baseline_early(&self, cancel: &Cancel) -> Result<()> {
        let testbed = self.testbed;
        let mut worktree = testbed.worktree(None, "base", &[], cancel);
        // With no hint of which package a fix will change, the wrong one's suite would only be in
        // the way.
        let detected = worktree.plan.suite.iter().filter(|step| step.detected);
        if detected.count() > 1 {
            return Ok(());
        }
        let _permit = testbed.gate.enter();
        for suite in worktree.plan.suite.clone() {
            let (baseline, _) =
                self.baseline_with_results(&mut worktree, &testbed.base, &suite, &[])?;
            let unchecked_tests = unchecked::findings(self, &baseline.step, &baseline.run)?;
            for finding in unchecked_tests
                .iter()
                .filter(|finding| finding.verdict() != Verdict::Proven)
            {
                testbed.warn_of_set_up(format!("at base, {}", finding.text))?;
            }
        }
        Ok(())
    }
}
