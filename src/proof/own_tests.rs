//! Finding the test that shows what a given change fixes, since no report names one.
//!
//! These are tried in turn: the test files that the change touches, the suite, and the user's
//! reproducer. [`red_green`] judges each, just as it does an investigator's test. If none fails
//! without the change and passes with it, the change needs a review, which only the exam can lift.

use super::red_green::{self, OwnTest};
use super::{Claim, Parts};
use crate::ecosystem::Language;
use crate::git::Change;
use crate::model::exam::CaseKind;
use crate::model::grade::Grade;
use crate::model::testing::{TestId, TestRun};
use crate::model::verdict::Weight;
use crate::model::{Check, Finding, RepoPath, Result, Verdict, secrets, text};
use crate::runner::detect::{Project, Step};
use crate::runner::{FileRole, failures_with_cause, holds_tests, role_of};
use crate::testbed::TestWorktree;

/// The search for one change's test, while it goes on.
struct Search<'a, 'b, 'c> {
    worktree: &'a mut TestWorktree<'b>,
    claim: &'a mut Claim<'c>,
    /// What was wrong with the first test that came close.
    objection: Option<Finding>,
    /// A rejection for tests that fail with the change when their files are run alone, with those
    /// tests. It is dropped if they pass in the suite, which may give them settings that they need.
    failure: Option<(Finding, Vec<TestId>)>,
}

/// The changed files that a runner can be given: test files, and source files with changed tests
/// inside. Fixtures, snapshots and runner settings are left out.
pub(super) fn runnable_files(parts: &Parts, deleted: &[RepoPath]) -> Vec<RepoPath> {
    let is_runnable = |file: &&RepoPath| {
        let path = file.as_str();
        let has_inline_tests = role_of(path) == FileRole::Source;
        Language::of_source(path).is_some()
            && !deleted.contains(file)
            && (holds_tests(path) || has_inline_tests)
    };
    parts
        .test_files
        .iter()
        .filter(is_runnable)
        .cloned()
        .collect()
}

/// Checks that some test fails without the change and passes with it, and makes its command that of
/// the candidate. The command stays empty if there is no such test.
pub(super) fn check(worktree: &mut TestWorktree, claim: &mut Claim) -> Result<OwnTest> {
    let mut search = Search {
        worktree,
        claim,
        objection: None,
        failure: None,
    };
    if let Some(tried) = search.run()? {
        return Ok(tried);
    }
    let doubt = search.doubt();
    claim.candidate.test_command.clear();
    claim.candidate.tests.clear();
    claim.candidate.test_time = None;
    claim.candidate.cures_hang = false;
    claim.red_output = None;
    Ok(OwnTest::finished(vec![doubt]))
}

