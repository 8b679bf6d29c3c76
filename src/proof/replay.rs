//! Making the checks that run commands, and making them again where [`retry`](super::retry) calls
//! for it.

use std::sync::Arc;

use super::baseline::Baseline;
use super::red_green::OwnTest;
use super::regression::SuiteRuns;
use super::retry::{Circumstances, Explanation, Obstacle};
use super::suite_stage::SuiteResult;
use super::{
    Claim, browser, dependents, needed, observations, own_tests, red_green, repro, suite_stage,
};
use crate::model::verdict::any_rejects;
use crate::model::{Check, Event, Finding, Result};
use crate::testbed::{Permit, TestWorktree, Testbed};

/// One pass through the checks, cheapest first, until one rejects the fix.
#[derive(Default)]
struct CheckPass {
    /// What the fix's own test showed.
    own_test: Vec<Finding>,
    other_checks: Vec<Finding>,
    /// Baselines that excused failures with the fix, and whose own failures may have been caused by
    /// something else that was running.
    baselines_to_repeat: Vec<Arc<Baseline>>,
}

/// Where a pass through the checks begins.
pub(super) enum Start<'a> {
    /// With the fix's own test. The function says whether the rest may then be put off.
    OwnTest(&'a dyn Fn() -> bool),
    /// With the suite. These are the findings of an earlier pass about the fix's own test.
    Suite(Vec<Finding>),
}

impl CheckPass {
    /// Makes one pass, from `start`.
    fn run(worktree: &mut TestWorktree, claim: &mut Claim, start: Start) -> Result<Self> {
        let OwnTest {
            findings: mut own_test,
            mut needs_last_green,
        } = match &start {
            Start::Suite(findings) => OwnTest::finished(findings.clone()),
            Start::OwnTest(_) if claim.is_given => own_tests::check(worktree, claim)?,
            Start::OwnTest(_) => red_green::check(worktree, claim)?,
        };
        let is_unhindered = |findings: &[Finding]| Obstacle::among(findings.iter()).is_none();
        if let Start::OwnTest(may_put_off) = start
            && is_unhindered(&own_test)
            && claim.can_be_finished_later()
            && claim
                .prover
                .has_slow_suite(worktree, &claim.candidate.files)?
            && may_put_off()
        {
            if std::mem::take(&mut needs_last_green) {
                own_test.push(red_green::last_green(worktree, claim)?);
            }
            if is_unhindered(&own_test) {
                return Ok(Self {
                    own_test,
                    other_checks: vec![Finding::suite_put_off()],
                    ..Self::default()
                });
            }
        }
        if any_rejects(&own_test) {
            return Ok(Self {
                own_test,
                ..Self::default()
            });
        }
        let SuiteResult {
            mut findings,
            suites,
            last_green,
        } = suite_stage::check(worktree, claim, needs_last_green)?;
        own_test.extend(last_green);
        let baselines_to_repeat = if any_rejects(&findings) {
            Vec::new()
        } else {
            suites
                .iter()
                .filter_map(SuiteRuns::baseline_to_repeat)
                .collect()
        };
        let checks: [fn(&mut TestWorktree, &mut Claim) -> _; _] = [
            |worktree, claim| dependents::check(worktree, claim),
            |worktree, claim| browser::check(worktree, claim),
            repro::check,
            |worktree, claim| observations::check(worktree, claim),
        ];
        for check in checks {
            if !any_rejects(&findings) {
                findings.extend(check(worktree, claim)?);
            }
        }
        let has_own_test = !claim.candidate.test_command.is_empty();
        if !any_rejects(&findings) && has_own_test {
            findings.extend(needed::check(worktree, claim, &suites)?);
        }
        claim.suites = suites;
        Ok(Self {
            own_test,
            other_checks: findings,
            baselines_to_repeat,
        })
    }

    /// The finding that holds the fix back the most, if any does.
    fn obstacle(&self) -> Option<Obstacle> {
        Obstacle::among(self.own_test.iter().chain(&self.other_checks))
    }

    /// All the findings of the pass, with those about the fix's own test first.
    fn into_findings(self) -> Vec<Finding> {
        [self.own_test, self.other_checks].concat()
    }
}

