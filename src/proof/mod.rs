//! Proving a fix: checking for ourselves what an investigator's report claims, and giving a
//! verdict. Nothing that an agent says is taken on trust.

mod baseline;
mod browser;
pub mod candidate;
pub mod citations;
mod companions;
mod dependents;
pub mod exam;
mod first_runs;
mod hangs;
mod hooks;
pub mod inspection;
mod message;
mod missing_files;
mod needed;
mod observations;
mod old_tests;
mod own_tests;
mod prover;
mod red_green;
mod regression;
mod repeat_policy;
mod repetition;
mod replay;
mod reported_error;
mod repro;
mod retry;
mod same_change;
mod spare_hunks;
mod split;
mod suite;
mod suite_reach;
mod suite_stage;
mod suspicions;
mod test_command;
mod test_modules;
mod test_outcome;
mod unchecked;

pub use message::message_to_land;
pub use prover::Prover;
pub use repro::{reproduce, run_reproducer};
pub use same_change::SourceChange;
pub use split::Parts;

use std::time::Duration;

use self::candidate::Built;
use self::message::Message;
use self::replay::Start;
use crate::git::Author;
use crate::model::evidence::Triage;
use crate::model::exam::Exam;
use crate::model::investigation::Investigation;
use crate::model::verdict::{Candidate, Proof, any_rejects};
use crate::model::{Check, CommitId, Finding, RepoPath, Report, Result};
use crate::process::{Cancel, side_by_side};
use crate::testbed::{TestWorktree, Testbed};

/// A fix that is being proved, with its report and what the checks have learned of it so far.
struct Claim<'a> {
    prover: &'a Prover<'a>,
    report: &'a Report,
    candidate: Candidate,
    parts: Parts,
    /// Whether the failure comes and goes, so that the test must be repeated many times.
    flaky: bool,
    /// The files that the project's `pre-commit` hook added to the fix.
    staged_by_hook: Vec<RepoPath>,
    /// Whether the tests load a compiled module that was built before the fix, and so may not see
    /// the fix.
    has_stale_build: bool,
    /// What the fix's test printed when it failed without the fix.
    red_output: Option<String>,
    /// Whether its own test was built or run while this proof did something else.
    own_test_overlapped: bool,
    /// Whether other tests of this fix ran while its suite did.
    ran_beside_suite: bool,
    /// How long the user's reproducer took with the fix.
    repro_time: Option<Duration>,
    /// Whether it is a change that was given to `verify`, for which pdebug must find the test.
    is_given: bool,
    /// The suites' runs without and with the fix, once the checks have passed them.
    suites: Vec<regression::SuiteRuns>,
}

impl<'a> Claim<'a> {
    /// A claim of which no check has learned anything yet.
    fn new(prover: &'a Prover<'a>, report: &'a Report, candidate: Candidate, parts: Parts) -> Self {
        Self {
            prover,
            report,
            parts,
            candidate,
            flaky: prover.testbed.config.flaky,
            staged_by_hook: Vec::new(),
            has_stale_build: false,
            red_output: None,
            own_test_overlapped: false,
            ran_beside_suite: false,
            repro_time: None,
            is_given: false,
            suites: Vec::new(),
        }
    }

    /// Whether the suite and the checks after it need nothing that the record does not keep.
    fn can_be_finished_later(&self) -> bool {
        !self.is_given && self.staged_by_hook.is_empty() && !self.has_stale_build
    }

    /// The commit at which the fix's test must fail: base with the fix's test part. If the fix
    /// changes only tests, it is base itself.
    fn commit_without_fix(&self) -> &CommitId {
        if self.parts.source_files.is_empty() {
            &self.prover.testbed.base
        } else {
            &self.parts.tests
        }
    }
}

/// What a proof takes from the rest of the run.
pub struct ProofInputs<'a> {
    /// What pdebug read in the bug report.
    pub triage: Triage,
    /// Waits for the exam. It gives `None` if the run has no examiner.
    pub exam: &'a dyn Fn() -> Result<Option<Exam>>,
    /// Says whether a slow suite may be left for [`finish`], since a rival may make it needless.
    pub may_put_off_suite: &'a dyn Fn() -> bool,
    pub cancel: &'a Cancel,
}

/// Checks the fix of an investigation whose report claims success, and returns all the findings. A
/// bad fix is not an error: only a fault of pdebug's own environment is.
pub fn prove(
    prover: &Prover,
    investigation: &Investigation,
    inputs: &ProofInputs,
) -> Result<Proof> {
    make_proof(prover, investigation, || {
        judge(prover, investigation, inputs)
    })
}