impl Search<'_, '_, '_> {
    /// Tries one command after another. Returns the findings of the first that shows the fix or
    /// rejects it, or `None` if none does.
    fn run(&mut self) -> Result<Option<OwnTest>> {
        if self.claim.parts.source_files.is_empty() {
            return Ok(None);
        }
        for step in self.narrow_commands()? {
            if let Some(tried) = self.try_files(&step)? {
                return Ok(Some(tried));
            }
        }
        for suite in self.worktree.plan.suite.clone() {
            if let Some(tried) = self.try_suite(&suite)? {
                return Ok(Some(tried));
            }
        }
        if let Some((rejection, _)) = self.failure.take() {
            return Ok(Some(OwnTest::finished(vec![rejection])));
        }
        let Some(repro) = &self.worktree.testbed.config.repro else {
            return Ok(None);
        };
        let mut tried = self.try_command(secrets::mask(repro).into_owned())?;
        if !self.claim.parts.test_files.is_empty() {
            tried.findings.push(Finding {
                weight: Weight::Note,
                ..self.doubt()
            });
        }
        Ok(Some(tried))
    }

    /// The commands that run only the changed test files, one for each package.
    fn narrow_commands(&self) -> Result<Vec<Step>> {
        let testbed = self.worktree.testbed;
        let candidate = &self.claim.candidate;
        let files = runnable_files(&self.claim.parts, &candidate.deleted);
        let commands = testbed.project.commands_for_tests(&files);
        if commands.is_empty() && !files.is_empty() && self.worktree.plan.suite.is_empty() {
            // These may be the project's first tests, so that base has no runner to detect.
            return Ok(Project::at(testbed.repo, &candidate.commit)?.commands_for_tests(&files));
        }
        Ok(commands)
    }

    /// Makes the red and green check with `command` as the change's test.
    fn try_command(&mut self, command: String) -> Result<OwnTest> {
        self.claim.candidate.test_command = command;
        red_green::check(self.worktree, self.claim)
    }

    /// Whether the `findings` of the last command end the search: it showed the fix, or the change
    /// breaks the build.
    fn is_conclusive(&self, findings: &[Finding]) -> bool {
        let rejects = |check| {
            let mut all = findings.iter();
            all.any(|it| it.check == check && it.weight == Weight::Rejected)
        };
        rejects(Check::Build) || self.claim.red_output.is_some() && !rejects(Check::Command)
    }

    /// Tries a command that runs some of the changed test files.
    fn try_files(&mut self, step: &Step) -> Result<Option<OwnTest>> {
        let command = step.to_string();
        let tried = self.try_command(command.clone())?;
        if self.is_conclusive(&tried.findings) {
            return Ok(Some(tried));
        }
        let objection = worst(tried.findings);
        if objection.as_ref().is_none_or(|it| it.check != Check::Green) {
            self.objection = self.objection.take().or(objection);
            return Ok(None);
        }
        let fix = &self.claim.candidate.commit;
        let with = self.worktree.run_test(fix, "green", &command)?;
        if with.results.is_empty() {
            self.objection = self.objection.take().or(objection);
        } else if !self.claim.has_stale_build && self.failure.is_none() {
            let failing = self.failures_that_base_lacks(&command, &with)?;
            self.failure = (!failing.is_empty()).then(|| (rejection(&with, &failing), failing));
        }
        Ok(None)
    }

    /// The tests that fail in the run of `command` `with` the change, except those that fail at
    /// base too, as they were written there.
    fn failures_that_base_lacks(&mut self, command: &str, with: &TestRun) -> Result<Vec<TestId>> {
        let testbed = self.worktree.testbed;
        let git = &testbed.repo.git;
        // The command names the new files, so it cannot run without them.
        let mut added: Vec<Change> = git.changes(&testbed.base, &self.claim.parts.tests)?;
        added.retain(|change| change.old.is_none());
        let old_tests = git.commit_changes(&testbed.base, &added, "New test files")?;
        let at_base =
            self.worktree
                .run_test_timed(&old_tests, "test at base", command, Some(with.took))?;
        let is_new = |test: &&TestId| {
            !at_base.failed(test) || added.iter().any(|it| it.path.as_str() == test.file)
        };
        Ok(with.failures().filter(is_new).cloned().collect())
    }

    /// Tries a whole suite. It takes long, so one run on each side first shows whether it is worth
    /// repeating.
    fn try_suite(&mut self, suite: &Step) -> Result<Option<OwnTest>> {
        let Claim {
            prover,
            candidate,
            parts,
            ..
        } = &*self.claim;
        let base = &prover.testbed.base;
        let (baseline, _) =
            prover.baseline_with_results(self.worktree, base, suite, &candidate.files)?;
        let suite = &baseline.step;
        let has_tests = !parts.test_files.is_empty();
        let without = match has_tests {
            true => {
                let limit = prover.testbed.limit_for(suite);
                prover
                    .hangs
                    .run_without_fix(self.worktree, &parts.tests, "red", suite, limit)?
            }
            false => baseline.run.clone(),
        };
        let may_show_later = self.claim.flaky && has_tests;
        if without.is_green() && self.failure.is_none() && !may_show_later {
            return Ok(None);
        }
        let with = self.worktree.run_suite(&candidate.commit, "green", suite)?;
        if let Some((_, failing)) = &self.failure {
            // One test may have a longer name under one command than under another.
            let passes = |test: &TestId| {
                let mut passed = with.passes();
                passed.any(|it| it.name.ends_with(&test.name) || test.name.ends_with(&it.name))
            };
            if !failing.iter().all(passes) {
                return Ok(None);
            }
            self.failure = None;
        }
        if is_better(&with, &without) || may_show_later {
            let tried = self.try_command(suite.to_string())?;
            if self.is_conclusive(&tried.findings) {
                return Ok(Some(tried));
            }
            self.objection = worst(tried.findings).or(self.objection.take());
            return Ok(None);
        }
        let is_new = |test: &&TestId| {
            let mut changed = parts.test_files.iter();
            !baseline.run.failed(test) && changed.any(|file| file.as_str() == test.file)
        };
        let failing: Vec<TestId> = with.failures().filter(is_new).cloned().collect();
        let is_broken = !failing.is_empty() && !self.claim.has_stale_build;
        Ok(is_broken.then(|| OwnTest::finished(vec![rejection(&with, &failing)])))
    }

    /// The finding that says that no test was seen to fail without the change, and why not.
    fn doubt(&self) -> Finding {
        let parts = &self.claim.parts;
        let why = match &self.objection {
            _ if parts.source_files.is_empty() => "it changes no source",
            _ if parts.test_files.is_empty() => "it adds or changes no test",
            Some(objection) => &objection.text,
            None => "no test that it adds or changes was seen to fail without it",
        };
        Finding {
            output: self.objection.as_ref().and_then(|it| it.output.clone()),
            ..Check::OwnTest.review(format!("nothing shows what the change fixes: {why}"))
        }
    }
}