/// Makes every check of `claim` that runs a command, from `start` on, and returns the findings.
///
/// If a result may be due to chance or to other commands that were running, the checks are made
/// again with nothing else executing, and the second pass counts. The caller's `permit` is given up
/// here so that this is possible.
pub(super) fn check<'a>(
    new_worktree: &dyn Fn() -> TestWorktree<'a>,
    claim: &mut Claim,
    start: Start,
    permit: Permit,
) -> Result<Vec<Finding>> {
    let prover = claim.prover;
    let testbed = prover.testbed;
    let first = CheckPass::run(&mut new_worktree(), claim, start)?;
    // The proof may have been in its own way: two builds can write to one place outside their
    // trees, and two runs of tests can want one port.
    let is_held_by_suite = first.obstacle().is_some_and(|it| it.check == Check::Suite);
    let is_held_by_own_test = Obstacle::among(first.own_test.iter()).is_some();
    let may_have_collided = claim.own_test_overlapped && is_held_by_own_test
        || claim.ran_beside_suite && is_held_by_suite;
    let circumstances = Circumstances {
        others_ran: permit.overlapped() || may_have_collided,
        flaky: testbed.config.flaky,
    };
    drop(permit);
    let obstacle = first
        .obstacle()
        .filter(|obstacle| circumstances.should_retry(*obstacle));
    if obstacle.is_none() && first.baselines_to_repeat.is_empty() {
        return Ok(first.into_findings());
    }
    // Waiting for the other agents to end would leave `--first` nothing to stop.
    let may_share = obstacle.is_none() && testbed.config.first;
    let _permit = if may_share {
        testbed.gate.enter()
    } else {
        testbed.gate.enter_alone()
    };
    let mut baseline_changed = false;
    for baseline in &first.baselines_to_repeat {
        baseline_changed |= prover.repeat_baseline_improves(&mut new_worktree(), baseline)?;
    }
    if obstacle.is_none() && !baseline_changed {
        return Ok(first.into_findings());
    }
    // A fix that was seen to fail must not get through on two lucky runs.
    claim.flaky |=
        obstacle.is_some_and(|obstacle| matches!(obstacle.check, Check::Green | Check::Repeat));
    let keeps_own_test_result = Obstacle::among(first.own_test.iter())
        .is_none_or(|obstacle| circumstances.is_final(obstacle));
    let start = if keeps_own_test_result {
        Start::Suite(first.own_test)
    } else {
        Start::OwnTest(&|| false)
    };
    let second = CheckPass::run(&mut new_worktree(), claim, start)?;
    let explanation = match obstacle {
        _ if baseline_changed => Some(Explanation::SharedResource),
        Some(obstacle) => circumstances.explain(obstacle, second.obstacle()),
        None => None,
    };
    let remark = explanation
        .map(|explanation| report_changed_result(testbed, explanation))
        .transpose()?;
    Ok(second.into_findings().into_iter().chain(remark).collect())
}

/// Returns the finding that says why the second pass went better. If the tests share something, it
/// also makes the rest of the run execute one thing at a time.
fn report_changed_result(testbed: &Testbed, explanation: Explanation) -> Result<Finding> {
    Ok(match explanation {
        Explanation::SharedResource => {
            testbed.gate.allow_only_one();
            if let Some(session) = testbed
                .session
                .filter(|session| !session.view(|state| state.degraded))
            {
                session.append(Event::Degraded)?;
            }
            testbed.note_once(
                "a result changed when repeated with nothing else running, so the tests share \
                 something, such as a database or a port; pdebug went on one process at a time, as \
                 `degraded_mode: true` does from the start"
                    .into(),
            )?;
            Check::Repeat
                .note("a result changed when repeated with nothing else running; the repeat counts")
        }
        Explanation::BugMayRemain => Check::Repeat.review(
            "with the fix, a run failed and its repeat passed, so the bug may only be rarer",
        ),
        Explanation::FlakyTest => Check::Repeat
            .note("a check failed once and passed when repeated, so some test is flaky"),
    })
}