/// Makes the checks that [`prove`] put off, and returns the whole proof.
pub fn finish(prover: &Prover, investigation: &Investigation) -> Result<Proof> {
    make_proof(prover, investigation, || judge_rest(prover, investigation))
}

/// Returns the proof that `checks` make, unless the environment broke meanwhile.
fn make_proof(
    prover: &Prover,
    investigation: &Investigation,
    checks: impl FnOnce() -> Result<Proof>,
) -> Result<Proof> {
    let proof = hangs::while_watching(prover, investigation, checks);
    // Whatever failed in broken surroundings says nothing about the fix.
    prover.testbed.workspace.check_environment().and(proof)
}

/// Makes the candidate and puts it through the checks, cheapest first, until one rejects it.
fn judge(prover: &Prover, it: &Investigation, inputs: &ProofInputs) -> Result<Proof> {
    let cancel = inputs.cancel;
    let (Some(report), Some(handed_in)) = (it.report(), &it.handed_in) else {
        return Ok(Proof::default());
    };
    let testbed = prover.testbed;
    let permit = testbed.gate.enter();
    let mut candidate = match candidate::build(prover, it, report, &handed_in.work, cancel)? {
        Built::Candidate(candidate) => candidate,
        Built::Refused(refusal) => return Ok(Proof::refused(Check::Commit.rejected(refusal))),
    };
    let files = candidate.files.clone();
    let new_worktree = || testbed.worktree(Some(it.id), &it.id.to_string(), &files, cancel);
    let mut findings = inspect(testbed, it, report, &candidate)?;
    let mut staged_by_hook = Vec::new();
    // pdebug does not commit a given change, so the project's commit hooks have no say in it.
    if !any_rejects(&findings) && !it.is_given {
        let before = candidate.commit.clone();
        let hook = hooks::pre_commit(&mut new_worktree(), &mut candidate)?;
        if candidate.commit != before {
            findings = inspect(testbed, it, report, &candidate)?;
        }
        findings.extend(hook.findings);
        staged_by_hook = hook.staged;
    }
    if any_rejects(&findings) {
        return Ok(Proof {
            candidate: Some(candidate),
            findings,
            ..Proof::default()
        });
    }
    let parts = Parts::of(&testbed.repo.git, &testbed.base, &candidate.commit, report)?;
    let mut report = report.clone();
    if it.is_given {
        let test_files = own_tests::runnable_files(&parts, &candidate.deleted);
        report.test_file = test_files
            .first()
            .map(RepoPath::to_string)
            .unwrap_or_default();
    }
    let report = &report;
    let stale_build = inspection::inspect_build(&mut new_worktree(), &parts)?;
    let mut claim = Claim {
        staged_by_hook,
        has_stale_build: stale_build.is_some(),
        is_given: it.is_given,
        ..Claim::new(prover, report, candidate, parts.clone())
    };
    findings.extend(
        stale_build
            .into_iter()
            .chain(inspection::inspect_parts(testbed, &claim)),
    );
    let start = Start::OwnTest(inputs.may_put_off_suite);
    let (suspicions, replayed) = side_by_side(
        || suspicions::check(testbed, report, &parts),
        || replay::check(&new_worktree, &mut claim, start, permit),
    );
    findings.extend(replayed?);
    let mut grade = None;
    if !any_rejects(&findings) {
        findings.extend(suspicions?);
        findings.extend(reported_error::check(&claim, &inputs.triage));
        if let Some(exam) = (inputs.exam)()? {
            grade = exam::grade(&claim, it, &exam, &mut findings, cancel)?;
            if let Some(grade) = &grade
                && own_tests::replace_by_exam(grade, &mut findings)
            {
                let _permit = testbed.gate.enter();
                let passes = |worktree: &mut TestWorktree, commit: &CommitId| {
                    exam::passes_as_much(worktree, &claim, commit, &exam, grade)
                };
                let suites = &claim.suites;
                findings.extend(needed::check_by(
                    &mut new_worktree(),
                    &claim,
                    suites,
                    &passes,
                )?);
            }
        }
    }
    let mut proof = Proof {
        test_is_reproducer: repro::is_test_command(testbed, &claim),
        candidate: Some(claim.candidate),
        findings,
        grade,
    };
    if !it.is_given {
        add_commit_message(&mut new_worktree(), it, report, &mut proof)?;
    }
    Ok(proof)
}

