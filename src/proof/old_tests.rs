//! Running the tests as they were written at base, with the source part of a fix.

use std::sync::Arc;

use super::Claim;
use super::baseline::Baseline;
use super::regression::SuiteRuns;
use super::suite::compare_old_tests;
use super::suspicions::changed_files;
use super::test_modules::{TestModules, name_of};
use crate::band_aids::{self, ChangedFile};
use crate::ecosystem::Language;
use crate::model::testing::{TestId, TestRun};
use crate::model::{Finding, RepoPath, Result, Verdict};
use crate::runner::detect::Step;
use crate::runner::{FileRole, role_of};
use crate::syntax::Source;
use crate::testbed::{Plan, TestWorktree};

/// What is run for one suite to see the old tests with the fix, and how that went.
pub(super) enum OldTestRun {
    /// Nothing, since the fix changes none of the suite's old modules.
    Needless,
    /// Only the old modules that the fix changes.
    ChangedModules(TestRun),
    /// All but the doctests, which the fix leaves as they were.
    AllButDoctests(TestRun),
    WholeSuite(TestRun),
}

/// Runs the old tests of each suite, as given by its baseline. If the fix changes only plain test
/// modules, the others run unchanged with the whole fix, and only the changed ones run here.
pub(super) fn run(
    worktree: &mut TestWorktree,
    claim: &Claim,
    baselines: &[Arc<Baseline>],
) -> Result<Vec<OldTestRun>> {
    if claim.parts.test_files.is_empty() || claim.parts.source_files.is_empty() {
        return Ok(Vec::new());
    }
    let testbed = claim.prover.testbed;
    let is_plain = changes_only_plain_modules(claim, baselines)?;
    let run_for = |baseline: &Arc<Baseline>| {
        let modules = TestModules::of(&testbed.project, &baseline.run, |it| is_changed(claim, it));
        let is_partial = is_plain && !baseline.run.results.is_empty();
        if is_partial && modules.wanted.is_empty() {
            return Ok(OldTestRun::Needless);
        }
        let without_doctests = suite_without_doctests(&worktree.plan, claim, baseline)?;
        if is_partial && !modules.needless.is_empty() {
            let step = without_doctests.as_ref().unwrap_or(&baseline.step);
            let commit = modules.delete_needless(&testbed.repo.git, &claim.parts.source)?;
            let run = worktree.run_suite(&commit, "changed old tests", step);
            run.map(OldTestRun::ChangedModules)
        } else if let Some(step) = without_doctests {
            let run = worktree.run_suite(&claim.parts.source, "old tests, less doctests", &step);
            run.map(OldTestRun::AllButDoctests)
        } else {
            run_whole_suite(worktree, claim, baseline).map(OldTestRun::WholeSuite)
        }
    };
    baselines.iter().map(run_for).collect()
}

/// Checks by the `runs` that the fix did not get through the `suites` by rewriting tests or runner
/// settings. A run that was partial, or that overlapped with the suite, can only clear the fix: any
/// doubt is settled by a new run of the whole suite.
pub(super) fn judge(
    worktree: &mut TestWorktree,
    claim: &Claim,
    suites: &[SuiteRuns],
    runs: Vec<OldTestRun>,
) -> Result<Vec<Finding>> {
    let mut findings = Vec::new();
    for (suite, run) in suites.iter().zip(runs) {
        let compare =
            |restored: &TestRun| compare_old_tests(&suite.baseline.run, &suite.after, restored);
        let is_final = matches!(run, OldTestRun::WholeSuite(_)) && !claim.ran_beside_suite;
        let restored = match run {
            OldTestRun::Needless => with_results_of(None, claim, suite, suites),
            OldTestRun::ChangedModules(part) => with_results_of(Some(part), claim, suite, suites),
            OldTestRun::AllButDoctests(run) => Some(with_doctests_of(&suite.after, run)),
            OldTestRun::WholeSuite(run) => Some(run),
        };
        let stands = |findings: &Vec<Finding>| {
            is_final || findings.iter().all(|it| it.verdict() == Verdict::Proven)
        };
        findings.extend(match restored.as_ref().map(compare).filter(stands) {
            Some(findings) => findings,
            None => compare(&run_whole_suite(worktree, claim, &suite.baseline)?),
        });
    }
    Ok(findings)
}

fn run_whole_suite(
    worktree: &mut TestWorktree,
    claim: &Claim,
    baseline: &Baseline,
) -> Result<TestRun> {
    worktree.run_suite(&claim.parts.source, "old tests", &baseline.step)
}

