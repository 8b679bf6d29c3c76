//! Running a fix's test without and with the fix, until the difference can be trusted.

use std::cell::RefCell;
use std::time::Duration;

use super::first_runs::{self, FirstRun};
use super::repeat_policy::{PASSES_OF_A_GUESS, Repeats, passes_before_giving_up};
use super::repetition::Repetition;
use super::split::TestPlace;
use super::test_outcome::{self, Red};
use super::{Claim, test_command};
use crate::ecosystem::Language;
use crate::model::testing::{Ended, TestId, TestResult, TestRun};
use crate::model::{Check, CommitId, Finding, RepoPath, Result, text};
use crate::runner::ending_with_cause;
use crate::testbed::TestWorktree;

/// What the runs of a fix's own test have shown so far.
#[must_use]
pub(super) struct OwnTest {
    pub findings: Vec<Finding>,
    /// Whether the test has yet to pass for the second time, in [`last_green`].
    pub needs_last_green: bool,
}

impl OwnTest {
    /// A result that leaves nothing to run.
    pub fn finished(findings: Vec<Finding>) -> Self {
        Self {
            findings,
            needs_last_green: false,
        }
    }
}

/// One fix's red and green check, while it is being made.
struct RedGreenCheck<'a, 'b> {
    worktree: &'a mut TestWorktree<'b>,
    /// A second tree, for the runs without the fix.
    red_tree: Option<TestWorktree<'b>>,
    /// How long the first run with the fix took, once it has ended by itself.
    green_time: Option<Duration>,
    claim: &'a Claim<'a>,
    /// Whether the test command is the user's own reproducer.
    is_repro: bool,
    findings: Vec<Finding>,
    needs_last_green: bool,
}

/// A run without the fix in which the test failed because of the bug.
struct ShownFailure {
    /// The tests that failed, and that pass with the fix. It is empty where exit codes decide.
    tests: Vec<TestId>,
    run: TestRun,
}

/// Checks that the fix's own test fails without the fix ("red") and passes with it ("green").
///
/// It also stores in `claim` which tests turned green, how long they take, and what they printed
/// when they failed.
pub(super) fn check(worktree: &mut TestWorktree, claim: &mut Claim) -> Result<OwnTest> {
    let red_tree = worktree.second_tree();
    let does_two_things =
        !worktree.plan.build.is_empty() || worktree.testbed.may_test_side_by_side();
    claim.own_test_overlapped |= red_tree.is_some() && does_two_things;
    let mut check = RedGreenCheck {
        worktree,
        red_tree,
        green_time: None,
        claim,
        is_repro: super::repro::is_test_command(claim.prover.testbed, claim),
        findings: Vec::new(),
        needs_last_green: false,
    };
    let shown = check.run()?;
    let RedGreenCheck {
        findings,
        needs_last_green,
        green_time,
        red_tree,
        ..
    } = check;
    drop(red_tree);
    claim.candidate.test_time = green_time;
    claim.candidate.cures_hang = shown
        .as_ref()
        .is_some_and(|failure| timed_out(&failure.run));
    claim.red_output = shown.as_ref().map(|failure| all_output(&failure.run));
    claim.candidate.tests = shown.map(|failure| failure.tests).unwrap_or_default();
    Ok(OwnTest {
        findings,
        needs_last_green,
    })
}

/// Makes the second run with the fix, which [`check`] leaves out for a steady failure. It can only
/// hold the fix back, so it may run beside the suite.
pub(super) fn last_green(worktree: &mut TestWorktree, claim: &Claim) -> Result<Finding> {
    let fix = &claim.candidate;
    let repetition = Repetition {
        name: "the test",
        command: &fix.test_command,
        without_fix: claim.commit_without_fix(),
        with_fix: &fix.commit,
        usual_time: fix.test_time,
        is_red: &|run| !run.shows_passing(&fix.tests),
        is_green: &|run| run.shows_passing(&fix.tests),
    };
    repetition.run(worktree, None, Repeats::BEFORE_LAST_GREEN)
}

fn timed_out(run: &TestRun) -> bool {
    matches!(run.ended, Ended::TimedOut(_))
}