/// Puts a fix through the suite and the checks after it, whose findings take the place of the one
/// that says that they were put off.
fn judge_rest(prover: &Prover, it: &Investigation) -> Result<Proof> {
    let mut proof = it.proof.clone().unwrap_or_default();
    let place = proof
        .findings
        .iter()
        .position(|it| it.check == Check::PutOff);
    let (Some(report), Some(candidate), Some(place)) = (it.report(), it.candidate(), place) else {
        return Ok(proof);
    };
    let testbed = prover.testbed;
    let cancel = Cancel::default();
    let new_worktree =
        || testbed.worktree(Some(it.id), &it.id.to_string(), &candidate.files, &cancel);
    let parts = Parts::of(&testbed.repo.git, &testbed.base, &candidate.commit, report)?;
    let mut claim = Claim::new(prover, report, candidate.clone(), parts);
    let start = Start::Suite(Vec::new());
    let rest = replay::check(&new_worktree, &mut claim, start, testbed.gate.enter())?;
    proof.findings.splice(place..=place, rest);
    add_commit_message(&mut new_worktree(), it, report, &mut proof)?;
    Ok(proof)
}

/// Gives the candidate its commit message, as the project's hooks leave it.
fn add_commit_message(
    worktree: &mut TestWorktree,
    investigation: &Investigation,
    report: &Report,
    proof: &mut Proof,
) -> Result<()> {
    let testbed = worktree.testbed;
    let git = &testbed.repo.git;
    let run_name = testbed
        .session
        .map(|session| session.record.name())
        .unwrap_or_default();
    let message = Message::new(report, proof, &format!("{run_name} {}", investigation.id));
    let template = testbed.config.commit_template.as_deref();
    let mut message = message.fill_template(template, &testbed.branch()?.unwrap_or_default());
    let Some(candidate) = &mut proof.candidate else {
        return Ok(());
    };
    if !any_rejects(&proof.findings) {
        let mut findings = hooks::commit_message(worktree, &candidate.commit, &mut message)?;
        // The hooks have seen an earlier message, if the suite was put off.
        findings.retain(|finding| !proof.findings.contains(finding));
        proof.findings.extend(findings);
    }
    let tree = git.tree_of(&candidate.commit)?;
    candidate.commit = git.commit(&tree, &testbed.base, &message, Author::Pdebug)?;
    Ok(())
}

/// Makes the checks that only read the candidate and its report, and run nothing.
fn inspect(
    testbed: &Testbed,
    investigation: &Investigation,
    report: &Report,
    candidate: &Candidate,
) -> Result<Vec<Finding>> {
    let mut findings =
        inspection::inspect_commit(&testbed.repo.git, &testbed.base, &candidate.commit, report)?;
    // The other checks are of what an agent reported.
    if investigation.is_given {
        return Ok(findings);
    }
    findings.extend(inspection::inspect_command(testbed.repo, candidate));
    findings.extend(citations::check(&testbed.repo.git, &testbed.base, report)?);
    findings.extend(inspection::inspect_origin(investigation, report));
    findings.extend(rejected_before(testbed, report, candidate)?);
    for regression in &report.regressions {
        findings.push(
            Check::Regression.review(format!("its author reports a regression: {regression}")),
        );
    }
    if report.regressions.is_empty() {
        findings.extend(unmended_regressions(
            testbed,
            investigation,
            report,
            candidate,
        )?);
    }
    Ok(findings)
}

/// Rejects a candidate that makes the same change as a fix which the user has rejected.
fn rejected_before(
    testbed: &Testbed,
    report: &Report,
    candidate: &Candidate,
) -> Result<Option<Finding>> {
    let state = testbed.session.map(|session| session.state());
    let Some(state) = state.filter(|state| !state.rejections.is_empty()) else {
        return Ok(None);
    };
    let git = &testbed.repo.git;
    let change = SourceChange::of_commit(git, &testbed.base, &candidate.commit, report)?;
    let rejection = change.rejection(git, &state)?;
    Ok(rejection.map(|rejection| rejection.same_change_finding()))
}

/// The regressions that were held against the previous attempt, if the revision has the same
/// source. Leaving a regression out of the new report does not mend it.
fn unmended_regressions(
    testbed: &Testbed,
    revision: &Investigation,
    report: &Report,
    candidate: &Candidate,
) -> Result<Vec<Finding>> {
    let Some(earlier) = &revision.earlier else {
        return Ok(Vec::new());
    };
    let mut regressions = earlier.findings().to_vec();
    regressions.retain(|finding| finding.check == Check::Regression);
    let Some(earlier_fix) = earlier.candidate().filter(|_| !regressions.is_empty()) else {
        return Ok(Vec::new());
    };
    let since = Parts::of(
        &testbed.repo.git,
        &earlier_fix.commit,
        &candidate.commit,
        report,
    )?;
    Ok(if since.changes_code {
        Vec::new()
    } else {
        regressions
    })
}
