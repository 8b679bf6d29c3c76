//! Running the suite, the build and the linter on both sides of a fix.

use std::sync::Arc;
use std::time::Duration;

use super::baseline::Baseline;
use super::repro::is_script_of;
use super::{Claim, Lab, Stand, suite};
use crate::model::testing::{Ended, TestRun};
use crate::model::verdict::{Candidate, any_rejects};
use crate::model::{Check, CommitId, Finding, RepoPath, Result, Verdict};
use crate::process::Cancel;
use crate::runner::detect::Step;

impl Lab<'_> {
    /// A detected suite ended in time at base, so a fix that makes it hang need not be waited on for an hour.
    fn limit_for(&self, suite: &Step) -> Duration {
        let config = &self.config;
        if suite.detected { config.suite_timeout.min(3 * config.preflight_timeout) } else { config.suite_timeout }
    }

    /// What speaks against `after`, which is `before` with `fixes` on it: their tests must pass, and nothing else be
    /// worse. `label` starts the names of the logs.
    pub fn holds(
        &self,
        label: &str,
        before: &CommitId,
        after: &CommitId,
        fixes: &[&Candidate],
    ) -> Result<Vec<Finding>> {
        let files: Vec<_> = fixes.iter().flat_map(|fix| fix.files.clone()).collect();
        let mut stand = self.stand(None, label, &files, &Cancel::default());
        for fix in fixes {
            if let Err(output) = stand.passes(after, fix)? {
                return Ok(vec![Check::Green.rejected(format!("`{}` fails", fix.test_command)).showing(&output)]);
            }
        }
        let (mut findings, _) = stand.compare(before, after, &files, &files)?;
        findings.retain(|finding| finding.verdict() != Verdict::Proven);
        Ok(findings)
    }
}

impl Stand<'_> {
    /// Whether the build, suite and linter are no worse at `after` than at `before`. `files` is what differs.
    pub(super) fn compare(
        &mut self,
        before: &CommitId,
        after: &CommitId,
        files: &[RepoPath],
        test_files: &[RepoPath],
    ) -> Result<(Vec<Finding>, Vec<Compared>)> {
        let (lab, plan) = (self.lab, self.plan.clone());
        let mut findings = Vec::new();
        let mut suites = Vec::new();
        for step in &plan.suite {
            let baseline = lab.baselines.get(self, before, step)?;
            let too_slow = step.detected && matches!(baseline.run.ended, Ended::TimedOut(_));
            let package = lab.project.packages_of(files).into_iter().find(|it| too_slow && it.suite == *step);
            let Some(part) = package.map(|package| lab.project.narrowed(&package, files)).transpose()?.flatten() else {
                suites.push(baseline);
                continue;
            };
            let ended = baseline.run.ended;
            findings.push(
                Check::Suite
                    .note(format!("the suite {ended} at base, so only `{part}` ran; the full command is `{step}`")),
            );
            suites.push(lab.baselines.get(self, before, &part)?);
        }
        let lints = plan.lint.iter().map(|step| lab.baselines.get(self, before, step)).collect::<Result<Vec<_>>>()?;

        self.go(after)?;
        match self.broken_build.clone() {
            Some(output) => {
                let built = suites.first().map(|baseline| baseline.builds);
                if built.map_or_else(|| self.go(before).map(|()| self.broken_build.is_none()), Ok)? {
                    return Ok((vec![Check::Build.rejected("the fix breaks the build").showing(&output)], Vec::new()));
                }
                findings.push(Check::Build.note("the build fails with and without the fix").showing(&output));
            }
            None => findings.extend((!plan.build.is_empty()).then(|| Check::Build.passed("the build succeeds"))),
        }
        let mut compared = Vec::new();
        for baseline in suites {
            let run = self.run(after, "suite", &baseline.step, lab.limit_for(&baseline.step))?;
            findings.push(suite::compare(&baseline.step.to_string(), &baseline.run, &run, test_files));
            compared.push(Compared { baseline, after: run });
        }
        for (step, baseline) in plan.lint.iter().zip(lints) {
            let run = self.run(after, "lint", step, lab.config.suite_timeout)?;
            findings.push(suite::compare_lint(&step.to_string(), &baseline.run, &run, files));
        }
        Ok((findings, compared))
    }
}

/// One suite's runs on both sides.
pub(super) struct Compared {
    baseline: Arc<Baseline>,
    after: TestRun,
}

/// Adds to `excuses` each doubtful baseline whose failures the fix was allowed to share.
pub(super) fn check(stand: &mut Stand, claim: &Claim, excuses: &mut Vec<Arc<Baseline>>) -> Result<Vec<Finding>> {
    let (lab, fix) = (stand.lab, &claim.candidate);
    let (mut findings, suites) = stand.compare(&lab.base, &fix.commit, &fix.files, &claim.parts.test_files)?;
    if any_rejects(&findings) {
        return Ok(findings);
    }
    let excused = suites.iter().filter(|suite| suite.baseline.doubtful && !suite.after.ended.success());
    excuses.extend(excused.map(|suite| suite.baseline.clone()));
    // Without per-test results, nothing would show that a check was taken out of the script.
    let opaque = suites.iter().filter(|suite| suite.after.runner.is_none()).map(|suite| &suite.baseline.step);
    for step in opaque.chain(&stand.plan.lint) {
        let script = claim.parts.source_files.iter().find(|file| is_script_of(&step.command, file));
        findings.extend(
            script.map(|script| Check::OldTests.review(format!("the fix edits {script}, which `{step}` runs"))),
        );
    }
    let ran_own_test =
        |suite: &Compared| suite.after.runner.is_none() || fix.tests.iter().any(|test| suite.after.passed(test));
    if stand.plan.suite.is_empty() {
        findings.push(Check::Suite.note("no suite was found, so only the fix's own test ran; name one with --suite"));
    } else if !fix.tests.is_empty() && !suites.iter().any(ran_own_test) {
        findings.push(Check::Suite.note("no suite ran the fix's own test, so it may not be run again"));
    }
    if !claim.parts.test_files.is_empty() && !claim.parts.source_files.is_empty() {
        for suite in &suites {
            let step = &suite.baseline.step;
            let restored = stand.run(&claim.parts.source, "old tests", step, lab.limit_for(step))?;
            findings.extend(suite::compare_old_tests(&suite.baseline.run, &suite.after, &restored));
        }
    }
    findings.dedup();
    Ok(findings)
}
