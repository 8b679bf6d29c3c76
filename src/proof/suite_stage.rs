//! The stage of a proof in which the suite runs, and the work that is done beside it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{LazyLock, OnceLock};

use super::old_tests::{self, OldTestRun};
use super::regression::SuiteRuns;
use super::repro::executes_file;
use super::spare_hunks::HunkTrials;
use super::{Claim, red_green, suite_reach};
use crate::model::verdict::any_rejects;
use crate::model::{Check, Error, Finding, Result};
use crate::process::side_by_side;
use crate::testbed::TestWorktree;

/// What [`check`] found.
pub(super) struct SuiteResult {
    pub findings: Vec<Finding>,
    /// Each suite's runs, for later checks to use.
    pub suites: Vec<SuiteRuns>,
    /// What [`red_green::last_green`] showed, if it was needed.
    pub last_green: Option<Finding>,
}

/// Checks that the fix makes nothing worse than at base, and did not get there by weakening the
/// tests.
///
/// The old tests, the last green and the search for spare hunks need no result of the suite, so
/// they run beside it if a second tree is to be had. The suite's tree then helps with what is left.
pub(super) fn check(
    worktree: &mut TestWorktree,
    claim: &mut Claim,
    needs_last_green: bool,
) -> Result<SuiteResult> {
    let testbed = worktree.testbed;
    let fix = &claim.candidate;
    let prover = claim.prover;
    let baselines = prover.suite_baselines(worktree, &fix.files)?;
    let mut second_tree = worktree
        .second_tree()
        .filter(|_| testbed.may_test_side_by_side());
    let has_second_tree = second_tree.is_some();

    let last_green = OnceLock::new();
    // Whichever tree comes to it first makes that run.
    let last_green_is_due = AtomicBool::new(needs_last_green);
    let run_last_green = |tree: &mut TestWorktree| -> Result<()> {
        if last_green_is_due.swap(false, Ordering::Relaxed) {
            let finding = red_green::last_green(tree, claim)?;
            last_green.get_or_init(|| finding);
        }
        Ok(())
    };
    let hunk_trials = LazyLock::new(|| HunkTrials::of(claim));
    let share_small_jobs = |tree: &mut TestWorktree| {
        run_last_green(tree)?;
        hunk_trials.as_ref().map_err(Error::clone)?.run(tree)
    };
    let run_others = |tree: &mut TestWorktree| {
        let old_test_runs = old_tests::run(tree, claim, &baselines)?;
        share_small_jobs(tree).map(|()| old_test_runs)
    };
    let run_suite = |tree: &mut TestWorktree| -> Result<_> {
        if !has_second_tree {
            run_last_green(tree)?;
        }
        let test_files = &claim.parts.test_files;
        let (findings, suites) =
            prover.compare(tree, &testbed.base, &fix.commit, &[fix], test_files)?;
        if has_second_tree && !any_rejects(&findings) {
            share_small_jobs(tree)?;
        }
        Ok((findings, suites))
    };
    let (others, compared) = side_by_side(
        || second_tree.as_mut().map(run_others),
        || run_suite(worktree),
    );
    let (mut findings, suites) = compared?;
    let old_test_runs = match others {
        Some(others) => others?,
        None if any_rejects(&findings) => Vec::new(),
        None => run_others(worktree)?,
    };
    let spare_hunks = LazyLock::get(&hunk_trials).and_then(|it| it.as_ref().ok()?.finding());
    drop(hunk_trials);
    claim.ran_beside_suite = second_tree.is_some_and(|tree| tree.tree().is_ok());
    claim.own_test_overlapped |= claim.ran_beside_suite;
    if !any_rejects(&findings) {
        findings.extend(check_for_weakened_tests(
            worktree,
            claim,
            &suites,
            old_test_runs,
        )?);
        findings.extend(spare_hunks);
        findings.dedup();
    }
    Ok(SuiteResult {
        findings,
        suites,
        last_green: last_green.into_inner(),
    })
}

/// Checks that the fix did not get through the `suites` by changing what they test.
fn check_for_weakened_tests(
    worktree: &mut TestWorktree,
    claim: &Claim,
    suites: &[SuiteRuns],
    old_test_runs: Vec<OldTestRun>,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    // Without per-test results, nothing would show that a check was taken out of the script.
    let suites_without_results = suites
        .iter()
        .filter(|suite| suite.after.runner.is_none())
        .map(|suite| &suite.baseline.step);
    for step in suites_without_results.chain(&worktree.plan.lint) {
        let script = claim
            .parts
            .source_files
            .iter()
            .find(|file| executes_file(&step.command, file));
        findings.extend(script.map(|script| {
            Check::OldTests.review(format!("the fix edits {script}, which `{step}` runs"))
        }));
    }
    findings.extend(suite_reach::check(worktree, claim, suites)?);
    findings.extend(old_tests::judge(worktree, claim, suites, old_test_runs)?);
    Ok(findings)
}
