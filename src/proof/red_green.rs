//! Running a fix's test without and with the fix, until the difference can be trusted.

use super::colour::{self, Red};
use super::{Claim, Stand};
use crate::git::Change;
use crate::model::config::FLAKY_PATIENCE;
use crate::model::testing::{TestId, TestRun};
use crate::model::{Check, CommitId, Finding, Result, text};

const SIGNIFICANT: f64 = 0.01;
/// Once red comes and goes, this many runs share each move of the tree.
const BATCH: usize = 5;

/// How many passes in a row show that a failure is not coming back.
pub fn patience(flaky: bool) -> usize {
    if flaky { FLAKY_PATIENCE } else { 10 }
}

struct Trial<'a, 'b> {
    stand: &'a mut Stand<'b>,
    claim: &'a Claim<'a>,
    red_tree: CommitId,
    is_repro: bool,
}

/// The first run on a tree, with what came with it.
struct First {
    run: TestRun,
    broken_build: Option<String>,
    /// The tracked files that the command changed.
    edits: Vec<Change>,
}

pub(super) fn check(stand: &mut Stand, claim: &mut Claim) -> Result<Vec<Finding>> {
    let lab = stand.lab;
    let only_tests = claim.parts.source_files.is_empty();
    let red_tree = if only_tests { lab.base.clone() } else { claim.parts.tests.clone() };
    let is_repro = super::repro::is_the_test(lab, claim);
    let mut findings = Vec::new();
    let tests = Trial { stand, claim, red_tree, is_repro }.run(&mut findings)?;
    claim.candidate.tests = tests;
    Ok(findings)
}

impl Trial<'_, '_> {
    /// Returns the tests that turned green.
    fn run(&mut self, findings: &mut Vec<Finding>) -> Result<Vec<TestId>> {
        let claim = self.claim;
        let red = self.first(&self.red_tree.clone(), "red")?;
        let green = self.first(&claim.candidate.commit, "green")?;
        if let Some(output) = green.broken_build.as_ref().filter(|_| red.broken_build.is_none()) {
            findings.push(Check::Build.rejected("the fix breaks the build").showing(output));
            return Ok(Vec::new());
        }
        if let Some(why) = colour::not_green(&green.run, &red.run, &claim.report.test_name) {
            findings.push(Check::Green.rejected(why).showing(&green.run.output));
            return Ok(Vec::new());
        }
        // The test part may hold a manifest whose lock file is in the source part, and so gets rewritten.
        let is_relocked =
            |edit: &Change| edit.path.as_str().contains("lock") && claim.parts.source_files.contains(&edit.path);
        let red_edits: Vec<_> = red.edits.into_iter().filter(|edit| !is_relocked(edit)).collect();
        findings.extend(judge_edits(&red_edits, &green.edits));

        let mut seen = self.colour(&red.run, &green.run);
        let new_break = red.broken_build.filter(|_| green.broken_build.is_none() && !self.is_repro);
        if let Some(output) = new_break.filter(|output| !colour::reported(&self.stand.lab.bug, output)) {
            let why = "without the fix the build fails, and the bug report does not hold that error";
            findings.push(Check::Red.rejected(why).showing(&output));
            return Ok(Vec::new());
        }
        let (mut red_runs, mut last) = (1, red.run);
        while seen == Red::Passed && red_runs < patience(claim.flaky) {
            last = self.test(&self.red_tree.clone(), "red")?;
            (seen, red_runs) = (self.colour(&last, &green.run), red_runs + 1);
        }
        let tests = match seen {
            Red::Failed(tests) => tests,
            Red::Passed => {
                findings.push(Check::Red.rejected(format!("the test passes without the fix ({red_runs} runs)")));
                return Ok(Vec::new());
            }
            Red::Unsound(why) => {
                findings.push(Check::Red.rejected(format!("without the fix, {why}")).showing(&last.output));
                return Ok(Vec::new());
            }
        };
        let what = if tests.is_empty() { format!("`{}`", claim.candidate.test_command) } else { text::some_of(&tests) };
        let (fails, passes) = if tests.len() > 1 { ("fail", "they pass") } else { ("fails", "it passes") };
        findings.push(Check::Red.passed(format!("without the fix, {what} {fails}")).showing(&last.output));
        findings.push(Check::Green.passed(format!("with the fix, {passes}")));
        findings.push(self.repeat(&green.run, &tests, red_runs)?);
        findings.extend(self.control(&green.run, &tests)?);
        Ok(tests)
    }

    fn test(&mut self, commit: &CommitId, stage: &str) -> Result<TestRun> {
        self.stand.test(commit, stage, &self.claim.candidate.test_command)
    }

