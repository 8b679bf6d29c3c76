//! Running the suite, the build and the linter on both sides of a fix. The earlier side, the baseline, is cached.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Claim, Lab, Stand, suite};
use crate::git::Change;
use crate::model::testing::{Ended, TestRun};
use crate::model::verdict::{Candidate, any_rejects};
use crate::model::{Check, CommitId, Finding, RepoPath, Result, Verdict, locked};
use crate::process::Cancel;
use crate::runner::detect::Step;

type Slot = Arc<Mutex<Option<Arc<Baseline>>>>;

#[derive(Default)]
pub struct Baselines(Mutex<HashMap<(CommitId, Step), Slot>>);

struct Baseline {
    run: TestRun,
    builds: bool,
    /// What the run left in the tree.
    litter: Vec<Change>,
    /// It has failures, and something else was executing, which may have caused them.
    doubtful: bool,
}

/// The files that building and running the suite leave behind.
#[derive(Default)]
pub struct Litter(Vec<Change>);

impl Litter {
    pub fn covers(&self, change: &Change) -> bool {
        self.0.iter().any(|left| left.path == change.path && (change.old.is_none() || left.new == change.new))
    }
}

impl Baselines {
    /// Whoever asks first runs it, and the others wait.
    fn get(&self, stand: &mut Stand, commit: &CommitId, step: &Step) -> Result<Arc<Baseline>> {
        let slot = locked(&self.0).entry((commit.clone(), step.clone())).or_default().clone();
        let mut slot = locked(&slot);
        if let Some(baseline) = &*slot {
            return Ok(baseline.clone());
        }
        let lab = stand.lab;
        let limit = if step.detected { lab.config.preflight_timeout } else { lab.config.suite_timeout };
        let (crowded, turns) = lab.traffic.observe();
        let run = stand.run(commit, "baseline", step, limit.min(lab.config.suite_timeout))?;
        let overlapped = crowded || lab.traffic.observe().1 != turns;
        let doubtful = overlapped && !run.ended.success() && !run.ended.abrupt() && stand.plan.suite.contains(step);
        let baseline = Baseline {
            run,
            builds: stand.broken_build.is_none(),
            litter: stand.tree()?.changes_since(commit)?,
            doubtful,
        };
        Ok(slot.insert(Arc::new(baseline)).clone())
    }

    pub(super) fn litter(&self, stand: &mut Stand) -> Result<Litter> {
        let mut litter = Litter::default();
        for step in stand.plan.suite.clone() {
            litter.0.extend_from_slice(&self.get(stand, &stand.lab.base, &step)?.litter);
        }
        Ok(litter)
    }

    fn doubtful(&self) -> Vec<((CommitId, Step), Slot)> {
        let slots = locked(&self.0).clone().into_iter();
        slots.filter(|(_, slot)| slot.try_lock().is_ok_and(|it| it.as_ref().is_some_and(|it| it.doubtful))).collect()
    }

    pub(super) fn in_doubt(&self) -> bool {
        !self.doubtful().is_empty()
    }

    /// Runs the doubtful baselines again, for a caller who is alone. Returns whether a failure has gone.
    pub(super) fn repeat_doubtful(&self, stand: &mut Stand) -> Result<bool> {
        let mut changed = false;
        for ((commit, step), slot) in self.doubtful() {
            let Some(first) = locked(&slot).take() else { continue };
            stand.soil();
            let second = self.get(stand, &commit, &step)?;
            changed |= second.run.ended.success() || second.run.passes().any(|test| !first.run.passed(test));
        }
        Ok(changed)
    }
}

impl Lab<'_> {
    /// A detected suite ended in time at base, so a fix that makes it hang need not be waited on for an hour.
    fn limit_for(&self, suite: &Step) -> Duration {
        let config = &self.config;
        if suite.detected { config.suite_timeout.min(3 * config.preflight_timeout) } else { config.suite_timeout }
    }

    /// Runs the baseline ahead of need, beside the agents.
    pub fn warm_up(&self, cancel: &Cancel) -> Result<()> {
        let mut stand = self.stand(None, "base", &[], cancel);
        // With no hint of which package a fix will change, the wrong one's suite would only be in the way.
        if stand.plan.suite.iter().filter(|step| step.detected).count() > 1 {
            return Ok(());
        }
        let _turn = self.traffic.enter();
        self.baselines.litter(&mut stand).map(drop)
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
    fn compare(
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
            if !step.detected || !matches!(baseline.run.ended, Ended::TimedOut(_)) {
                suites.push((step.clone(), baseline));
                continue;
            }
            let package = lab.project.packages_of(files).into_iter().find(|package| package.suite == *step);
            let narrowed = package.map(|package| lab.project.narrowed(&package, files)).transpose()?.flatten();
            let instead = narrowed
                .as_ref()
                .map_or("no test is near the change, so none of it ran".into(), |part| format!("only `{part}` ran"));
            findings.push(
                Check::Suite.note(format!(
                    "the suite {} at base, so {instead}; the full command is `{step}`",
                    baseline.run.ended
                )),
            );
            if let Some(part) = narrowed {
                suites.push((part.clone(), lab.baselines.get(self, before, &part)?));
            }
        }
        let lints = plan.lint.iter().map(|step| lab.baselines.get(self, before, step)).collect::<Result<Vec<_>>>()?;

        self.go(after)?;
        match self.broken_build.clone() {
            Some(output) => {
                let built = suites.first().map(|(_, baseline)| baseline.builds);
                if built.map_or_else(|| self.go(before).map(|()| self.broken_build.is_none()), Ok)? {
                    return Ok((vec![Check::Build.rejected("the fix breaks the build").showing(&output)], Vec::new()));
                }
                findings.push(Check::Build.note("the build fails with and without the fix").showing(&output));
            }
            None => findings.extend((!plan.build.is_empty()).then(|| Check::Build.passed("the build succeeds"))),
        }
        let mut compared = Vec::new();
        for (step, baseline) in suites {
            let run = self.run(after, "suite", &step, lab.limit_for(&step))?;
            findings.push(suite::compare(&step.to_string(), &baseline.run, &run, test_files));
            compared.push(Compared { step, baseline, after: run });
        }
        for (step, baseline) in plan.lint.iter().zip(lints) {
            let run = self.run(after, "lint", step, lab.config.suite_timeout)?;
            findings.push(suite::compare_lint(&step.to_string(), &baseline.run, &run, files));
        }
        Ok((findings, compared))
    }
}

/// One suite's runs on both sides.
struct Compared {
    step: Step,
    baseline: Arc<Baseline>,
    after: TestRun,
}

pub(super) fn check(stand: &mut Stand, claim: &Claim) -> Result<Vec<Finding>> {
    let (lab, fix) = (stand.lab, &claim.candidate);
    let (mut findings, suites) = stand.compare(&lab.base, &fix.commit, &fix.files, &claim.parts.test_files)?;
    if any_rejects(&findings) {
        return Ok(findings);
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
            let restored = stand.run(&claim.parts.source, "old tests", &suite.step, lab.limit_for(&suite.step))?;
            findings.extend(suite::compare_old_tests(&suite.baseline.run, &suite.after, &restored));
        }
    }
    findings.dedup();
    Ok(findings)
}
