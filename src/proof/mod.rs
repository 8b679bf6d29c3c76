//! Replaying a report's claims. Nothing that an agent says is taken on trust.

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

use crate::model::investigation::Investigation;
use crate::model::verdict::{Candidate, Proof, any_rejects};
use crate::model::{Check, Finding, Report, Result, Verdict};
use crate::process::Cancel;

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
    findings.extend(candidate::inspect_command(&lab.repo, &candidate));
    findings.extend(citations::check(&lab.repo.git, &lab.base, report)?);
    findings.extend(candidate::inspect_origin(it, report));
    if any_rejects(&findings) {
        return Ok(Proof { candidate: Some(candidate), findings });
    }
    let parts = Parts::of(&lab.repo.git, &lab.base, &candidate.commit, report)?;
    findings.extend(candidate::inspect_parts(&parts, lab.config.repro.is_some()));
    let mut claim = Claim { report, candidate, parts, flaky: lab.config.flaky };
    let stand = |claim: &Claim| lab.stand(Some(it.id), &it.id.to_string(), &claim.candidate.files, cancel);
    let mut replayed = replay(&mut stand(&claim), &mut claim)?;
    let crowded = turn.overlapped();
    drop(turn);

    // A result that rejects a fix, or excuses a failure, may come from tests that got in each other's way.
    let rejection = replayed.iter().find(|finding| finding.verdict() == Verdict::Rejected).map(|finding| finding.check);
    let doubtful = rejection.is_some_and(|check| crowded || check != Check::Red);
    if doubtful || rejection.is_none() && lab.baselines.in_doubt() {
        let _alone = lab.traffic.alone();
        let baseline_changed = lab.baselines.repeat_doubtful(&mut stand(&claim))?;
        if doubtful || baseline_changed {
            claim.flaky |= rejection == Some(Check::Green);
            let again = replay(&mut stand(&claim), &mut claim)?;
            let changed = baseline_changed || !any_rejects(&again);
            replayed = again;
            if changed {
                replayed.push(lab.blame_sharing(crowded || baseline_changed)?);
            }
        }
    }
    findings.extend(replayed);
    let mut proof = Proof { candidate: Some(claim.candidate), findings };
    candidate::describe(lab, it.id, report, &mut proof)?;
    Ok(proof)
}

/// The checks that run something, cheapest first, until one rejects the fix.
fn replay(stand: &mut Stand, claim: &mut Claim) -> Result<Vec<Finding>> {
    let mut findings = red_green::check(stand, claim)?;
    for check in [regression::check, browser::check, repro::check, observations::check] {
        if !any_rejects(&findings) {
            findings.extend(check(stand, claim)?);
        }
    }
    Ok(findings)
}
