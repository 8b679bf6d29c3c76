//! Replaying a report's claims. Nothing that an agent says is taken on trust.

mod baseline;
mod browser;
pub mod candidate;
pub mod citations;
mod colour;
mod lab;
mod observations;
mod red_green;
mod regression;
mod repro;
mod split;
mod suite;
mod traffic;

pub use lab::{Lab, Plan, Stand};
pub use repro::reproduce;
pub use split::Parts;

use std::sync::Arc;

use crate::model::investigation::Investigation;
use crate::model::verdict::{Candidate, Proof, any_rejects};
use crate::model::{Check, Finding, Report, Result, Verdict};
use crate::process::Cancel;
use baseline::Baseline;

/// What the replayed checks are about.
struct Claim<'a> {
    report: &'a Report,
    candidate: Candidate,
    parts: Parts,
    /// Whether to repeat the test until the difference is significant.
    flaky: bool,
}

/// Judges a report that passed the gate. Only a fault of pdebug's own environment is an error.
pub fn prove(lab: &Lab, it: &Investigation, cancel: &Cancel) -> Result<Proof> {
    let (Some(report), Some(handed_in)) = (it.report(), &it.handed_in) else { return Ok(Proof::default()) };
    let turn = lab.traffic.enter();
    let candidate = match candidate::build(lab, it, report, &handed_in.work, cancel)? {
        Ok(candidate) => candidate,
        Err(refusal) => return Ok(Proof::refused(Check::Commit.rejected(refusal))),
    };
    let mut findings = candidate::inspect(&lab.repo.git, &lab.base, &candidate.commit, report)?;
    findings.extend(candidate::inspect_command(lab.repo, &candidate));
    findings.extend(citations::check(&lab.repo.git, &lab.base, report)?);
    findings.extend(candidate::inspect_origin(it, report));
    if any_rejects(&findings) {
        return Ok(Proof { candidate: Some(candidate), findings });
    }
    let parts = Parts::of(&lab.repo.git, &lab.base, &candidate.commit, report)?;
    let mut claim = Claim { report, candidate, parts, flaky: lab.config.flaky };
    findings.extend(candidate::inspect_parts(lab, &claim));
    let stand = |claim: &Claim| lab.stand(Some(it.id), &it.id.to_string(), &claim.candidate.files, cancel);
    let mut excuses = Vec::new();
    let mut replayed = replay(&mut stand(&claim), &mut claim, &mut excuses)?;
    let crowded = turn.overlapped();
    drop(turn);

    // A result that holds a fix back, or excuses a failure, may come from tests that got in each other's way.
    let worst = |findings: &[Finding]| findings.iter().map(|it| (it.verdict(), it.check)).max_by_key(|it| it.0);
    let obstacle = worst(&replayed).filter(|(verdict, check)| match (verdict, check) {
        (Verdict::Rejected, Check::Red)
        | (Verdict::Review, Check::Suite | Check::OldTests | Check::Repeat | Check::Repro | Check::Browser) => crowded,
        (verdict, _) => *verdict == Verdict::Rejected,
    });
    if obstacle.is_some() || !excuses.is_empty() {
        // Waiting for the other agents to end would leave `--first` nothing to stop.
        let _turn = if obstacle.is_none() && lab.config.first { lab.traffic.enter() } else { lab.traffic.alone() };
        let mut overturned = false;
        for baseline in &excuses {
            overturned |= lab.baselines.overturns(&mut stand(&claim), baseline)?;
        }
        if obstacle.is_some() || overturned {
            // A fix that was seen to fail must not get through on two lucky runs.
            let own_failure =
                obstacle.is_some_and(|(_, check)| matches!(check, Check::Green | Check::Repeat | Check::Repro));
            claim.flaky |= own_failure;
            let again = replay(&mut stand(&claim), &mut claim, &mut Vec::new())?;
            let improved = worst(&again).map(|it| it.0) < obstacle.map(|it| it.0);
            replayed = again;
            if overturned || improved && crowded {
                replayed.push(lab.blame_sharing()?);
            } else if improved && own_failure {
                replayed.push(
                    Check::Repeat
                        .review("with the fix, a run failed and its repeat passed, so the bug may only be rarer"),
                );
            } else if improved {
                replayed
                    .push(Check::Repeat.note("a check failed once and passed when repeated, so some test is flaky"));
            }
        }
    }
    findings.extend(replayed);
    let mut proof = Proof { candidate: Some(claim.candidate), findings };
    candidate::describe(lab, it.id, report, &mut proof)?;
    Ok(proof)
}

/// The checks that run something, cheapest first, until one rejects the fix.
fn replay(stand: &mut Stand, claim: &mut Claim, excuses: &mut Vec<Arc<Baseline>>) -> Result<Vec<Finding>> {
    let mut findings = red_green::check(stand, claim)?;
    if !any_rejects(&findings) {
        findings.extend(regression::check(stand, claim, excuses)?);
    }
    for check in [browser::check, repro::check, observations::check] {
        if !any_rejects(&findings) {
            findings.extend(check(stand, claim)?);
        }
    }
    Ok(findings)
}