/// The command for the suite of `baseline` without its doctests, if it has any and the fix's test
/// part cannot alter them. That part must change no example, and hold only code: tests inside
/// source files, modules with tests of their own, and new files.
fn suite_without_doctests(plan: &Plan, claim: &Claim, baseline: &Baseline) -> Result<Option<Step>> {
    let package = plan.packages.iter().find(|it| it.suite == baseline.step);
    let step = package.and_then(|package| package.without_doctests.clone());
    let testbed = claim.prover.testbed;
    let parts = &claim.parts;
    let holds_only_tests = |file: &RepoPath| {
        let path = file.as_str();
        let is_module = has_results_for(&baseline.run, path) || !testbed.project.has(path);
        Language::of_source(path).is_some() && (is_module || parts.source_files.contains(file))
    };
    let has_doctests = baseline.run.results.keys().any(TestId::is_rust_doctest);
    if step.is_none() || !has_doctests || !parts.test_files.iter().all(holds_only_tests) {
        return Ok(None);
    }
    let keeps_examples = |ChangedFile { path, old, new }| {
        let versions = Source::parse(path, old).zip(Source::parse(path, new));
        versions.is_some_and(|(before, after)| after.with_examples_of(&before) == new)
    };
    let files = changed_files(&testbed.repo.git, &parts.source, &claim.candidate.commit)?;
    Ok(step.filter(|_| files.iter().map(|file| file.borrowed()).all(keeps_examples)))
}

/// Adds to `run` the results that the doctests had in the `suite`.
fn with_doctests_of(suite: &TestRun, mut run: TestRun) -> TestRun {
    let mut doctests = suite.results.clone();
    doctests.retain(|test, _| test.is_rust_doctest());
    run.results.extend(doctests);
    run
}

/// Whether every test file that the fix changes looks like a plain test module: it is new or has
/// results at base, it holds no part of the fix, no other test names it, and nothing that is added
/// to it may reach other modules.
fn changes_only_plain_modules(claim: &Claim, baselines: &[Arc<Baseline>]) -> Result<bool> {
    let testbed = claim.prover.testbed;
    let git = &testbed.repo.git;
    let parts = &claim.parts;
    let files = parts.test_files.iter().map(RepoPath::as_str);
    let old: Vec<&str> = files.filter(|file| testbed.project.has(file)).collect();
    let is_module = |file: &&str| baselines.iter().any(|it| has_results_for(&it.run, file));
    let holds_source = |file| parts.source_files.contains(file);
    if !old.iter().all(is_module) || parts.test_files.iter().any(holds_source) {
        return Ok(false);
    }
    let versions = changed_files(git, &testbed.base, &parts.tests)?;
    let mut texts = versions.iter().map(|file| file.borrowed());
    if texts.any(|file| band_aids::may_affect_other_tests(&file)) {
        return Ok(false);
    }
    let names: Vec<&str> = old.iter().copied().map(name_of).collect();
    let is_other_test = |file: &String| {
        role_of(file) == FileRole::Test
            && Language::of_source(file).is_some()
            && !is_changed(claim, file)
    };
    Ok(!git
        .files_mentioning(&testbed.base, &names)?
        .iter()
        .any(is_other_test))
}

/// Returns the results of `suite` with the whole fix, but with those of the changed modules taken
/// from `part`. Returns `None` if a run is incomplete, or if a new file proves to be no module of
/// any of the `suites`.
fn with_results_of(
    part: Option<TestRun>,
    claim: &Claim,
    suite: &SuiteRuns,
    suites: &[SuiteRuns],
) -> Option<TestRun> {
    let project = &claim.prover.testbed.project;
    let is_module =
        |file: &str| project.has(file) || suites.iter().any(|it| has_results_for(&it.after, file));
    let are_complete = part.iter().chain([&suite.after]).all(|run| run.complete);
    let mut files = claim.parts.test_files.iter().map(RepoPath::as_str);
    (are_complete && files.all(is_module)).then(|| {
        let mut restored = suite.after.clone();
        restored
            .results
            .retain(|test, _| !is_changed(claim, &test.file));
        let as_written = part.into_iter().flat_map(|run| run.results);
        restored
            .results
            .extend(as_written.filter(|(test, _)| is_changed(claim, &test.file)));
        restored
    })
}

fn has_results_for(run: &TestRun, file: &str) -> bool {
    run.results.keys().any(|test| test.file == file)
}

/// Whether `file` is among the fix's test files.
fn is_changed(claim: &Claim, file: &str) -> bool {
    claim.parts.test_files.iter().any(|it| it.as_str() == file)
}