    fn first(&mut self, commit: &CommitId, stage: &str) -> Result<First> {
        self.stand.soil();
        self.stand.go(commit)?;
        let built = if self.stand.plan.build.is_empty() { Vec::new() } else { self.stand.tree()?.edits(commit)? };
        let run = self.test(commit, stage)?;
        let mut edits = self.stand.tree()?.edits(commit)?;
        edits.retain(|edit| !built.contains(edit));
        if !edits.is_empty() {
            self.stand.soil();
        }
        Ok(First { run, broken_build: self.stand.broken_build.clone(), edits })
    }

    fn colour(&self, red: &TestRun, green: &TestRun) -> Red {
        match colour::red(red, green, &self.stand.lab.bug) {
            // The user says that this failure is the bug, whatever its kind.
            Red::Failed(tests) => Red::Failed(tests),
            _ if self.is_repro && !red.ended.success() && green.ended.success() => Red::Failed(Vec::new()),
            other => other,
        }
    }

    /// Goes on from one failure in `red_runs`, and one green run.
    fn repeat(&mut self, green: &TestRun, tests: &[TestId], mut red_runs: usize) -> Result<Finding> {
        let (mut failures, mut green_runs, mut streak) = (1, 1, 0);
        loop {
            let steady = failures == red_runs && !self.claim.flaky;
            let chance = colour::chance(failures, red_runs, green_runs);
            let tally =
                format!("failed {failures} of {red_runs} runs without the fix, and none of {green_runs} with it");
            if steady && green_runs >= 2 {
                return Ok(Check::Repeat.passed(tally));
            } else if chance < SIGNIFICANT {
                return Ok(Check::Repeat.passed(format!("{tally} (p = {chance:.4})")));
            } else if streak >= patience(self.claim.flaky) {
                return Ok(Check::Red.review(format!("the test stopped failing by itself: it {tally}")));
            }
            let batch = if steady { 1 } else { BATCH };
            for _ in 0..batch {
                let red = self.test(&self.red_tree.clone(), "red")?;
                let failed = matches!(self.colour(&red, green), Red::Failed(_));
                (failures, red_runs, streak) =
                    (failures + usize::from(failed), red_runs + 1, if failed { 0 } else { streak + 1 });
            }
            // As many green runs as red ones, so that the fix is not credited with a rare failure's absence.
            while green_runs < red_runs {
                let run = self.test(&self.claim.candidate.commit, "green")?;
                green_runs += 1;
                if !run.shows_passing(tests) {
                    let why = format!("with the fix, the test passes only sometimes: run {green_runs} failed");
                    return Ok(Check::Repeat.review(why).showing(&run.output));
                }
            }
        }
    }

    /// Where the runner's word is not enough, shows that the command depends on the test file.
    fn control(&mut self, green: &TestRun, tests: &[TestId]) -> Result<Vec<Finding>> {
        // Any script can print TAP.
        if self.is_repro || green.runner.is_some_and(|runner| runner != "TAP") {
            return Ok(Vec::new());
        }
        let (claim, git) = (self.claim, &self.stand.lab.repo.git);
        let unknown =
            green.runner.is_none().then(|| Check::Command.note("the test runner is not known, so exit codes decided"));
        let test_file = claim.report.path(&claim.report.test_file).ok();
        let Some(test_file) = test_file.filter(|file| !claim.parts.source_files.contains(file)) else {
            let why = "the command is not the user's reproducer, and the report names no test file apart from the fix";
            return Ok(vec![Check::Command.review(why)]);
        };
        let without = git.commit_changes(&claim.candidate.commit, &[Change::removing(&test_file)], "Control")?;
        let verdict = match self.test(&without, "control")?.shows_passing(tests) {
            true => Check::Command
                .review(format!("the command passes with {test_file} deleted, so it does not run that test")),
            false => Check::Command.passed(format!("the command fails with {test_file} deleted")),
        };
        Ok(unknown.into_iter().chain([verdict]).collect())
    }
}

/// A file that the command changes alike on both trees, such as a lock file, is no part of the difference.
fn judge_edits(red: &[Change], green: &[Change]) -> Option<Finding> {
    let alike =
        |edit: &&Change, others: &[Change]| others.iter().any(|other| other.path == edit.path && other.new == edit.new);
    let one_sided = red.iter().filter(|edit| !alike(edit, green)).chain(green.iter().filter(|edit| !alike(edit, red)));
    let one_sided: std::collections::BTreeSet<_> = one_sided.map(|edit| &edit.path).collect();
    if !one_sided.is_empty() {
        return Some(
            Check::Command.rejected(format!("the test command changes tracked files: {}", text::some_of(one_sided))),
        );
    }
    let paths = text::some_of(green.iter().map(|edit| &edit.path));
    (!green.is_empty())
        .then(|| Check::Command.note(format!("the test command rewrites {paths} on both trees; it was restored")))
}