impl<'b> RedGreenCheck<'_, 'b> {
    /// Makes the check step by step, and stops at the first step that does not hold. Returns the
    /// failure that the fix cures, if one was shown.
    fn run(&mut self) -> Result<Option<ShownFailure>> {
        let claim = self.claim;
        let (green, early_red) = first_runs::start(self.worktree, self.red_tree.as_mut(), claim)?;
        if timed_out(&green.run) && green.broken_build.is_none() && !claim.has_stale_build {
            // Red could not excuse this, and would hang for as long.
            let why = format!("with the fix, the test {}", ending_with_cause(&green.run));
            self.findings
                .push(Check::Green.rejected(why).showing(&green.run.output));
            return Ok(None);
        }
        self.green_time = green.test_time();
        let red = match early_red {
            Some(red) => red,
            None => {
                let config = &claim.prover.testbed.config;
                let limit = config.test_hang_limit(self.green_time).into();
                FirstRun::red(self.tree_for(claim.commit_without_fix()), claim, limit)?
            }
        };
        if timed_out(&red.run) {
            // Red's tree may only have had more to compile. Green's is known to be warm.
            self.red_tree = None;
        }
        if let Some(objection) = self.objection_to_green(&red, &green)? {
            self.findings.push(objection);
            return Ok(None);
        }
        self.findings
            .extend(test_command::judge_edits(claim, &red.edits, &green.edits));
        if let Some(objection) = self.objection_to_red_build(&red, &green) {
            self.findings.push(objection);
            return Ok(None);
        }
        let Some((first, red_runs)) = self.look_for_failure(red.run, &green.run)? else {
            return Ok(None);
        };
        let (repeated, failure) = self.repeat(&green.run, first, red_runs)?;
        self.add_passed_findings(&failure, &green.run);
        self.needs_last_green = repeated.is_none();
        self.findings.extend(repeated);
        // An agent did not choose the reproducer, or the test of a given change.
        if !self.is_repro && !claim.is_given {
            let tree = self.red_tree.as_mut().unwrap_or(self.worktree);
            let about_command =
                test_command::check_that_it_runs_test(tree, claim, &green, &failure.tests)?;
            self.findings.extend(about_command);
        }
        Ok(Some(failure))
    }

    /// Returns a finding if the fix breaks the build, or if its test does not pass with it.
    fn objection_to_green(&mut self, red: &FirstRun, green: &FirstRun) -> Result<Option<Finding>> {
        if let Some(output) = &green.broken_build
            && red.broken_build.is_none()
        {
            return Ok(Some(
                Check::Build
                    .rejected("the fix breaks the build")
                    .showing(output),
            ));
        }
        let test_name = &self.claim.report.test_name;
        let Some(why) = test_outcome::why_not_green(&green.run, &red.run, test_name) else {
            return Ok(None);
        };
        let finding = self.judge_failure_with_fix(why, &red.run, &green.run)?;
        Ok(Some(finding.showing(&green.run.output)))
    }

    /// Returns a finding if the new test does not even build without the fix, unless that build
    /// error is the reported bug. Such a test shows only that the fix adds a name.
    fn objection_to_red_build(&self, red: &FirstRun, green: &FirstRun) -> Option<Finding> {
        let output = red.broken_build.as_ref()?;
        let is_the_bug =
            self.is_repro || test_outcome::is_in_bug_report(&self.claim.prover.bug, output);
        let why = "without the fix the build fails, and the bug report does not hold that error";
        (green.broken_build.is_none() && !is_the_bug)
            .then(|| Check::Red.rejected(why).showing(output))
    }

    /// Reads the first `red` run, and repeats it for as long as it passes, since the failure may
    /// come and go. Returns the failure, and how many runs it took to see it. If no sound failure
    /// shows, it adds findings that say so and returns `None`.
    fn look_for_failure(
        &mut self,
        mut red: TestRun,
        green: &TestRun,
    ) -> Result<Option<(ShownFailure, usize)>> {
        let mut outcome = self.read_red_run(&red, green);
        if !matches!(outcome, Red::Failed(_))
            && let Some(why) = self.why_red_may_not_show()
        {
            let doubt = format!("the test was not seen to fail without the fix, {why}");
            self.findings.push(Check::Red.review(doubt));
            self.findings
                .push(Check::Green.passed("with the fix, the test passes"));
            return Ok(None);
        }
        let mut run_count = 1;
        let patience = match self.claim {
            // Nobody has said that this command fails, and others are yet to be tried.
            Claim {
                is_given: true,
                flaky: false,
                ..
            } => PASSES_OF_A_GUESS,
            claim => passes_before_giving_up(claim.flaky),
        };
        while outcome == Red::Passed && run_count < patience {
            red = self.run_test(self.claim.commit_without_fix(), "red")?;
            outcome = self.read_red_run(&red, green);
            run_count += 1;
        }
        let objections = match outcome {
            Red::Failed(tests) => return Ok(Some((ShownFailure { tests, run: red }, run_count))),
            Red::Passed => self.judge_test_that_never_fails(green, run_count)?,
            Red::Unsound(why) => {
                let why = format!("without the fix, {why}");
                vec![Check::Red.rejected(why).showing(&red.output)]
            }
        };
        self.findings.extend(objections);
        Ok(None)
    }

    /// Records that the test was seen to fail without the fix and to pass with it.
    fn add_passed_findings(&mut self, failure: &ShownFailure, green: &TestRun) {
        let what = if failure.tests.is_empty() {
            format!("`{}`", self.claim.candidate.test_command)
        } else {
            text::short_list(&failure.tests)
        };
        let are_several = failure.tests.len() > 1;
        let fails = if are_several { "fail" } else { "fails" };
        let passes = if are_several {
            "they pass"
        } else {
            "it passes"
        };
        let mut red = format!("without the fix, {what} {fails}");
        if timed_out(&failure.run) {
            let with_fix = text::duration(green.took);
            red += &format!(
                ": it {}, and takes {with_fix} with the fix",
                failure.run.ended
            );
        }
        let red = Check::Red.passed(red);
        self.findings.push(red.showing(&failure.run.output));
        self.findings
            .push(Check::Green.passed(format!("with the fix, {passes}")));
    }

    /// The tree in which `commit` is tested. Green's stays at the fix, if red has its own.
    fn tree_for(&mut self, commit: &CommitId) -> &mut TestWorktree<'b> {
        match &mut self.red_tree {
            Some(red_tree) if *commit != self.claim.candidate.commit => red_tree,
            _ => self.worktree,
        }
    }

    /// Runs the fix's test command at `commit`. Green's time limits every run after it.
    fn run_test(&mut self, commit: &CommitId, stage: &str) -> Result<TestRun> {
        let command = &self.claim.candidate.test_command;
        let usual = self.green_time;
        self.tree_for(commit)
            .run_test_timed(commit, stage, command, usual)
    }

    /// Decides whether `red` failed because of the bug.
    fn read_red_run(&self, red: &TestRun, green: &TestRun) -> Red {
        read_red_run(red, green, &self.claim.prover.bug, self.is_repro)
    }

    /// Judges a test command that fails with the fix, for the reason `why`. That rejects the fix,
    /// unless the failure may be due to an outdated build or to another test in the same file.
    fn judge_failure_with_fix(
        &mut self,
        why: String,
        red: &TestRun,
        green: &TestRun,
    ) -> Result<Finding> {
        if self.claim.has_stale_build {
            return Ok(
                Check::Green.review(format!("{why}, perhaps because the fix was not compiled"))
            );
        }
        let testbed = self.worktree.testbed;
        let is_old_file = testbed.project.has(&self.claim.report.test_file);
        if is_old_file && !self.is_repro && test_outcome::fails_less(red, green) {
            let at_base = self.run_test(&testbed.base, "test at base")?;
            if !at_base.ended.success() {
                return Ok(Check::Green.review(format!(
                    "{why}; it fails at base too and its runner gives no result for each test, so \
                     pdebug cannot tell whether the fix's own test passes; a command that runs \
                     only that test would show it"
                )));
            }
        }
        Ok(Check::Green.rejected(why))
    }

    /// Judges a test that passed in all `red_runs` runs without the fix. That rejects the fix,
    /// unless the test fails once the fix's data files are added: its new input may be in one of
    /// those.
    fn judge_test_that_never_fails(
        &mut self,
        green: &TestRun,
        red_runs: usize,
    ) -> Result<Vec<Finding>> {
        let git = &self.worktree.testbed.repo.git;
        let changes = git.changes(
            self.claim.commit_without_fix(),
            &self.claim.candidate.commit,
        )?;
        let (code, data): (Vec<_>, Vec<_>) = changes
            .into_iter()
            .partition(|change| Language::of_file(change.path.as_str()).is_some());
        if !code.is_empty() && !data.is_empty() {
            let with_data = git.commit_changes(
                self.claim.commit_without_fix(),
                &data,
                "Test part with data",
            )?;
            let run = self.run_test(&with_data, "red, with the data files")?;
            if matches!(self.read_red_run(&run, green), Red::Failed(_)) {
                let files = text::short_list(data.iter().map(|change| &change.path));
                let doubt = format!(
                    "without the fix, the test fails only with the change to {files}, and pdebug \
                     cannot tell whether that is test data or part of the fix"
                );
                return Ok(vec![
                    Check::Red.review(doubt).showing(&run.output),
                    Check::Green.passed("with the fix, the test passes"),
                ]);
            }
        }
        Ok(vec![Check::Red.rejected(format!(
            "the test passes without the fix ({red_runs} runs)"
        ))])
    }

    /// Says why even a sound test may not fail without the fix, if there is such a reason. The text
    /// continues a sentence.
    fn why_red_may_not_show(&self) -> Option<String> {
        let Claim { report, parts, .. } = self.claim;
        let holds_test =
            |files: &[RepoPath]| files.iter().any(|file| file.as_str() == report.test_file);
        let is_unsplit = holds_test(&parts.source_files) && !holds_test(&parts.test_files);
        if self.claim.has_stale_build {
            Some("perhaps because the compiled module was not built from that source".into())
        } else if is_unsplit && parts.test_place != TestPlace::Apart && !self.is_repro {
            Some(format!(
                "since pdebug cannot take the test in {} apart from the fix",
                report.test_file
            ))
        } else {
            None
        }
    }

    /// Repeats both sides until the difference can be trusted. So far there has been the `first`
    /// failure in `red_runs` runs without the fix, and the one `green` run with it.
    ///
    /// Returns what the repeats showed, or `None` if only [`last_green`] is left to do. It also
    /// returns the latest failure, since the first may show only that green was in its way.
    fn repeat(
        &mut self,
        green: &TestRun,
        first: ShownFailure,
        red_runs: usize,
    ) -> Result<(Option<Finding>, ShownFailure)> {
        let claim = self.claim;
        let is_repro = self.is_repro;
        let tests = first.tests.clone();
        let latest = RefCell::new(first);
        let is_red = |run: &TestRun| match read_red_run(run, green, &claim.prover.bug, is_repro) {
            Red::Failed(tests) => {
                let run = run.clone();
                latest.replace(ShownFailure { tests, run });
                true
            }
            _ => false,
        };
        let repetition = Repetition {
            name: "the test",
            command: &claim.candidate.test_command,
            without_fix: claim.commit_without_fix(),
            with_fix: &claim.candidate.commit,
            usual_time: self.green_time,
            is_red: &is_red,
            is_green: &|run| run.shows_passing(&tests),
        };
        let so_far = Repeats {
            failures: 1,
            red_runs,
            green_runs: 1,
            passes_in_a_row: 0,
            flaky: claim.flaky,
        };
        let finding =
            repetition.run_all_but_last_green(self.worktree, self.red_tree.as_mut(), so_far)?;
        Ok((finding, latest.into_inner()))
    }
}

/// Decides whether `red` failed because of the bug. If the command is the user's reproducer
/// (`is_repro`), any failure that the fix removes counts.
fn read_red_run(red: &TestRun, green: &TestRun, bug: &str, is_repro: bool) -> Red {
    match test_outcome::red(red, green, bug) {
        Red::Failed(tests) => Red::Failed(tests),
        // The user says that this failure is the bug, whatever its kind.
        _ if is_repro && !red.ended.success() && green.ended.success() => Red::Failed(Vec::new()),
        other => other,
    }
}

/// Everything that a failed run said: each test's error, the load errors and the output.
fn all_output(run: &TestRun) -> String {
    let errors = run.results.values().filter_map(|result| match result {
        TestResult::Failed(error) => Some(error),
        _ => None,
    });
    text::join(errors.chain(&run.load_errors).chain([&run.output]), "\n")
}