/// The one of `findings` that holds a change back the most, if any does.
fn worst(findings: Vec<Finding>) -> Option<Finding> {
    let objections = findings.into_iter();
    let objections = objections.filter(|it| it.verdict() != Verdict::Proven);
    objections.max_by_key(Finding::verdict)
}

/// The rejection of a change with which the tests `failing` fail in `run`.
fn rejection(run: &TestRun, failing: &[TestId]) -> Finding {
    let failures = failures_with_cause(run, &failing.iter().collect::<Vec<_>>());
    Check::Green
        .rejected(format!("with the fix, these fail: {failures}"))
        .showing(&run.output)
}

/// Whether something that fails or does not load `without` a change works `with` it.
fn is_better(with: &TestRun, without: &TestRun) -> bool {
    let turned_green = with.passes().any(|test| !without.passed(test));
    !without.is_green() && (turned_green || with.is_green())
}

/// Lets the exam stand in for a test that the change lacks, if the change passes the reported
/// example, or some related input where the exam has no such example. Those cases all fail at base.
/// Returns whether it does.
pub(super) fn replace_by_exam(grade: &Grade, findings: &mut Vec<Finding>) -> bool {
    let reported = grade.score(CaseKind::Reported);
    let cured = reported.passed + grade.score(CaseKind::Variant).passed;
    let is_doubt = |it: &&mut Finding| it.check == Check::OwnTest && it.weight == Weight::Review;
    let doubt = findings.iter_mut().find(is_doubt);
    let Some(doubt) = doubt.filter(|_| cured > 0 && reported.passed == reported.of) else {
        return false;
    };
    doubt.weight = Weight::Note;
    doubt.text = doubt.text.replacen("nothing", "only the exam", 1);
    let tests = text::count(cured, "independent test");
    let (fail, pass) = match cured {
        1 => ("fails", "it passes"),
        _ => ("fail", "they pass"),
    };
    findings.splice(
        0..0,
        [
            Check::Red.passed(format!("without the fix, {tests} {fail}")),
            Check::Green.passed(format!("with the fix, {pass}")),
        ],
    );
    true
}
